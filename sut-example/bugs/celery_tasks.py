"""The bug: by default, Celery acks a task before it runs it."""

import os
import time
from pathlib import Path

from celery import Celery

app = Celery("shop", broker=os.environ.get("AMQP_URL", "amqp://localhost"))
app.conf.task_acks_late = os.environ.get("FIXED") == "yes"


@app.task(name="ship")
def ship(order_id):
    time.sleep(0.02)
    Path(os.environ.get("EVENTSIM_SCRATCH", "."), order_id).touch()
