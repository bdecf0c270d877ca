"""A sound last step: it stores a file for each order, so that a repeat changes nothing."""

from shop import STORE, open_channel, order_id, serve


def on_shipment(tag, body):
    (STORE / order_id(body)).touch()
    channel.basic_ack(tag)


channel = open_channel("shipments")
serve(channel, "shipments", on_shipment)
