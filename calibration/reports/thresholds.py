"""From a report to the thresholds file, as JSON or YAML, which the gate reads, or as CSV, for a spreadsheet."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import yaml

from annotate.files.writing import write_csv
from annotate.kit.words import listed
from annotate.refusals import Refusal
from calibration import gate
from calibration.gate import Combination, Threshold, Thresholds, Unchecked
from calibration.reports.wording import audits
from calibration.reports.wording.findings import confidence_in, is_rate_only, violation_alpha
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.summary import AUDIT_BROKEN, COMBINED, USABLE, audit_alerts, best_metric, lack

CARRIED = ("status", "reasons", "flag_when", "threshold", "recall_bound")
COUNTS = ("violations", "caught", "clean", "false_alarms")
FILE_COLUMNS = ["project", "release", "created", "rubric_version", "evidence_sha256"]


@dataclass(frozen=True)
class ExportedThresholds:
    thresholds: Thresholds
    warnings: list[str]


def export_of(document: Part, allow_provisional: bool = False, kept: Sequence[Threshold] = ()) -> ExportedThresholds:
    """Each criterion's best metric, if it is certified. One of `kept` takes its place."""
    allowed = USABLE if allow_provisional else ("certified",)
    bests = {each["id"]: _best_threshold(each) for each in document["criteria"]}
    bests |= {each.criterion: each for each in kept}
    if not (chosen := [threshold for threshold in bests.values() if threshold and threshold.status in allowed]):
        lacking = [_lacking(criterion, offer=True) for criterion in document["criteria"]]
        raise Refusal("\n  ".join(["No criterion has a threshold to export.", *lacking, *_audit_news(document)]))
    return file_of(document, chosen, offer=not allow_provisional)


def file_of(document: Part, chosen: Sequence[Threshold], offer: bool = False) -> ExportedThresholds:
    """Every thresholds file is made here, so that each says what it does not check and what audits have found."""
    criteria = {criterion["id"]: criterion for criterion in document["criteria"]}
    entries = [_as_it_stands(criteria[each.criterion], each) for each in chosen]
    unchecked, news = unchecked_by(document, chosen), _audit_news(document)
    thresholds = Thresholds(
        project=document["project"],
        created=datetime.now(UTC).replace(microsecond=0),
        rubric_version=document["rubric_version"],
        evidence_sha256=document["evidence_sha256"],
        thresholds=entries,
        unchecked=unchecked,
        audit_findings=news,
    )
    warnings = [
        *news,
        *(_not_certified(criteria[each.criterion], each) for each in entries if each.status != "certified"),
    ]
    for each in unchecked:
        known = criteria.get(each.criterion)
        warnings.append(f"Left out {_lacking(known, offer) if known else f'{each.criterion}: {each.reason}.'}")
    return ExportedThresholds(thresholds, [*warnings, *filter(None, [inconclusive(unchecked)])])


def unchecked_by(document: Part, chosen: Sequence[Threshold]) -> list[Unchecked]:
    """Of the report's criteria, and of those that the rubric has gained since."""
    asked_now, checked = document.get("asked_now", {}), {each.criterion for each in chosen}
    found = {
        key: Unchecked(criterion=key, critical=critical, reason="it was added to the rubric after the report")
        for key, critical in asked_now.items()
    } | {
        each["id"]: Unchecked(
            criterion=each["id"], critical=each["critical"] or asked_now.get(each["id"], False), reason=lack(each)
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


def threshold_of(criterion: Part, fitted: Part) -> Threshold:
    """`fitted` is one of the criterion's metrics, or its combination."""
    settings = criterion["settings"]
    threshold = Threshold(
        criterion=criterion["id"],
        metric=fitted.get("metric", COMBINED),
        **{key: fitted[key] for key in CARRIED + COUNTS},
        recall_target=settings["recall"],
        confidence=confidence_in(criterion, fitted),
        alpha=violation_alpha(criterion),
        tolerance=settings["tolerance"],
        ceiling=None if settings["ceiling"] is None else max(settings["ceiling"], settings["tolerance"]),
        critical=criterion["critical"],
        fingerprint=fitted.get("fingerprint"),
        population=criterion["sample"]["population"],
        combination=_combination(fitted) if "weights" in fitted else None,
    )
    return _as_it_stands(criterion, threshold)


def drawn_by(criterion: Part) -> Threshold | None:
    """Where there is only a rate: the line whose flags the raters checked. It promises nothing, so it gates nothing."""
    line, settings = criterion.get("by_score"), criterion["settings"]
    if not (line and line["threshold"] is not None and is_rate_only(criterion)):
        return None
    return Threshold(
        criterion=criterion["id"],
        **{key: line[key] for key in ("metric", "fingerprint", "flag_when", "threshold")},
        reasons=["not_random"],
        recall_target=settings["recall"],
        tolerance=settings["tolerance"],
        critical=criterion["critical"],
    )


def _as_it_stands(criterion: Part, threshold: Threshold) -> Threshold:
    withdrawn = any((part.metric, part.fingerprint or "") in criterion.get("withdrawn", ()) for part in threshold.parts)
    news = ["seen_ratings"] * withdrawn + ["not_random"] * ("undrawn" in criterion)
    news += [AUDIT_BROKEN] * bool(audits.breaking(criterion, threshold.model_dump()))
    if (reasons := list(dict.fromkeys([*threshold.reasons, *news]))) == threshold.reasons:
        return threshold
    return threshold.model_copy(update={"status": "provisional", "reasons": reasons, "recall_bound": None})


def _best_threshold(criterion: Part) -> Threshold | None:
    best = best_metric(criterion)
    return threshold_of(criterion, best) if best and best["status"] != "unusable" else None


def _lacking(criterion: Part, offer: bool) -> str:
    best = _best_threshold(criterion)
    hint = " --allow-provisional exports it." if offer and best and best.status == "provisional" else ""
    return f"{criterion['id']}: {lack(criterion, with_codes=True)}.{hint}"


def _not_certified(criterion: Part, entry: Threshold) -> str:
    if entry == _best_threshold(criterion):
        return f"Not certified, {_lacking(criterion, offer=False)}"
    return f"Not certified, {entry.criterion}: {entry.metric} is {entry.status} ({', '.join(entry.reasons)})."


def _audit_news(document: Part) -> list[str]:
    return [sentence for _, sentence in audit_alerts(document["criteria"])]


def _combination(fitted: Part) -> Combination:
    parts = [gate.Part(**{key: weight[key] for key in gate.Part.model_fields}) for weight in fitted["weights"]]
    return Combination(intercept=fitted["intercept"], parts=parts)


class ThresholdsFormat(NamedTuple):
    media_type: str
    render: Callable[[Thresholds], str]


def _as_json(thresholds: Thresholds) -> str:
    return json.dumps(thresholds.as_document(), indent=2, ensure_ascii=False) + "\n"


def _as_yaml(thresholds: Thresholds) -> str:
    return yaml.safe_dump(thresholds.as_document(), sort_keys=False, allow_unicode=True)


def _as_csv(thresholds: Thresholds) -> str:
    """A criterion that is not checked has a row too, with the status `unchecked` and no threshold."""
    document, columns, text = thresholds.as_document(), list(Threshold.model_fields), io.StringIO()
    entries = [entry | {"reasons": " ".join(entry["reasons"])} for entry in document["thresholds"]]
    entries += [entry | {"status": "unchecked", "reasons": entry["reason"]} for entry in document["unchecked"]]
    rows = [[*map(entry.get, columns), *map(document.get, FILE_COLUMNS)] for entry in entries]
    write_csv([columns + FILE_COLUMNS, *rows], text)
    return text.getvalue()


FORMATS = {
    "json": ThresholdsFormat("application/json", _as_json),
    "yaml": ThresholdsFormat("application/yaml; charset=utf-8", _as_yaml),
    "csv": ThresholdsFormat("text/csv; charset=utf-8", _as_csv),
}
