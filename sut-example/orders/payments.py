"""Stands in for a payment provider. Charging an order again is harmless."""

import json
import time


def charge(body):
    order = json.loads(body)
    time.sleep(0.005)
    return json.dumps({"orderId": order["orderId"], "paid": order["total"]})
