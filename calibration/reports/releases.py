"""Releasing thresholds: what a report offers, what would change, and going back."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.words import percent
from annotate.refusals import Conflict, Refusal
from calibration.gate import Threshold, Thresholds, Unchecked
from calibration.reports.access import current_release
from calibration.reports.models import Release, Report
from calibration.reports.standing import for_export, released_file
from calibration.reports.thresholds import export_of, file_of, threshold_of
from calibration.reports.wording.findings import metric_name, needless_share
from calibration.reports.wording.numbers import Part, at_least, cut, exact, rule, setting
from calibration.reports.wording.summary import AUDIT_BROKEN, best_metric

HAND_PICKED = "hand-picked"


@dataclass(frozen=True)
class ThresholdOption:
    key: str
    label: str
    threshold: Threshold


@dataclass(frozen=True)
class Difference:
    criterion: str
    kind: str  # added, removed or changed
    details: list[str]


def options_for(criterion: Part, hand_picked: Part | None = None) -> list[ThresholdOption]:
    """An unusable threshold is never offered."""
    fitted = {str(index): metric for index, metric in enumerate(criterion["metrics"])}
    fitted |= {"combination": criterion["combination"], HAND_PICKED: hand_picked}
    return [
        ThresholdOption(key, _label(criterion, each, key == HAND_PICKED), threshold_of(criterion, each))
        for key, each in fitted.items()
        if each and each["status"] != "unusable"
    ]


def usual_choice(criterion: Part) -> str:
    best = best_metric(criterion)
    return str(criterion["best"]["index"]) if best and best["status"] == "certified" else ""


def differences(before: Sequence[Threshold], after: Sequence[Threshold]) -> list[Difference]:
    old, new = ({each.criterion: _facts(each) for each in side} for side in (before, after))
    found = []
    for criterion in new | old:
        if criterion not in old:
            found.append(Difference(criterion, "added", [", ".join(list(new[criterion].values())[:3])]))
        elif criterion not in new:
            found.append(Difference(criterion, "removed", ["The gate no longer checks it"]))
        elif details := _changed(old[criterion], new[criterion]):
            found.append(Difference(criterion, "changed", details))
    return found


def unchecked_differences(before: Sequence[Unchecked], after: Sequence[Unchecked]) -> list[Difference]:
    """What `differences` cannot see: a criterion with no threshold that no longer stops every gate from passing."""
    critical = {each.criterion for each in after if each.critical}
    lifted = [each.criterion for each in before if each.critical and each.criterion not in critical]
    return [Difference(criterion, "changed", ["No longer critical and unchecked"]) for criterion in lifted]


def release_thresholds(
    report: Report, by: User | None, choices: Sequence[Threshold] | None = None, note: str = ""
) -> Release:
    """With no choices, releases each criterion's best metric where that is certified."""
    file = export_of(for_export(report)).thresholds if choices is None else chosen_file(report, choices)
    return _release(report, file, by, note)


def go_back_to(release: Release, by: User | None) -> Release:
    """A new release with an old one's thresholds, so that the history shows what was in force when."""
    return _release(release.report, released_file(release).thresholds, by, "", restores=release.number)


def chosen_file(report: Report, choices: Sequence[Threshold]) -> Thresholds:
    if not choices:
        raise Refusal("Every criterion is left out. Choose a threshold for at least one.")
    return file_of(for_export(report), choices).thresholds


def note_export(project: Project, by: User | None, source: Report | Release) -> None:
    record(project, by, "thresholds.export", f"Exported the thresholds of {str(source).lower()}")


def _label(criterion: Part, fitted: Part, by_hand: bool) -> str:
    alarms = percent(needless_share(fitted))
    status = "hand-picked, no guarantee" if by_hand else fitted["status"]
    if AUDIT_BROKEN in threshold_of(criterion, fitted).reasons:
        status = "broken by an audit"
    return f"{metric_name(criterion, fitted)} at {rule(fitted)}: {status}, {alarms} false alarms"


def _facts(threshold: Threshold) -> dict[str, str]:
    parts = threshold.combination.parts if threshold.combination else []
    return {
        "Metric": threshold.metric,
        "Threshold": cut(threshold.threshold, threshold.flag_when),
        "Status": threshold.status,
        "Version": threshold.fingerprint or "none",
        "Weights": ", ".join(f"{each.metric} {exact(each.weight)}" for each in parts) or "none",
        "Recall bound": "none" if threshold.recall_bound is None else at_least(threshold.recall_bound),
        "Caught": f"{threshold.caught:,} of {threshold.violations:,}",
        "False alarms": f"{threshold.false_alarms:,} of {threshold.clean:,}",
        "Tolerance": setting(threshold.tolerance),
        "Ceiling": setting(threshold.ceiling) if threshold.ceiling else "none",
        "Critical": "yes" if threshold.critical else "no",
        "Population": threshold.population,
    }


def _changed(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [f"{name}: from {old[name]} to {value}" for name, value in new.items() if value != old[name]]


def _enforced(file: Thresholds) -> tuple[list[Threshold], dict[str, bool]]:
    return file.thresholds, {each.criterion: each.critical for each in file.unchecked}


@transaction.atomic
def _release(
    report: Report, thresholds: Thresholds, by: User | None, note: str, restores: int | None = None
) -> Release:
    project = Project.objects.select_for_update(no_key=True).get(pk=report.project_id)
    current = current_release(project)
    if current and _enforced(released_file(current).thresholds) == _enforced(thresholds):
        raise Conflict(f"These thresholds are already in force, as release {current.number}.")
    number, now = current.number + 1 if current else 1, timezone.now()
    how = f", going back to release {restores}" if restores else f" from report {report.number}"
    record(project, by, "thresholds.release", f"Made release {number}{how}")
    return Release.objects.create(
        project=project,
        number=number,
        report=report,
        restores=restores,
        note=note,
        released_by=by.username if by else "",
        created=now,
        text=thresholds.model_copy(update={"release": number, "created": now.replace(microsecond=0)}).model_dump_json(),
    )
