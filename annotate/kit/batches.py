"""Work on many items: a batch at a time, or many slow calls at once."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

READ_AHEAD = 16  # Items per thread: enough that one slow item does not idle the others.


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def light_batches(items: Iterable[T], size: int, weigh: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """For items that may be huge: a batch also ends with the item that takes its weight past `most`."""
    batch, weight = [], 0
    for item in items:
        batch.append(item)
        weight += weigh(item)
        if len(batch) == size or weight > most:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def concurrently(
    work: Callable[[T], R], items: Iterable[T], threads: int, stop: Callable[[], None] = lambda: None
) -> Iterator[R]:
    """Results in order. Items are read on the caller's thread. If that is interrupted, `stop` hurries the rest."""
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    started: deque[Future[R]] = deque()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) >= threads * READ_AHEAD:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    except BaseException as error:
        stop()
        if isinstance(error, KeyboardInterrupt):
            print("\nStopping once the calls in flight are back, since they are paid for.", file=sys.stderr)
        raise
    finally:
        pool.shutdown(cancel_futures=True)
