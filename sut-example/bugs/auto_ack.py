"""The bug: it consumes with auto-ack, so the broker forgets an order as soon as it has delivered it."""

from shop import FIXED, open_channel, send, serve


def on_order(tag, body):
    send(channel, "shipments", body)
    if FIXED:
        channel.basic_ack(tag)


channel = open_channel("orders", "shipments")
serve(channel, "orders", on_order, auto_ack=not FIXED)
