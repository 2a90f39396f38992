"""A draw by score: how its ratings are shared among the bands, and what they say of the whole population."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from calibration.stats.arrays import Bools, Floats, Undefined
from calibration.stats.rates import TAIL, lower_bound, upper_bound

# This share of the ratings goes to the flagged band, and the rest evenly to all, so a useless judge costs little.
EXTRA = 0.3
EXTRA_IF_QUICK = 0.1  # A flagged conversation then costs several unflagged ones.
FEWEST_IN_A_BAND = 3
MOST_BLANK = 0.1  # Of the population, in bands with no verdict.
MOST_KNOWN = 0.5  # A draw that takes nearly everything still speaks of conversations like them, and is never exact.
WINDOWS = (1, 2, 4, 8, 16, 32, 64)  # So many of the latest weekly reviews are tested together.
WEEKLY_RISK = 0.0002  # Of each such test. In a year of them, under 2% of thresholds that just hold are called broken.


def allocate(size: int, sizes: Sequence[int], quick: bool = False) -> list[int]:
    """How many to take from bands of these sizes, the flagged one first."""
    room = np.array(sizes, dtype=int)
    if size >= room.sum():
        return room.tolist()
    extra = EXTRA_IF_QUICK if quick else EXTRA
    shares = (1 - extra) * room / room.sum()
    shares[0] += extra
    taken = np.minimum(room, min(FEWEST_IN_A_BAND, size // np.count_nonzero(room)))
    while left := size - int(taken.sum()):
        open_shares = np.where(taken < room, shares, 0)
        lacking = np.maximum(open_shares / open_shares.sum() * (left + taken[taken < room].sum()) - taken, 0)
        more = np.floor(lacking / lacking.sum() * left).astype(int)
        more[np.argmax(lacking)] += not more.any()
        taken = np.minimum(room, taken + more)
    return taken.tolist()


@dataclass(frozen=True)
class BandCount:
    """In conversations. Counts may be fractions."""

    size: float
    rated: float
    violations: float
    unchecked: float = 0  # Those of `rated` that went to the other raters only if the quick pass called them.
    checked_violations: float = 0  # In the share that gets everyone whatever the quick pass says,
    checked_missed: float = 0  # and those of them that it had cleared.


def banded_rate(bands: Sequence[BandCount], risk: float = TAIL, finite: bool = True) -> tuple[float, float, float]:
    """The violation rate by the full panel, with a lower and an upper limit that each fail with chance `risk`.

    The bands' Clopper-Pearson limits are joined as by Zou and Donner (2008), and then with those of the share of
    violations that the quick pass catches. That share is measured on all bands together, but for one that belies it.
    Unless it is `finite`, the rate is that of conversations like these, so the bands' sizes are uncertain too.
    """
    rated = [band for band in bands if band.size and band.rated]
    known, population = sum(band.size for band in rated), sum(band.size for band in bands)
    if not known or (blank := 1 - known / population) > MOST_BLANK:
        raise Undefined("nothing_to_count")
    pooled = _caught(bands, risk)
    catches = [own if (own := _caught([band], risk))[0] < pooled[1] else pooled for band in rated]

    def joined(end: int) -> Floats:
        found = [_rate(band, caught[end], risk, finite) for band, caught in zip(rated, catches, strict=True)]
        rates, weights = np.array(found), np.array([band.size / known for band in rated])
        rate = weights @ rates[:, 0]
        from_sizes = 0 if finite else ndtri(risk) ** 2 * weights @ (rates[:, 0] - rate) ** 2 / known
        return rate + np.sqrt(weights**2 @ (rates - rates[:, :1]) ** 2 + from_sizes) * [0, -1, 1]

    (rate, _, high), low = joined(0), joined(2)[1]
    high = rate + math.hypot(high - rate, joined(1)[2] - high)
    return float(rate), max(0.0, float(low * (1 - blank))), min(1.0, float(high * (1 - blank) + blank))


def _caught(bands: Sequence[BandCount], risk: float) -> tuple[float, float, float]:
    """The share of violations that the quick pass catches, with its limits."""
    if not (violations := sum(band.checked_violations for band in bands)):
        return 1.0, 0.0, 1.0
    caught = violations - sum(band.checked_missed for band in bands)
    likely = (caught + 0.5) / (violations + 0.5)  # One miss of one does not show that it catches nothing.
    return likely, lower_bound(caught, violations, risk), upper_bound(caught, violations, risk)


def _rate(band: BandCount, caught: float, risk: float, finite: bool) -> Floats:
    """A rating that would find only some violations is worth that part of one."""
    worth = max(band.rated - band.unchecked * (1 - caught), band.violations)
    if not worth:
        return np.array([0.0, 0.0, 1.0])
    rate = band.violations / worth
    limits = np.array([rate, lower_bound(band.violations, worth, risk), upper_bound(band.violations, worth, risk)])
    return rate + (limits - rate) * math.sqrt(1 - finite * min(worth / band.size, MOST_KNOWN))


def weighted_bound(weights: Floats, chosen: Bools, heaviest_other: float, risk: float, shrink: float = 1.0) -> float:
    """A lower limit on the share that is chosen, where each observation stands for `weights` of them.

    Fay (1999), which allows for one more that is not chosen, of the largest weight that such a one can have. With
    equal weights it is Clopper and Pearson's. `shrink` is a design effect.
    """
    if not chosen.any():
        return 0.0
    ours, theirs = weights[chosen] / heaviest_other, weights[~chosen] / heaviest_other
    sums = np.array([ours.sum() / shrink, theirs.sum() / shrink + 1])
    scales = np.array([(ours**2).sum() / shrink, (theirs**2).sum() / shrink + 1]) / sums
    even = float(betaincinv(*(sums / scales), risk))
    return float(even * scales[0] / (even * scales[0] + (1 - even) * scales[1]))
