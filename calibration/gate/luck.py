"""A scenario's flags in a run and in its baseline, and the chance that a difference is only luck."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import NamedTuple

# Beyond this variance the normal curve is as good as the exact sum, which is far slower.
EXACT_UP_TO_VARIANCE = 100
RATES = [(step + 0.5) / 100 for step in range(100)]


class FlagCount(NamedTuple):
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

    def __str__(self) -> str:
        return f"{self.flagged} of {self.plays}"


class ScenarioPair(NamedTuple):
    before: FlagCount
    now: FlagCount

    @property
    def pooled(self) -> FlagCount:
        return FlagCount(self.before.flagged + self.now.flagged, self.before.plays + self.now.plays)

    @property
    def change(self) -> float:
        return self.now.share - self.before.share


@dataclass(frozen=True, eq=False)
class Wavering:
    """The scenarios that a baseline flags only at times. They tell how many others do so, but hid it by luck."""

    counts: Mapping[FlagCount, int]  # How many scenarios have each tally.

    def expected(self, pair: ScenarioPair) -> float:
        """How many scenarios of an unchanged chatbot would be flagged this seldom before, and this often now."""
        return math.fsum(map(math.prod, zip(self._scenarios_by_rate, _chances_of_split(pair), strict=True)))

    @cached_property
    def _scenarios_by_rate(self) -> list[float]:
        spreads = [[count * each for each in _spread(seen)] for seen, count in self.counts.items()]
        return [math.fsum(at_rate) for at_rate in zip([0.0] * len(RATES), *spreads, strict=True)]


@lru_cache(maxsize=1024)
def _spread(seen: FlagCount) -> list[float]:
    """A wavering scenario, spread over the rates that could have given it. It stands for those unnoticed too."""
    logs = [_log_chance(seen.flagged, seen.plays, rate) for rate in RATES]
    likeliest = max(logs)
    likelihoods = [math.exp(each - likeliest) for each in logs]  # Scaled, or many plays would make them all 0.
    total = math.fsum(likelihoods)
    noticed = [1 - (1 - rate) ** seen.plays - rate**seen.plays for rate in RATES]
    return [likelihood / total / chance for likelihood, chance in zip(likelihoods, noticed, strict=True)]


def chance_of_rise(pairs: Collection[ScenarioPair]) -> float:
    """The one-sided p-value of the exact stratified (Cochran-Mantel-Haenszel) test. With one play each it is McNemar's.

    An unchanged chatbot deals each scenario's flags between the two runs at random, however often each run played it.
    """
    variances = {pair: _variance(pair) for pair in set(pairs) if pair.pooled.wavers}
    unsteady = list(filter(variances.__contains__, pairs))
    observed = sum(pair.now.flagged for pair in unsteady)
    variance = sum(map(variances.__getitem__, unsteady))
    if variance > EXACT_UP_TO_VARIANCE:
        shares = {pair: pair.now.plays * pair.pooled.share for pair in variances}
        return NormalDist().cdf((sum(map(shares.__getitem__, unsteady)) - observed + 0.5) / math.sqrt(variance))
    deals, fewest, totals = {pair: _deals(pair) for pair in variances}, 0, [1.0]
    for pair in unsteady:
        least, chances = deals[pair]
        fewest, totals = _trimmed(fewest + least, _convolve(totals, chances))
    return min(1.0, math.fsum(totals[max(0, observed - fewest) :]))


def chance_of_break(pair: ScenarioPair) -> float:
    """The chance that one unchanged scenario, flagged at most half the time, splits at least this sharply."""
    return _chance_of_split(pair, min(0.5, pair.pooled.share))


@lru_cache(maxsize=1024)
def _chances_of_split(pair: ScenarioPair) -> list[float]:
    return [_chance_of_split(pair, rate) for rate in RATES]


def _chance_of_split(pair: ScenarioPair, rate: float) -> float:
    before, now = pair
    return _at_most(before.flagged, before.plays, rate) * _at_most(now.plays - now.flagged, now.plays, 1 - rate)


def _variance(pair: ScenarioPair) -> float:
    share = pair.pooled.share
    return share * (1 - share) * pair.now.plays * pair.before.plays / (pair.pooled.plays - 1)


def _deals(pair: ScenarioPair) -> tuple[int, list[float]]:
    """The fewest of this scenario's flags that can fall to the new run, and the chance of each number from there."""
    flags, before, now = pair.pooled.flagged, pair.before.plays, pair.now.plays
    fewest, all_ways, chances = max(0, flags - before), math.comb(before + now, flags), []
    ways = math.comb(now, fewest) * math.comb(before, flags - fewest)
    for ours in range(fewest, min(flags, now) + 1):
        chances.append(ways / all_ways)
        ways = ways * (now - ours) * (flags - ours) // ((ours + 1) * (before - flags + ours + 1))
    return fewest, chances


def _trimmed(first: int, chances: list[float]) -> tuple[int, list[float]]:
    """Without the ends that are too small for a float. They would grow with every scenario."""
    while not chances[-1]:
        chances.pop()
    start = next(place for place, chance in enumerate(chances) if chance)
    return first + start, chances[start:]


def _convolve(left: list[float], right: list[float]) -> list[float]:
    sums = [0.0] * (len(left) + len(right) - 1)
    for shift, weight in enumerate(right):
        part = slice(shift, shift + len(left))
        sums[part] = [total + weight * chance for total, chance in zip(sums[part], left, strict=True)]
    return sums


def _at_most(count: int, plays: int, rate: float) -> float:
    """The binomial distribution. It is summed away from its peak, only as far as the terms still matter."""
    if count >= plays:
        return 1.0
    if count > plays * rate:
        return 1 - _at_most(plays - count - 1, plays, 1 - rate)
    total = term = math.exp(_log_chance(count, plays, rate))
    while count and term > 1e-17 * total:
        term *= count * (1 - rate) / ((plays - count + 1) * rate)
        total, count = total + term, count - 1
    return total


def _log_chance(count: int, plays: int, rate: float) -> float:
    ways = math.lgamma(plays + 1) - math.lgamma(count + 1) - math.lgamma(plays - count + 1)
    return ways + count * math.log(rate) + (plays - count) * math.log1p(-rate)
