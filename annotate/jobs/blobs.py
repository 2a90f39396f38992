"""Files that are stored for workers, and how long an upload is kept."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO

from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs.models import Blob, Chunk, Job
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Refusal

CHUNK_BYTES = 4 * 2**20  # A chunk a transaction, so that a large file never blocks other writers.
UPLOADS_KEPT_FOR = timedelta(days=1)
PREFIX = "training upload: "  # In a blob's name, it marks an upload that only a job's arguments point to.


def store_blob(project: Project, name: str, file: IO[bytes]) -> Blob:
    blob, digest = Blob.objects.create(project=project, name=name[:255]), hashlib.sha256()
    while content := file.read(CHUNK_BYTES):
        Chunk.objects.create(blob=blob, content=content)
        digest.update(content)
        blob.size += len(content)
    blob.sha256 = digest.hexdigest()
    blob.save()
    return blob


def read_blob(blob: Blob) -> Iterator[bytes]:
    for chunk_id in _chunk_ids(blob):
        yield bytes(Chunk.objects.get(pk=chunk_id).content)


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
    for blob in abandoned(Blob.objects.filter(name__startswith=PREFIX)):
        delete_blob(blob)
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
    for blob in Blob.objects.filter(project=project, pk__in=[pk for pk in pks if pk]):
        delete_blob(blob)


def abandoned(uploads: QuerySet) -> QuerySet:
    """Those that have outlived their time, and that no job can still need. They are unmasked, so they must go."""
    old = uploads.filter(created__lt=timezone.now() - UPLOADS_KEPT_FOR)
    return old.exclude(project__jobs__state__in=Job.UNFINISHED)
