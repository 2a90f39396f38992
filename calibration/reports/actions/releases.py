from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project, User
from annotate.refusals import Conflict, Refusal
from calibration.gate import Threshold, Thresholds
from calibration.reports.access import current_release
from calibration.reports.models import Release, Report
from calibration.reports.standing import for_export, released_file
from calibration.reports.thresholds import export_of, file_of


def release_thresholds(
    report: Report, by: User | None, choices: Sequence[Threshold] | None = None, note: str = ""
) -> Release:
    """With no choices, releases each criterion's best metric where that is certified."""
    if choices is None:
        return _release(report, export_of(for_export(report)).thresholds, by, note)
    return _release(report, chosen_file(report, choices), by, note)


def go_back_to(release: Release, by: User | None) -> Release:
    """A new release with an old one's thresholds, so that the history shows what was in force when."""
    return _release(release.report, released_file(release).thresholds, by, "", restores=release.number)


def chosen_file(report: Report, choices: Sequence[Threshold]) -> Thresholds:
    if not choices:
        raise Refusal("Every criterion is left out. Choose a threshold for at least one.")
    return file_of(for_export(report), choices).thresholds


def note_export(project: Project, by: User | None, source: Report | Release) -> None:
    record(project, by, "thresholds.export", f"Exported the thresholds of {str(source).lower()}")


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
