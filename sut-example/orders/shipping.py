"""Writes each paid order's id to the file that $SHIPPED names."""

import json
import os

from broker import open_channel


def on_shipment(channel, delivery, _properties, body):
    with open(os.environ.get("SHIPPED", "shipped.txt"), "a", encoding="utf-8") as shipped:
        print(json.loads(body)["orderId"], file=shipped)
    channel.basic_ack(delivery.delivery_tag)


channel = open_channel("shipments")
channel.basic_consume("shipments", on_shipment)
channel.start_consuming()
