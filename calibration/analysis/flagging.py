"""What a rule flags, and so the bands of a draw by score. Without a threshold, a metric's own scores give the rule."""

from collections.abc import Iterable, Mapping

import numpy as np

from annotate.refusals import Refusal
from calibration.analysis.certificate import MetricScores
from calibration.analysis.combination import combined_risks
from calibration.analysis.document import score_value
from calibration.analysis.evidence import Evidence, FlagRule, FlagWhen
from calibration.analysis.given import as_answers, worse_end
from calibration.analysis.study import Study, sign_of
from calibration.stats.arrays import Bools, Floats, Ints
from calibration.stats.ranking import Curve

RISKIEST = 0.07  # The share that is flagged by rank: about what a good judge flags when violations are rare.
ENOUGH_FOR_A_DIRECTION = 5  # Rated conversations of each kind.


def flags_of(study: Study, rule: FlagRule) -> tuple[Bools, Bools]:
    """The conversations that score at or beyond it, and those that have a score."""
    scorings = [MetricScores(study, version) for version in study.versions]
    try:
        if rule.parts and scorings:
            risks = combined_risks(scorings, rule.parts, rule.intercept)
        else:
            risks = scorings[study.index_of(rule.metric, rule.fingerprint)].risks_if(rule.flag_when)
    except Refusal:
        return study.mask(None), study.mask(None)
    return risks >= sign_of(rule.flag_when) * rule.threshold, ~np.isnan(risks)


def bands_of(evidence: Evidence, rules: Mapping[str, FlagRule]) -> Ints:
    """For each conversation: 0 if any rule flags it, 1 if all clear it, and 2 if it lacks a score."""
    found = [flags_of(Study(evidence, key), rule) for key, rule in rules.items() if evidence.rubric.criterion(key)]
    flags = np.array(found, bool).reshape(len(found), 2, len(evidence.conversations.ids))
    return np.select([flags[:, 0].any(axis=0), flags[:, 1].all(axis=0)], [0, 1], 2)


def rule_by(study: Study, metric: str, members: Bools, thresholds: Iterable[FlagRule]) -> FlagRule | None:
    """A version's first threshold that parts these conversations, else the judge's own line, else a rank.

    A poor rule only widens the interval, since every band is drawn from. None: it has not scored them.
    """
    scorings = [MetricScores(study, version) for version in study.versions if version.name == metric]
    if not (most := max((int((each.scored & members).sum()) for each in scorings), default=0)):
        return None
    usable = {each.version.fingerprint: each for each in scorings if 2 * (each.scored & members).sum() > most}
    known = [rule for rule in thresholds if rule.metric == metric and rule.fingerprint in usable]
    for rule in known:
        flagged, scored = flags_of(study, rule)
        if 0 < (flagged & members).sum() < (scored & members).sum():
            return rule
    scoring = max(usable.values(), key=lambda each: each.version.first_tried)
    flag_when = scoring.flag_when if scoring.declared else known[0].flag_when if known else _direction(scoring)
    sign = sign_of(flag_when)
    risks, counts = np.unique(scoring.risks_if(flag_when)[members & scoring.scored], return_counts=True)
    if (risk := _own_line(scoring, risks, sign)) is not None:
        return FlagRule(metric, scoring.version.fingerprint, flag_when, score_value(sign * risk), "verdict")
    # Equal scores share a band, so the cut is the one between two scores that comes nearest.
    beyond = 1 - counts.cumsum()[:-1] / counts.sum()
    risk = risks[1 + np.argmin(abs(np.log(beyond / RISKIEST)))] if len(beyond) else risks[0] + 1
    return FlagRule(metric, scoring.version.fingerprint, flag_when, score_value(sign * risk), "rank")


def _direction(scoring: MetricScores) -> FlagWhen:
    """From the ratings, else the rubric's scale, else the long tail of the scores, since violations are rare."""
    verdicts, criterion = scoring.study.verdicts, scoring.study.criterion
    highest, lowest = scoring.risks_if(">="), scoring.risks_if("<=")
    rated, values = verdicts.decided & scoring.scored, scoring.scores.value[np.isfinite(scoring.scores.value)]
    violation, distinct = verdicts.violation[rated], np.unique(values)
    if min(violation.sum(), (~violation).sum()) >= ENOUGH_FOR_A_DIRECTION:
        return "<=" if Curve.of(lowest[rated], violation).auc() > Curve.of(highest[rated], violation).auc() else ">="
    if len(distinct) > 2 and worse_end(criterion) and as_answers(criterion, distinct) is not None:
        return ">=" if worse_end(criterion) > 0 else "<="
    if len(distinct) == 1:
        return ">="
    skew = (((values - values.mean()) / values.std()) ** 3).mean()
    return "<=" if skew < -2 * np.sqrt(6 / len(values)) else ">="  # Twice its standard error.


def _own_line(scoring: MetricScores, risks: Floats, sign: int) -> float | None:
    """Of these distinct risks, the least that it calls a violation, if it gives verdicts or the rubric's answers."""
    if len(risks) == 2 and np.isin(sign * risks, (0, 1)).all():
        return float(risks[1])
    calls = as_answers(scoring.study.criterion, (sign * risks)[::sign])
    if calls is None or not calls.any() or calls.all():
        return None
    calls = calls[::sign]
    return float(risks[calls][0]) if (np.diff(calls.astype(int)) >= 0).all() else None
