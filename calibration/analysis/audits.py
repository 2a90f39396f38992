"""Fresh ratings of new conversations: their violation rate, and whether a threshold still holds there.

A weekly review is an audit whose evidence on a threshold is added to that of the weeks before.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibration.analysis.certificate import MetricScores
from calibration.analysis.combination import combined_risks
from calibration.analysis.document import (
    AuditLimit,
    AuditResult,
    CombinationReport,
    CountedShare,
    Estimate,
    Holding,
    MetricReport,
    figure,
    limits,
    score_value,
)
from calibration.analysis.evidence import Audit, FlagRule
from calibration.analysis.flagging import flags_of
from calibration.analysis.study import Study, clustered_share, sign_of
from calibration.analysis.weighting import Weighted
from calibration.stats.arrays import Bools, Undefined
from calibration.stats.bands import WEEKLY_RISK, WINDOWS
from calibration.stats.clusters import design_effect
from calibration.stats.rates import TAIL, chance_of_so_many, prediction_powered_rate


@dataclass(frozen=True)
class RecallTest:
    """Of one audit, or of the weekly reviews of one threshold, oldest first."""

    samples: Sequence[Weighted]
    weekly: bool

    @cached_property
    def windows(self) -> dict[int, Weighted]:
        lengths = sorted({min(length, len(self.samples)) for length in WINDOWS})
        return {length: Weighted.together(self.samples[-length:]) for length in lengths}

    def broken_over(self, flagged: Bools, scored: Bools) -> int:
        """The fewest weeks that show it to miss too much, or 0. An outage flags everything, and so shows nothing."""
        study = self.samples[0].study
        risk, violations = (
            WEEKLY_RISK if self.weekly else 1 - study.settings.confidence,
            study.verdicts.violation & scored,
        )
        found = ((length, sample.limits(flagged, violations, risk)[1]) for length, sample in self.windows.items())
        return next((length for length, most in found if most < study.settings.recall), 0)

    def verdict(self, flagged: Bools, scored: Bools, learned: Bools) -> tuple[Holding, int]:
        """With the number of weeks that it rests on. What the metric `learned` from counts only if it misses it."""
        if weeks := self.broken_over(flagged, scored):
            return "broken", weeks
        weeks, sample = max(self.windows.items(), key=lambda window: window[0])
        study = sample.study
        # What the quick pass misses, the threshold may miss too, so only those that everyone saw can uphold it.
        whole = sample.thinned(~study.unchecked & ~(study.in_a_draw & self.weekly))  # Nor can those it was fitted on.
        is_whole = (sample.by_band(scored[sample.conversation]) > 0) <= (whole.by_band() > 0)
        risk = (1 - study.settings.confidence) / (WINDOWS[-1] if self.weekly else 1)
        violations = study.verdicts.violation & scored & ~(learned & flagged)
        is_shown = is_whole.all() and whole.limits(flagged, violations, risk)[0] >= study.settings.recall
        # Many good weeks must not vouch for the latest ones, which take longer to prove it broken than to cast doubt.
        latest = (each.limits(flagged, violations, 1 - study.settings.confidence)[1] for each in self.windows.values())
        return "holds" if is_shown and min(latest) >= study.settings.recall else "undecided", weeks


def describe_audits(
    study: Study, scorings: list[MetricScores], best: MetricReport | None, combination: CombinationReport | None
) -> list[AuditResult]:
    audits, key = study.evidence.audits, study.criterion.id
    samples = [
        Weighted.by_score(study, each.bands, finite=bool(each.week))
        if each.bands
        else Weighted.at_random(study, each.drawn)
        for each in audits
    ]
    results: dict[int, AuditResult] = {}
    for index, audit in sorted(enumerate(audits), key=lambda each: each[1].week):
        rule = audit.rules.get(key) or (None if audit.week else _rule_of(best))
        series = [
            other
            for other, each in enumerate(audits)
            if audit.week and each.week and each.rules.get(key) == rule and len(samples[other])
        ]
        earlier = [other for other in results if other in series and len(samples[index])]
        test = RecallTest([samples[each] for each in [*earlier, index]], weekly=bool(audit.week))
        results[index] = result = _describe(audit, rule, test, scorings)
        if earlier and results[earlier[-1]]["holds"] == "broken" and result["holds"] == "undecided":
            result["holds"] = "broken"
        if not audit.unflagged_only and len(earlier) + 1 >= len(series):  # The latest week speaks for those before.
            result["limits"] = [limit for each in scorings if (limit := _limit(each, test))]
            result["breaks_combination"] = _breaks(combination, scorings, test)
        result["breaks_combination"] |= bool(rule and rule.parts and result["holds"] == "broken")
    return [results[index] for index in range(len(audits))]


def _describe(audit: Audit, rule: FlagRule | None, test: RecallTest, scorings: list[MetricScores]) -> AuditResult:
    sample = test.samples[-1]
    study, rate = sample.study, sample.rate()
    result: AuditResult = {
        "name": audit.name,
        "week": audit.week or None,
        "unflagged_only": audit.unflagged_only,
        "population": int(sum(audit.bands.sizes) if audit.bands else audit.population.sum()),
        "metric": rule.metric if rule else None,
        "fingerprint": rule.fingerprint or None if rule else None,
        "flag_when": rule.flag_when if rule else None,
        "threshold": score_value(rule.threshold) if rule else None,
        "rated": {"count": int(sample.violation.sum()), "of": len(sample), **rate},
        "violation_rate": rate,
        "method": "by_score" if audit.bands else "exact",
        "upper_bound": sample.rate_bound(),
        "flagged": None,
        "recall": None,
        "false_alarm_rate": None,
        "holds": "undecided",
        "weeks": 1,
        "breaks_combination": False,
        "false_alarms_changed": False,
        "limits": [],
    }
    if audit.bands is None:
        result["violation_rate"] = result["rated"]
    scoring = next((scoring for scoring in scorings if rule and _applies(rule, scoring)), None)
    if rule is None or (scoring is None and not rule.parts) or audit.unflagged_only:
        return result
    (flagged, scored), violation = flags_of(study, rule), study.verdicts.violation
    learned = np.logical_or.reduce([study.mask(None), *(each.learned for each in scorings if _reads(rule, each))])
    result["holds"], result["weeks"] = test.verdict(flagged, scored, learned)
    result["recall"] = test.windows[result["weeks"]].share(flagged, scored & violation)
    result["false_alarm_rate"] = alarms = sample.share(flagged, scored & ~violation)
    flagged = flagged | ~scored  # As in the gate.
    if audit.bands:
        result["flagged"] = sample.share(flagged, study.verdicts.decided)
    else:
        result["flagged"] = clustered_share(flagged[audit.population], study.clusters[audit.population])
        if powered := _powered_rate(study, audit, flagged):
            result["violation_rate"], result["method"] = powered, "prediction_powered"
    if scoring and not audit.week:  # Tested every week, it would often seem to have changed.
        result["false_alarms_changed"] = _differs(alarms, flagged[scoring.eligible & ~violation & ~audit.drawn])
    return result


def _breaks(combination: CombinationReport | None, scorings: list[MetricScores], test: RecallTest) -> bool:
    if combination is None or combination["threshold"] is None:
        return False
    risks = combined_risks(scorings, combination["weights"], combination["intercept"])
    return bool(test.broken_over(risks >= combination["threshold"], ~np.isnan(risks)))


def _limit(scoring: MetricScores, test: RecallTest) -> AuditLimit | None:
    sample = Weighted.together(test.samples).thinned(scoring.scored)
    # From the safest violation up, each threshold catches fewer. The last one catches none.
    risks = [*np.unique(scoring.risks[sample.conversation[sample.violation]]), np.inf]
    first = bisect_left(risks, True, key=lambda risk: test.broken_over(scoring.risks >= risk, scoring.scored) > 0)
    if not 0 < first < len(risks):
        return None
    return {
        "metric": scoring.version.name,
        "fingerprint": scoring.version.fingerprint or None,
        "flag_when": scoring.flag_when,
        "threshold": score_value(sign_of(scoring.flag_when) * risks[first - 1]),
    }


def _rule_of(metric: MetricReport | None) -> FlagRule | None:
    if metric is None or metric["threshold"] is None:
        return None
    return FlagRule(metric["metric"], metric["fingerprint"] or "", metric["flag_when"], metric["threshold"])


def _applies(rule: FlagRule, scoring: MetricScores) -> bool:
    return (scoring.version.name, scoring.version.fingerprint) == (rule.metric, rule.fingerprint)


def _reads(rule: FlagRule, scoring: MetricScores) -> bool:
    return _applies(rule, scoring) or any(part["metric"] == scoring.version.name for part in rule.parts)


def _powered_rate(study: Study, audit: Audit, flagged: Bools) -> Estimate | None:
    """For an audit that was drawn with no bands, which are then made afterwards."""
    rated = audit.drawn & study.verdicts.decided
    if (rated & study.unchecked).any():
        return None
    violation, population = study.verdicts.violation[rated], flagged[audit.population | rated]
    shrink = design_effect(violation.astype(float), study.clusters[rated])
    try:
        rate, interval = prediction_powered_rate(violation, flagged[rated], population.sum(), len(population), shrink)
    except Undefined:
        return None
    return {"value": figure(rate), "interval": limits(interval), "undefined": None}


def _differs(now: CountedShare, flagged_then: Bools) -> bool:
    """A weighted share counts as one from so many random conversations."""
    counts = ((now["value"] or 0) * now["of"], now["of"]), (int(np.count_nonzero(flagged_then)), len(flagged_then))
    return min(chance_of_so_many(*counts[0], *counts[1]), chance_of_so_many(*counts[1], *counts[0])) < TAIL
