"""Whether the flagged share of each week has risen, or all but vanished, given the weeks before it.

The latest one, two, four and eight weeks are each held against the usual weeks before them: a CUSUM with a window.
Weeks differ by more than chance, and by how much is itself in doubt, so the chance of so large a rise is averaged
over every such wobble, as far as the usual weeks bear it out. A week that stands out never becomes a usual one.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from calibration.stats.arrays import Floats

# For each span of weeks, the chance of a false rise that it may spend in one week.
RISKS = {1: 0.00005, 2: 0.0005, 4: 0.00003, 8: 0.00002}
UNFINISHED = 0.05  # Of those, for a week that is under way, and so is looked at again and again.
LEAST_RISE = 0.2  # Of the usual share. Less is no news, however many conversations show it.
REMEMBERED = 52
EXPECTED_TO_MISS = 10  # Flags, or different scores, that a week must lack to be silent.
# How the violation rate may wobble, as a standard deviation over its mean, and how likely each is beforehand.
_WOBBLES = np.array([0.05, 0.1, 0.15, 0.22, 0.33, 0.5, 0.75, 1.1, 1.7])
_PRIOR = np.array([1, 1, 1, 0.5, 0.1, 1e-2, 1e-3, 1e-4, 1e-5])


class Count(NamedTuple):
    flagged: float
    scored: float
    values: int = 0  # How many different scores there were.
    is_finished: bool = True

    @property
    def share(self) -> float:
        return self.flagged / self.scored


class Finding(NamedTuple):
    usual: float | None  # The share that the week was held against.
    has_risen: bool = False
    is_silent: bool = False


def findings(weeks: Sequence[Count], calibration: Count | None = None, false_alarms: float = 0) -> Iterator[Finding]:
    """One for each week, oldest first. Each has something scored, and all by one threshold.

    `calibration` stands in until a week is usual. It may be rich in violations, so silence goes by its false alarms.
    """
    usual: list[int] = []
    risen: list[int] = []
    for now, week in enumerate(weeks):
        known = [weeks[each] for each in usual[-REMEMBERED:]]
        level = _pooled(known).share if known else calibration and calibration.share
        if _is_silent(week, known, false_alarms):
            yield Finding(level, is_silent=True)
            continue
        rises = []
        for span, risk in RISKS.items():
            first = now + 1 - span
            before = _typical([weeks[each] for each in usual if each < first][-REMEMBERED:], false_alarms)
            if first < 0 or not (before := before or ([calibration] if calibration else [])):
                continue
            low, told = _pooled(before).share, [weeks[each] for each in risen if each >= first]
            # A week that is back to normal must not be carried along by those before it.
            if week.share > ((low + _pooled(told).share) / 2 if told else low):
                chance = _chance_of_rise(weeks[first : now + 1], before, false_alarms)
                rises.append((chance / (risk if week.is_finished else risk * UNFINISHED), first, low))
        spent, first, low = min(rises, default=(1, 0, 0))
        if spent < 1:
            usual, risen = [each for each in usual if each < first], [*risen, now]
            yield Finding(low, has_risen=True)
        else:
            usual.append(now)
            yield Finding(level)


def _is_silent(week: Count, usual: Sequence[Count], false_alarms: float) -> bool:
    due = week.scored * (median(each.share for each in usual) if usual else false_alarms)
    varied = median(each.values * min(1, week.scored / each.scored) for each in usual) if usual else 0
    return (due >= EXPECTED_TO_MISS and week.flagged <= due / 20) or (varied >= EXPECTED_TO_MISS and week.values == 1)


def _typical(weeks: Sequence[Count], false_alarms: float) -> list[Count]:
    """Less those far above the latest few. A first week that was bad, or the time before a fix, would hide a rise."""
    if not (recent := sorted(weeks[-9:], key=_angle)):
        return []
    middle = recent[(len(recent) - 1) // 2]
    centre = _angle(middle)
    spread = max(0.5 * _swing(middle.share, false_alarms), centre - _angle(recent[len(recent) // 6]))
    return [each for each in weeks if _angle(each) - centre < 4 * math.hypot(spread, each.scored**-0.5)]


def _swing(share: float, false_alarms: float) -> float:
    """How far the angle moves with the violation rate. Much of a share may be false alarms, which move less."""
    return max(share - false_alarms, share / 4) / math.sqrt(share * (1 - share)) if 0 < share < 1 else 0


def _chance_of_rise(latest: Sequence[Count], before: Sequence[Count], false_alarms: float) -> float:
    """That steady weeks would stand as high. 1 for a rise too small to matter."""
    level = _pooled(before).share
    if _pooled(latest).share < level * (1 + LEAST_RISE):
        return 1
    spreads = (_WOBBLES * _swing(level, false_alarms))[:, None] ** 2
    mean, variance, likelihood = _fit(before, spreads)
    high, own_variance, _ = _fit(latest, spreads)
    tails = [math.erfc(z / math.sqrt(2)) / 2 for z in (high - mean) / np.sqrt(variance + own_variance)]
    return float(np.average(tails, weights=_PRIOR * np.exp(likelihood - likelihood.max())))


def _fit(weeks: Sequence[Count], spreads: Floats) -> tuple[Floats, Floats, Floats]:
    """For each variance between weeks: their mean, its variance, and the log of the restricted likelihood."""
    angles = np.array([_angle(each) for each in weeks])
    weights = 1 / (spreads + [1 / (each.scored + 0.5) for each in weeks])
    total = weights.sum(axis=1)
    mean = weights @ angles / total
    misfit = (weights * (angles - mean[:, None]) ** 2).sum(axis=1)
    return mean, 1 / total, (np.log(weights).sum(axis=1) - np.log(total) - misfit) / 2


def _angle(week: Count) -> float:
    """Anscombe's transform, whose variance is one over the number scored, whatever the share."""
    return 2 * math.asin(math.sqrt((week.flagged + 3 / 8) / (week.scored + 3 / 4)))


def _pooled(weeks: Sequence[Count]) -> Count:
    return Count(sum(each.flagged for each in weeks), sum(each.scored for each in weeks))
