"""Whether the flagged share of each week has risen, or all but vanished, given the weeks before it.

The latest one, two, four and eight weeks are each held against the usual weeks before them. A rise is both large
enough to matter, and beyond chance and the usual weeks' own spread. A week that stood out is never usual.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import median, median_low
from typing import NamedTuple

# For each span of weeks: the standard errors that a rise must reach, and by what part violations must have grown.
SPANS = {1: (3.7, 1.5), 2: (3.15, 1.1), 4: (4.0, 0.8), 8: (4.0, 0.6)}
UNFINISHED = 1.3  # More standard errors for a week that is under way, and so is looked at again and again.
REMEMBERED = 52
SETTLED = 13  # Levels drift, so no more weeks than these make the usual one better known.
EXPECTED_TO_MISS = 10  # Flags, or different scores, that a week must lack to be silent.


class Count(NamedTuple):
    flagged: float
    scored: float
    values: int = 0  # How many different scores there were.
    is_finished: bool = True

    @property
    def share(self) -> float:
        return self.flagged / self.scored

    @property
    def angle(self) -> float:
        """Anscombe's transform, whose variance is one over the number scored, whatever the share."""
        return 2 * math.asin(math.sqrt((self.flagged + 3 / 8) / (self.scored + 3 / 4)))


class Calibration(NamedTuple):
    """The sample that the threshold was fitted to. It may be far richer in violations than production is."""

    caught: int
    violations: int
    false_alarms: int
    clean: int

    @property
    def flags(self) -> Count:
        return Count(self.caught + self.false_alarms, self.violations + self.clean)


class Finding(NamedTuple):
    usual: float | None  # The share of the earlier weeks that it was held against.
    has_risen: bool = False
    is_silent: bool = False


def findings(weeks: Sequence[Count], calibration: Calibration | None = None) -> Iterator[Finding]:
    """One for each week, oldest first. Each has something scored, and all by one threshold."""
    usual: dict[int, Count] = {}
    for now, week in enumerate(weeks):
        typical = _typical(dict(list(usual.items())[-REMEMBERED:]), calibration)
        for first in (now + 1 - span for span in SPANS if span <= now + 1):
            latest, before = weeks[first : now + 1], [count for number, count in typical.items() if number < first]
            if (is_silent := _is_silent(latest, before, calibration)) or _has_risen(latest, before, calibration):
                usual = {number: count for number, count in usual.items() if number < first}
                yield Finding(_pooled(before).share if before else None, not is_silent, is_silent)
                break
        else:
            usual[now] = week
            yield Finding(_pooled(list(typical.values())).share if typical else None)


def _has_risen(latest: Sequence[Count], before: Sequence[Count], calibration: Calibration | None) -> bool:
    if (usual := _usual(before, calibration)) is None:
        return False
    (errors, least), high, weeks = SPANS[len(latest)], _pooled(latest), max(1, len(before))
    # A week that is on its way back, or has barely begun, must not be carried along by those before it.
    if (week := latest[-1]).share <= (usual.share + max(each.share for each in latest)) / 2:
        return False
    if not week.is_finished and (week.angle - usual.angle) * math.sqrt(week.scored) < 3:
        return False
    if high.share - usual.share <= least * _of_violations(usual.share, calibration):
        return False
    chance = 1 / high.scored + max(1, weeks / SETTLED) / usual.scored
    error = math.sqrt(chance + _spread(before) * (1 / len(latest) + 1 / weeks))
    return high.angle - usual.angle > (errors + UNFINISHED * (not week.is_finished)) * error


def _usual(weeks: Sequence[Count], calibration: Calibration | None) -> Count | None:
    """The calibration's sample stands in for the weeks, and then counts with them for as long as it looks like them."""
    if calibration is None or not weeks:
        return _pooled(weeks) if weeks else calibration and calibration.flags
    own, rated = _pooled(weeks), calibration.flags
    return _pooled([own, rated]) if (own.angle - rated.angle) ** 2 < 4 * (1 / own.scored + 1 / rated.scored) else own


def _of_violations(share: float, calibration: Calibration | None) -> float:
    """The part of a flagged share that is violations. It errs low, since too high a part would hide a rise."""
    if calibration is None:
        return share / 4
    false_alarms = (calibration.false_alarms + 2 * math.sqrt(calibration.false_alarms + 1)) / calibration.clean
    return min(calibration.caught / calibration.flags.scored, max(share - false_alarms, share / 4))


def _spread(weeks: Sequence[Count]) -> float:
    """The variance between weeks' angles that is plainly more than chance, doubled for the long tail of bad weeks."""
    if (freedom := len(weeks) - 1) < 1:
        return 0
    total = sum(each.scored for each in weeks)
    mean = sum(each.scored * each.angle for each in weeks) / total
    excess = sum(each.scored * (each.angle - mean) ** 2 for each in weeks) - freedom - 3 * math.sqrt(2 * freedom)
    return 2 * max(0, excess) / (total - sum(each.scored**2 for each in weeks) / total)


def _typical(weeks: dict[int, Count], calibration: Calibration | None) -> dict[int, Count]:
    """Less those far from the latest few. A bad first week, the time before a fix, or an outage would hide a rise."""
    if not (recent := list(weeks.values())[-9:]):
        return {}
    middle = median_low(each.share for each in recent)
    far = max(6 * median_low(abs(each.share - middle) for each in recent), _of_violations(middle, calibration) * 1.5)
    noise = 4 * math.sqrt(max(middle, 0.01) * (1 - middle))
    return {key: each for key, each in weeks.items() if abs(each.share - middle) <= max(far, noise * each.scored**-0.5)}


def _is_silent(latest: Sequence[Count], before: Sequence[Count], calibration: Calibration | None) -> bool:
    """Where few flags are due in a week, it takes several weeks with none."""
    week, whole = latest[-1], _pooled(latest)
    if len(latest) > 1 and (whole.flagged or not week.is_finished):
        return False
    if not before:
        due = whole.scored * calibration.false_alarms / calibration.clean if calibration else 0
    elif week.values == 1 and median(w.values * min(1, week.scored / w.scored) for w in before) >= EXPECTED_TO_MISS:
        return True
    else:
        due = whole.scored * median(each.share for each in before)
    return due >= EXPECTED_TO_MISS and whole.flagged <= due / 20


def _pooled(weeks: Sequence[Count]) -> Count:
    return Count(sum(each.flagged for each in weeks), sum(each.scored for each in weeks))
