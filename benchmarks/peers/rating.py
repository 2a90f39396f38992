"""The rating that every tool is put through, and the check of what it stored."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median, quantiles

from benchmarks.peers.running import Visitor

RATERS, OVERLAP, ANSWERS = 8, 3, 9
ALONE, EACH = 40, 20  # Saves by one rater, and then by each of all at once.
LEVELS, GIVEN = ["1", "2", "3", "4", "5"], "3"

Figures = dict[str, float]


class Rater(Visitor):
    def save_and_go_on(self) -> None:
        raise NotImplementedError

    def rate(self, count: int) -> list[float]:
        """Milliseconds for each save, with any second tries."""
        self.connection.close()  # The server may have dropped an idle one.
        taken = []
        for _ in range(count):
            start = time.perf_counter()
            self.save_and_go_on()
            taken.append((time.perf_counter() - start) * 1000)
        return taken


@contextmanager
def timed(figures: Figures, name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    figures[name] = time.perf_counter() - start


def time_saves(raters: Sequence[Callable[[int], list[float]]]) -> Figures:
    alone = raters[0](ALONE)
    with ThreadPoolExecutor(len(raters)) as pool:
        together = [each for run in pool.map(lambda rate: rate(EACH), raters) for each in run]
    return {"alone": median(alone), "together": median(together), "slowest": quantiles(together, n=20)[-1]}


def check_stored(answers: Iterable[tuple[object, object, object, str]]) -> Figures:
    """From the rater, conversation, question and value of each answer that a tool holds."""
    sheets = defaultdict(set)
    for rater, conversation, question, value in answers:
        if value == GIVEN:
            sheets[rater, conversation].add(question)
    raters = Counter(conversation for (_, conversation), questions in sheets.items() if len(questions) == ANSWERS)
    return {"lost": ALONE + RATERS * EACH - raters.total(), "overrated": sum(n > OVERLAP for n in raters.values())}
