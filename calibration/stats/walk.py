"""The exact chance that any of several looks at one growing sample gives a false certificate.

When recall is just at its target, the misses among the first n violations are a binomial walk. A look that allows k
misses is false when the walk is at or under k. Armitage, McPherson and Rowe (1969) carry such a walk from look to look.
"""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from calibration.stats.arrays import Floats
from calibration.stats.rates import log_choose

NEGLIGIBLE = 1e-24


@dataclass(frozen=True, eq=False)
class Walk:
    recall: float
    stops: tuple[tuple[int, int], ...] = ()  # Each look's violations and the misses that it allowed, in rising order.
    spent: float = 0.0  # The chance that any of them was false.
    # The chance of each count of misses, from `fewest` on, with no false look so far.
    fewest: int = 0
    chances: Floats = field(default_factory=lambda: np.ones(1))

    def after(self, violations: int, misses: int) -> "Walk":
        stops, reached = (*self.stops, (violations, misses)), self.stops[-1][0] if self.stops else 0
        if violations < reached:  # A verdict was revised, or a conversation deleted.
            return reduce(lambda walk, stop: walk.after(*stop), sorted(stops), Walk(self.recall))
        offset, chances = _trimmed(_chances_of_misses(violations - reached, self.recall))
        more, chances = _trimmed(np.convolve(self.chances, chances))
        fewest = self.fewest + offset + more
        false = min(max(misses + 1 - fewest, 0), len(chances) - 1)
        return Walk(self.recall, stops, self.spent + float(chances[:false].sum()), fewest + false, chances[false:])

    def cost(self, violations: int, misses: int) -> float:
        """The chance that this would be the only false look."""
        return self.after(violations, misses).spent - self.spent


def _chances_of_misses(violations: int, recall: float) -> Floats:
    misses = np.arange(violations + 1)
    return np.exp(log_choose(violations, misses) + misses * np.log1p(-recall) + (violations - misses) * np.log(recall))


def _trimmed(chances: Floats) -> tuple[int, Floats]:
    kept = np.flatnonzero(chances > NEGLIGIBLE * chances.max())
    return int(kept[0]), chances[kept[0] : kept[-1] + 1]
