"""A project that is made from a file stays a hidden draft until it is whole, so none is ever found half made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.members import create_project
from annotate.accounts.models import ActivityEntry, Membership, Project, User
from annotate.jobs.blobs import UPLOADS_KEPT_FOR, uploads
from annotate.jobs.models import Blob, Chunk, Job
from annotate.refusals import Conflict
from calibration.transfer.deletion import erase_project, erase_rows
from calibration.transfer.models import SavedMapping, Upload
from calibration.transfer.ownership import project_tables


def open_draft(slug: str, name: str, by: User | None) -> Project:
    """Drafts that were left for a day go now, as does what a killed command left under this name."""
    left = Q(created__lt=timezone.now() - UPLOADS_KEPT_FOR) | Q(slug=slug, memberships=None)
    for each in Project.objects.filter(left, draft=True).exclude(jobs__state__in=Job.UNFINISHED).distinct():
        discard_draft(each)
    return create_project(slug, name, by, draft=True)


@contextmanager
def drafting(slug: str, by: User | None) -> Iterator[Project]:
    """For a command, which finishes its draft or leaves nothing."""
    draft = open_draft(slug, slug, by)
    try:
        yield draft
    finally:
        if Project.objects.filter(pk=draft.pk, draft=True).exists():
            discard_draft(draft)


def finish_draft(
    draft: Project, by: User | None, summary: str, fields: dict[str, Any] | None = None, action: str = "project.create"
) -> Project:
    try:
        with transaction.atomic():
            if not Project.objects.filter(pk=draft.pk).update(**(fields or {}) | {"slug": draft.slug, "draft": False}):
                raise Conflict("Another import under this name began meanwhile, so this one was given up.")
            record(project := Project.objects.get(pk=draft.pk), by, action, summary)
    except IntegrityError as error:
        raise Conflict(f"There is already a project named {draft.slug}. Choose another name.") from error
    return project


def empty_draft(draft: Project) -> None:
    """Of all that an earlier attempt stored. Its file and its jobs stay."""
    if not Project.objects.filter(pk=draft.pk, draft=True).exists():
        raise Conflict(f"The project {draft.name} has been made meanwhile, so nothing was changed.")
    kept = {Blob: Q(pk__in=uploads().values("pk")), Chunk: Q(blob__in=uploads().values("pk"))}
    for table in reversed(project_tables()):
        if table.model not in (Membership, Job, Upload, SavedMapping):
            erase_rows(table.rows(draft).exclude(kept.get(table.model, Q())))
    ActivityEntry.objects.filter(project=draft).delete()


def discard_draft(draft: Project) -> None:
    draft.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED, ended=timezone.now())
    ActivityEntry.objects.filter(project=draft).delete()
    erase_project(draft)
