"""Correlations between a score and a rating, and an interval for any of them."""

from collections.abc import Callable

import numpy as np

from calibration.stats.arrays import Floats, Interval, Ints, Undefined
from calibration.stats.clusters import jackknife_margin
from calibration.stats.threshold import midranks

Correlation = Callable[[Floats, Floats], float]


def pearson(first: Floats, second: Floats) -> float:
    _require_variation(first, second)
    first, second = (values / np.abs(values).max() for values in (first, second))  # A huge score must not overflow.
    return float(np.corrcoef(first, second)[0, 1])


def spearman(first: Floats, second: Floats) -> float:
    return pearson(midranks(first), midranks(second))


def kendall(first: Floats, second: Floats) -> float:
    """Tau-b, which allows for ties."""
    from scipy.stats import kendalltau  # Takes most of a second to import.

    _require_variation(first, second)
    return float(kendalltau(first, second).statistic)


def correlation_interval(
    correlation: Correlation, value: float, first: Floats, second: Floats, clusters: Ints, rng: np.random.Generator
) -> Interval:
    """A jackknife on Fisher's z scale. Ratings are too lumpy for the normal-theory interval."""
    centre = _fisher_z(value)
    margin = jackknife_margin(lambda kept: _fisher_z(correlation(first[kept], second[kept])), clusters, rng)
    return float(np.tanh(centre - margin)), float(np.tanh(centre + margin))


def _fisher_z(correlation: float) -> float:
    if abs(correlation) > 1 - 1e-9:
        raise Undefined("perfect")
    return float(np.arctanh(correlation))


def _require_variation(first: Floats, second: Floats) -> None:
    if len(first) < 3:
        raise Undefined("too_few")
    if first.min() == first.max() or second.min() == second.max():
        raise Undefined("no_variation")
