"""Which rows each import added, so that it can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import Max, QuerySet

from annotate.accounts.models import Project, User
from annotate.ratings.models import Place, Rating
from annotate.transcripts.models import Transcript
from calibration.scores.models import StoredScore
from calibration.transfer.imports.findings import ImportFindings
from calibration.transfer.models import ImportedFile, ImportRecord

REST_OF = "the rest of "
_TABLES: dict[str, tuple[Any, str]] = {
    "transcripts": (Transcript, "project"),
    "ratings": (Rating, "project"),
    "scores": (StoredScore, "metric__project"),
    "places": (Place, "draw__project"),
}


@contextmanager
def remembered(project: Project, findings: ImportFindings, digest: str, by: User | None) -> Iterator[None]:
    """Around the storing of one file."""
    before, name = last_keys(), findings.name
    if ImportedFile.objects.filter(project=project, digest=digest, finished=False).exists():
        name = REST_OF + name[-240:]  # What an earlier try stored is not this one's to undo.
    yield
    new = {table: getattr(findings, table).new for table in ("transcripts", "ratings", "scores")}
    spans = {table: [before[table], last] for table, last in last_keys().items()}
    if any(new.values()):
        ImportRecord.objects.create(project=project, name=name[-255:], digest=digest, new=new, spans=spans, by=by)


def last_keys() -> dict[str, int]:
    return {table: model.objects.aggregate(last=Max("pk"))["last"] or 0 for table, (model, _) in _TABLES.items()}


def imports_of(project: Project) -> QuerySet[ImportRecord]:
    """Newest first."""
    return ImportRecord.objects.filter(project=project, metrics=[]).order_by("-pk")


def rows_of(project: Project, table: str) -> QuerySet:
    model, to_project = _TABLES[table]
    return model.objects.filter(**{to_project: project})
