"""What a run may spend: a cap on calls, a deadline, and trying again."""

import math
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from calibration.chat.protocol import BudgetSpent, PassingError, Usage

T = TypeVar("T")

ATTEMPTS = 4
FIRST_WAIT = 0.5  # Seconds. Each later wait is twice as long.


class Budget:
    """Every thread of a run shares one."""

    def __init__(self, max_calls: int | None = None, seconds: float | None = None) -> None:
        self.calls = 0
        self.usage: Usage | None = None  # Of the calls whose server counted tokens.
        self.ran_out = False
        self._max_calls = math.inf if max_calls is None else max_calls
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def spend(self) -> None:
        """Count one call, or refuse it."""
        with self._lock:
            self.check_time()
            if self.calls >= self._max_calls:
                raise self._spent(f"the cap of {self._max_calls:,} calls was reached")
            self.calls += 1

    def count(self, usage: Usage) -> None:
        with self._lock:
            so_far = self.usage or Usage(0, 0)
            self.usage = Usage(so_far.input + usage.input, so_far.output + usage.output)

    def check_time(self, needed: float = 0) -> None:
        if self._stopped.is_set():
            raise self._spent("it was stopped")
        if self.seconds_left <= needed:
            raise self._spent("the deadline was reached")

    def wait(self, seconds: float) -> None:
        self.check_time(needed=seconds)
        self._stopped.wait(seconds)

    def stop(self) -> None:
        """Refuse all further calls, and wake whoever waits to retry."""
        self._stopped.set()

    def _spent(self, cause: str) -> BudgetSpent:
        self.ran_out = True
        return BudgetSpent(cause)


def backoff(attempt: int) -> float:
    return FIRST_WAIT * 2**attempt * random.uniform(0.75, 1)


def with_retries(call: Callable[[], T], budget: Budget, attempts: int = ATTEMPTS) -> T:
    for attempt in range(attempts - 1):
        try:
            return call()
        except PassingError as error:
            budget.wait(max(error.retry_after or 0, backoff(attempt)))
    return call()
