"""The bug: its queue is durable but its messages are not persistent, so a restart of the broker loses them."""

from shop import FIXED, open_channel, send, serve


def on_order(tag, body):
    send(channel, "shipments", body, persistent=FIXED)
    channel.basic_ack(tag)


channel = open_channel("orders", "shipments")
serve(channel, "orders", on_order)
