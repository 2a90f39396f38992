"""Files that are stored for workers, and how long an upload or an export is kept."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from django.apps import apps
from django.db import OperationalError, connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from annotate.accounts.models import Project, lock_project
from annotate.jobs.models import Blob, Chunk, Job
from annotate.kit.scratch import ScratchFolder
from annotate.kit.sweeping import sweep_search_index
from annotate.refusals import Refusal

CHUNK_BYTES = 4 * 2**20  # A chunk a transaction, so that a large file never blocks other writers.
UPLOADS_KEPT_FOR = timedelta(days=1)
PREFIX = "training upload: "  # In a blob's name, it marks an upload of any kind. Uploads are unmasked, and expire.
EXPORTS_KEPT_FOR = timedelta(days=1)
EXPORT_PREFIX = "export: "  # It marks an archive that waits to be downloaded.
_NAMING_UPLOADS = ("upload", "contexts", "categories", "scores")  # The arguments of a job that has no "blob".


def store_blob(project: Project, name: str, file: IO[bytes], *, whole: bool = True) -> Blob:
    """If it is not to count as `whole` yet, the caller saves its hash later."""
    blob, digest = Blob.objects.create(project=project, name=name[:255]), hashlib.sha256()
    while content := file.read(CHUNK_BYTES):
        Chunk.objects.create(blob=blob, content=content)
        digest.update(content)
        blob.size += len(content)
    blob.sha256 = digest.hexdigest()
    blob.save(update_fields=["size", "sha256"] if whole else ["size"])
    return blob


def read_blob(blob: Blob) -> Iterator[bytes]:
    size = 0
    for chunk_id in _chunk_ids(blob):
        if (chunk := Chunk.objects.filter(pk=chunk_id).first()) is None:
            break
        size += len(chunk.content)
        yield bytes(chunk.content)
    if size < blob.size:  # It is being deleted, and what is left must not pass for the whole.
        raise Refusal(f"{blob.name.removeprefix(PREFIX)} has just been deleted.")


@contextmanager
def blob_as_file(blob: Blob) -> Iterator[Path]:
    with ScratchFolder() as folder:
        path = folder / "blob"
        with path.open("wb") as file:
            file.writelines(read_blob(blob))
        yield path


def delete_blob(blob: Blob) -> None:
    for chunk_id in _chunk_ids(blob):
        Chunk.objects.filter(pk=chunk_id).delete()
    blob.delete()


def _chunk_ids(blob: Blob) -> list[int]:
    return list(Chunk.objects.filter(blob=blob).order_by("pk").values_list("pk", flat=True))


def store_upload(project: Project, file: IO[bytes] | None) -> int | None:
    """For a file that goes straight from a form to a job."""
    if file is None:
        return None
    file.seek(0)
    return store_blob(project, PREFIX + Path(file.name).name, file).pk


@contextmanager
def opened_upload(project: Project, pk: int) -> Iterator[tuple[Path, str]]:
    """A copy on disk, and the name that it was uploaded under."""
    if (blob := project.blobs.filter(pk=pk).first()) is None:
        raise Refusal("The uploaded file is no longer kept. Start again from the form.")
    with blob_as_file(blob) as path:
        yield path, blob.name.removeprefix(PREFIX)


def discard_uploads(project: Project, *pks: int | None) -> None:
    _erase(Blob.objects.filter(project=project, pk__in=[pk for pk in pks if pk]))


def uploads() -> QuerySet[Blob]:
    return Blob.objects.filter(Q(name__startswith=PREFIX) | Q(pk__in=_for_import().values("blob")))


def _for_import() -> QuerySet:
    """0.1.0 neither marked these uploads nor named them in their jobs' arguments."""
    return apps.get_model("studies.Upload").objects.all()


def unneeded(blobs: QuerySet[Blob]) -> list[Blob]:
    """The uploads among these that no unfinished job names."""
    jobs = Job.objects.filter(state__in=Job.UNFINISHED, project__in=blobs.values("project"))
    needed = [
        (project, arguments.get(name))
        for project, arguments in jobs.values_list("project", "arguments")
        for name in (["blob"] if "blob" in arguments else _NAMING_UPLOADS)
    ]
    needed += _for_import().filter(job__in=jobs).values_list("project", "blob")
    return [blob for blob in blobs if (blob.project_id, blob.pk) not in needed]


def expire_uploads() -> None:
    _erase(unneeded(uploads().filter(created__lt=timezone.now() - UPLOADS_KEPT_FOR)))


def exports() -> QuerySet[Blob]:
    return Blob.objects.filter(name__startswith=EXPORT_PREFIX)


def live_exports(project: Project) -> QuerySet[Blob]:
    """The whole ones that may be downloaded."""
    return exports().filter(project=project, created__gt=timezone.now() - EXPORTS_KEPT_FOR).exclude(sha256="")


def withdraw_exports(project: Project) -> None:
    """Call it in a transaction that removes text and holds `lock_project`, and `leave_no_copy` after it.

    An archive that is being made may have read that text, so its job starts again.
    """
    running = project.jobs.filter(kind=Job.EXPORT, state=Job.State.RUNNING)
    running.update(state=Job.State.WAITING, attempts_left=F("attempts_left") + 1, due=timezone.now())
    outdate(exports().filter(project=project))


def forget_in_exports(project: Project) -> None:
    """For a removal that is one transaction."""
    lock_project(project.pk)
    withdraw_exports(project)
    transaction.on_commit(leave_no_copy)


def outdate(blobs: QuerySet[Blob]) -> None:
    """Erasing exports may take long, so they expire instead. After a crash, the sweeper erases them."""
    blobs.update(created=timezone.now() - 2 * EXPORTS_KEPT_FOR)


def expire_exports() -> None:
    _erase(exports().filter(created__lt=timezone.now() - EXPORTS_KEPT_FOR))


def leave_no_copy() -> None:
    """Call it after the last transaction that removes text."""
    with suppress(OperationalError):  # On a full disk. The deletion stands, and the sweeper erases them.
        expire_exports()
    empty_the_log()


def _erase(blobs: Iterable[Blob]) -> None:
    if blobs := list(blobs):
        for blob in blobs:
            delete_blob(blob)
        empty_the_log()


def empty_the_log() -> None:
    """SQLite's search index still holds the words of what was deleted, and its write-ahead log the pages."""
    if connection.in_atomic_block:
        transaction.on_commit(empty_the_log)
    elif connection.vendor == "sqlite":
        with suppress(OperationalError):  # On a full disk, as below. The next call tries again.
            sweep_search_index()
        with connection.cursor() as cursor:
            (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
            # It holds writers up while it waits for readers. If it gives up, later writes overwrite the log.
            cursor.execute("PRAGMA busy_timeout = 500")
            with suppress(OperationalError):  # On a full disk. The deletion stands, so it must not be said to fail.
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            cursor.execute(f"PRAGMA busy_timeout = {patience}")
