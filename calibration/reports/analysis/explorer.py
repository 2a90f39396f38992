"""What a person needs to move a threshold by hand and see what it would do."""

from annotate.refusals import Refusal
from calibration.reports.analysis.certificate import Fitted, certificate
from calibration.reports.analysis.document.figures import Estimate, Share, figure, limits, undefined
from calibration.reports.analysis.document.metric import Certificate, PerThousand
from calibration.reports.analysis.evidence import Evidence
from calibration.reports.analysis.looks import Looks
from calibration.reports.analysis.scoring import Scoring
from calibration.reports.analysis.study import Study
from calibration.reports.analysis.table import ScoreTable


def score_table(evidence: Evidence, criterion_id: str, metric: str, fingerprint: str | None = "") -> ScoreTable:
    """The very conversations that the report's threshold was fitted on."""
    study = Study(evidence, criterion_id)
    return Scoring(study, study.versions[_index(study, metric, fingerprint)]).table


def hand_picked(
    evidence: Evidence, criterion_id: str, metric: str, fingerprint: str | None, threshold: float, alpha: float | None
) -> Certificate:
    """Always `no_guarantee`: it was chosen with the answers in view. `alpha` is the report's, on violation-or-not."""
    looks = Looks(Study(evidence, criterion_id))
    index = _index(looks.study, metric, fingerprint)
    scoring = looks.scorings[index]
    return certificate(scoring.table, scoring.terms(looks.promise(index), alpha), Fitted(threshold))


def per_thousand(recall: Share, false_alarm_rate: Share, violation_rate: float) -> PerThousand | None:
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


def _index(study: Study, metric: str, fingerprint: str | None) -> int:
    for index, version in enumerate(study.versions):
        if (version.name, version.fingerprint) == (metric, fingerprint or ""):
            return index
    raise Refusal(f"That version of {metric!r} has no scores on {study.criterion.id}. Pick one from the report.")
