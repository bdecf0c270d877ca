"""The bug: by default, Celery acks a task before it runs it."""

import os
import time
from pathlib import Path

from celery import Celery

app = Celery("shop", broker=os.environ.get("AMQP_URL", "amqp://localhost"))
if os.environ.get("FIXED") == "yes":
    # A late ack is not enough. Without the second setting, Celery also acks a task whose process has died.
    app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)


@app.task(name="ship")
def ship(order_id):
    time.sleep(0.1)
    Path(os.environ.get("EVENTSIM_SCRATCH", "."), order_id).touch()
