"""Shares, their exact limits, and an audit's violation rate. Counts may be fractions, shrunk by a design effect."""

import numpy as np
from scipy.special import betaincinv, gammaln

from calibration.stats.arrays import Bools, Interval, Undefined

LEVEL = 0.95  # Of every two-sided interval.
TAIL = (1 - LEVEL) / 2
FEWEST_OF_A_KIND = 10


def lower_bound(count: float, of: float, risk: float) -> float:
    """The true share is under this with probability `risk` at most. Clopper and Pearson (1934)."""
    if of <= 0:
        raise Undefined("nothing_to_count")
    return float(betaincinv(count, of - count + 1, risk)) if count > 0 else 0.0


def upper_bound(count: float, of: float, risk: float) -> float:
    return 1 - lower_bound(of - count, of, risk)


def exact_interval(count: float, of: float) -> Interval:
    return lower_bound(count, of, TAIL), upper_bound(count, of, TAIL)


def chance_of_so_many(count: float, of: float, other_count: float, other_of: float) -> float:
    """Fisher's one-sided exact test: how often the first group would hold this many if both had one rate."""
    count, of, other_count, other_of = (round(number) for number in (count, of, other_count, other_of))
    both = count + other_count
    as_many_or_more = np.arange(count, min(of, both) + 1)
    ways = log_choose(of, as_many_or_more) + log_choose(other_of, both - as_many_or_more)
    return min(1.0, float(np.exp(ways - log_choose(of + other_of, both)).sum()))


def log_choose(n: float, k: np.ndarray | float) -> np.ndarray:
    """Pages use these tails, and `scipy.stats`, which has them, is slow to load."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def prediction_powered_rate(
    violation: Bools, flagged: Bools, population_flagged: int, population: int, design_effect: float = 1.0
) -> tuple[float, Interval]:
    """The rated violation rate, corrected by how much more or less the population is flagged than the rated part.

    Angelopoulos, Duchi and Zrnic (2023), PPI++. With a yes-or-no prediction and the best weight, that is the rates
    among the flagged and the unflagged, mixed as in the population. Their Jeffreys limits are combined as by Zou and
    Donner (2008), since a normal interval is too short when the unflagged hold almost no violations.
    """
    if min(violation.sum(), (~violation).sum()) < FEWEST_OF_A_KIND or flagged.all() or not flagged.any():
        raise Undefined("too_few")
    among_flagged, among_unflagged = (
        _with_limits(violation[side].sum() / design_effect, side.sum() / design_effect) for side in (flagged, ~flagged)
    )
    flagged_share = _with_limits(population_flagged / design_effect, population / design_effect)
    q = flagged_share[0]
    rate = q * among_flagged[0] + (1 - q) * among_unflagged[0]
    from_mix = abs(among_flagged[0] - among_unflagged[0]) * np.abs(flagged_share - q).max()
    from_rates = np.hypot(q * (among_flagged - among_flagged[0]), (1 - q) * (among_unflagged - among_unflagged[0]))
    _, below, above = np.hypot(from_rates, from_mix)
    return float(rate), (max(0.0, float(rate - below)), min(1.0, float(rate + above)))


def _with_limits(count: float, of: float) -> np.ndarray:
    low, high = betaincinv(count + 0.5, of - count + 0.5, [TAIL, 1 - TAIL])
    return np.array([count / of, low if count > 0 else 0, high if count < of else 1])
