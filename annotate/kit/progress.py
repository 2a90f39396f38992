"""How long work tells of itself: to a bar on standard error, or to a job's page."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[int, int, str], None]  # Done, total, stage.
_BAR = "{desc}: {percentage:3.0f}%|{bar:30}| {elapsed}, {remaining} left"


def silent(done: int, total: int, stage: str) -> None:
    pass


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for each stage that lasts: half a second on a terminal, or half a minute in a log."""
    from tqdm import tqdm

    terminal = sys.stderr.isatty()
    seconds = 0.5 if terminal else 30
    shown: dict[str, tqdm] = {}

    def close() -> None:
        while shown:
            shown.popitem()[1].close()

    def show(done: int, total: int, stage: str) -> None:
        if stage not in shown or done < shown[stage].n:
            close()
            shown[stage] = tqdm(
                None, stage, total, leave=not terminal, delay=seconds, mininterval=seconds, miniters=0, bar_format=_BAR
            )
        shown[stage].update(done - shown[stage].n)
        if done >= total:
            close()

    try:
        yield show
    finally:
        close()
