import base64
import json
import tempfile
import zipfile
from collections.abc import Iterator
from datetime import date
from importlib.metadata import version
from itertools import chain
from typing import IO, Any

from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project, User
from annotate.files.encoding import CHUNK
from annotate.jobs.models import Blob, Chunk
from calibration.studies.archive.contents import FORMAT, MANIFEST, archived_fields, archived_tables, member_name
from calibration.studies.exports.download import Download
from calibration.studies.models import Upload
from calibration.studies.ownership import Table


def export_archive(project: Project, by: User | None) -> Download:
    chunks = _chunks(project)
    first = next(chunks)
    record(project, by, "data.export", "Exported the whole project as an archive")
    return Download(f"{project.slug}-archive.zip", "application/zip", chain([first], chunks))


def _chunks(project: Project) -> Iterator[bytes]:
    """Written whole before any of it is sent, so that a slow download does not keep the snapshot open."""
    from calibration.reports.gathering.reading import snapshot  # It loads numpy.

    with tempfile.TemporaryFile() as file:
        with snapshot():
            _write(project, file)
        file.seek(0)
        yield from iter(lambda: file.read(CHUNK), b"")


def _write(project: Project, file: IO[bytes]) -> None:
    tables, counts = archived_tables(), {}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for table in tables:
            counts[table.name] = 0
            with archive.open(member_name(table), "w", force_zip64=True) as member:
                for row in _by_column(_rows(table, project), tables):
                    member.write(_encoded(row))
                    counts[table.name] += 1
        [own] = _by_column(Project.objects.filter(pk=project.pk), tables)
        manifest = {"format": FORMAT, "written_by": version("calibrater"), "created": timezone.now()}
        archive.writestr(MANIFEST, _encoded(manifest | {"project": own, "rows": counts}))


def _rows(table: Table, project: Project) -> QuerySet:
    uploaded = Upload.objects.filter(project=project, blob__isnull=False).values("blob")
    if table.model is Blob:
        return table.rows(project).exclude(pk__in=uploaded)
    return table.rows(project).exclude(blob__in=uploaded) if table.model is Chunk else table.rows(project)


def _by_column(rows: QuerySet, tables: list[Table]) -> Iterator[dict[str, Any]]:
    fields = archived_fields(rows.model, tables)
    listed = rows.order_by("pk").values_list(*(field.attname for field in fields.values()))
    return (dict(zip(fields, row, strict=True)) for row in listed.iterator(2 if rows.model is Chunk else 200))


def _encoded(row: dict[str, Any]) -> bytes:
    return f"{json.dumps(row, default=_as_text)}\n".encode()


def _as_text(value: Any) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else str(value)
