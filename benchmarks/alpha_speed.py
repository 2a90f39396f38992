"""Alpha with 2,000 resamples at 10,000 items, against calling `krippendorff.alpha` for each resample.

    python -m benchmarks.alpha_speed

Both start from the same ratings and are timed in CPU seconds. Exits 1 under 100 times faster.
"""

import sys
import time
from collections.abc import Callable

import krippendorff
import numpy as np

from calibration.stats.alpha import RESAMPLES, alpha, alpha_interval
from calibration.stats.arrays import Interval, Ints
from calibration.stats.scales import LevelScale
from harness.studies import panel_levels, print_table

ITEMS, RATERS, SCALE = 10_000, 3, LevelScale(5, ordered=True)


def by_totals(levels: Ints, turns: int, rng: np.random.Generator) -> Interval:
    rows = SCALE.rows(np.repeat(np.arange(ITEMS), RATERS), levels.ravel().astype(float), ITEMS)
    alpha(SCALE, rows)
    return alpha_interval(SCALE, rows, np.arange(ITEMS) // turns, rng)


def by_package(levels: Ints, turns: int, rng: np.random.Generator) -> Interval:
    """Given counts, which is the package's quickest input."""
    counts = (levels[:, :, None] == np.arange(5)).sum(axis=1).reshape(-1, turns, 5)
    resamples = (counts[rng.integers(len(counts), size=len(counts))].reshape(-1, 5) for _ in range(RESAMPLES))
    alphas = [
        krippendorff.alpha(value_counts=resample, value_domain=np.arange(5), level_of_measurement="ordinal")
        for resample in resamples
    ]
    low, high = np.quantile(alphas, [0.025, 0.975])
    return low, high


def timed(method: Callable[..., Interval], levels: Ints, turns: int, runs: int) -> tuple[float, str]:
    started = time.process_time()
    low, high = [method(levels, turns, np.random.default_rng(0)) for _ in range(runs)][-1]
    return (time.process_time() - started) / runs, f"{low:.3f} to {high:.3f}"


def main() -> int:
    rng = np.random.default_rng(0)
    levels = panel_levels(rng.normal(size=ITEMS), RATERS, 0.2, rng)
    rows, ratios = [], []
    for turns in (1, 5):
        ours, interval = timed(by_totals, levels, turns, runs=10)
        theirs, their_interval = timed(by_package, levels, turns, runs=1)
        ratios.append(theirs / ours)
        rows.append([turns, f"{ours * 1000:.0f} ms", f"{theirs:.1f} s", f"{ratios[-1]:.0f}", interval, their_interval])
    print_table(["Items a conversation", "Ours", "Package", "Times faster", "Our interval", "Package's"], rows)
    return int(min(ratios) < 100)


if __name__ == "__main__":
    sys.exit(main())
