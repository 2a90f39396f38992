"""Intervals for observations that come in related groups: a conversation's turns, or a scenario's repeats."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import stdtrit

from calibration.stats.arrays import Floats, Ints, Undefined
from calibration.stats.icc import one_way_icc
from calibration.stats.rates import TAIL

JACKKNIFE_GROUPS = 20
JACKKNIFE_OBSERVATIONS = 30_000
MAX_GROUPS = 500
_RESAMPLES_AT_ONCE = 250


def renumber(labels: Ints) -> Ints:
    """The same grouping, numbered from 0 with no gaps. Labels are not negative."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def deal(clusters: Ints, hands: int, rng: np.random.Generator) -> Ints:
    """Deal whole clusters at random into at most `hands` groups, and give each observation's group."""
    clusters = renumber(clusters)
    return (rng.permutation(int(clusters.max(initial=-1)) + 1) % hands)[clusters]


def design_effect(values: Floats, clusters: Ints) -> float:
    """How many of these observations are worth one independent one. Kish (1965), for unequal clusters."""
    sizes = np.bincount(clusters)
    if sizes.max(initial=0) <= 1:
        return 1.0
    try:
        likeness = float(np.clip(one_way_icc(values, renumber(clusters)), 0, 1))
    except Undefined:
        likeness = 1.0  # Nothing shows that a cluster's members differ, so count each cluster once.
    return float(1 + ((sizes**2).sum() / sizes.sum() - 1) * likeness)


def margin_of_mean(values: Floats, clusters: Ints, tail: float = TAIL) -> float:
    """Half the width of a t interval for the mean, from the variance between clusters. Liang and Zeger (1986)."""
    residuals = np.bincount(renumber(clusters), values - values.mean())
    count = len(residuals)
    if count < 2 or np.ptp(residuals) < 1e-12:
        raise Undefined("no_variation")
    standard_error = np.sqrt((residuals**2).sum() * count / (count - 1)) / len(values)
    return float(stdtrit(count - 1, 1 - tail) * standard_error)


def jackknife_margin(statistic: Callable[[Ints], float], clusters: Ints, rng: np.random.Generator) -> float:
    """Half the width of an interval, from leaving out each of 20 random groups of clusters. Kott (2001).

    `statistic` takes the positions that are kept. Of very many observations a random part shows the spread just as
    well, and the margin then shrinks with the square root of the size.
    """
    groups = deal(clusters, JACKKNIFE_GROUPS * math.ceil(len(clusters) / JACKKNIFE_OBSERVATIONS), rng)
    count, part = min(int(groups.max()) + 1, JACKKNIFE_GROUPS), np.flatnonzero(groups < JACKKNIFE_GROUPS)
    if count < 3:
        raise Undefined("too_few")
    replicates = np.array([statistic(part[groups[part] != group]) for group in range(count)])
    variance = (count - 1) * replicates.var() * len(part) / len(clusters)
    return float(stdtrit(count - 1, 1 - TAIL) * np.sqrt(variance))


def group_totals(
    rows: Floats, clusters: Ints, totals: Callable[[Floats], Floats], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For the Bayesian bootstrap (Rubin, 1981): few enough totals to resample, and each one's Gamma shape.

    Equal clusters merge exactly, since n weights from Gamma(1) add up to one from Gamma(n). If too many still differ,
    they are dealt at random into larger clusters, which leaves the variance of the sum as it was.
    """
    clusters = renumber(clusters)
    _, first_of_kind, copies = np.unique(_signatures(rows, clusters, rng), return_index=True, return_counts=True)
    if len(copies) <= MAX_GROUPS:
        group_of_cluster = np.full(int(clusters.max()) + 1, -1)
        group_of_cluster[first_of_kind] = np.arange(len(copies))
        groups = group_of_cluster[clusters]
    else:
        groups, copies = deal(clusters, MAX_GROUPS, rng), np.ones(MAX_GROUPS, dtype=int)
    order = np.argsort(groups.astype(np.int16), kind="stable")
    _, *members = np.split(order, np.searchsorted(groups[order], np.arange(len(copies))))
    return np.array([totals(rows[member]) for member in members]), copies.astype(float)


def resampled_totals(totals: Floats, shapes: Floats, resamples: int, rng: np.random.Generator) -> Iterator[Floats]:
    """A batch of resamples at a time, so that a scale of 101 levels still fits in memory."""
    single = shapes == 1  # Gamma(1) is the exponential, which is much quicker to draw.
    singles, others = totals[single], totals[~single]
    for start in range(0, resamples, _RESAMPLES_AT_ONCE):
        batch = min(_RESAMPLES_AT_ONCE, resamples - start)
        yield (
            rng.standard_exponential((batch, len(singles))) @ singles
            + rng.standard_gamma(shapes[~single], (batch, len(others))) @ others
        )


def _signatures(rows: Floats, clusters: Ints, rng: np.random.Generator) -> np.ndarray:
    """A number that two clusters share when they hold the same rows, and otherwise with a chance near 2**-40."""
    kinds, kind_of_row = np.unique((rows * rng.random(rows.shape[1])).sum(axis=1), return_inverse=True)
    return np.bincount(clusters, rng.integers(2**40, size=len(kinds))[kind_of_row])
