"""A whole project as one ZIP file: a manifest, and a JSON Lines file for each table."""

import json
import tempfile
import zipfile
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS, DataError, IntegrityError, connections, transaction
from django.db.models import F, Field, FloatField, JSONField, Max, Model, Q, QuerySet
from django.http import StreamingHttpResponse
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.files.capped import DISK, DISK_A_BYTE, read_capped
from annotate.files.source import CHUNK, MB
from annotate.jobs.actions import job_kind
from annotate.jobs.blobs import (
    EXPORT_PREFIX,
    blob_as_file,
    discard_uploads,
    expire_exports,
    exports,
    live_exports,
    opened_upload,
    outdate,
    read_blob,
    store_blob,
    uploads,
)
from annotate.jobs.models import Blob, Chunk, Job, Lane
from annotate.jobs.work import GONE, Work
from annotate.kit.batches import light_batches
from annotate.kit.database import Pacer, insert_rows, snapshot
from annotate.kit.downloads import Download
from annotate.kit.progress import Progress, silent
from annotate.ratings.items import recount
from annotate.ratings.migrations._older_rows import fill_admitted, fill_breaking_tie
from annotate.ratings.models import Draw, Item, Place, Rater
from annotate.ratings.populations import staged_draws
from annotate.refusals import BadFile, Conflict, Refusal
from annotate.rubrics.models import CriterionVersion
from annotate.transcripts.index import index_the_rest
from annotate.transcripts.migrations._older_rows import fill_time
from annotate.transcripts.models import Transcript
from calibration.monitoring.models import Scoring, Watch
from calibration.reports.models import Report
from calibration.reports.sealing import RATINGS_LEFT
from calibration.transfer.archive_rows import lines_of
from calibration.transfer.drafts import drafting, empty_draft, finish_draft
from calibration.transfer.ownership import Table, keys_of, project_tables, table_name

FORMAT = "calibrater.archive/1"
MANIFEST = "manifest.json"

# Logins, keys and work in progress belong to one server.
_STAY_BEHIND = (
    "accounts.",
    "jobs.job",
    "studies.upload",
    "studies.importrecord",
    "scores.endpoint",
    "alerts.destination",
    "transcripts.transcriptwords",  # Made anew from the transcripts.
)

_BATCH_ROWS, _BATCH_BYTES = 2000, 4_000_000
_ANEW = "Export the archive again. If that is refused too, export and import its transcripts, ratings and scores."
_PACKED = 10  # About how much smaller an archive is than its rows.
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_BAD_JSON = (LookupError, ValueError, TypeError, AttributeError)
_REJECTED = (ValidationError, IntegrityError, DataError, OverflowError)


def export_archive(project: Project, by: User | None, progress: Progress = silent) -> Download:
    """For whoever waits for it, and keeps no copy."""
    chunks = _chunks(project, progress)
    return _download(project, by, chain([next(chunks)], chunks))


def _chunks(project: Project, progress: Progress) -> Iterator[bytes]:
    """Written whole before any of it is sent, so that a slow download does not keep the snapshot open."""
    with tempfile.TemporaryFile() as file:
        with snapshot():
            _write(project, file, progress)
        file.seek(0)
        yield from iter(lambda: file.read(CHUNK), b"")


def _download(project: Project, by: User | None, chunks: Iterator[bytes]) -> Download:
    record(project, by, RATINGS_LEFT, "Exported the whole project as an archive")
    return Download(f"{project.slug}-archive.zip", "application/zip", chunks)


def start_export(project: Project, by: User | None) -> Job:
    return _export.sized_for(project).start_once(project, by)


@job_kind(Job.EXPORT, "Make the archive", Lane.LONG)
def _export(work: Work) -> None:
    """Once it is whole, it takes the place of the project's earlier archive."""
    project, own = work.project, exports().filter(project=work.project)
    with transaction.atomic():
        lock_project(project.pk)  # So a deletion is either over, or will find this job running.
        work.progress(0, 0, "Counting the rows")
        outdate(own.filter(sha256=""))  # What an earlier attempt left.
    expire_exports()
    name = f"{EXPORT_PREFIX}job {work.job.pk}, attempt {work.job.attempt}"
    try:
        with tempfile.TemporaryFile() as file:
            with work.reading():
                _write(project, file, work.progress)
            work.progress(1, 1, "Storing the archive")
            file.seek(0)
            blob = store_blob(project, name, file, whole=False)
        with work.finishing() as outcome:
            if not own.filter(pk=blob.pk, created=blob.created).update(sha256=blob.sha256):
                raise Conflict("Another job has begun a newer archive, which takes the place of this one.")
            outdate(own.exclude(pk=blob.pk))
            url = reverse("studies:export", args=[project.slug])
            outcome.update(summary="The archive is ready for an admin to download.", url=url, changed=1)
    except BaseException:
        outdate(own.filter(name=name))
        raise
    finally:
        expire_exports()


def stored_archive(project: Project, by: User | None) -> StreamingHttpResponse:
    if (blob := live_exports(project).last()) is None:
        raise Conflict(
            "No archive is ready. One is kept for a day, or until a conversation is deleted. Make a new one."
        )
    response = _download(project, by, read_blob(blob)).response()
    response["Content-Length"] = blob.size  # If it is dropped meanwhile, the download must fail.
    return response


def _write(project: Project, file: IO[bytes], progress: Progress) -> None:
    """Call it inside a snapshot."""
    if (own := Project.objects.filter(pk=project.pk, deleted=None)).count() == 0:
        raise Refusal(GONE)
    tables = archived_tables()
    counts = {table.name: _rows(table, project).count() for table in tables}
    done, total = 0, sum(counts.values())
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for table in tables:
            found = lines_of(_rows(table, project), _archived_fields(table.model, tables)) if counts[table.name] else []
            # Packing needs no interpreter, so it goes on while the next rows are read.
            with archive.open(_member_name(table), "w", force_zip64=True) as member, ThreadPoolExecutor(1) as packer:
                packing = None
                for batch in light_batches(found, 100, lambda lines: sum(map(len, lines)), CHUNK):
                    content = "".join(chain.from_iterable(batch)).encode()
                    if packing:
                        packing.result()
                    packing = packer.submit(member.write, content)
                    progress(done := done + sum(map(len, batch)), total, "Writing the archive")
                if packing:
                    packing.result()
        [[line]] = lines_of(own, _archived_fields(Project, tables))
        manifest = {"format": FORMAT, "written_by": version("calibrater"), "created": timezone.now().isoformat()}
        archive.writestr(MANIFEST, json.dumps(manifest | {"project": json.loads(line), "rows": counts}) + "\n")


def _rows(table: Table, project: Project) -> QuerySet:
    """Less what is only passing through."""
    passing, staged = (uploads() | exports()).values("pk"), staged_draws().values("pk")
    left_out = {Blob: Q(pk__in=passing), Chunk: Q(blob__in=passing), Draw: Q(pk__in=staged), Place: Q(draw__in=staged)}
    return table.rows(project).exclude(left_out.get(table.model, Q()))


def is_archive(head: bytes) -> bool:
    """From a file's first bytes, which in a ZIP file name its first member. A workbook is a ZIP file too."""
    return head.startswith(b"PK\x03\x04") and head[30:].startswith((b"tables/", MANIFEST.encode()))


def import_archive(slug: str, path: Path, by: User | None, progress: Progress = silent) -> Project:
    with drafting(slug, by) as draft:
        return _finish(draft, _fill(draft, path, str(path), progress), by)


@job_kind("archive", "Import an archive", Lane.LONG)
def import_uploaded_archive(work: Work) -> None:
    draft = work.project
    empty_draft(draft)
    try:
        with opened_upload(draft, work.arguments["blob"]) as (path, name):
            own = _fill(draft, path, name, work.progress)
    except Refusal:
        empty_draft(draft)
        raise
    with work.finishing() as outcome:
        project = _finish(draft, own | work.arguments["fields"], work.by)
        outcome.update(summary=f"Imported {project.name}.", url=reverse("studies:overview", args=[project.slug]))
    discard_uploads(draft, work.arguments["blob"])


def _measure(path: Path, name: str) -> None:
    """Reads it all once in a capped process, so that no row can take the memory of the process that stores it."""
    with suppress(*_BAD_ZIP, *_BAD_JSON), zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > (most := DISK + DISK_A_BYTE * path.stat().st_size):
            raise BadFile.at(name, None, f"it unpacks to over {most // MB:,} MB", "Export it again.")
        json.loads(archive.read(MANIFEST))
        for member in (each for each in archive.namelist() if each.startswith("tables/")):
            with archive.open(member) as lines:
                deque(map(json.loads, lines), maxlen=0)
        return
    raise _damaged(name)


def _try_evidence(path: Path, name: str) -> None:
    """A report's evidence is a ZIP file inside the archive, and pages unpack it with no cap."""
    from calibration.analysis.evidence_file import read_evidence  # It loads numpy.

    with suppress(*_BAD_ZIP, *_BAD_JSON), path.open("rb") as file:
        read_evidence(file)
        return
    raise _damaged(name)


def _fill(draft: Project, path: Path, name: str, progress: Progress) -> dict[str, Any]:
    """Copies every table, and returns the project's own fields."""
    read_capped(name, path.stat().st_size * _PACKED, _measure, path, name, setup="django:setup", remedy=_ANEW)
    try:
        with zipfile.ZipFile(path) as archive:
            manifest, copy = json.loads(archive.read(MANIFEST)), _Copy(draft, name)
            if manifest["format"] != FORMAT:
                raise _too_new(name, f"the format {manifest['format']}")
            counts = {table: count for table, count in manifest["rows"].items() if count}
            if unknown := counts.keys() - {table.name for table in copy.tables}:
                raise _too_new(name, f"the table {min(unknown)}")
            done = 0
            for table in (table for table in copy.tables if table.name in counts):
                for rows in _batches(archive, table, counts[table.name]):
                    copy.store(table, rows)
                    progress(done := done + len(rows), sum(counts.values()), f"Importing {name}")
            copy.renumber_loose_keys()
            copy.fill_newer_columns()
            index_the_rest(draft)
            for blob in Blob.objects.filter(pk__in=Report.objects.filter(project=draft).values("evidence")):
                with blob_as_file(blob) as evidence:
                    read_capped(
                        name, blob.size * _PACKED, _try_evidence, evidence, name, setup="django:setup", remedy=_ANEW
                    )
            return copy.values(Project, manifest["project"])
    except (*_BAD_ZIP, *_BAD_JSON, *_REJECTED) as error:
        raise _damaged(name) from error


@transaction.atomic
def _finish(draft: Project, own: dict[str, Any], by: User | None) -> Project:
    project = finish_draft(
        draft, by, f"Imported the project {own.get('name', draft.name)} from an archive", own, "project.import"
    )
    recount(project)
    Watch.objects.filter(project=project).update(scoring=False)  # A file must not start spending.
    Scoring.objects.filter(project=project).update(horizon=0)  # Its transcripts have other keys now.
    return project


def _batches(archive: zipfile.ZipFile, table: Table, expected: int) -> Iterator[list[dict[str, Any]]]:
    # A row that points into its own table needs the new key of the row before it.
    most = 1 if any(key.related_model is table.model for key in keys_of(table.model)) else _BATCH_ROWS
    with archive.open(_member_name(table)) as member:
        for lines in light_batches(member, most, len, _BATCH_BYTES):
            expected -= len(lines)
            yield [json.loads(line) for line in lines]
    if expected:
        raise EOFError(table.name)


def _damaged(name: str) -> BadFile:
    return BadFile.at(name, None, "it is not a project's archive, or it is damaged", "Export it again.")


def _too_new(name: str, what: str) -> BadFile:
    return BadFile.at(name, None, f"it has {what}, which this release does not know", "Upgrade calibrater.")


class _Copy:
    """Stores rows under new primary keys, and makes their foreign keys follow."""

    def __init__(self, project: Project, name: str) -> None:
        self.tables, self._project, self._name, self._pacer = archived_tables(), project, name, Pacer()
        models: list[type[Model]] = [Project, *(table.model for table in self.tables)]
        self._columns: dict[type[Model], set[str]] = {}  # Those that the archive has.
        self._fields = {model: _archived_fields(model, self.tables) for model in models}
        # Old and new keys side by side, in rising order: 16 bytes a row, and only for tables that are pointed to.
        self._keys = {key.related_model: (array("q"), array("q")) for model in models for key in keys_of(model)}

    def store(self, table: Table, rows: list[dict[str, Any]]) -> None:
        """A column at a time. One that an older archive lacks takes its default."""
        model = table.model
        self._columns[model] = names = set().union(*rows)
        fields = {name: self._field(model, name) for name in sorted(names)}
        stored = {name: field for name, field in fields.items() if field.related_model or not field.primary_key}
        columns = [self._for_database(field, [row[name] for row in rows]) for name, field in stored.items()]
        with self._pacer.transaction():
            last = model in self._keys and model._base_manager.aggregate(last=Max("pk", default=0))["last"]
            insert_rows(model, [field.attname for field in stored.values()], zip(*columns, strict=True))
        if model in self._keys:  # Nobody else writes to a draft, so its newer rows are these, in their order.
            old, new = self._keys[model]
            old.extend(row[str(model._meta.pk.column)] for row in rows)
            new.extend(table.rows(self._project).filter(pk__gt=last).order_by("pk").values_list("pk", flat=True))

    def _for_database(self, field: Field, values: list[Any]) -> list[Any]:
        database = connections[DEFAULT_DB_ALIAS]

        def prepared(value: Any) -> Any:
            return field.get_db_prep_save(self._value(field, value), database)

        return list(map(prepared if isinstance(field, JSONField | FloatField) else cache(prepared), values))

    def values(self, model: type[Model], row: dict[str, Any]) -> dict[str, Any]:
        given = ((self._field(model, name), value) for name, value in row.items())
        return {field.attname: self._value(field, value) for field, value in given if not field.primary_key}

    def _field(self, model: type[Model], name: str) -> Field:
        if (field := self._fields[model].get(name)) is None:
            raise _too_new(self._name, f"the field {table_name(model)}.{name}")
        return field

    def _value(self, field: Field, value: Any) -> Any:
        is_key = field.related_model and value is not None
        return self._new_key(field.related_model, value) if is_key else field.to_python(value)

    def fill_newer_columns(self) -> None:
        """As the migrations do, where a default would not be true of an older archive's rows."""
        if "time" not in self._columns.get(Transcript, ()):
            fill_time(self._project.transcripts.all())
        if "queued" not in self._columns.get(Draw, ()):
            self._project.draws.update(queued=F("created"))
        if "admitted" not in self._columns.get(Rater, ()):
            fill_admitted(self._project.raters.all())
        if "breaking_tie" not in self._columns.get(Item, ()):
            fill_breaking_tie(self._project.items.all())

    def renumber_loose_keys(self) -> None:
        """Primary keys that are kept outside a foreign key do not follow by themselves."""
        for example in self._project.examples.all():
            example.key = [[self._key_up_to(CriterionVersion, pk), *answer] for pk, *answer in example.key]
            example.save(update_fields=["key"])
        for draw in self._project.draws.all():
            draw.horizon = self._key_up_to(Transcript, draw.horizon)
            draw.save(update_fields=["horizon"])

    def _key_up_to(self, model: type[Model], key: int) -> int:
        """A row's new key. For a row since deleted, that of the row before, or 0."""
        old, new = self._keys[model]
        return new[count - 1] if (count := bisect_right(old, key)) else 0

    def _new_key(self, model: Any, key: int) -> int:
        if model is Project:
            return self._project.pk
        old, new = self._keys[model]
        if old[position := bisect_left(old, key)] != key:
            raise KeyError(key)
        return new[position]


def archived_tables() -> list[Table]:
    """The project's tables, less those that stay behind and those whose rows cannot do without them."""
    tables: list[Table] = []
    for table in project_tables():
        present = {Project, table.model, *(earlier.model for earlier in tables)}
        needed = {key.related_model for key in keys_of(table.model) if not key.null}
        if needed <= present and not table.name.startswith(_STAY_BEHIND):
            tables.append(table)
    return tables


def _archived_fields(model: type[Model], tables: list[Table]) -> dict[str, Field]:
    """By column, which stays when a field is renamed. A key to something outside, such as a login, is left out."""
    inside = {None, Project, *(table.model for table in tables)}
    fields = [field for field in model._meta.concrete_fields if (model, field.name) != (Project, "deleted")]
    return {str(field.column): field for field in fields if field.related_model in inside and not field.generated}


def _member_name(table: Table) -> str:
    return f"tables/{table.name}.jsonl"
