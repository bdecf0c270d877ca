"""Takes every error for one that will pass. An order that it has stored already never will."""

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
