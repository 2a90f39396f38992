"""Releasing thresholds: what would change, putting them in force, and going back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from django.db import transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.words import at_least, listed, setting
from annotate.refusals import Conflict, Refusal
from calibration.gate import Threshold, Thresholds, Unchecked
from calibration.reports.access import current_release
from calibration.reports.models import Release, Report
from calibration.reports.offers import KEEP, Offer, moved_by_hand, offers_of
from calibration.reports.standing import for_export, released_file
from calibration.reports.thresholds import ExportedThresholds, export_of, file_of
from calibration.reports.wording.numbers import Part, cut, exact
from calibration.reports.wording.summary import COMBINED, judgement

BEST, NONE = "best", "none"
CHOICES = (BEST, COMBINED, KEEP, NONE)


@dataclass(frozen=True)
class Difference:
    criterion: str
    kind: str  # added, removed or changed
    details: list[str]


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


def latest_file(report: Report, allow_provisional: bool = False) -> ExportedThresholds:
    """Each criterion's best metric, or what an admin has put in force in its place."""
    document, release = for_export(report), current_release(report.project)
    kept, warnings = [], []
    for offer in offers_of(report, document, release):
        if not (offer.in_force and offer.in_force.is_chosen):
            continue
        key, theirs = (
            offer.usual(),
            f"The threshold that an admin chose for {offer.criterion} in {str(release).lower()}",
        )
        if not key:
            warnings.append(f"{theirs} cannot be kept, since {offer.obstacle}.")
        elif allow_provisional or offer.is_certified(key):
            kept.append(offer.options[key].threshold)
        else:
            warnings.append(f"{theirs} is not certified, so it is not in this file. --allow-provisional keeps it.")
    export = export_of(document, allow_provisional, kept)
    return replace(export, warnings=[*warnings, *export.warnings])


def release_thresholds(
    report: Report,
    by: User | None,
    choices: Mapping[str, str] = {},
    note: str = "",
    allow_provisional: bool = False,
    picked: Mapping[str, Part] = {},
) -> Release:
    """With no preview. A criterion that is not in `choices` gets what the page would choose for it."""
    document, current = for_export(report), current_release(report.project)
    offers = offers_of(report, document, current, picked)
    known = {offer.criterion for offer in offers}
    if unknown := sorted(choices.keys() - known - document["asked_now"].keys()):
        raise Refusal(f"{report} has no criterion named {listed(unknown)}.")
    held = {each.criterion for each in current.thresholds.thresholds} if current else set()
    if lost := sorted(each for each in held & document["asked_now"].keys() - known if choices.get(each) != NONE):
        raise Refusal(f"{report} has nothing on {listed(lost)}, which is in force. Choose {NONE!r} to drop it.")
    found = (_chosen(report, offer, choices.get(offer.criterion), allow_provisional) for offer in offers)
    chosen = [each for each in found if each]
    # With nothing to release, the export's refusal says what each criterion lacks.
    file = chosen_file(document, chosen) if chosen or choices else export_of(document, allow_provisional).thresholds
    return put_in_force(report, file, by, current, note)


def hand_picked(report: Report, criterion: Part, metric: Part, threshold: float) -> dict[str, Part]:
    from calibration.reports.calibrating import evidence_of  # It loads scipy.

    picked = moved_by_hand(evidence_of(report), criterion, metric, threshold)
    if picked["status"] == "unusable":
        raise Refusal(f"{judgement(criterion, picked)} Pick another threshold, or change the rubric's settings.")
    return {criterion["id"]: picked}


def go_back_to(release: Release, by: User | None, note: str = "") -> Release:
    """A new release with an old one's thresholds, so that the history shows what was in force when."""
    file, current = released_file(release).thresholds, current_release(release.project)
    return put_in_force(release.report, file, by, current, note, restores=release.number)


def chosen_file(document: Part, chosen: Sequence[Threshold]) -> Thresholds:
    if not chosen:
        raise Refusal("Every criterion is left out. Choose a threshold for at least one.")
    return file_of(document, chosen).thresholds


def note_export(project: Project, by: User | None, source: Report | Release) -> None:
    record(project, by, "thresholds.export", f"Exported the thresholds of {str(source).lower()}")


def _chosen(report: Report, offer: Offer, choice: str | None, allow_provisional: bool) -> Threshold | None:
    """Nothing in force is dropped, and nothing uncertified comes into force, unless the caller has said so."""
    name, held, usual = offer.criterion, offer.in_force, offer.usual(allow_provisional)
    if choice == NONE or not (choice or held or usual):
        return None
    key = {None: usual, BEST: offer.best, KEEP: offer.kept}.get(choice, choice)
    if key not in offer.options:
        if held and choice in (None, KEEP):
            raise Refusal(f"The threshold in force for {name} cannot be kept, since {offer.obstacle}. Choose another.")
        lacking = "nothing in force to keep" if choice == KEEP else f"no usable {choice} threshold"
        raise Refusal(f"{report} has {lacking} for {name}.")
    threshold, is_no_worse = offer.options[key].threshold, held and held.threshold.status != "certified" and not choice
    if not (offer.is_certified(key) or allow_provisional or choice == KEEP or is_no_worse):
        raise Refusal(
            f"{report} does not certify {threshold.metric} for {name} ({', '.join(threshold.reasons)}). "
            f"Give allow_provisional, or choose {NONE!r} for it."
        )
    return threshold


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
def put_in_force(
    report: Report,
    thresholds: Thresholds,
    by: User | None,
    after: Release | None,
    note: str = "",
    restores: int | None = None,
) -> Release:
    """`after` was in force when these were chosen."""
    project = lock_project(report.project_id)
    current = current_release(project)
    if current and _enforced(released_file(current).thresholds) == _enforced(thresholds):
        raise Conflict(f"These thresholds are already in force, as release {current.number}.")
    if current != after:
        raise Conflict(f"{current} came into force meanwhile, so nothing was released. Look at it, then try again.")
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
