"""Declaring a kind of job, and starting, finding, retrying and cancelling one."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.idempotency import expire_keys
from annotate.accounts.models import Membership, Project, User, lock_project
from annotate.jobs.blobs import expire_exports, expire_uploads
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import ATTEMPTS, GONE, HANDLERS, Handler, execute, has_worker, lease_end, take_overdue
from annotate.kit.progress import Progress, silent
from annotate.refusals import Conflict, Refusal

SECONDS_TO_WAIT_FOR_A_WORKER = 1.5
QUICK_CONVERSATIONS = 20_000
DELETIONS_SHOWN_FOR = timedelta(days=1)


@dataclass(frozen=True)
class JobKind:
    name: str
    title: str
    lane: Lane

    def start(self, project: Project, by: User | None, *, title: str = "", **arguments: Any) -> Job:
        """Hands the job to a worker. Its arguments are JSON."""
        job = self._create(project, by, title, arguments)
        transaction.on_commit(lambda: wake(job))
        return job

    @transaction.atomic
    def start_once(self, project: Project, by: User | None, *, title: str = "", **arguments: Any) -> Job:
        """Whoever asks for the same while it is under way gets that job."""
        lock_project(project.pk)
        same = (job for job in self.unfinished(project) if job.arguments == arguments)
        return next(same, None) or self.start(project, by, title=title, **arguments)

    def unfinished(self, project: Project) -> QuerySet[Job]:
        return project.jobs.filter(kind=self.name, state__in=Job.UNFINISHED)

    def sized_for(self, project: Project) -> "JobKind":
        """For work on a whole project. A small one never waits behind hours of scoring."""
        return self if project.transcripts.all()[QUICK_CONVERSATIONS:].exists() else replace(self, lane=Lane.QUICK)

    def run(self, project: Project, by: User | None, **arguments: Any) -> Job:
        """Waits for the job, and does it here when no worker takes it. Raises its cause if it fails."""
        job = self._create(project, by, "", arguments)
        if has_worker(self.lane):
            wake(job)
        return wait_for(job)

    def run_here(self, project: Project, handler: Handler, *, title: str = "", **arguments: Any) -> Job:
        """For a command that holds what no worker may be given, such as a key. It brings its own handler."""
        job = self._create(project, None, title, arguments)
        execute(job.pk, handler)
        job.refresh_from_db()
        if job.unfinished:
            raise Refusal(f"{job.title} was interrupted by the database. Run the command again.")
        return _done(job)

    def _create(self, project: Project, by: User | None, title: str, arguments: dict[str, Any]) -> Job:
        return Job.objects.create(
            project=project,
            started_by=by,
            kind=self.name,
            title=(title or self.title)[:200],
            lane=self.lane,
            arguments=arguments,
            attempts_left=ATTEMPTS,
            due=lease_end(),
        )


def wait_for(job: Job, shown: Progress = silent) -> Job:
    """Does it here when no worker takes it. Raises its cause if it fails."""
    see_through(job, time.monotonic() + SECONDS_TO_WAIT_FOR_A_WORKER * has_worker(job.lane), shown)
    return _done(job)


def see_through(job: Job, patience: float = 0, shown: Progress = silent) -> None:
    """Waits for its end, and does it here if it is still waiting when the clock reaches `patience`."""
    while job.unfinished:
        if job.state == Job.State.WAITING and time.monotonic() >= patience:
            execute(job.pk, shown=shown)
        else:
            if job.total:
                shown(job.done, job.total, job.stage)
            time.sleep(0.1)
            if job.due < timezone.now():
                sweep()
        try:
            job.refresh_from_db()
        except Job.DoesNotExist:
            if job.kind != Job.DELETION:
                raise Refusal(GONE) from None
            job.state = Job.State.DONE  # Another who waited has cleared its last row away.


def _done(job: Job) -> Job:
    if job.state != Job.State.DONE:
        raise Refusal(job.cause or f"{job.title} was cancelled.")
    return job


def job_kind(name: str, title: str, lane: Lane = Lane.QUICK) -> Callable[[Handler], JobKind]:
    """Declares a kind of job in an app's tasks module. It may be run again after a crash, so it must bear that."""

    def register(handler: Handler) -> JobKind:
        HANDLERS[name] = handler
        return JobKind(name, title, lane)

    return register


def jobs_of(member: Membership) -> QuerySet[Job]:
    jobs = Job.objects.filter(project=member.project).select_related("project", "started_by")
    return jobs.filter(kind=Job.DELETION) if member.project.deleted else jobs


def listed_jobs(member: Membership) -> QuerySet[Job]:
    """Scheduled work shows only while it is failing."""
    return jobs_of(member).filter(Q(scheduled=False) | Q(state=Job.State.FAILED))


def job_of(member: Membership, job_id: int) -> Job:
    return get_object_or_404(jobs_of(member), pk=job_id)


@transaction.atomic
def retry_job(job: Job, by: User | None) -> None:
    stopped = Job.objects.filter(pk=job.pk, state__in=Job.STOPPED)
    if not stopped.update(state=Job.State.WAITING, attempts_left=ATTEMPTS, cause="", ended=None, due=lease_end()):
        raise Conflict("Only a failed or cancelled job can be tried again.")
    record(job.project, by, "job.retry", f"Retried the job {job.title}")
    transaction.on_commit(lambda: wake(job))


@transaction.atomic
def cancel_job(job: Job, by: User) -> None:
    unfinished = Job.objects.filter(pk=job.pk, state__in=Job.UNFINISHED)
    if not unfinished.filter(binding=False).update(state=Job.State.CANCELLED, ended=timezone.now()):
        raise Conflict(f"This job has {'gone too far to be cancelled' if unfinished.exists() else 'already ended'}.")
    record(job.project, by, "job.cancel", f"Cancelled the job {job.title}")


def sweep() -> None:
    for job in take_overdue():
        wake(job)
    expire_uploads()
    expire_exports()
    expire_keys()
    clear_deleted(Project.objects.filter(jobs__ended__lt=timezone.now() - DELETIONS_SHOWN_FOR))


def clear_deleted(projects: QuerySet[Project]) -> None:
    """A deleted project keeps its name, its admins and that one job for a while, so that they can see it has ended."""
    for project in projects.filter(deleted__isnull=False, jobs__kind=Job.DELETION, jobs__state=Job.State.DONE):
        project.delete()


def wake(job: Job) -> None:
    from annotate.jobs import broker  # Celery is slow to load, and most commands send nothing.

    broker.wake(job)
