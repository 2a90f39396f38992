"""A job's end and whoever stops the project's jobs take their locks in one order."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from annotate.accounts.models import lock_project
from annotate.jobs.models import Job
from annotate.jobs.work import Work, claim
from annotate.kit.database import fetch
from calibration.reports.tasks import calibrate
from calibration.transfer.deletion import start_deletion
from harness.services import wait_until

WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer")
def test_a_project_can_be_deleted_while_a_job_stores_its_result(transactional_db, project, monkeypatch):
    def delete():
        try:
            return start_deletion(project, None)
        finally:
            connection.close()

    monkeypatch.setattr("annotate.jobs.actions.wake", lambda job: None)
    job = claim(calibrate.start(project, None).pk)
    with ThreadPoolExecutor(1) as pool, Work(job).finishing():
        deletion = pool.submit(delete)
        wait_until(lambda: fetch(WAITING), "the deletion to wait")
        lock_project(project.pk)
    assert (deletion.result().kind, Job.objects.get(pk=job.pk).state) == (Job.DELETION, "done")
