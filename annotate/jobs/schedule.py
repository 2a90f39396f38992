"""Work that comes round by itself. Each project has one job row for a kind of it, which is used again and again.

Every worker's sweeper may ask for it, and a conditional update lets one of them win. Each kind has threads of its
own in the worker, so that hours of somebody's job hold none of it up.
"""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from annotate.accounts.models import Project
from annotate.jobs.actions import JobKind, job_kind, see_through
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import ATTEMPTS, Handler, execute, lease_end

log = logging.getLogger(__name__)

SECONDS_AFTER_A_FAILURE = 300
PROJECTS_AT_ONCE = 4
Due = Callable[[], QuerySet[Project]]


@dataclass(frozen=True)
class Schedule:
    kind: JobKind
    due: Due
    every: float
    urgent: bool
    threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(PROJECTS_AT_ONCE))

    def claim(self, *, patient: bool = True, **which: int) -> list[Job]:
        """Readies the job of each project that has work. Impatient, it does not wait for the interval to end."""
        now, rows = timezone.now(), Job.objects.filter(kind=self.kind.name, scheduled=True)
        longest = settings.SCHEDULE_SECONDS if patient else 0
        rested, recovered = (now - timedelta(seconds=min(each, longest)) for each in (self.every, self._pause))
        ready = Q(state=Job.State.DONE, created__lte=rested) | Q(state__in=Job.STOPPED, ended__lte=recovered)
        fresh = {"state": Job.State.WAITING, "attempts_left": ATTEMPTS, "created": now, "due": lease_end()}
        fresh |= {"ended": None, "cause": "", "stage": "", "done": 0, "total": 0, "calls": 0}
        claimed, projects = [], self.due().filter(draft=False, **which)
        for project in projects.exclude(pk__in=rows.exclude(ready).values("project")).distinct():
            first = fresh | {"title": self.kind.title, "lane": self.kind.lane}
            job, is_new = Job.objects.get_or_create(first, project=project, kind=self.kind.name, scheduled=True)
            if is_new or rows.filter(ready, pk=job.pk).update(**fresh):
                claimed.append(job)
        return claimed

    @property
    def _pause(self) -> float:
        return self.every if self.urgent else max(self.every, SECONDS_AFTER_A_FAILURE)


SCHEDULES: dict[str, Schedule] = {}


def scheduled(
    name: str, title: str, due: Due, *, every: float = 0, lane: Lane = Lane.QUICK, urgent: bool = False
) -> Callable[[Handler], JobKind]:
    """Declares a kind of job that starts in each project of `due()`, at most once in `every` seconds.

    `due` is asked at every sweep, so it must be cheap. Urgent work does not pause after a failure.
    """

    def register(handler: Handler) -> JobKind:
        SCHEDULES[name] = Schedule(job_kind(name, title, lane)(handler), due, every, urgent)
        return SCHEDULES[name].kind

    return register


def start_due(lane: str) -> None:
    autodiscover_modules("tasks")
    for schedule in [each for each in SCHEDULES.values() if each.kind.lane == lane]:
        try:
            schedule.claim()
        except Exception:  # One fault must not stop the others, which may be what tells of it.
            log.exception("scheduled work could not be started", extra={"kind": schedule.kind.name})
            continue
        # A dead worker's round waits too, once its lease has run out.
        for job in Job.objects.filter(kind=schedule.kind.name, scheduled=True, state=Job.State.WAITING):
            schedule.threads.submit(_execute_apart, job)


def run_now(name: str, project: Project) -> None:
    """For a command: does a round here if there is work, or waits for the worker that is at it."""
    autodiscover_modules("tasks")
    SCHEDULES[name].claim(patient=False, pk=project.pk)
    for job in Job.objects.filter(project=project, kind=name, scheduled=True):
        see_through(job)


def _execute_apart(job: Job) -> None:
    try:
        execute(job.pk)
    except Exception:  # The pool would keep it to itself.
        log.exception("scheduled work could not be started", extra={"kind": job.kind})
    finally:
        connection.close()
