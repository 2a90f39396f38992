"""Spreads one job over several workers.

The job is cut into shares. Its own worker takes them one by one, and so do the helper jobs that it starts. It waits
only for helpers that are running, so it also finishes with one worker, and takes over from a helper that dies.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from time import monotonic, sleep
from typing import TypeVar

from django.db import transaction
from django.db.models import F, Sum

from annotate.jobs.actions import JobKind
from annotate.jobs.models import Job
from annotate.jobs.work import LeaseLost, Work, held
from annotate.kit.progress import Progress
from calibration.scores.models import JobShare
from calibration.scores.spending import SECONDS_A_TICK, JobBudget

T = TypeVar("T")
R = TypeVar("R")

HELPERS = 3

# Does a share's items, telling the callback how many are done, and returns counts. It must bear being repeated.
Doer = Callable[[list[int], Callable[[int], None]], Counter[str]]


@dataclass(frozen=True)
class SharedJob:
    """One worker's view of a shared job."""

    work: Work
    main: Job
    stage: str

    @classmethod
    def join(cls, work: Work, stage: str) -> "SharedJob":
        main = Job.objects.get(project=work.project, pk=work.arguments.get("helps", work.job.pk))
        return cls(work, main, stage)

    def lead(self, plan: Callable[[], Iterable[list[int]]], do: Doer, helper: JobKind) -> Counter[str]:
        shares = JobShare.objects.filter(job=self.main)
        if not shares.exists():
            self._cut(plan())
        for _ in range(min(HELPERS, shares.filter(tally__isnull=True).count() - 1)):
            helper.start(self.work.project, self.work.by, title=f"{self.main.title} (extra worker)", helps=self.main.pk)
        self.take_shares(do)
        pause = SECONDS_A_TICK / 16  # A helper's last share is often nearly done.
        while shares.filter(tally__isnull=True).exists():
            sleep(pause := min(2 * pause, SECONDS_A_TICK))
            self._report()
            self.take_shares(do)
        return sum(map(Counter, shares.values_list("tally", flat=True)), Counter())

    def take_shares(self, do: Doer) -> None:
        try:
            while share := self._claim():
                self._do(share, do)
        except _MainJobEnded:
            return

    def _cut(self, parts: Iterable[list[int]]) -> None:
        shares = [JobShare(job=self.main, items=items, size=len(items)) for items in parts]
        with transaction.atomic():
            if not held(self.work.job).update(stage=self.stage):
                raise LeaseLost
            JobShare.objects.bulk_create(shares)

    def _claim(self) -> JobShare | None:
        open_shares = JobShare.objects.filter(job=self.main, tally__isnull=True)
        free = open_shares.exclude(holder__state=Job.State.RUNNING, holder__attempt=F("attempt")).order_by("pk")
        while share := free.first():
            self._report()
            unchanged = open_shares.filter(pk=share.pk, holder=share.holder_id, attempt=share.attempt)
            if unchanged.update(holder=self.work.job, attempt=self.work.job.attempt):
                return share
        return None

    def _do(self, share: JobShare, do: Doer) -> None:
        ours = JobShare.objects.filter(pk=share.pk, holder=self.work.job, attempt=self.work.job.attempt)

        def tell(done: int) -> None:
            ours.exclude(done=done).update(done=done)
            self._report()

        ours.update(tally=do(share.items, tell), done=share.size, items=[])

    def _report(self) -> None:
        """This is also where a cancelled job stops, and its helpers with it."""
        totals = JobShare.objects.filter(job=self.main).aggregate(done=Sum("done"), size=Sum("size"))
        self.work.progress(totals["done"] or 0, totals["size"] or 0, self.stage)
        if self.main != self.work.job and not Job.objects.filter(pk=self.main.pk, state__in=Job.UNFINISHED).exists():
            raise _MainJobEnded


class _MainJobEnded(Exception):
    pass


def in_ticks(work: Callable[[T], R], items: Iterable[T], threads: int, budget: JobBudget) -> Generator[list[R]]:
    """What has finished, at least once a tick. The threads never touch the database; the caller does, between ticks.

    `concurrently` waits for each result in turn, so a slow call would keep a job from saving or being cancelled.
    Work that calls nobody needs no threads, which would cost a rule as much as its scoring does.
    """
    if not threads:
        results, since = [], monotonic()
        for item in items:
            results.append(work(item))
            if monotonic() - since > SECONDS_A_TICK:
                yield results
                results, since = [], monotonic()
        yield results
        return
    pool = ThreadPoolExecutor(threads)
    waiting = {pool.submit(work, item) for item in items}
    try:
        for future in waiting:
            future.add_done_callback(budget.wake)
        while waiting:
            budget.answer_threads(waiting, SECONDS_A_TICK)
            finished, waiting = wait(waiting, 0)
            yield [future.result() for future in finished]
    finally:
        if waiting:
            budget.stop()
        pool.shutdown(wait=False, cancel_futures=True)


def attended(call: Callable[[Progress], R], work: Work, budget: JobBudget, stage: str) -> R:
    """For one long piece of work that calls endpoints: its calls are counted, and end when the job is cancelled."""
    reached = [0, 0]

    def note(done: int, total: int, _: str) -> None:
        budget.check_time()
        reached[:] = done, total

    results: list[R] = []
    with closing(in_ticks(call, [note], 1, budget)) as ticks:
        for finished in ticks:
            results += finished
            work.progress(reached[0], reached[1], stage)
    return results[0]
