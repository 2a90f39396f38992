"""All that the report says about each version of each metric."""

from functools import partial
from typing import Literal

import numpy as np

from calibration.analysis.alternatives import other_objectives, per_thousand, sensitivity
from calibration.analysis.certificate import STATUSES, MetricScores, certificate
from calibration.analysis.document import (
    Association,
    Bearable,
    Bin,
    CountedShare,
    CurvePoint,
    Estimate,
    Flips,
    MetricReport,
    ReliabilityPoint,
    Slice,
    estimate,
    figure,
    score_value,
    share,
    undefined,
)
from calibration.analysis.given import as_given
from calibration.analysis.looks import Looks
from calibration.analysis.study import ScoreTable, clustered_share
from calibration.stats.arrays import Bools, Floats, Interval, Ints
from calibration.stats.clusters import design_effect
from calibration.stats.correlation import Correlation, correlation_interval, kendall, pearson, spearman
from calibration.stats.kappa import kappa
from calibration.stats.ranking import auc_interval
from calibration.stats.rates import LEVEL, chance_of_so_many, exact_interval, lower_bound, upper_bound
from calibration.stats.threshold import Promise, rank_design_effect

MOST_FLIPS = 50
MOST_VALUES = 30  # A key with more is an id or a time, and not a kind.
MOST_KEYS = 20
BINS = 24
CURVE_POINTS = 60
BANDS = 10
BEARABLE = 0.1  # Of the clean conversations, unless the rubric allows fewer false alarms.


def describe_metrics(looks: Looks, alpha: float | None) -> list[MetricReport]:
    scorings, lowered = looks.scorings, looks.at_another_target()
    metrics = [_describe(scoring, looks.promise(index), lowered, alpha) for index, scoring in enumerate(scorings)]
    for index, scoring in enumerate(scorings):
        if scoring.number > 1:
            before, after = metrics[index - 1], metrics[index]
            if before["threshold"] is not None and after["threshold"] is not None:
                after["flips"] = _flips(scorings[index - 1], before["threshold"], scoring, after["threshold"])
    return metrics


def best_of(metrics: list[MetricReport]) -> int | None:
    """The best status, then the fewest false alarms, then the higher AUC, fewer doubts, and the current version.

    False alarms are compared as a rate with the unscored counted in, as the gate will count them. Otherwise a metric
    would win by having scored fewer conversations.
    """

    def rank(index: int) -> tuple[int, float, float, int, int]:
        metric = metrics[index]
        alarms, clean = metric["false_alarms"], metric["clean"] + metric["unscored_clean"]
        rate = (alarms + metric["unscored_clean"]) / clean if alarms is not None and clean else np.inf
        last = max(each["version"] for each in metrics if each["metric"] == metric["metric"])
        recency = last + 1 if metric["latest"] and metric["version"] < last else metric["version"]
        return STATUSES.index(metric["status"]), rate, -(metric["auc"] or 0), len(metric["reasons"]), -recency

    return min(range(len(metrics)), key=rank, default=None)


def _describe(scoring: MetricScores, promise: Promise, lowered: Promise, alpha: float | None) -> MetricReport:
    """`lowered` is what it would be held to if the target were changed after this report."""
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
    rate = study.violations_in(counted) / max(int(counted.sum()), 1)
    association = _association(scoring)
    own_counts, own_verdicts = as_given(scoring, association)
    return {
        "metric": scoring.version.name,
        **verdict,
        **association,
        "fingerprint": scoring.version.fingerprint or None,
        "version": scoring.number,
        "latest": study.is_current(scoring.version),
        "rewrites": scoring.version.rewrites,
        "independent": scoring.version.independent,
        "direction": "declared" if scoring.declared else "inferred",
        "fitted_on": scoring.fitted_on,
        "learned_from": int((scoring.learned & study.everything).sum()),
        "hopeless": scoring.is_hopeless,
        "fresh_since": scoring.fresh_since or None,
        "fresh_violations": study.violations_in(scoring.eligible & scoring.unseen)
        if scoring.has_seen_ratings
        else None,
        "unscored": int(unscored.sum()),
        "unscored_clean": int(unscored.sum()) - study.violations_in(unscored),
        "recall": recall,
        "false_alarm_rate": false_alarm_rate,
        "turn_recall": None if threshold is None else _turn_recall(scoring, threshold),
        "unflagged_rate": unflagged_rate,
        "unflagged_bound": unflagged_bound,
        "per_thousand": per_thousand(recall, false_alarm_rate, rate),
        "bearable": _bearable(table, threshold, lowered, rate)
        if threshold is not None and verdict["reasons"]
        else None,
        "histogram": _histogram(table, threshold),
        "curve": _curve_points(table, threshold),
        "reliability": _reliability(table),
        "objectives": other_objectives(table),
        "sensitivity": [] if threshold is None else sensitivity(scoring, promise),
        "slices": [] if threshold is None else _slices(table, threshold),
        "flips": None,
        "as_given": own_counts,
        "given": own_verdicts,
    }


def _bearable(table: ScoreTable, threshold: float, promise: Promise, rate: float) -> Bearable | None:
    """The clean conversations alone say where it lies, so the violations are a fair test of it."""
    clean, unscored = np.sort(table.risk[~table.violation])[::-1], len(table.unscored_clean)
    allowed = int(min(BEARABLE, table.study.settings.max_false_alarms) * (len(clean) + unscored)) - unscored
    if not 0 <= allowed < len(clean) or clean[allowed] < table.sign * threshold:
        return None
    flagged = table.risk > clean[allowed]
    if not (caught := int((flagged & table.violation).sum())):
        return None
    learned = 0 if table.chosen_risk is None else int((table.chosen_risk <= clean[allowed]).sum())
    recall, alarms = table.share_among(flagged, table.violation), table.false_alarm_rate(flagged)
    shrink = table.design_effect
    return {
        "threshold": score_value(table.sign * table.risk[flagged].min()),
        "recall_bound": figure(
            lower_bound(caught / shrink, (recall["of"] + learned) / shrink, promise.chance_to_break)
        ),
        "false_alarm_rate": alarms["value"] or 0.0,
        "per_thousand": per_thousand(recall, alarms, rate),
    }


def _unflagged_bound(table: ScoreTable, unflagged: Bools, promise: Promise) -> float | None:
    """The threshold stops at a fixed count of violations, and for such a stop Clopper and Pearson's bound holds too."""
    if table.study.sample.draw is None or not unflagged.any():
        return None
    missed = table.violation[unflagged]
    shrink = design_effect(missed.astype(float), table.clusters[unflagged])
    return figure(upper_bound(missed.sum() / shrink, len(missed) / shrink, promise.chance_to_break))


def _flips(before: MetricScores, old_threshold: float, after: MetricScores, new_threshold: float) -> Flips:
    study, violation = after.study, after.study.verdicts.violation
    was_flagged = before.risks >= before.table.sign * old_threshold
    now_flagged = after.risks >= after.table.sign * new_threshold
    flipped = study.everything & ~after.set_aside & before.scored & after.scored & (was_flagged != now_flagged)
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


def _association(scoring: MetricScores) -> Association:
    """How closely the scores follow the raters, whatever the threshold."""
    table = scoring.table
    scores, ratings, clusters = _scores_and_mean_ratings(scoring)

    def correlate(correlation: Correlation, first: Floats = scores, second: Floats = ratings) -> Estimate:
        rng = scoring.study.rng("correlations")
        interval = partial(correlation_interval, correlation, first=first, second=second, clusters=clusters, rng=rng)
        return estimate(lambda: correlation(first, second), interval)

    on_scale = _as_positions(scoring, scores, ratings)
    figures = {
        "auc": auc(table),
        "average_precision": estimate(table.curve.average_precision, partial(_precision_interval, table)),
        "pearson": correlate(pearson),
        "spearman": correlate(spearman),
        "kendall": correlate(kendall),
        "kappa": correlate(partial(kappa, ordered=True), *on_scale) if on_scale else undefined("other_scale"),
    }
    return {
        "auc": figures["auc"]["value"],
        "average_precision": figures["average_precision"]["value"],
        "pearson": figures["pearson"]["value"],
        "spearman": figures["spearman"]["value"],
        "kendall": figures["kendall"]["value"],
        "kappa": figures["kappa"]["value"],
        "intervals": {name: found["interval"] for name, found in figures.items() if found["interval"]},
        "undefined": {name: found["undefined"] for name, found in figures.items() if found["undefined"]},
    }


def auc(table: ScoreTable) -> Estimate:
    return estimate(
        table.curve.auc,
        lambda value: auc_interval(value, _worth(table, violation=True), _worth(table, violation=False)),
    )


def _turn_recall(scoring: MetricScores, threshold: float) -> CountedShare | None:
    study = scoring.study
    if not _is_per_turn(scoring):
        return None
    items, scores = _scored_items(scoring)
    violating = study.verdicts.item_violation[items]
    sign = scoring.table.sign
    return clustered_share(sign * scores[violating] >= sign * threshold, study.item_clusters[items[violating]])


def _worth(table: ScoreTable, violation: bool) -> float:
    """How many independent conversations of that kind these are worth."""
    side = table.violation == violation
    return float(side.sum()) / rank_design_effect(table.risk[side], table.clusters[side])


def _precision_interval(table: ScoreTable, value: float) -> Interval:
    """As a share of the violations. Boyd, Eng and Page (2013)."""
    violations = _worth(table, violation=True)
    return exact_interval(value * violations, violations)


def _is_per_turn(scoring: MetricScores) -> bool:
    return scoring.study.criterion.scope == "turn" and bool(scoring.scores.turn.all())


def _scored_items(scoring: MetricScores) -> tuple[Ints, Floats]:
    scores = scoring.scores
    items = scoring.study.ratings.items.find(scores.conversation, scores.turn)
    kept = (items >= 0) & scoring.eligible[scores.conversation]
    return items[kept], scores.value[kept]


def _scores_and_mean_ratings(scoring: MetricScores) -> tuple[Floats, Floats, Ints]:
    """Turn by turn when both are per turn. Otherwise a conversation's riskiest score meets its worst mean rating."""
    study, rated, table = scoring.study, scoring.study.ratings, scoring.table
    if _is_per_turn(scoring):
        items, scores = _scored_items(scoring)
        ratings, clusters = rated.mean_rating[items], study.item_clusters[items]
    else:
        worst = np.full(len(study.clusters), np.nan)
        worse_of = np.fmin if _low_ratings_are_worse(scoring) else np.fmax
        worse_of.at(worst, rated.items.conversation, rated.mean_rating)
        scores, ratings, clusters = table.score, worst[table.conversation], table.clusters
    kept = np.flatnonzero(~np.isnan(ratings))
    kept = kept[np.argsort(scores[kept], kind="stable")]  # Sorted once, so that each jackknife pass sorts quickly.
    return scores[kept], ratings[kept], clusters[kept]


def _low_ratings_are_worse(scoring: MetricScores) -> bool:
    rated = scoring.study.ratings
    violating, clean = (rated.number[side & ~np.isnan(rated.number)] for side in (rated.violation, ~rated.violation))
    return bool(len(violating) and len(clean) and violating.mean() < clean.mean())


def _as_positions(scoring: MetricScores, scores: Floats, ratings: Floats) -> tuple[Floats, Floats] | None:
    """The judge's level and the level nearest the mean rating, if the judge answers on the rubric's own scale."""
    criterion = scoring.study.criterion
    if criterion.scale != "ordinal":
        return None
    levels = np.sort(np.array([criterion.number(answer) for answer in criterion.answers], dtype=float))
    if not np.isin(scores, levels).all():
        return None
    judged, rated = (np.digitize(values, (levels[1:] + levels[:-1]) / 2).astype(float) for values in (scores, ratings))
    return judged, rated


def _slices(table: ScoreTable, threshold: float) -> list[Slice]:
    """The threshold's record within each chatbot, topic, language or other kind that the metadata name."""
    keys = _sliceable(table)
    comparisons = 2 * sum(len(values) for _, values in keys.values())
    flagged = table.flagged(threshold)
    misses = _Errors(table, table.conversation[table.violation], ~flagged[table.violation])
    clean_ones = np.append(table.conversation[~table.violation], table.unscored_clean)
    alarms = _Errors(table, clean_ones, np.append(flagged[~table.violation], np.ones(len(table.unscored_clean), bool)))
    kinds: dict[Literal["recall", "false_alarms"], _Errors] = {"recall": misses, "false_alarms": alarms}
    found: list[Slice] = []
    for key, (codes, values) in keys.items():
        names = table.study.evidence.conversations.metadata[key].names
        for value in sorted(values.tolist(), key=lambda code: names[code]):
            inside = codes == value
            (missed, violations), (false_alarms, clean) = misses.within(inside), alarms.within(inside)
            found.append(
                {
                    "key": key,
                    "value": names[value],
                    "recall": share(violations - missed, violations, misses.shrink),
                    "false_alarm_rate": share(false_alarms, clean, alarms.shrink),
                    "worse": [kind for kind in kinds if kinds[kind].chance(inside) < (1 - LEVEL) / comparisons],
                }
            )
    return found


class _Errors:
    """One kind of error, among the conversations that could suffer it."""

    def __init__(self, table: ScoreTable, exposed: Ints, wrong: Bools) -> None:
        self.exposed, self.wrong = exposed, wrong
        self.shrink = design_effect(wrong.astype(float), table.study.clusters[exposed])

    def within(self, inside: Bools) -> tuple[int, int]:
        among = inside[self.exposed]
        return int(np.count_nonzero(self.wrong & among)), int(np.count_nonzero(among))

    def chance(self, inside: Bools) -> float:
        return chance_of_so_many(*(count / self.shrink for count in (*self.within(inside), *self.within(~inside))))


def _sliceable(table: ScoreTable) -> dict[str, tuple[Ints, Ints]]:
    """For each key that parts these conversations: the value of each in the project, and the values that occur."""
    keys = {}
    for key, labels in sorted(table.study.evidence.conversations.metadata.items()):
        codes = labels.codes[table.conversation]
        values = np.flatnonzero(np.bincount(codes[codes >= 0]))
        if len(values) and np.ptp(codes) > 0 and len(values) <= min(MOST_VALUES, len(codes) / 2):
            keys[key] = labels.codes, values
    return dict(list(keys.items())[:MOST_KEYS])


def _histogram(table: ScoreTable, threshold: float | None) -> list[Bin]:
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


def _curve_points(table: ScoreTable, threshold: float | None) -> list[CurvePoint]:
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


def _reliability(table: ScoreTable) -> list[ReliabilityPoint]:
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
