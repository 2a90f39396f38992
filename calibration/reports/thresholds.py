"""From a report to the thresholds file, as JSON, YAML or CSV."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import yaml

from annotate.files.writing import write_csv
from annotate.refusals import Refusal
from calibration.gate import Combination, Part, Threshold, Thresholds, Unchecked
from calibration.reports.wording import audits
from calibration.reports.wording.findings import brief_reasons, violation_alpha
from calibration.reports.wording.numbers import listed
from calibration.reports.wording.summary import audit_alerts, best_metric

# From a report's document to the thresholds file.

COMBINED = "combination"
AUDIT_BROKEN = "audit_broken"
CARRIED = (
    "status",
    "reasons",
    "flag_when",
    "threshold",
    "recall_bound",
    "violations",
    "caught",
    "clean",
    "false_alarms",
)


@dataclass(frozen=True)
class ExportedThresholds:
    thresholds: Thresholds
    warnings: list[str]


def export_of(document: Mapping[str, Any], allow_provisional: bool = False) -> ExportedThresholds:
    """Each criterion's best metric, if it is certified."""
    allowed = ("certified", "provisional") if allow_provisional else ("certified",)
    bests = [threshold for criterion in document["criteria"] if (threshold := _best_threshold(criterion))]
    if not (chosen := [threshold for threshold in bests if threshold.status in allowed]):
        lacking = [f"{criterion['id']}: {_lack(criterion)}.{_offer(criterion)}" for criterion in document["criteria"]]
        raise Refusal("\n  ".join(["No criterion has a threshold to export.", *lacking, *_audit_news(document)]))
    return file_of(document, chosen, offer=not allow_provisional)


def file_of(document: Mapping[str, Any], chosen: Sequence[Threshold], offer: bool = False) -> ExportedThresholds:
    """Every thresholds file is made here, so that each says what it does not check and what audits have found."""
    criteria = {criterion["id"]: criterion for criterion in document["criteria"]}
    entries = [_audited(criteria[each.criterion], each) for each in chosen]
    unchecked, news = unchecked_by(document, chosen), _audit_news(document)
    thresholds = Thresholds(
        project=document["project"],
        created=datetime.now(UTC).replace(microsecond=0),
        rubric_version=document["rubric_version"],
        evidence_sha256=document["evidence_sha256"],
        thresholds=entries,
        unchecked=unchecked,
    )
    warnings = [*news, *_not_certified(criteria, entries)]
    for each in unchecked:
        hint = _offer(criteria[each.criterion]) if offer and each.criterion in criteria else ""
        warnings.append(f"Left out {each.criterion}: {each.reason}.{hint}")
    warnings += filter(None, [inconclusive(unchecked)])
    return ExportedThresholds(thresholds.model_copy(update={"audit_findings": news} if news else {}), warnings)


def unchecked_by(document: Mapping[str, Any], chosen: Sequence[Threshold]) -> list[Unchecked]:
    """Of the report's criteria, and of those that the rubric has gained since."""
    asked_now, checked = document.get("asked_now", {}), {each.criterion for each in chosen}
    found = {
        key: Unchecked(criterion=key, critical=critical, reason="it was added to the rubric after the report")
        for key, critical in asked_now.items()
    } | {
        each["id"]: Unchecked(
            criterion=each["id"], critical=each["critical"] or asked_now.get(each["id"], False), reason=_lack(each)
        )
        for each in document["criteria"]
    }
    return [each for key, each in found.items() if key not in checked]


def inconclusive(unchecked: Sequence[Unchecked]) -> str:
    if not (critical := [each.criterion for each in unchecked if each.critical]):
        return ""
    return (
        f"{listed(critical)} {'is' if len(critical) == 1 else 'are'} critical and unchecked, so no gate can pass with "
        "this file: every one is inconclusive at best."
    )


def threshold_of(criterion: Mapping[str, Any], fitted: Mapping[str, Any]) -> Threshold:
    """`fitted` is one of the criterion's metrics, or its combination."""
    settings = criterion["settings"]
    threshold = Threshold(
        criterion=criterion["id"],
        metric=fitted.get("metric", COMBINED),
        **{key: fitted[key] for key in CARRIED},
        recall_target=settings["recall"],
        confidence=settings["confidence"],
        alpha=violation_alpha(criterion),
        tolerance=settings["tolerance"],
        ceiling=None if settings["ceiling"] is None else max(settings["ceiling"], settings["tolerance"]),
        critical=criterion["critical"],
        fingerprint=fitted.get("fingerprint"),
        population=criterion["sample"]["population"],
        combination=_combination(fitted) if "weights" in fitted else None,
    )
    return _audited(criterion, threshold)


def _audited(criterion: Mapping[str, Any], threshold: Threshold) -> Threshold:
    if AUDIT_BROKEN in threshold.reasons or not audits.breaking(criterion, threshold.model_dump()):
        return threshold
    reasons = [*threshold.reasons, AUDIT_BROKEN]
    return threshold.model_copy(update={"status": "provisional", "reasons": reasons, "recall_bound": None})


def _best_threshold(criterion: Mapping[str, Any]) -> Threshold | None:
    best = best_metric(criterion)
    return threshold_of(criterion, best) if best and best["status"] != "unusable" else None


def _lack(criterion: Mapping[str, Any]) -> str:
    """Why a file may have no threshold for it."""
    if (best := best_metric(criterion)) is None:
        return f"{'no scores' if criterion['sample']['rated'] else 'no ratings'} yet"
    if best["status"] != "unusable" and (broken := audits.breaking(criterion, best)):
        return f"{best['metric']} fails {audits.names(broken)} ({AUDIT_BROKEN})"
    if best["status"] == "certified":
        return "its threshold was not chosen"
    return f"{best['metric']} is {best['status']} ({brief_reasons(criterion, best)})"


def _offer(criterion: Mapping[str, Any]) -> str:
    best = _best_threshold(criterion)
    return " --allow-provisional exports it." if best and best.status == "provisional" else ""


def _not_certified(criteria: Mapping[str, Any], entries: Sequence[Threshold]) -> Iterator[str]:
    for entry in (each for each in entries if each.status != "certified"):
        criterion = criteria[entry.criterion]
        best = _best_threshold(criterion)
        why = _lack(criterion) if entry == best else f"{entry.metric} is {entry.status} ({', '.join(entry.reasons)})"
        yield f"Not certified, {entry.criterion}: {why}."


def _audit_news(document: Mapping[str, Any]) -> list[str]:
    return [sentence for _, sentence in audit_alerts(document["criteria"])]


def _combination(fitted: Mapping[str, Any]) -> Combination:
    parts = [Part(**{key: weight[key] for key in Part.model_fields}) for weight in fitted["weights"]]
    return Combination(intercept=fitted["intercept"], parts=parts)


# The thresholds file as JSON or YAML, which the gate reads, or as CSV, for a spreadsheet.

FILE_COLUMNS = ["project", "release", "created", "rubric_version", "evidence_sha256"]


class ThresholdsFormat(NamedTuple):
    media_type: str
    render: Callable[[Thresholds], str]


def as_json(thresholds: Thresholds) -> str:
    return json.dumps(thresholds.as_document(), indent=2, ensure_ascii=False) + "\n"


def as_yaml(thresholds: Thresholds) -> str:
    return yaml.safe_dump(thresholds.as_document(), sort_keys=False, allow_unicode=True)


def as_csv(thresholds: Thresholds) -> str:
    """A criterion that is not checked has a row too, with the status `unchecked` and no threshold."""
    document, columns, text = thresholds.as_document(), list(Threshold.model_fields), io.StringIO()
    entries = [entry | {"reasons": " ".join(entry["reasons"])} for entry in document["thresholds"]]
    entries += [entry | {"status": "unchecked", "reasons": entry["reason"]} for entry in document["unchecked"]]
    rows = [[*map(entry.get, columns), *map(document.get, FILE_COLUMNS)] for entry in entries]
    write_csv([columns + FILE_COLUMNS, *rows], text)
    return text.getvalue()


FORMATS = {
    "json": ThresholdsFormat("application/json", as_json),
    "yaml": ThresholdsFormat("application/yaml; charset=utf-8", as_yaml),
    "csv": ThresholdsFormat("text/csv; charset=utf-8", as_csv),
}
