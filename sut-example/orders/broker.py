"""What the workers of the order pipeline share."""

import os

import pika


def open_channel(*queues):
    url = os.environ.get("AMQP_URL", "amqp://localhost")
    channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
    for queue in queues:
        channel.queue_declare(queue, durable=True)
    channel.basic_qos(prefetch_count=10)
    return channel


def send(channel, queue, body):
    channel.basic_publish("", queue, body, pika.BasicProperties(delivery_mode=2))
