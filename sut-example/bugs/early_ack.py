"""The bug: it acks an order before it has passed it on, so a crash in between loses the order."""

import time

from shop import FIXED, open_channel, send, serve


def on_order(tag, body):
    if not FIXED:
        channel.basic_ack(tag)
    time.sleep(0.005)
    send(channel, "shipments", body)
    if FIXED:
        channel.basic_ack(tag)


channel = open_channel("orders", "shipments")
serve(channel, "orders", on_order)
