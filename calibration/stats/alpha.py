"""Krippendorff's alpha, its interval, and what it would be without each rater.

`rows` come from `Scale.rows`, one for each item that two or more people rated.
"""

from itertools import accumulate

import krippendorff
import numpy as np

from calibration.stats.arrays import Floats, Interval, Ints, Undefined
from calibration.stats.clusters import group_totals, resampled_totals
from calibration.stats.rates import TAIL
from calibration.stats.scales import LevelScale, Scale

RESAMPLES = 2000
# The package builds several items-by-levels-by-levels arrays. Past this many cells, they take over 100 MB.
_PACKAGE_CELLS = 4_000_000


def alpha(scale: Scale, rows: Floats) -> float:
    if not len(rows):
        raise Undefined("no_overlap")
    from_totals = float(scale.alpha(scale.totals(rows))[0])
    if np.isnan(from_totals):
        raise Undefined("no_variation")
    if not isinstance(scale, LevelScale) or len(rows) * scale.levels**2 > _PACKAGE_CELLS:
        return from_totals
    return float(
        krippendorff.alpha(
            value_counts=rows.astype(np.int64),  # Signed: the package overflows silently on unsigned counts.
            value_domain=np.arange(scale.levels),
            level_of_measurement="ordinal" if scale.ordered else "nominal",
        )
    )


def alpha_interval(
    scale: Scale, rows: Floats, clusters: Ints, rng: np.random.Generator, resamples: int = RESAMPLES
) -> Interval:
    """A smoothed Bayesian bootstrap over whole clusters.

    A plain bootstrap cannot imagine a pattern that the sample lacks, and with rare violations the sample often lacks
    an agreed one. Two pseudo-items supply those patterns. They may not raise the lower limit: where raters agree
    poorly, they would lift it over the truth.
    """
    value = float(scale.alpha(scale.totals(rows))[0])
    raters = round(float(np.mean(rows.sum(axis=1) if isinstance(scale, LevelScale) else rows[:, 0])))
    sources = (
        group_totals(rows, clusters, scale.totals, rng),
        _pseudo_item(scale, _splits(scale.landmarks, raters)),
        _pseudo_item(scale, [np.full(raters, level) for level in scale.landmarks]),
    )
    batches = zip(*(resampled_totals(*source, resamples, rng) for source in sources), strict=True)
    plain, with_split, with_both = np.hstack(
        [[scale.alpha(totals) for totals in accumulate(batch)] for batch in batches]
    )
    low, high = np.nanquantile([plain, with_split], TAIL, axis=1).min(), np.nanquantile(with_both, 1 - TAIL)
    return max(-1.0, min(float(low), value)), min(1.0, max(float(high), value))


def alpha_without(scale: Scale, rows: Floats, totals: Floats, item: Ints, value: Floats) -> float:
    """Alpha once one rater's `value` for each `item` is taken away. `totals` are those of all the rows."""
    theirs = rows[item]
    rest = totals - scale.totals(theirs) + scale.totals(theirs - scale.rows(np.arange(len(item)), value, len(item)))
    rest[np.abs(rest) < 1e-7] = 0  # What the subtraction leaves behind is not variation.
    if not rest.any():
        raise Undefined("no_overlap")
    if np.isnan(result := float(scale.alpha(rest)[0])):
        raise Undefined("no_variation")
    return result


def _splits(levels: Floats, raters: int) -> list[Floats]:
    """The most even splits between neighbouring levels."""
    return [
        np.repeat(levels[lower : lower + 2], [on_lower, raters - on_lower])
        for lower in range(len(levels) - 1)
        for on_lower in sorted({raters // 2, (raters + 1) // 2})
    ]


def _pseudo_item(scale: Scale, patterns: list[Floats]) -> tuple[Floats, Floats]:
    """The weight of one item, spread over these patterns of ratings."""
    totals = [scale.totals(scale.rows(np.zeros(len(pattern), dtype=int), pattern, 1)) for pattern in patterns]
    return np.array(totals), np.full(len(patterns), 1 / len(patterns))
