"""Charges each order and passes it on to shipping. It has a bug: billing_fixed.py shows the cure."""

from broker import open_channel, send
from payments import charge


def on_order(channel, delivery, _properties, body):
    # Acked at once, so that a slow payment provider never causes a redelivery.
    channel.basic_ack(delivery.delivery_tag)
    send(channel, "shipments", charge(body))


channel = open_channel("orders", "shipments")
channel.basic_consume("orders", on_order)
channel.start_consuming()
