"""Where else the threshold could stand: under another objective, another verdict rule, or without a rater."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibration.reports.analysis.certificate import fit, merits
from calibration.reports.analysis.document.metric import ObjectiveResult, Outcome, Variation
from calibration.reports.analysis.scoring import Scoring
from calibration.reports.analysis.study import Study
from calibration.reports.analysis.table import ScoreTable
from calibration.reports.analysis.verdicts import Verdicts
from calibration.stats.arrays import Bools, Undefined
from calibration.stats.clusters import deal
from calibration.stats.objectives import FOLDS, best_threshold, cross_validated_flags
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


def sensitivity(scoring: Scoring, promise: Promise) -> list[Variation]:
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
    everything = study.everything & scoring.scored
    if (everything != scoring.eligible).any():
        variations.append(
            {"change": "all_ratings", "name": "all ratings", **_refit(scoring, promise, verdicts, everything)}
        )
    return variations


def _refit(scoring: Scoring, promise: Promise, verdicts: Verdicts, conversations: Bools) -> Outcome:
    rows = np.flatnonzero(conversations & verdicts.decided)
    table = ScoreTable(scoring.study, rows, verdicts.violation[rows], scoring.risks[rows], scoring.flag_when)
    return table.outcome(fit(table, promise).threshold)


def _without_each_rater(study: Study) -> Iterator[tuple[str, Verdicts]]:
    panel, verdicts, names = study.panel, study.verdicts, study.evidence.raters
    votes = {names[rater]: theirs[panel.votes[theirs]] for rater, theirs in panel.by_rater.items()}
    voters = sorted((name for name in votes if len(votes[name])), key=lambda name: (-len(votes[name]), name))
    for name in sorted(voters[:MOST_RATERS]) if len(voters) > 1 else []:
        theirs = votes[name]
        votes_left = verdicts.votes - panel.count_by_item(theirs)
        votes_for_left = verdicts.votes_for - panel.count_by_item(theirs[panel.violation[theirs]])
        yield name, replace(verdicts, votes=votes_left, votes_for=votes_for_left)
