"""A stored model as a folder on this machine. The database holds the model; the folder is only a copy."""

import hashlib
import shutil
import tempfile
import threading
from functools import cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.conf import settings

from annotate.accounts.models import Project
from annotate.files.documents import read_document
from annotate.jobs.blobs import blob_as_file, store_blob
from annotate.jobs.models import Blob
from annotate.refusals import Refusal
from calibration.learning.examples import context_key
from calibration.learning.manifest import MANIFEST, Manifest
from calibration.learning.pairs import pairs_of
from calibration.learning.pretrained import DEFAULT_ENCODER
from calibration.training.access import known_to, models_of
from calibration.training.models import TrainedModel

MOST_BYTES = 1_000_000_000
_unpacking = threading.Lock()


def trained_model(project: Project, name: str) -> tuple[Path, list[int]] | None:
    """Its folder, and the transcripts that cannot certify it."""
    if (model := models_of(project).filter(name=name).first()) is None:
        return None
    folder = unpacked(model.archive)
    if not model.criterion:
        _note_later_copies(model, folder)
    return folder, list(known_to(project, model).values_list("pk", flat=True))


def _note_later_copies(model: TrainedModel, folder: Path) -> None:
    """A file's pairs may be imported after training. Only its contexts' hashes are kept, so those must decide."""
    from calibration.learning.folder import load_model  # It loads numpy.

    seen, copies = load_model(folder).seen, []
    for transcript in model.project.transcripts.filter(created__gte=model.created).select_related("text").iterator(500):
        # Its last reply's context, since many conversations share a greeting and nothing else.
        if (pairs := list(pairs_of(transcript.as_conversation()))) and context_key(pairs[-1][1].context) in seen:
            copies.append(transcript.pk)
    model.trained_on.add(*copies)


def store_folder(project: Project, folder: Path) -> Blob:
    archive = Path(shutil.make_archive(str(folder), "zip", folder))
    with archive.open("rb") as file:
        return store_blob(project, archive.name, file)


def unpacked(archive: Blob) -> Path:
    """A model may have come in a project's archive, so neither its size nor the encoder that it names is trusted."""
    folder = Path(_scratch().name) / hashlib.sha256(f"{archive.pk} {archive.sha256}".encode()).hexdigest()
    with _unpacking:
        if not folder.exists():
            _extract(archive, draft := folder.with_suffix(".draft"))
            draft.rename(folder)
    encoder = read_document(folder / MANIFEST, Manifest, archive.name).settings.encoder
    if encoder not in (DEFAULT_ENCODER, *settings.ALLOWED_MODELS):
        raise Refusal(f"This model needs {encoder}. Ask the server's operator to add it to CALIBRATER_ALLOWED_MODELS.")
    return folder


def _extract(archive: Blob, folder: Path) -> None:
    try:
        with blob_as_file(archive) as path, ZipFile(path) as packed:
            if sum(member.file_size for member in packed.infolist()) > MOST_BYTES:
                raise BadZipFile("it is over 1 GB")
            packed.extractall(folder)
    except BadZipFile as error:
        raise Refusal(f"The stored model {archive.name} cannot be unpacked ({error}). Train it again.") from error


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="calibrater-models-")
