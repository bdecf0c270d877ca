"""A correct first worker. It acks an order only once the broker has confirmed its shipment."""

from shop import open_channel, send, serve


def on_order(tag, body):
    send(channel, "shipments", body)
    channel.basic_ack(tag)


channel = open_channel("orders", "shipments")
serve(channel, "orders", on_order)
