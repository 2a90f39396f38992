"""Sharing raters' hours among the stages of a study, and what its draw is then likely to show."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibration.stats.arrays import Undefined
from calibration.stats.bands import BandCount, allocate, banded_rate
from calibration.stats.planning import GOOD_CHANCE, count_not_passed
from calibration.stats.rates import exact_interval

# What is assumed, since a plan comes before the ratings that would measure it.
JUDGE_RECALL, FALSE_ALARMS = 0.9, 0.05
QUICK_MISSES, DOUBTS = 0.1, 0.02  # Of the violations, and of the clean conversations.

CHECKED = 0.02  # Of the unflagged. The flagged all get every rater, and measure the quick pass at less cost.
STUDIES = 200
# Each one's share of the minutes that are left, and the fewest and most conversations at which it is of use.
_STAGES = {"first_look": (0.07, 20, 100), "pilot": (0.055, 5, 20), "learning": (0.09, 10, 60)}


@dataclass(frozen=True)
class Pace:
    """One rater's minutes for one conversation."""

    reading: float
    quick: float
    full: float
    panel: int  # The raters that a conversation gets.

    @property
    def by_panel(self) -> float:
        return self.panel * self.full

    def with_quick_pass(self, rate: float, checked: float) -> float:
        """All raters' minutes for a conversation, on average. A lone rater has no quick pass."""
        if self.panel == 1:
            return self.full
        called = rate * (1 - QUICK_MISSES) + (1 - rate) * DOUBTS
        return called * self.by_panel + (1 - called) * (self.quick + checked * (self.by_panel - self.full))


class Portion(NamedTuple):
    conversations: int
    minutes: float


def preparation(
    minutes: float, people: int, pace: Pace, conversations: int, stages: Iterable[str] = tuple(_STAGES)
) -> dict[str, Portion]:
    """The stages before the draw, in turn. One that would take too much even at its smallest gets nothing."""
    cost, portions = {"first_look": pace.reading, "pilot": people * pace.full, "learning": pace.by_panel}, {}
    for stage in stages:
        (share, least, most), each = _STAGES[stage], cost[stage]
        size = min(max(int(share * minutes / each), least), most, int(2 * share * conversations))
        size = size if size * each <= 3 * share * minutes else 0
        portions[stage], minutes = Portion(size, size * each), minutes - size * each
    return portions


class Band(NamedTuple):
    size: int
    rate: float


def expected_bands(conversations: int, rate: float, sizes: Sequence[int] | None = None) -> list[Band]:
    """Flagged, unflagged and unscored. A judge that flags too few to catch so much is credited with less."""
    if sizes is None:
        flagged = round(conversations * (rate * JUDGE_RECALL + (1 - rate) * FALSE_ALARMS))
        sizes = flagged, conversations - flagged, 0
    flagged, unflagged, _ = sizes
    violations = rate * (flagged + unflagged)
    caught = min(max(JUDGE_RECALL * violations, rate * flagged), max(JUDGE_RECALL, rate) * flagged)
    rates = caught / max(flagged, 1), min(1.0, (violations - caught) / max(unflagged, 1)), rate
    return list(map(Band, sizes, rates))


class Forecast(NamedTuple):
    conversations: int
    minutes: float
    violations: float  # Expected.
    rate_bound: float | None  # The upper end of the rate's interval, which four studies in five stay under.


def forecast_at_random(size: int, pace: Pace, rate: float) -> Forecast:
    bound = exact_interval(count_not_passed(GOOD_CHANCE, size, rate), size)[1] if size else None
    return Forecast(size, size * pace.by_panel, size * rate, bound)


def size_by_score(minutes: float, pace: Pace, bands: Sequence[Band]) -> int:
    sizes = range(1, sum(band.size for band in bands) + 1)
    return bisect_right(sizes, minutes, key=lambda size: _minutes_by_score(size, pace, bands))


def forecast_by_score(size: int, pace: Pace, bands: Sequence[Band]) -> Forecast:
    is_quick, taken = pace.panel > 1, _taken(size, pace, bands)
    dice, missing, counts = np.random.default_rng(0), QUICK_MISSES * is_quick, []
    for band, rated, share in zip(bands, taken, (1, CHECKED, CHECKED), strict=True):
        unchecked = rated - round(rated * share) if is_quick else 0
        checked = dice.binomial(rated - unchecked, band.rate, STUDIES)
        found = checked + dice.binomial(unchecked, band.rate * (1 - missing), STUDIES)
        studies = zip(found, checked, dice.binomial(checked, missing), strict=True)
        counts.append([BandCount(band.size, rated, all_found, unchecked, *rest) for all_found, *rest in studies])
    try:
        bound = float(np.quantile([banded_rate(study)[2] for study in zip(*counts, strict=True)], GOOD_CHANCE))
    except Undefined:
        bound = None
    violations = sum(each.violations for band in counts for each in band) / STUDIES
    return Forecast(size, _minutes_by_score(size, pace, bands), float(violations), bound)


def _taken(size: int, pace: Pace, bands: Sequence[Band]) -> list[int]:
    return allocate(size, [band.size for band in bands], quick=pace.panel > 1)


def _minutes_by_score(size: int, pace: Pace, bands: Sequence[Band]) -> float:
    parts = zip(_taken(size, pace, bands), bands, (1, CHECKED, CHECKED), strict=True)
    return sum(rated * pace.with_quick_pass(band.rate, share) for rated, band, share in parts)
