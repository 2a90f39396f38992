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
EXTRA_IF_QUICK = 0.16  # A flagged conversation then costs more than an unflagged one.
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
    taken = np.minimum(room, min(FEWEST_IN_A_BAND, size // int(np.count_nonzero(room))))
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
    checked: float = 0  # Those that went on whatever it said,
    missed: float = 0  # and the violations among them that it had cleared.


def banded_rate(bands: Sequence[BandCount], risk: float = TAIL, finite: bool = True) -> tuple[float, float, float]:
    """The violation rate by the full panel, with a lower and an upper limit that each fail with chance `risk`.

    The bands' Clopper-Pearson limits are joined as by Zou and Donner (2008). Unless it is `finite`, the rate is that
    of conversations like these, so the bands' sizes are uncertain too.
    """
    rated = [band for band in bands if band.size and band.rated]
    known, population = sum(band.size for band in rated), sum(band.size for band in bands)
    if not known or (blank := 1 - known / population) > MOST_BLANK:
        raise Undefined("nothing_to_count")
    rates, below, above = np.array([_rate(band, risk, finite) for band in rated]).T
    weights = np.array([band.size / known for band in rated])
    rate = weights @ rates
    from_sizes = 0 if finite else ndtri(risk) ** 2 * weights @ (rates - rate) ** 2 / known
    low, high = rate + np.sqrt(np.array([below, above]) ** 2 @ weights**2 + from_sizes) * [-1, 1]
    return float(rate), max(0.0, float(low * (1 - blank))), min(1.0, float(high * (1 - blank) + blank))


def _rate(band: BandCount, risk: float, finite: bool) -> Floats:
    """With how far its limits lie below and above it.

    Only a band's own checks say what a quick pass misses there: what a judge passes may be too subtle for it as well.
    """

    def share(count: float, of: float) -> Floats:
        if not of:
            return np.array([0.0, 0.0, 1.0])
        rate, unknown = count / of, math.sqrt(1 - finite * min(of / band.size, MOST_KNOWN))
        below, above = rate - lower_bound(count, of, risk), upper_bound(count, of, risk) - rate
        return np.array([rate, below * unknown, above * unknown])

    if not band.unchecked:
        # Those that only a second reader found tell how many both passed, as in capture and recapture.
        unseen = band.missed**2 / (max(band.violations - 2 * band.missed, 0) + 1)
        rate, below, above = share(band.violations, band.rated)
        most = (rate + above) * (1 + unseen / max(band.violations, 1))
        return np.array([rate, below, min(1.0, most) - rate])
    found = share(band.violations - band.missed, band.rated)
    missed = share(band.missed, band.checked) * (band.checked + band.unchecked) / band.rated
    return np.array([min(1.0, found[0] + missed[0]), *np.hypot(found, missed)[1:]])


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
