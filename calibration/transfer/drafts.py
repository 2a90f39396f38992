"""A project that is made from a file stays a hidden draft until it is whole, so none is ever found half made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.members import create_project
from annotate.accounts.models import ActivityEntry, Membership, Project, User
from annotate.jobs.blobs import UPLOADS_KEPT_FOR, uploads
from annotate.jobs.models import Blob, Chunk, Job
from annotate.refusals import Conflict
from calibration.transfer.deletion import empty_project, erase_project
from calibration.transfer.models import SavedMapping, Upload


def _drafts() -> QuerySet[Project]:
    return Project.objects.filter(draft=True, deleted=None)


def open_draft(slug: str, name: str, by: User | None) -> Project:
    """Drafts that were left for a day go now, as does what a killed command left under this name."""
    left = Q(created__lt=timezone.now() - UPLOADS_KEPT_FOR) | Q(slug=slug, memberships=None)
    for each in _drafts().filter(left).exclude(jobs__state__in=Job.UNFINISHED).distinct():
        discard_draft(each)
    return create_project(slug, name, by, draft=True)


@contextmanager
def drafting(slug: str, by: User | None) -> Iterator[Project]:
    """For a command, which finishes its draft or leaves nothing."""
    draft = open_draft(slug, slug, by)
    try:
        yield draft
    finally:
        if _drafts().filter(pk=draft.pk).exists():
            discard_draft(draft)


def finish_draft(
    draft: Project, by: User | None, summary: str, fields: dict[str, Any] | None = None, action: str = "project.create"
) -> Project:
    try:
        with transaction.atomic():
            made = (fields or {}) | {"slug": draft.slug, "draft": False}
            if not Project.objects.filter(pk=draft.pk, deleted=None).update(**made):
                raise Conflict("Another import under this name began meanwhile, so this one was given up.")
            record(project := Project.objects.get(pk=draft.pk), by, action, summary)
    except IntegrityError as error:
        raise Conflict(f"There is already a project named {draft.slug}. Choose another name.") from error
    return project


def empty_draft(draft: Project) -> None:
    """Of all that an earlier attempt stored. Its file and its jobs stay."""
    if not _drafts().filter(pk=draft.pk).exists():
        raise Conflict(f"The project {draft.name} has been made meanwhile, so nothing was changed.")
    kept: dict[type[Model], Q] = dict.fromkeys([Membership, Job, Upload, SavedMapping], Q(pk__isnull=False))
    empty_project(draft, kept | {Blob: Q(pk__in=uploads().values("pk")), Chunk: Q(blob__in=uploads().values("pk"))})
    ActivityEntry.objects.filter(project=draft).delete()


def discard_draft(draft: Project) -> None:
    draft.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED, ended=timezone.now())
    ActivityEntry.objects.filter(project=draft).delete()
    erase_project(draft)
