"""Charges each order and passes it on to shipping. It acks the order only once the shipment is confirmed."""

from broker import open_channel, send
from payments import charge


def on_order(channel, delivery, _properties, body):
    # With confirms on, this returns only when the broker has the shipment.
    send(channel, "shipments", charge(body))
    channel.basic_ack(delivery.delivery_tag)


channel = open_channel("orders", "shipments")
channel.confirm_delivery()
channel.basic_consume("orders", on_order)
channel.start_consuming()
