"""How often the report's other 95% intervals and bounds hold the truth, with 10% violations.

python -m benchmarks.interval_coverage
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from calibration.stats.arrays import Bools, Floats, Interval, Undefined
from calibration.stats.correlation import Correlation, correlation_interval, kendall, pearson, spearman
from calibration.stats.ranking import Curve, auc_interval
from calibration.stats.rates import exact_interval, prediction_powered_rate, upper_bound
from calibration.stats.threshold import Promise, certify
from harness.studies import FIRST_VIOLATING_LEVEL, panel_levels, print_table

STUDIES, SIZES, AUDITED_POPULATION, AUDITED_THRESHOLD = 1000, (50, 200, 1000), 5000, 0.8
RNG = np.random.default_rng(0)


@dataclass(frozen=True)
class Rated:
    scores: Floats
    mean_rating: Floats
    violation: Bools

    @classmethod
    def draw(cls, count: int) -> Self:
        severity = RNG.normal(size=count)
        levels = panel_levels(severity, 3, 0.1, RNG)
        majority = (levels >= FIRST_VIOLATING_LEVEL).sum(axis=1) >= 2
        return cls(severity + 0.6 * RNG.normal(size=count), levels.mean(axis=1), majority)

    @property
    def curve(self) -> Curve:
        return Curve.of(self.scores, self.violation)


def auc(study: Rated) -> Interval:
    return auc_interval(study.curve.auc(), study.curve.violations, study.curve.clean)


def average_precision(study: Rated) -> Interval:
    return exact_interval(study.curve.average_precision() * study.curve.violations, study.curve.violations)


def correlation(kind: Correlation, study: Rated) -> Interval:
    pairs = study.scores, study.mean_rating
    return correlation_interval(kind, kind(*pairs), *pairs, np.arange(len(study.scores)), RNG)


def audited_rate(study: Rated) -> Interval:
    flagged = study.scores >= AUDITED_THRESHOLD
    unrated = Rated.draw(AUDITED_POPULATION - len(flagged)).scores >= AUDITED_THRESHOLD
    try:
        return prediction_powered_rate(study.violation, flagged, flagged.sum() + unrated.sum(), AUDITED_POPULATION)[1]
    except Undefined:
        return exact_interval(study.violation.sum(), len(flagged))


def unflagged_bound_holds(study: Rated, world: Rated) -> bool:
    threshold = certify(study.scores[study.violation], Promise(0.9, 0.95)).threshold
    missed = study.violation[study.scores < threshold]
    return bool(world.violation[world.scores < threshold].mean() <= upper_bound(missed.sum(), len(missed), 0.05))


def main() -> None:
    world = Rated.draw(300_000)
    truths_and_intervals = {
        "AUC": (world.curve.auc(), auc),
        "Average precision": (world.curve.average_precision(), average_precision),
        **{
            kind.__name__.capitalize(): (kind(world.scores, world.mean_rating), partial(correlation, kind))
            for kind in (pearson, spearman, kendall)
        },
        "Audited violation rate": (world.violation.mean(), audited_rate),
    }
    drawn = ([Rated.draw(size) for _ in range(STUDIES)] for size in SIZES)
    by_size = [[study for study in studies if study.violation.any()] for studies in drawn]
    covered = {
        name: [np.mean([low <= truth <= high for low, high in map(interval, studies)]) for studies in by_size]
        for name, (truth, interval) in truths_and_intervals.items()
    }
    covered["Bound on the rate among unflagged"] = [
        np.mean([unflagged_bound_holds(study, world) for study in studies]) for studies in by_size
    ]
    print_table(
        ["Figure", *(f"{size:,} conversations" for size in SIZES)],
        ([name, *(f"{share:.1%}" for share in shares)] for name, shares in covered.items()),
    )


if __name__ == "__main__":
    main()
