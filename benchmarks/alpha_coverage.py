"""How often alpha's 95% interval holds the true alpha, with three raters.

    python -m benchmarks.alpha_coverage

Exits 1 if any setting covers under 92%. Studies in which alpha is undefined have no interval, and are left out.
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np

from calibration.stats.alpha import alpha_interval
from calibration.stats.arrays import Floats
from calibration.stats.scales import LevelScale
from harness.studies import FIRST_VIOLATING_LEVEL, panel_levels, print_table

STUDIES, RESAMPLES, RATERS, SIZES = 1000, 1000, 3, (30, 100, 300)


@dataclass(frozen=True)
class Setting:
    levels: int
    violation_rate: float
    turns: int  # The turns of a conversation share half of their variance.
    skill: float  # The share of what a rater sees that is not noise.

    @property
    def scale(self) -> LevelScale:
        return LevelScale(self.levels, ordered=self.levels > 2)

    def rows(self, conversations: int, rng: np.random.Generator) -> Floats:
        items = conversations * self.turns
        severity = (np.repeat(rng.normal(size=conversations), self.turns) + rng.normal(size=items)) / np.sqrt(2)
        levels = panel_levels(severity, RATERS, self.violation_rate, rng, self.skill)
        values = levels >= FIRST_VIOLATING_LEVEL if self.levels == 2 else levels
        return self.scale.rows(np.repeat(np.arange(items), RATERS), values.ravel().astype(float), items)

    def alpha(self, rows: Floats) -> float:
        return float(self.scale.alpha(self.scale.totals(rows))[0])

    def truth_and_coverages(self, rng: np.random.Generator) -> tuple[float, list[float]]:
        truth = self.alpha(self.rows(1_000_000 // self.turns, rng))
        return truth, [self._coverage(truth, conversations, rng) for conversations in SIZES]

    def _coverage(self, truth: float, conversations: int, rng: np.random.Generator) -> float:
        clusters = np.repeat(np.arange(conversations), self.turns)
        studies = (self.rows(conversations, rng) for _ in range(STUDIES))
        defined = (rows for rows in studies if not np.isnan(self.alpha(rows)))
        intervals = [alpha_interval(self.scale, rows, clusters, rng, RESAMPLES) for rows in defined]
        return float(np.mean([low <= truth <= high for low, high in intervals]))


def main() -> int:
    rng, rows, worst = np.random.default_rng(0), [], 1.0
    for (turns, skill), levels, rate in product([(1, 0.75), (5, 0.75), (1, 0.3)], (2, 5), (0.05, 0.5)):
        truth, shares = Setting(levels, rate, turns, skill).truth_and_coverages(rng)
        rows.append([levels, f"{rate:.0%}", turns, f"{truth:.2f}", *(f"{share:.1%}" for share in shares)])
        worst = min(worst, *shares)
    sizes = (f"{size} conversations" for size in SIZES)
    print_table(["Levels", "Violations", "Items a conversation", "True alpha", *sizes], rows)
    return int(worst < 0.92)


if __name__ == "__main__":
    sys.exit(main())
