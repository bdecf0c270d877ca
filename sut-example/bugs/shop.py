"""Helpers for the Python workers. A worker that loses its connection exits, and is then restarted."""

import json
import os
from pathlib import Path

import pika

FIXED = os.environ.get("FIXED") == "yes"
STORE = Path(os.environ.get("EVENTSIM_SCRATCH", "."))


def open_channel(*queues, prefetch=10):
    url = os.environ.get("AMQP_URL", "amqp://localhost")
    channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
    for queue in queues:
        channel.queue_declare(queue, durable=True)
    channel.basic_qos(prefetch_count=prefetch)
    channel.confirm_delivery()
    return channel


def send(channel, queue, body, persistent=True):
    """Publishes a message, and returns when the broker has confirmed it."""
    channel.basic_publish("", queue, body, pika.BasicProperties(delivery_mode=2 if persistent else 1))


def order_id(body):
    return json.loads(body)["orderId"]


def serve(channel, queue, handle, auto_ack=False):
    """Calls `handle` with each order, and rejects anything else. It returns if the broker cancels the consumer."""

    def on_message(_channel, delivery, _properties, body):
        try:
            order_id(body)
        except ValueError:
            if not auto_ack:
                channel.basic_reject(delivery.delivery_tag, requeue=False)
        else:
            handle(delivery.delivery_tag, body)

    channel.basic_consume(queue, on_message, auto_ack)
    channel.start_consuming()
