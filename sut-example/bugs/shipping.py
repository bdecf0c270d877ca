"""A correct last worker. It stores one file for each order, so a repeated message changes nothing."""

from shop import STORE, open_channel, order_id, serve


def on_shipment(tag, body):
    (STORE / order_id(body)).touch()
    channel.basic_ack(tag)


channel = open_channel("shipments")
serve(channel, "shipments", on_shipment)
