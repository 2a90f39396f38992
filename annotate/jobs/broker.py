"""The Celery app. It has one task, which runs the job that a message names."""

import logging

from celery import Celery
from django.conf import settings
from django.db import close_old_connections
from kombu.exceptions import KombuError

from annotate.jobs.models import Job
from annotate.jobs.work import execute

log = logging.getLogger(__name__)

app = Celery("calibrater", fixups=[])
app.conf.update(
    settings.BROKER,
    accept_content=["json"],
    task_serializer="json",
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)


# Acknowledged on receipt: the lease brings back a dead worker's job, and RabbitMQ drops whoever takes over 30 minutes.
@app.task(name="calibrater.run_job")
def run_job(job_id: int) -> None:
    close_old_connections()
    execute(job_id)


def wake(job: Job) -> None:
    try:
        run_job.apply_async([job.pk], queue=job.lane)
    except (KombuError, OSError):
        log.warning("the broker is unreachable; the sweeper will send the job again", extra={"job": job.pk})
