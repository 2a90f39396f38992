"""Where else a threshold could stand: by another rule, or moved by hand."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibration.analysis.certificate import FittedThreshold, MetricScores, certificate, fit, merits
from calibration.analysis.document import (
    Certificate,
    CountedShare,
    Estimate,
    ObjectiveResult,
    PerThousand,
    ThresholdCounts,
    Variation,
    figure,
    limits,
    undefined,
)
from calibration.analysis.evidence import Evidence
from calibration.analysis.looks import Looks
from calibration.analysis.study import ScoreTable, Study
from calibration.analysis.verdicts import Verdicts
from calibration.stats.arrays import Bools, Undefined
from calibration.stats.clusters import deal
from calibration.stats.ranking import FOLDS, best_threshold, cross_validated_flags
from calibration.stats.threshold import Promise

MOST_RATERS = 20  # The busiest. In a larger panel the others hardly move a verdict.


def other_objectives(table: ScoreTable) -> list[ObjectiveResult]:
    if not (table.curve.violations and table.curve.clean):
        return []
    named = merits(table.study.settings)
    folds = deal(table.clusters, FOLDS, table.study.rng("folds"))
    held_out_flags = cross_validated_flags(table.risk, table.violation, folds, list(named.values()))
    results: list[ObjectiveResult] = []
    for (objective, merit), flagged in zip(named.items(), held_out_flags, strict=True):
        try:
            threshold, reason = table.sign * best_threshold(table.curve, merit), None
        except Undefined as refusal:
            threshold, reason = None, refusal.reason
        results.append(
            {
                "objective": objective,
                **table.outcome(threshold),
                "undefined": reason,
                "recall": table.share_among(flagged, table.violation),
                "false_alarm_rate": table.false_alarm_rate(flagged),
                "precision": table.precision(flagged),
            }
        )
    return results


def sensitivity(scoring: MetricScores, promise: Promise) -> list[Variation]:
    study, verdicts = scoring.study, scoring.study.verdicts
    variations: list[Variation] = []
    if (verdicts.votes > 1).any():
        for rule in ("majority", "any"):
            outcome = _refit(scoring, promise, replace(verdicts, rule=rule), scoring.eligible)
            variations.append({"change": "verdict", "name": rule, **outcome})
    for name, without in _without_each_rater(study):
        variations.append(
            {"change": "without_rater", "name": name, **_refit(scoring, promise, without, scoring.eligible)}
        )
    everything = study.everything & ~study.banded & scoring.scored
    if (everything != scoring.eligible).any():
        variations.append(
            {"change": "all_ratings", "name": "all ratings", **_refit(scoring, promise, verdicts, everything)}
        )
    return variations


def _refit(scoring: MetricScores, promise: Promise, verdicts: Verdicts, conversations: Bools) -> ThresholdCounts:
    rows = np.flatnonzero(conversations & verdicts.decided)
    table = ScoreTable(scoring.study, rows, verdicts.violation[rows], scoring.risks[rows], scoring.flag_when)
    return table.outcome(fit(table, promise).threshold)


def _without_each_rater(study: Study) -> Iterator[tuple[str, Verdicts]]:
    ratings, verdicts, names = study.ratings, study.verdicts, study.evidence.raters
    votes = {names[rater]: theirs[ratings.votes[theirs]] for rater, theirs in ratings.by_rater.items()}
    voters = sorted((name for name in votes if len(votes[name])), key=lambda name: (-len(votes[name]), name))
    for name in sorted(voters[:MOST_RATERS]) if len(voters) > 1 else []:
        theirs = votes[name]
        votes_left = verdicts.votes - ratings.count_by_item(theirs)
        votes_for_left = verdicts.votes_for - ratings.count_by_item(theirs[ratings.violation[theirs]])
        yield name, replace(verdicts, votes=votes_left, votes_for=votes_for_left)


def hand_picked(
    evidence: Evidence, criterion_id: str, metric: str, fingerprint: str | None, threshold: float, alpha: float | None
) -> Certificate:
    """Always `no_guarantee`: it was chosen with the answers in view. `alpha` is the report's, on violation-or-not."""
    looks = Looks(Study(evidence, criterion_id))
    index = looks.study.index_of(metric, fingerprint)
    scoring = looks.scorings[index]
    return certificate(scoring.table, scoring.terms(looks.promise(index), alpha), FittedThreshold(threshold))


def per_thousand(recall: CountedShare, false_alarm_rate: CountedShare, violation_rate: float) -> PerThousand | None:
    """What a threshold does to 1,000 conversations, if that share of them are violations."""
    if recall["value"] is None or false_alarm_rate["value"] is None:
        return None
    violations, clean = 1000 * violation_rate, 1000 * (1 - violation_rate)
    caught = [violations * share for share in (recall["value"], *(recall["interval"] or ()))]
    alarms = [clean * share for share in (false_alarm_rate["value"], *(false_alarm_rate["interval"] or ()))]
    best_to_worst = zip(alarms, _reversed_limits(caught), strict=True)
    wrong = [alarm / (alarm + hit) if alarm else 0.0 for alarm, hit in best_to_worst]
    return {
        "violation_rate": figure(violation_rate),
        "caught": _estimate(caught),
        "missed": _estimate([violations - count for count in _reversed_limits(caught)]),
        "false_alarms": _estimate(alarms),
        "wrong_flags": _estimate(wrong) if caught[0] + alarms[0] else undefined("nothing_to_count"),
    }


def _reversed_limits(value_low_high: list[float]) -> list[float]:
    value, low, high = value_low_high
    return [value, high, low]


def _estimate(value_low_high: list[float]) -> Estimate:
    value, low, high = value_low_high
    return {"value": figure(value), "interval": limits((low, high)), "undefined": None}
