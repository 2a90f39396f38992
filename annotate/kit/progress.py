"""How long work tells of itself: to a bar on a terminal, or to a job's page."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[int, int, str], None]  # Done, total, stage.
_BAR = "{desc}: {percentage:3.0f}%|{bar:30}| {elapsed}, {remaining} left"


def silent(done: int, total: int, stage: str) -> None:
    pass


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar on standard error for each stage. A log gets an update every half minute."""
    from tqdm import tqdm

    shown: dict[str, tqdm] = {}

    def close() -> None:
        while shown:
            shown.popitem()[1].close()

    def show(done: int, total: int, stage: str) -> None:
        if stage not in shown or done < shown[stage].n:
            close()
            seconds = 0.2 if sys.stderr.isatty() else 30
            shown[stage] = tqdm(desc=stage, total=total, mininterval=seconds, maxinterval=60, bar_format=_BAR)
        shown[stage].update(done - shown[stage].n)
        if done >= total:
            close()

    try:
        yield show
    finally:
        close()


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """Shows a job's kind of progress on a terminal's standard error, once the work has lasted half a second."""
    from tqdm import tqdm

    with tqdm(disable=None, leave=False, delay=0.5, bar_format="{desc} {percentage:3.0f}% {bar}") as bar:

        def show(done: int, total: int, stage: str) -> None:
            bar.total, bar.desc, bar.n = max(total, done, 1), stage, done
            bar.update(0)

        yield show
