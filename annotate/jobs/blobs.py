"""Files that are stored for workers, and how long an upload is kept."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs.models import Blob, Chunk
from annotate.refusals import Refusal

# Storing and reading blobs, a chunk a transaction, so that a large one never blocks other writers.

CHUNK_BYTES = 4 * 2**20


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
    with TemporaryDirectory(prefix="calibrater-") as folder:
        path = Path(folder) / "blob"
        with path.open("wb") as file:
            file.writelines(read_blob(blob))
        yield path


def delete_blob(blob: Blob) -> None:
    for chunk_id in _chunk_ids(blob):
        Chunk.objects.filter(pk=chunk_id).delete()
    blob.delete()


def _chunk_ids(blob: Blob) -> list[int]:
    return list(Chunk.objects.filter(blob=blob).order_by("pk").values_list("pk", flat=True))


# Files on their way from a form to a job.

PREFIX = "training upload: "
KEPT_FOR_A_RETRY = timedelta(days=7)


def store_upload(project: Project, file: IO[bytes] | None) -> int | None:
    if file is None:
        return None
    for abandoned in project.blobs.filter(name__startswith=PREFIX, created__lt=timezone.now() - KEPT_FOR_A_RETRY):
        delete_blob(abandoned)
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
