"""A cap on a job's calls to endpoints, which holds across its attempts and workers."""

import threading
from collections.abc import Collection
from concurrent.futures import Future, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic

from django.db.models import F

from annotate.jobs.models import Job
from calibration.chat.budget import Budget

SECONDS_A_TICK = 0.5


class JobBudget(Budget):
    """Counts each call in the job's row before it is made, so that no crash can forget one.

    Only the job's own thread touches the database. Those of `in_ticks` ask it.
    """

    def __init__(self, job: Job, max_calls: int) -> None:
        super().__init__()
        self.job, self.cap = job, max_calls
        self._own_thread = threading.current_thread()
        self._asking = SimpleQueue[Future[bool] | None]()

    def spend(self) -> None:
        self.check_time()
        if not (self._count() if threading.current_thread() is self._own_thread else self._ask()):
            raise self._spent(f"the cap of {self.cap:,} calls was reached")
        super().spend()

    def answer_threads(self, working: Collection[Future], seconds: float) -> None:
        end = monotonic() + seconds
        while not all(each.done() for each in working) and (left := end - monotonic()) > 0:
            with suppress(Empty):
                if asked := self._asking.get(timeout=left):
                    asked.set_result(self._count())

    def wake(self, finished: Future) -> None:
        self._asking.put(None)

    def _ask(self) -> bool:
        self._asking.put(asked := Future[bool]())
        while not wait([asked], SECONDS_A_TICK).done:
            self.check_time()
        return asked.result()

    def _count(self) -> bool:
        return bool(Job.objects.filter(pk=self.job.pk, calls__lt=self.cap).update(calls=F("calls") + 1))
