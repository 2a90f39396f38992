"""Taking imports and metrics back, saved mappings, the archive, and what is kept beside a report."""

import json
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from rest_framework.exceptions import NotFound

from annotate.accounts.models import Membership, Role
from annotate.files.documents import parse_document
from annotate.files.mapping import Mapping
from annotate.jobs.models import Job
from annotate.refusals import Conflict, Refusal
from calibration.api.routing import Json, Rows, cleaned, route, shape
from calibration.reports import board, tasks
from calibration.reports.views.board import TextForm, printable_page
from calibration.reports.views.report import report_numbered
from calibration.scores.models import MetricVersion
from calibration.transfer import archive, undo
from calibration.transfer.imports import mappings
from calibration.transfer.imports.record import imports_of
from calibration.transfer.models import ImportRecord, SavedMapping

shape(ImportRecord, "id name new undone created")
shape(SavedMapping, "name mapping created")


@route("GET imports")
def list_imports(member: Membership) -> Rows[ImportRecord]:
    """The imports that added something."""
    return imports_of(member.project)


@route("GET imports/<int:pk>/undo")
def preview_undoing(member: Membership, pk: int) -> Json:
    """The `effects` that undoing it would have, or 409 with the obstacle."""
    return _effects(undo.Undoing(get_object_or_404(list_imports(member), pk=pk)))


@route("POST imports/<int:pk>/undo")
def undo_import(member: Membership, pk: int) -> Job:
    """Take out what it added."""
    preview_undoing(member, pk)
    return undo.undo_import.start(member.project, member.user, record=pk)


@route("GET metrics/<int:pk>/remove")
def preview_removal(member: Membership, pk: int) -> Json:
    """The `effects` that removing its `metric`, in every version, would have, or 409 with the obstacle."""
    name = get_object_or_404(MetricVersion, project=member.project, pk=pk).name
    return {"metric": name} | _effects(undo.MetricRemoval(member.project, name))


@route("POST metrics/<int:pk>/remove")
def remove_metric(member: Membership, pk: int) -> Job:
    """Remove the metric, in every version, with its scores."""
    return undo.remove_metric.start(member.project, member.user, name=preview_removal(member, pk)["metric"])


def _effects(removal: undo.Undoing | undo.MetricRemoval) -> Json:
    if obstacle := removal.obstacle():
        raise Conflict(obstacle)
    return {"effects": removal.effects()}


@route("GET mappings")
def list_mappings(member: Membership) -> Rows[SavedMapping]:
    """The saved ways of reading a file."""
    return SavedMapping.objects.filter(project=member.project)


@route("POST mappings")
def save_mapping(member: Membership, name: str, mapping: Json) -> None:
    """Save one, in the form that GET gives."""
    if not 0 < len(name := name.strip()) <= 100:
        raise Refusal("A mapping's name has 1 to 100 characters.")
    mappings.save_mapping(member.project, name, parse_document(json.dumps(mapping), Mapping, "mapping"), member.user)


@route("DELETE mappings/<path:name>")
def remove_mapping(member: Membership, name: str) -> None:
    """Remove one."""
    if not mappings.remove_mapping(member.project, name, member.user):
        raise NotFound("The project has no mapping of that name.")


@route("GET archive", role=Role.ADMIN)
def export_archive(member: Membership) -> HttpResponseBase:
    """The whole project, as a zip file that is made while you wait. For a large one, use POST."""
    return archive.export_archive(member.project, member.user).response()


@route("POST archive", role=Role.ADMIN)
def make_archive(member: Membership) -> Job:
    """Make the archive in a job, and keep it for a day or until a conversation is deleted."""
    return archive.start_export(member.project, member.user)


@route("GET archive/latest", role=Role.ADMIN)
def download_archive(member: Membership) -> HttpResponseBase:
    """The archive that the last job made, or 409."""
    return archive.stored_archive(member.project, member.user)


@route("POST reports/<int:number>/replay")
def replay_report(member: Membership, number: int) -> Job:
    """Compute a report again from its evidence, and check it."""
    return tasks.start_replay(report_numbered(member, number), member.user)


@route("GET reports/<int:number>/board")
def get_board_page(member: Membership, number: int) -> HttpResponseBase:
    """The page for a board, as an HTML file that stands alone."""
    return printable_page(report_numbered(member, number))


@route("PATCH reports/<int:number>/board", TextForm)
def write_board_page(member: Membership, number: int, **sent: Any) -> None:
    """Write the parts of that page that only a lead knows."""
    page = board.BoardPage(report_numbered(member, number))
    board.write(page.report, member.user, cleaned(TextForm(sent, initial=page.text)))
