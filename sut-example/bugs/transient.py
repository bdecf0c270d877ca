"""Sends to a durable queue, but not as persistent messages."""

from shop import FIXED, open_channel, send, serve


def on_order(tag, body):
    send(channel, "shipments", body, persistent=FIXED)
    channel.basic_ack(tag)


channel = open_channel("orders", "shipments")
serve(channel, "orders", on_order)
