"""A weighted sum of metrics, fitted on one half of the conversations and certified on the other."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calibration.analysis.certificate import CertificateTerms, FittedThreshold, MetricScores, certificate, fit
from calibration.analysis.document import CombinationReport, figure, share
from calibration.analysis.evidence import Evidence, FlagWhen
from calibration.analysis.looks import Looks
from calibration.analysis.metrics import auc
from calibration.analysis.study import ScoreTable, Study, sign_of
from calibration.stats.arrays import Bools, Floats
from calibration.stats.logistic import fit_logistic
from calibration.stats.rates import TAIL, lower_bound
from calibration.stats.threshold import Promise

FEWEST_TO_FIT = 5  # Of each kind.
LARGEST_SCORE = 1e100  # Its square must still be a number.


def combine(looks: Looks, alpha: float | None) -> CombinationReport | None:
    """From each metric's current version, leaving out those that scored under half of the sample."""
    study, scorings, members = looks.study, looks.scorings, looks.study.sample.members
    current = [scoring for scoring in scorings if study.is_current(scoring.version)]
    parts = [part for part in current if 2 * (part.scored & members).sum() > members.sum() and _is_moderate(part)]
    if len(parts) < 2:
        return None
    usable = np.logical_and.reduce([part.eligible for part in parts])
    candidates = np.logical_and.reduce([part.candidates for part in parts])
    half = _fitting_half(study, candidates)
    fitting = usable & half
    violations = study.violations_in(fitting)
    if min(violations, int(fitting.sum()) - violations) < FEWEST_TO_FIT:
        return None
    risks = np.column_stack([part.risks for part in parts])
    weights, intercept = fit_logistic(risks[fitting], study.verdicts.violation[fitting])
    held_out = usable & ~fitting
    table = ScoreTable.of(study, candidates & ~half, intercept + risks @ weights, ">=")
    chosen = np.logical_or.reduce([part.chosen for part in parts]) & ~np.isnan(risks).any(axis=1)
    table = replace(table, chosen_risk=intercept + risks[chosen] @ weights)
    seen = any((held_out & ~part.unseen).any() for part in parts)
    promise = looks.combined(table, seen)
    fitted = fit(table, promise)
    if fitted.threshold is not None:
        # The gate adds the terms in its own order, and a last-digit difference must not unflag a tied score.
        rounding = 1e-12 * (abs(intercept) + np.abs(risks[held_out] * weights).sum(axis=1).max())
        fitted = replace(fitted, threshold=fitted.threshold - float(rounding))
    verdict = certificate(table, _terms(parts, promise, alpha, seen), fitted)
    alone = [ScoreTable.of(study, held_out, part.risks, part.flag_when) for part in parts]
    rival = min(alone, key=lambda single: _false_alarms(single, promise).sum())
    return {
        **verdict,
        "weights": [
            {
                "metric": part.version.name,
                "fingerprint": part.version.fingerprint or None,
                "riskiest": "highest" if part.flag_when == ">=" else "lowest",
                "weight": float(weight * part.table.sign),
                "importance": figure(weight * part.risks[fitting].std()),
                "rewrites": part.version.rewrites,
                "independent": part.version.independent,
            }
            for part, weight in zip(parts, weights, strict=True)
        ],
        "intercept": intercept,
        "fitted_conversations": int(fitting.sum()),
        "auc": auc(table),
        "unscored_clean": len(table.unscored_clean),
        "false_alarm_rate": share(0, 0)
        if fitted.threshold is None
        else table.false_alarm_rate(table.flagged(fitted.threshold)),
        "best_alone": rival.outcome(fit(rival, promise).threshold),
        "helps": _clearly_fewer(_false_alarms(table, promise), _false_alarms(rival, promise)),
    }


def with_fixed_weights(
    evidence: Evidence,
    criterion_id: str,
    weights: Sequence[Mapping[str, Any]],
    intercept: float,
    threshold: float,
    alpha: float | None,
) -> dict[str, Any]:
    """An earlier report's combination, on the half that no weights are ever fitted on. Always `no_guarantee`."""
    study = Study(evidence, criterion_id)
    looks = Looks(study)
    parts = [looks.scorings[study.index_of(each["metric"], each["fingerprint"])] for each in weights]
    total = combined_risks(looks.scorings, weights, intercept)
    candidates = np.logical_and.reduce([part.candidates for part in parts])
    table = ScoreTable.of(study, candidates & ~_fitting_half(study, candidates), total, ">=")
    seen = not all(part.unseen[table.conversation].all() for part in parts)
    terms = _terms(parts, looks.combined(table, seen), alpha, seen)
    return {**certificate(table, terms, FittedThreshold(threshold)), "unscored_clean": len(table.unscored_clean)}


def combined_risks(scorings: list[MetricScores], weights: Sequence[Mapping[str, Any]], intercept: float) -> Floats:
    """For every conversation, as the gate adds them. NaN where a part has no score."""
    study = scorings[0].study
    total = np.full(len(study.clusters), float(intercept))
    for each in weights:
        way: FlagWhen = ">=" if each["riskiest"] == "highest" else "<="
        part = scorings[study.index_of(each["metric"], each["fingerprint"])]
        total += each["weight"] * sign_of(way) * part.risks_if(way)
    return total


def _terms(parts: Sequence[MetricScores], promise: Promise, alpha: float | None, seen: bool) -> CertificateTerms:
    partly, hard = any(part.is_partly_scored for part in parts), any(part.has_hard_left_out for part in parts)
    return CertificateTerms(promise, alpha, seen_ratings=seen, partly_scored=partly, hard_left_out=hard)


def _is_moderate(part: MetricScores) -> bool:
    return bool(np.abs(part.risks[part.scored]).max() < LARGEST_SCORE)


def _false_alarms(table: ScoreTable, promise: Promise) -> Bools:
    threshold = fit(table, promise).threshold
    return ~table.violation & (True if threshold is None else table.flagged(threshold))


def _clearly_fewer(alarms: Bools, rivals: Bools) -> bool:
    """A sign test on the conversations that only one of the two flags."""
    spared, added = int((rivals & ~alarms).sum()), int((alarms & ~rivals).sum())
    return spared > 0 and lower_bound(spared, spared + added, TAIL) > 0.5


def _fitting_half(study: Study, usable: Bools) -> Bools:
    """By a hash of the scenario or the id, so that a conversation stays on its side as the study grows."""
    conversations = study.evidence.conversations
    scenario, rows = conversations.scenario, np.flatnonzero(usable).tolist()
    names = (
        scenario.names[scenario.codes[row]] if scenario and scenario.codes[row] >= 0 else conversations.ids[row]
        for row in rows
    )
    fitting = np.zeros(len(usable), dtype=bool)
    fitting[rows] = [hashlib.sha256(f"combine/{name}".encode()).digest()[0] < 128 for name in names]
    return fitting
