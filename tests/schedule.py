"""Scheduled work, without a worker or a wait."""

from django.utils.module_loading import autodiscover_modules

from annotate.jobs.models import Job
from annotate.jobs.schedule import SCHEDULES
from annotate.jobs.work import execute


def run_due(*names: str) -> list[Job]:
    """Runs each of these kinds in turn, or every kind, wherever it has work. None may fail."""
    autodiscover_modules("tasks")
    ran = []
    for name in names or list(SCHEDULES):
        for job in SCHEDULES[name].claim(patient=False):
            execute(job.pk)
            job.refresh_from_db()
            assert job.state == Job.State.DONE, job.cause
            ran.append(job)
    return ran
