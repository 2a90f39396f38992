"""The points behind a metric's plots."""

import numpy as np

from calibration.reports.analysis.document.figures import figure, score_value
from calibration.reports.analysis.document.metric import Bin, CurvePoint, ReliabilityPoint
from calibration.reports.analysis.table import ScoreTable
from calibration.stats.arrays import Floats

BINS = 24
CURVE_POINTS = 60
BANDS = 10


def histogram(table: ScoreTable, threshold: float | None) -> list[Bin]:
    """From the lowest score up. A metric with few distinct scores gets a bin for each."""
    distinct = table.curve.thresholds[::-1]
    cut = None if threshold is None else table.sign * threshold
    if len(distinct) <= BINS:
        starts, ends = distinct, distinct
    else:
        starts = _even_starts(distinct[0], distinct[-1], distinct[0] if cut is None else cut)
        ends = np.append(starts[1:], distinct[-1])
    bin_of = np.searchsorted(starts, table.risk, side="right") - 1
    violations, clean = (
        np.bincount(bin_of[side], minlength=len(starts)) for side in (table.violation, ~table.violation)
    )
    bins: list[Bin] = [
        {
            "low": score_value(min(table.sign * start, table.sign * end)),
            "high": score_value(max(table.sign * start, table.sign * end)),
            "violations": int(violations[index]),
            "clean": int(clean[index]),
            "flagged": bool(cut is not None and start >= cut),
        }
        for index, (start, end) in enumerate(zip(starts, ends, strict=True))
    ]
    return bins[:: table.sign]


def curve_points(table: ScoreTable, threshold: float | None) -> list[CurvePoint]:
    curve, unscored = table.curve, len(table.unscored_clean)
    if threshold is None or not curve.clean:
        return []
    chosen = np.flatnonzero(curve.thresholds == table.sign * threshold)
    steps = np.union1d(curve.landmarks(CURVE_POINTS), chosen)
    return [
        {
            "threshold": score_value(table.sign * curve.thresholds[step]),
            "recall": figure(curve.caught[step] / curve.violations),
            "false_alarm_rate": figure((curve.false_alarms[step] + unscored) / (curve.clean + unscored)),
            "precision": figure(curve.caught[step] / (curve.caught[step] + curve.false_alarms[step] + unscored)),
        }
        for step in steps
    ]


def reliability(table: ScoreTable) -> list[ReliabilityPoint]:
    """How often each band of scores is a violation. Bands hold about equally many, and never part equal scores."""
    scores = table.score
    if len(table.curve.thresholds) <= BANDS:
        starts = np.unique(scores)
    else:
        bands = int(np.clip(len(scores) // 10, 2, BANDS))
        starts = np.unique(np.quantile(scores, np.arange(bands) / bands, method="lower"))
    band_of = np.searchsorted(starts, scores, side="right") - 1
    members = (band_of == band for band in range(len(starts)))
    return [
        {"score": figure((scores[band] / band.sum()).sum()), "violation_rate": table.share_among(table.violation, band)}
        for band in members
    ]


def _even_starts(low: float, high: float, through: float) -> Floats:
    """Equal bins that cover the range, with an edge exactly at `through`."""
    width = high / BINS - low / BINS
    edges = through + width * np.arange(-BINS, BINS + 1)
    inner = edges[(edges > low) & ((edges < high) | (edges == through))]
    return np.unique(np.append(low, inner))
