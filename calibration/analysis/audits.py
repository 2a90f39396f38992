"""Fresh random ratings on new conversations: their violation rate, and whether a threshold still holds there."""

from bisect import bisect_left
from typing import Literal

import numpy as np

from calibration.analysis.certificate import MetricScores
from calibration.analysis.combination import combined_risks
from calibration.analysis.document import (
    AuditLimit,
    AuditResult,
    CombinationReport,
    CountedShare,
    Estimate,
    MetricReport,
    figure,
    limits,
    score_value,
)
from calibration.analysis.evidence import Audit, FlagRule
from calibration.analysis.sample import rate_bound
from calibration.analysis.study import ScoreTable, Study, clustered_share, sign_of
from calibration.stats.arrays import Bools, Undefined
from calibration.stats.clusters import design_effect
from calibration.stats.rates import TAIL, chance_of_so_many, lower_bound, prediction_powered_rate, upper_bound


def describe_audit(
    study: Study,
    audit: Audit,
    scorings: list[MetricScores],
    best: MetricReport | None,
    combination: CombinationReport | None,
) -> AuditResult:
    rule = audit.rules.get(study.criterion.id) or _rule_of(best)
    rated = audit.drawn & study.verdicts.decided
    violation = study.verdicts.violation
    among_rated = clustered_share(violation[rated], study.clusters[rated])
    result: AuditResult = {
        "name": audit.name,
        "unflagged_only": audit.unflagged_only,
        "population": int(audit.population.sum()),
        "metric": rule.metric if rule else None,
        "fingerprint": rule.fingerprint or None if rule else None,
        "flag_when": rule.flag_when if rule else None,
        "threshold": score_value(rule.threshold) if rule else None,
        "rated": among_rated,
        "violation_rate": among_rated,
        "method": "exact",
        "upper_bound": rate_bound(study, rated),
        "flagged": None,
        "recall": None,
        "false_alarm_rate": None,
        "holds": "undecided",
        "breaks_combination": not audit.unflagged_only and _breaks(combination, scorings, rated),
        "false_alarms_changed": False,
        "limits": [] if audit.unflagged_only else [limit for each in scorings if (limit := _limit(each, rated))],
    }
    scoring = next((scoring for scoring in scorings if rule and _applies(rule, scoring)), None)
    if rule is None or scoring is None or audit.unflagged_only:
        return result
    risks = scoring.risks_if(rule.flag_when)
    flagged = ~(risks < sign_of(rule.flag_when) * rule.threshold)  # The unscored too, as in the gate.
    result["flagged"] = clustered_share(flagged[audit.population], study.clusters[audit.population])
    if powered := _powered_rate(study, audit, rated, flagged):
        result["violation_rate"], result["method"] = powered, "prediction_powered"
    # Only what the metric scored can show that it works: an outage flags everything.
    table = ScoreTable.of(study, rated & scoring.scored, risks, rule.flag_when)
    result["recall"] = table.share_among(table.flagged(rule.threshold), table.violation)
    result["false_alarm_rate"] = alarms = table.share_among(table.flagged(rule.threshold), ~table.violation)
    result["holds"] = _holds(table, rule.threshold)
    result["false_alarms_changed"] = _differs(alarms, flagged[scoring.eligible & ~violation & ~audit.drawn])
    return result


def _breaks(combination: CombinationReport | None, scorings: list[MetricScores], rated: Bools) -> bool:
    if combination is None or combination["threshold"] is None:
        return False
    risks = combined_risks(scorings, combination["weights"], combination["intercept"])
    return _holds(ScoreTable.of(scorings[0].study, rated, risks, ">="), combination["threshold"]) == "broken"


def _limit(scoring: MetricScores, rated: Bools) -> AuditLimit | None:
    table = ScoreTable.of(scoring.study, rated & scoring.scored, scoring.risks, scoring.flag_when)
    scores = table.sign * np.unique(table.risk[table.violation])
    # From the safest violation up, each threshold catches fewer. The last one catches none.
    thresholds = [*scores, table.sign * np.inf]
    first = bisect_left(thresholds, True, key=lambda threshold: _holds(table, threshold) == "broken")
    if not 0 < first < len(thresholds):
        return None
    return {
        "metric": scoring.version.name,
        "fingerprint": scoring.version.fingerprint or None,
        "flag_when": scoring.flag_when,
        "threshold": score_value(scores[first - 1]),
    }


def _rule_of(metric: MetricReport | None) -> FlagRule | None:
    if metric is None or metric["threshold"] is None:
        return None
    return FlagRule(metric["metric"], metric["fingerprint"] or "", metric["flag_when"], metric["threshold"])


def _applies(rule: FlagRule, scoring: MetricScores) -> bool:
    return (scoring.version.name, scoring.version.fingerprint) == (rule.metric, rule.fingerprint)


def _powered_rate(study: Study, audit: Audit, rated: Bools, flagged: Bools) -> Estimate | None:
    violation, population = study.verdicts.violation[rated], flagged[audit.population | rated]
    shrink = design_effect(violation.astype(float), study.clusters[rated])
    try:
        rate, interval = prediction_powered_rate(violation, flagged[rated], population.sum(), len(population), shrink)
    except Undefined:
        return None
    return {"value": figure(rate), "interval": limits(interval), "undefined": None}


def _holds(table: ScoreTable, threshold: float) -> Literal["holds", "broken", "undecided"]:
    settings, caught = table.study.settings, table.flagged(threshold)[table.violation]
    if not len(caught):
        return "undecided"
    shrink = design_effect(caught.astype(float), table.clusters[table.violation])
    evidence = caught.sum() / shrink, len(caught) / shrink, 1 - settings.confidence
    if lower_bound(*evidence) >= settings.recall:
        return "holds"
    return "broken" if upper_bound(*evidence) < settings.recall else "undecided"


def _differs(now: CountedShare, flagged_then: Bools) -> bool:
    counts = (now["count"], now["of"]), (int(np.count_nonzero(flagged_then)), len(flagged_then))
    return min(chance_of_so_many(*counts[0], *counts[1]), chance_of_so_many(*counts[1], *counts[0])) < TAIL
