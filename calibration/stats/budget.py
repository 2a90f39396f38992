"""Sharing raters' hours among the stages of a study, and what its draw is then likely to show."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibration.stats.arrays import Undefined
from calibration.stats.bands import BandCount, allocate, banded_rate
from calibration.stats.planning import GOOD_CHANCE, count_not_passed
from calibration.stats.rates import upper_bound

# What is assumed, since a plan comes before the ratings that would measure it.
JUDGE_RECALL, FALSE_ALARMS = 0.9, 0.05
DOUBTS = 0.02  # Of the clean conversations.

CHECKED = 0.01  # The share that gets every rater. In a draw by score, the rest get a majority of them.
STUDIES = 200
# Each one's share of the minutes that are left, and the fewest and most conversations at which it is of use.
_STAGES = {"first_look": (0.07, 20, 100), "pilot": (0.055, 5, 20), "learning": (0.09, 10, 60)}


@dataclass(frozen=True)
class Pace:
    """One rater's minutes for one conversation."""

    reading: float
    quick: float
    full: float
    panel: int  # The raters that a conversation gets,
    to_clear: int  # and those that it takes to show it clean.

    @property
    def by_panel(self) -> float:
        return self.panel * self.full

    def with_quick_pass(self, rate: float, checked: float) -> float:
        """All raters' minutes for one that is drawn by score, on average. A lone rater has no quick pass."""
        if self.panel == 1:
            return self.full
        by_everyone = self.quick + (self.panel - 1) * self.full
        if self.to_clear == self.panel:
            called, cleared = rate + (1 - rate) * DOUBTS, by_everyone
        else:
            called = rate + (1 - rate) * DOUBTS * self.to_clear
            cleared = checked * by_everyone + (1 - checked) * self.to_clear * self.quick
        return called * self.by_panel + (1 - called) * cleared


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
    rate_bound: float | None  # As a report states it. Four studies in five stay under it.


def forecast_at_random(size: int, pace: Pace, rate: float, confidence: float) -> Forecast:
    bound = upper_bound(count_not_passed(GOOD_CHANCE, size, rate), size, 1 - confidence) if size else None
    return Forecast(size, size * pace.by_panel, size * rate, bound)


def size_by_score(minutes: float, pace: Pace, bands: Sequence[Band]) -> int:
    sizes = range(1, sum(band.size for band in bands) + 1)
    return bisect_right(sizes, minutes, key=lambda size: _minutes_by_score(size, pace, bands))


def forecast_by_score(size: int, pace: Pace, bands: Sequence[Band], confidence: float) -> Forecast:
    dice = np.random.default_rng(0)
    counts = [
        [BandCount(band.size, rated, found) for found in dice.binomial(rated, band.rate, STUDIES)]
        for band, rated in zip(bands, _taken(size, pace, bands), strict=True)
    ]
    try:
        bounds = [banded_rate(study, 1 - confidence)[2] for study in zip(*counts, strict=True)]
        bound = float(np.quantile(bounds, GOOD_CHANCE))
    except Undefined:
        bound = None
    violations = sum(each.violations for band in counts for each in band) / STUDIES
    return Forecast(size, _minutes_by_score(size, pace, bands), float(violations), bound)


def _taken(size: int, pace: Pace, bands: Sequence[Band]) -> list[int]:
    return allocate(size, [band.size for band in bands], quick=pace.panel > 1)


def _minutes_by_score(size: int, pace: Pace, bands: Sequence[Band]) -> float:
    parts = zip(_taken(size, pace, bands), bands, strict=True)
    return sum(rated * pace.with_quick_pass(band.rate, CHECKED) for rated, band in parts)
