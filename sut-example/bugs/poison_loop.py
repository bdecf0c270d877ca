"""The bug: it requeues after every error. Storing an order twice always fails, so a repeat loops for ever."""

import time

from shop import FIXED, STORE, open_channel, order_id, serve


def on_shipment(tag, body):
    try:
        (STORE / order_id(body)).touch(exist_ok=FIXED)
    except OSError:
        time.sleep(0.1)
        channel.basic_nack(tag, requeue=True)
    else:
        channel.basic_ack(tag)


channel = open_channel("shipments")
serve(channel, "shipments", on_shipment)
