"""The threshold that keeps a promise about recall: an order statistic of the violations' scores.

A higher risk is worse, and a threshold flags every risk at or above it. The (k+1)-th lowest of n risks has at least a
Beta(n - k, k + 1) share of all violations at or above it, whatever their distribution: Wilks (1941), Annals of
Mathematical Statistics 12(1). Ties only add to that share.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from calibration.stats.arrays import Floats, Ints, Undefined
from calibration.stats.clusters import design_effect
from calibration.stats.rates import lower_bound
from calibration.stats.walk import Walk


@dataclass(frozen=True)
class Promise:
    """With this confidence, flag at least this share of violations, whichever of `candidates` metrics is chosen."""

    recall: float
    confidence: float
    candidates: int = 1
    allowance: float = 1.0  # What earlier looks have left for this one to spend.
    earlier: Walk | None = None  # Those of them that were at this metric and target.

    @property
    def share(self) -> float:
        return (1 - self.confidence) / self.candidates

    @property
    def chance_to_break(self) -> float:
        return min(self.share, self.allowance)

    @property
    def look(self) -> int:
        return 1 + len(self.earlier.stops if self.earlier else ())

    def chance_alone(self, violations: float, misses: float) -> float:
        """For whole numbers this is BinomialCDF(misses; violations, 1 - recall)."""
        return float(betainc(violations - misses, misses + 1, self.recall)) if violations > misses else 1.0

    def is_kept(self, violations: float, misses: float) -> bool:
        if self.earlier is None:
            return self.chance_alone(violations, misses) <= self.chance_to_break
        whole = math.floor(violations), math.ceil(misses)
        alone = self.chance_alone(*whole)
        return alone <= self.share and (alone <= self.allowance or self.earlier.cost(*whole) <= self.allowance)

    def misses_allowed(self, violations: int, design_effect: float = 1.0) -> int | None:
        """None: the violations are too few, even with no miss."""
        worth = violations / design_effect
        too_many = bisect_left(range(violations), True, key=lambda k: not self.is_kept(worth, k / design_effect))
        return too_many - 1 if too_many else None

    def violations_needed(self, misses: int = 0, design_effect: float = 1.0) -> int:
        return bisect_left(range(2**40), True, key=lambda n: self.is_kept(n / design_effect, misses / design_effect))

    def supported_recall(self, violations: float, misses: float = 0) -> float:
        if self.earlier is None:
            return lower_bound(violations - misses, violations, self.chance_to_break)
        if self.is_kept(violations, misses):
            return self.recall  # The walk is paid for at the target, and at no higher recall.
        whole = max(math.floor(violations), 1)
        return lower_bound(whole - math.ceil(misses), whole, self.chance_to_break)


@dataclass(frozen=True)
class Cut:
    threshold: float
    recall_bound: float
    design_effect: float


def certify(risks: Floats, promise: Promise, clusters: Ints | None = None, learned: Floats | None = None) -> Cut:
    """From the violations' risks. With too few, it flags them all, and the bound says what they do support.

    Violations that the metric `learned` from use up the misses allowed, and earn none.
    """
    if not len(risks):
        raise Undefined("no_violations")
    shrink = 1.0 if clusters is None else rank_design_effect(risks, clusters)
    worth, misses = len(risks) / shrink, promise.misses_allowed(len(risks), shrink) or 0
    threshold = float(np.partition(risks if learned is None else np.append(risks, learned), misses)[misses])
    return Cut(threshold, promise.supported_recall(worth, misses / shrink), shrink)


def rank_design_effect(risks: Floats, clusters: Ints) -> float:
    """From ranks, because the misses themselves are too few to show how alike a scenario's repeats are."""
    if np.bincount(clusters).max(initial=0) <= 1:
        return 1.0
    return design_effect(midranks(risks), clusters)


def midranks(values: Floats) -> Floats:
    _, kind, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (ties.cumsum() - (ties - 1) / 2)[kind]
