"""Writes each paid order's id to the file that $SHIPPED names, unless it is there already."""

import json
import os

from broker import open_channel


def on_shipment(channel, delivery, _properties, body):
    order = json.loads(body)["orderId"]
    with open(os.environ.get("SHIPPED", "shipped.txt"), "a+", encoding="utf-8") as shipped:
        shipped.seek(0)
        if order not in shipped.read().splitlines():
            print(order, file=shipped)
    channel.basic_ack(delivery.delivery_tag)


channel = open_channel("shipments")
channel.basic_consume("shipments", on_shipment)
channel.start_consuming()
