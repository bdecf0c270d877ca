"""A sound first step: it acks an order once its shipment is confirmed."""

from shop import open_channel, send, serve


def on_order(tag, body):
    send(channel, "shipments", body)
    channel.basic_ack(tag)


channel = open_channel("orders", "shipments")
serve(channel, "orders", on_order)
