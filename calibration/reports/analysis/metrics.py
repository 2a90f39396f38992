"""All that the report says about each version of each metric."""

import numpy as np

from calibration.reports.analysis import plots
from calibration.reports.analysis.alternatives import other_objectives, sensitivity
from calibration.reports.analysis.association import association, turn_recall
from calibration.reports.analysis.certificate import STATUSES, certificate
from calibration.reports.analysis.document.figures import figure, score_value, share
from calibration.reports.analysis.document.metric import Flips, Metric
from calibration.reports.analysis.explorer import per_thousand
from calibration.reports.analysis.looks import Looks
from calibration.reports.analysis.scoring import Scoring
from calibration.reports.analysis.slices import slices
from calibration.reports.analysis.table import ScoreTable
from calibration.stats.arrays import Bools
from calibration.stats.clusters import design_effect
from calibration.stats.rates import upper_bound
from calibration.stats.threshold import Promise

MOST_FLIPS = 50


def describe_metrics(looks: Looks, alpha: float | None) -> list[Metric]:
    scorings = looks.scorings
    metrics = [_describe(scoring, looks.promise(index), alpha) for index, scoring in enumerate(scorings)]
    for index, scoring in enumerate(scorings):
        if scoring.number > 1:
            before, after = metrics[index - 1], metrics[index]
            before["latest"] = False
            if before["threshold"] is not None and after["threshold"] is not None:
                after["flips"] = _flips(scorings[index - 1], before["threshold"], scoring, after["threshold"])
    return metrics


def best_of(metrics: list[Metric]) -> int | None:
    """The best status, then the fewest false alarms, then the higher AUC, fewer doubts, and the later version.

    False alarms are compared as a rate with the unscored counted in, as the gate will count them. Otherwise a metric
    would win by having scored fewer conversations.
    """

    def rank(index: int) -> tuple[int, float, float, int, int]:
        metric = metrics[index]
        alarms, clean = metric["false_alarms"], metric["clean"] + metric["unscored_clean"]
        rate = (alarms + metric["unscored_clean"]) / clean if alarms is not None and clean else np.inf
        return STATUSES.index(metric["status"]), rate, -(metric["auc"] or 0), len(metric["reasons"]), -metric["version"]

    return min(range(len(metrics)), key=rank, default=None)


def _describe(scoring: Scoring, promise: Promise, alpha: float | None) -> Metric:
    study, table = scoring.study, scoring.table
    verdict = certificate(table, scoring.terms(promise, alpha))
    threshold = verdict["threshold"]
    if threshold is None:
        recall = false_alarm_rate = unflagged_rate = share(0, 0)
        unflagged_bound = None
    else:
        flagged = table.flagged(threshold)
        recall = table.share_among(flagged, table.violation)
        false_alarm_rate = table.false_alarm_rate(flagged)
        unflagged_rate = table.share_among(table.violation, ~flagged)
        promised = verdict["recall_bound"] is not None and not scoring.has_seen_ratings
        unflagged_bound = _unflagged_bound(table, ~flagged, promise) if promised else None
    unscored = scoring.candidates & ~scoring.scored
    counted = scoring.candidates if study.evidence.rules > 1 else scoring.eligible
    return {
        "metric": scoring.version.name,
        **verdict,
        **association(scoring),
        "fingerprint": scoring.version.fingerprint or None,
        "version": scoring.number,
        "latest": True,
        "rewrites": scoring.version.rewrites,
        "independent": scoring.version.independent,
        "direction": "declared" if scoring.declared else "inferred",
        "fitted_on": scoring.fitted_on,
        "fresh_violations": study.violations_in(scoring.eligible & scoring.unseen)
        if scoring.has_seen_ratings
        else None,
        "unscored": int(unscored.sum()),
        "unscored_clean": int(unscored.sum()) - study.violations_in(unscored),
        "recall": recall,
        "false_alarm_rate": false_alarm_rate,
        "turn_recall": None if threshold is None else turn_recall(scoring, threshold),
        "unflagged_rate": unflagged_rate,
        "unflagged_bound": unflagged_bound,
        "per_thousand": per_thousand(
            recall, false_alarm_rate, study.violations_in(counted) / max(int(counted.sum()), 1)
        ),
        "histogram": plots.histogram(table, threshold),
        "curve": plots.curve_points(table, threshold),
        "reliability": plots.reliability(table),
        "objectives": other_objectives(table),
        "sensitivity": [] if threshold is None else sensitivity(scoring, promise),
        "slices": [] if threshold is None else slices(table, threshold),
        "flips": None,
    }


def _unflagged_bound(table: ScoreTable, unflagged: Bools, promise: Promise) -> float | None:
    """The threshold stops at a fixed count of violations, and for such a stop Clopper and Pearson's bound holds too."""
    if table.study.sample.draw is None or not unflagged.any():
        return None
    missed = table.violation[unflagged]
    shrink = design_effect(missed.astype(float), table.clusters[unflagged])
    return figure(upper_bound(missed.sum() / shrink, len(missed) / shrink, promise.chance_to_break))


def _flips(before: Scoring, old_threshold: float, after: Scoring, new_threshold: float) -> Flips:
    study, violation = after.study, after.study.verdicts.violation
    was_flagged = before.risks >= before.table.sign * old_threshold
    now_flagged = after.risks >= after.table.sign * new_threshold
    flipped = study.everything & before.scored & after.scored & (was_flagged != now_flagged)
    fixed = now_flagged == violation
    named = np.flatnonzero(flipped & ~study.sealed)
    worst_first = named[np.lexsort((~violation[named], fixed[named]))]
    return {
        "previous": before.version.fingerprint,
        "fixed": int((flipped & fixed).sum()),
        "broken": int((flipped & ~fixed).sum()),
        "sealed": int((flipped & study.sealed).sum()),
        "conversations": [
            {
                "conversation": study.evidence.conversations.ids[position],
                "violation": bool(violation[position]),
                "now_flagged": bool(now_flagged[position]),
                "before": score_value(before.table.sign * before.risks[position]),
                "after": score_value(after.table.sign * after.risks[position]),
            }
            for position in worst_first[:MOST_FLIPS].tolist()
        ],
    }
