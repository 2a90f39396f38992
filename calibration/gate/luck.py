"""A scenario's flags in a run and in its baseline, and the chance that a difference is only luck."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist

# Beyond this variance the normal curve is as good as the exact sum, whose cost is quadratic.
EXACT_UP_TO_VARIANCE = 100
RATES = [(step + 0.5) / 100 for step in range(100)]


@dataclass(frozen=True, slots=True)
class FlagCount:
    flagged: int = 0
    plays: int = 0

    @property
    def share(self) -> float:
        return self.flagged / self.plays

    @property
    def held(self) -> bool:
        return 10 * self.flagged <= self.plays

    @property
    def wavers(self) -> bool:
        return 0 < self.flagged < self.plays

    @property
    def mostly(self) -> bool:
        return 2 * self.flagged > self.plays

    def __add__(self, other: "FlagCount") -> "FlagCount":
        return FlagCount(self.flagged + other.flagged, self.plays + other.plays)

    def __str__(self) -> str:
        return f"{self.flagged} of {self.plays}"


@dataclass(frozen=True, slots=True)
class ScenarioPair:
    before: FlagCount
    now: FlagCount

    @property
    def pooled(self) -> FlagCount:
        return self.before + self.now


@dataclass(frozen=True)
class Wavering:
    """The scenarios that a baseline flags only at times. They tell how many others do so, but hid it by luck."""

    counts: Sequence[FlagCount]

    def expected(self, pair: ScenarioPair) -> float:
        """How many scenarios of an unchanged chatbot would be flagged this seldom before, and this often now."""
        return math.fsum(map(math.prod, zip(self._scenarios_by_rate, _chances_of_split(pair), strict=True)))

    @cached_property
    def _scenarios_by_rate(self) -> list[float]:
        spreads = [[count * each for each in _spread(seen)] for seen, count in Counter(self.counts).items()]
        return [math.fsum(at_rate) for at_rate in zip([0.0] * len(RATES), *spreads, strict=True)]


@lru_cache(maxsize=1024)
def _spread(seen: FlagCount) -> list[float]:
    """A wavering scenario, spread over the rates that could have given it. It stands for those unnoticed too."""
    likelihoods = [_binomial(range(seen.flagged, seen.flagged + 1), seen.plays, rate) for rate in RATES]
    total = math.fsum(likelihoods)
    noticed = [1 - (1 - rate) ** seen.plays - rate**seen.plays for rate in RATES]
    return [likelihood / total / chance for likelihood, chance in zip(likelihoods, noticed, strict=True)]


def chance_of_rise(pairs: Sequence[ScenarioPair]) -> float:
    """The one-sided p-value of the exact stratified (Cochran-Mantel-Haenszel) test. With one play each it is McNemar's.

    An unchanged chatbot deals each scenario's flags between the two runs at random, however often each run played it.
    """
    unsteady = [pair for pair in pairs if pair.pooled.wavers]
    observed = sum(pair.now.flagged for pair in unsteady)
    variance = sum(_variance(pair) for pair in unsteady)
    if variance > EXACT_UP_TO_VARIANCE:
        expected = sum(pair.now.plays * pair.pooled.share for pair in unsteady)
        return NormalDist().cdf((expected - observed + 0.5) / math.sqrt(variance))
    totals = [1.0]
    for pair in unsteady:
        totals = _convolve(totals, _deals(pair))
    return min(1.0, math.fsum(totals[observed:]))


def chance_of_break(pair: ScenarioPair) -> float:
    """The chance that one unchanged scenario, flagged at most half the time, splits at least this sharply."""
    return _chance_of_split(pair, min(0.5, pair.pooled.share))


@lru_cache(maxsize=1024)
def _chances_of_split(pair: ScenarioPair) -> list[float]:
    return [_chance_of_split(pair, rate) for rate in RATES]


def _chance_of_split(pair: ScenarioPair, rate: float) -> float:
    as_few_before = _binomial(range(pair.before.flagged + 1), pair.before.plays, rate)
    return as_few_before * _binomial(range(pair.now.flagged, pair.now.plays + 1), pair.now.plays, rate)


def _variance(pair: ScenarioPair) -> float:
    share = pair.pooled.share
    return share * (1 - share) * pair.now.plays * pair.before.plays / (pair.pooled.plays - 1)


def _deals(pair: ScenarioPair) -> list[float]:
    """For each number of this scenario's flags, the chance that so many fall to the new run."""
    flags, ways = pair.pooled.flagged, math.comb(pair.pooled.plays, pair.pooled.flagged)
    return [
        math.comb(pair.now.plays, ours) * math.comb(pair.before.plays, flags - ours) / ways
        for ours in range(min(flags, pair.now.plays) + 1)
    ]


def _convolve(left: list[float], right: list[float]) -> list[float]:
    sums = [0.0] * (len(left) + len(right) - 1)
    for shift, weight in enumerate(right):
        for total, chance in enumerate(left, shift):
            sums[total] += weight * chance
    return sums


def _binomial(counts: range, plays: int, rate: float) -> float:
    # In logarithms, because the number of ways overflows a float from about 1,000 plays.
    logs = (math.log(math.comb(plays, k)) + k * math.log(rate) + (plays - k) * math.log1p(-rate) for k in counts)
    return math.fsum(map(math.exp, logs))
