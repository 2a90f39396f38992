"""How well a risk ranks violations over every threshold, and the best for an objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from calibration.stats.arrays import Bools, Floats, Interval, Ints, Undefined
from calibration.stats.rates import TAIL

FOLDS = 10


@dataclass(frozen=True)
class Curve:
    """What each distinct risk would flag as a threshold, from the highest down."""

    thresholds: Floats
    caught: Ints
    false_alarms: Ints

    @classmethod
    def of(cls, risks: Floats, violation: Bools) -> Self:
        negated, step = np.unique(-risks, return_inverse=True)
        return cls.from_steps(-negated, step, violation)

    @classmethod
    def from_steps(cls, thresholds: Floats, step: Ints, violation: Bools) -> Self:
        """`step` is each risk's position in `thresholds`."""
        caught, alarms = (np.bincount(step[side], minlength=len(thresholds)) for side in (violation, ~violation))
        return cls(thresholds, caught.cumsum(), alarms.cumsum())

    @property
    def violations(self) -> int:
        return int(self.caught.max(initial=0))

    @property
    def clean(self) -> int:
        return int(self.false_alarms.max(initial=0))

    @property
    def precision(self) -> Floats:
        return self.caught / np.maximum(self.caught + self.false_alarms, 1)

    def require_both_kinds(self) -> None:
        if not self.violations or not self.clean:
            raise Undefined("no_clean" if self.violations else "no_violations")

    def auc(self) -> float:
        """The chance that a violation outranks a clean conversation, a tie counting half. Bamber (1975)."""
        self.require_both_kinds()
        above_or_half_tied = self.caught - np.diff(self.caught, prepend=0) / 2
        return float(np.diff(self.false_alarms, prepend=0) @ above_or_half_tied / self.violations / self.clean)

    def average_precision(self) -> float:
        """The mean, over violations, of the precision at the threshold that just catches each."""
        self.require_both_kinds()
        return float(np.diff(self.caught, prepend=0) @ self.precision / self.violations)

    def landmarks(self, most: int) -> Ints:
        """Up to `most` steps, evenly spaced along the ROC curve."""
        self.require_both_kinds()
        if len(self.thresholds) <= most:
            return np.arange(len(self.thresholds))
        travelled = self.caught / self.violations + self.false_alarms / self.clean
        return np.unique(np.searchsorted(travelled, np.linspace(0, 2, most)))


def auc_interval(auc: float, violations: float, clean: float) -> Interval:
    """Every true AUC whose own variance explains the one seen, so it has width even at 1. Newcombe (2006), method 5."""
    typical = (violations + clean) / 2

    def is_plausible(true: float) -> bool:
        spread = 1 + (typical - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return bool((auc - true) ** 2 <= ndtri(TAIL) ** 2 * true * (1 - true) * spread / (violations * clean))

    return _edge(is_plausible, auc, 0.0), _edge(is_plausible, auc, 1.0)


def _edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(40):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


Merit = Callable[[Curve], Floats]  # Of each threshold; -inf where it is not allowed.


def balance(curve: Curve) -> Floats:
    """Recall less the false-alarm rate. Youden (1950)."""
    return curve.caught / curve.violations - curve.false_alarms / curve.clean


def f1(curve: Curve) -> Floats:
    return 2 * curve.caught / (curve.caught + curve.false_alarms + curve.violations)


def cost(false_alarms_per_miss: float) -> Merit:
    return lambda curve: -(false_alarms_per_miss * (curve.violations - curve.caught) + curve.false_alarms)


def precision(target: float) -> Merit:
    """The most caught at that precision, with the fewest false alarms."""
    return lambda curve: np.where(
        curve.precision >= target, curve.caught - curve.false_alarms / (curve.clean + 1), -np.inf
    )


def best_threshold(curve: Curve, merit: Merit) -> float:
    """Of equally good thresholds, the one that flags least."""
    curve.require_both_kinds()
    merits = merit(curve)
    if merits.max() == -np.inf:
        raise Undefined("precision_out_of_reach")
    return float(curve.thresholds[merits.argmax()])


def cross_validated_flags(risks: Floats, violation: Bools, folds: Ints, merits: list[Merit]) -> list[Bools]:
    """For each merit, what is flagged by thresholds chosen without each fold, since one flatters its own data."""
    negated, step = np.unique(-risks, return_inverse=True)
    flags = [np.zeros(len(risks), dtype=bool) for _ in merits]
    for fold in np.unique(folds):
        held_out = folds == fold
        curve = Curve.from_steps(-negated, step[~held_out], violation[~held_out])
        for flagged, merit in zip(flags, merits, strict=True):
            try:
                flagged[held_out] = risks[held_out] >= best_threshold(curve, merit)
            except Undefined:
                continue  # The other folds give no threshold, so nothing is flagged in this one.
    return flags
