"""A job at work: its lease, what its function is handed, and running it in this process.

Every change to a job's state is a conditional update, which one contender wins.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError, close_old_connections, connection, connections, transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from annotate.accounts.models import Project, lock_project
from annotate.jobs.models import Job, WorkerHeartbeat
from annotate.kit.database import closing_cursors, snapshot
from annotate.kit.progress import Progress, silent
from annotate.refusals import Refusal

log = logging.getLogger(__name__)

ATTEMPTS = 3
SECONDS_BETWEEN_REPORTS = 0.5
GONE = "The project has been deleted."

JobOutcome = dict[str, Any]
Handler = Callable[["Work"], JobOutcome | None]
HANDLERS: dict[str, Handler] = {}
_running: set[Job] = set()


class LeaseLost(Exception):
    """The job was cancelled, or another worker has it now."""


class Work:
    """What a job's function is handed: its arguments, a way to show progress, and a way to finish exactly once."""

    def __init__(self, job: Job, shown: Progress = silent) -> None:
        self.job, self.project, self.by, self.arguments = job, job.project, job.started_by, job.arguments
        self.finished = False
        self._shown, self._reported_at = shown, 0.0
        self._reporter: ThreadPoolExecutor | None = None

    def progress(self, done: int, total: int, stage: str = "") -> None:
        """Cheap enough to call for every row. This is also where a cancelled job stops."""
        if stage == self.job.stage and time.monotonic() - self._reported_at < SECONDS_BETWEEN_REPORTS:
            return
        self.job.stage, self._reported_at = stage, time.monotonic()
        self._shown(done, total, stage)
        report = partial(held(self.job).update, done=done, total=total, stage=stage[:200])
        if not (self._reporter.submit(report).result() if self._reporter else report()):
            raise LeaseLost

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A `snapshot` inside which progress can be told. It takes no write, so a second connection tells it."""
        if connection.in_atomic_block:  # That one could not see the job.
            yield
            return
        with ThreadPoolExecutor(1) as reporter, snapshot():
            self._reporter = reporter
            try:
                yield
            finally:
                self._reporter = None
                reporter.submit(connections.close_all)

    def bind(self, outcome: JobOutcome) -> None:
        """Call it in the transaction that takes effect, if the job goes on after that. Nobody can cancel it then."""
        if not held(self.job).update(binding=True, outcome=outcome):
            raise LeaseLost

    @contextmanager
    def finishing(self) -> Iterator[JobOutcome]:
        """What is written inside commits together with the job's end, and only for the attempt that holds it."""
        outcome: JobOutcome = {}
        with transaction.atomic():
            with suppress(Project.DoesNotExist):  # Its job has gone with it.
                lock_project(self.job.project_id)  # Before the job's row, as those who stop a project's jobs do.
            if not held(self.job).update(state=Job.State.DONE, ended=timezone.now()):
                raise LeaseLost
            yield outcome
            Job.objects.filter(pk=self.job.pk).update(outcome=outcome)
        self.finished = True


def execute(job_id: int, handler: Handler | None = None, shown: Progress = silent) -> None:
    """Does nothing when the job is not waiting, so a message delivered twice is harmless."""
    if (job := claim(job_id)) is None:
        return
    log.info("job started", extra={"job": job.pk, "kind": job.kind, "attempt": job.attempt})
    try:
        with _leased(job), closing_cursors():
            _run(Work(job, shown), handler)
    except LeaseLost:
        log.info("job given up", extra={"job": job.pk})
    except KeyboardInterrupt:
        held(job).update(state=Job.State.CANCELLED, ended=timezone.now())
        raise
    except Refusal as refusal:
        _fail(job, str(refusal))
    except (OperationalError, InterfaceError) as error:
        # The lease runs out and the sweeper tries again, by when the database may be back.
        log.warning("job interrupted by the database", extra={"job": job.pk}, exc_info=True)
        if job.attempts_left <= 1:
            close_old_connections()
            _fail(job, f"The database refused it: {error}. Check its disk and its log, then retry.")
    except OSError as error:
        _fail(job, f"{error.strerror or error}. Check the worker's disk, then retry.")
    except Exception as error:
        log.exception("job crashed", extra={"job": job.pk, "kind": job.kind})
        _fail(job, f"An unexpected error ({type(error).__name__}). The worker's log has the details.")


def _run(work: Work, handler: Handler | None) -> None:
    if work.project.deleted and work.job.kind != Job.DELETION:
        raise Refusal(GONE)
    if work.job.kind not in HANDLERS:
        autodiscover_modules("tasks")
    returned = (handler or HANDLERS[work.job.kind])(work)
    if not work.finished:
        with work.finishing() as outcome:
            outcome.update(returned or {})


def _fail(job: Job, cause: str) -> None:
    held(job).update(state=Job.State.FAILED, cause=cause.replace("\0", ""), ended=timezone.now())


@contextmanager
def _leased(job: Job) -> Iterator[None]:
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(settings.JOB_LEASE_SECONDS / 4):
            with suppress(OperationalError, InterfaceError):  # The next renewal may get through.
                held(job).update(due=lease_end())
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
    _running.add(job)
    try:
        yield
    finally:
        _running.discard(job)
        ended.set()


def claim(job_id: int) -> Job | None:
    job = Job.objects.select_related("project", "started_by").filter(pk=job_id, state=Job.State.WAITING).first()
    if job is None:
        return None
    unclaimed = Job.objects.filter(pk=job_id, state=Job.State.WAITING, attempt=job.attempt)
    job.state, job.attempt = Job.State.RUNNING, job.attempt + 1
    won = unclaimed.update(state=job.state, attempt=job.attempt, attempts_left=F("attempts_left") - 1, due=lease_end())
    return job if won else None


def held(job: Job) -> QuerySet[Job]:
    """The job's row for as long as this attempt holds it, and no row after."""
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, attempt=job.attempt)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS)


def hand_back(job: Job) -> None:
    """A worker that is told to stop gives its job up without spending one of its attempts."""
    held(job).update(state=Job.State.WAITING, attempts_left=F("attempts_left") + 1, due=timezone.now())


def hand_back_running_jobs() -> None:
    for job in list(_running):
        hand_back(job)


def take_overdue() -> list[Job]:
    """Frees the jobs of dead workers, and returns every job whose message should be sent again."""
    now = timezone.now()
    overdue = list(Job.objects.filter(state__in=Job.UNFINISHED, due__lte=now))
    to_wake = []
    for job in overdue:
        unchanged = Job.objects.filter(pk=job.pk, state=job.state, due=job.due)
        if job.state == Job.State.RUNNING and job.attempts_left == 0:
            cause = f"Its worker stopped {ATTEMPTS} times. Check the worker's memory, disk and log, then retry."
            unchanged.update(state=Job.State.FAILED, cause=cause, ended=now)
        elif unchanged.update(state=Job.State.WAITING, due=lease_end()):
            to_wake.append(job)
    return to_wake


def beat(lane: str) -> None:
    WorkerHeartbeat.objects.bulk_create(
        [WorkerHeartbeat(lane=lane, at=timezone.now())],
        update_conflicts=True,
        update_fields=["at"],
        unique_fields=["lane"],
    )


def has_worker(lane: str) -> bool:
    recently = timezone.now() - timedelta(seconds=settings.JOB_LEASE_SECONDS / 2)
    return WorkerHeartbeat.objects.filter(lane=lane, at__gt=recently).exists()
