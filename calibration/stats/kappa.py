"""Cohen's kappa, and the other figures of agreement to read beside alpha.

Values are positions on the rubric's whole scale, so a level that a pair never used still keeps its neighbours apart.
`counts` has a row for each item and a column for each level.
"""

import numpy as np
from scipy.sparse import csr_array

from calibration.stats.arrays import Floats, Ints, Undefined


def kappa(first: Floats, second: Floats, ordered: bool) -> float:
    """Cohen (1960), with quadratic weights (1968) when the scale is ordered."""
    if not len(first):
        raise Undefined("no_overlap")
    if ordered:
        observed = np.mean((first - second) ** 2)
        by_chance = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    else:
        observed = np.mean(first != second)
        by_chance = 1 - sum(np.mean(first == level) * np.mean(second == level) for level in np.unique(first))
    if by_chance < 1e-12:
        raise Undefined("no_variation")
    return float(1 - observed / by_chance)


def pairwise_kappa(item: Ints, rater: Ints, value: Floats, raters: int, ordered: bool) -> tuple[Ints, Floats]:
    """For every two raters at once: how many items they share, and their kappa (NaN where it is undefined)."""
    shape = (int(item.max(initial=0)) + 1, raters)

    def table(cells: np.ndarray) -> csr_array:
        return csr_array((cells.astype(float), (item, rater)), shape=shape)

    def summed_over_shared_items(first: csr_array, second: csr_array) -> Floats:
        return (first.T @ second).toarray()

    rated = table(np.ones(len(item)))
    shared = summed_over_shared_items(rated, rated)
    magnitude: Floats  # The size of the terms that are subtracted, to tell variation from rounding error.
    observed: Floats
    by_chance: Floats
    if ordered:
        value = value - value.min(initial=np.inf)
        values = table(value)
        sums, squares = summed_over_shared_items(values, rated), summed_over_shared_items(table(value**2), rated)
        magnitude = shared * (squares + squares.T)
        observed = magnitude - 2 * shared * summed_over_shared_items(values, values)
        by_chance = magnitude - 2 * sums * sums.T
    else:
        magnitude = observed = by_chance = shared**2
        for level in np.unique(value):
            chose = table(value == level)
            chose.eliminate_zeros()
            times = summed_over_shared_items(chose, rated)
            observed = observed - shared * summed_over_shared_items(chose, chose)
            by_chance = by_chance - times * times.T
    ratio = np.divide(observed, by_chance, out=np.full(shared.shape, np.nan), where=by_chance > 1e-11 * magnitude)
    return shared.astype(int), 1 - ratio


def raw_agreement(counts: Floats) -> float:
    """How often two ratings of one item are the same, averaged over items."""
    counts = _rated_twice(counts)
    return float(_agreeing_pairs(counts, np.eye(counts.shape[1])).mean())


def fleiss_kappa(counts: Floats) -> float:
    """Fleiss (1971), Psychological Bulletin 76(5). Every item needs the same number of ratings."""
    counts = _rated_twice(counts)
    if np.ptp(counts.sum(axis=1)) > 0:
        raise Undefined("unequal_raters")
    shares = counts.sum(axis=0) / counts.sum()
    if np.count_nonzero(shares) < 2:
        raise Undefined("no_variation")
    by_chance = float(shares @ shares)
    return (raw_agreement(counts) - by_chance) / (1 - by_chance)


def gwet_terms(counts: Floats, ordered: bool) -> Floats:
    """Each item's term of Gwet's AC1, or of AC2 with quadratic weights: their mean is it, and has its variance.

    Gwet (2008), British Journal of Mathematical and Statistical Psychology 61(1).
    """
    paired_share = len(_rated_twice(counts)) / len(counts)
    levels = counts.shape[1]
    steps = np.subtract.outer(np.arange(levels), np.arange(levels)) / (levels - 1)
    weights = 1 - steps**2 if ordered else np.eye(levels)
    ratings = counts.sum(axis=1)
    shares = counts / ratings[:, None]
    chance_terms = shares @ (1 - shares.mean(axis=0)) * weights.sum() / (levels * (levels - 1))
    by_chance = chance_terms.mean()
    terms = (_agreeing_pairs(counts, weights) - by_chance * (ratings >= 2)) / (1 - by_chance) / paired_share
    return terms - 2 * (1 - terms.mean()) * (chance_terms - by_chance) / (1 - by_chance)


def _agreeing_pairs(counts: Floats, weights: Floats) -> Floats:
    ratings = counts.sum(axis=1)
    return (counts * (counts @ weights - 1)).sum(axis=1) / np.maximum(ratings * (ratings - 1), 1)


def _rated_twice(counts: Floats) -> Floats:
    paired = counts[counts.sum(axis=1) >= 2]
    if not len(paired):
        raise Undefined("no_overlap")
    return paired
