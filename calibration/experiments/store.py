"""Stored models and results. The database holds a model, and its folder on this machine is only a copy."""

import hashlib
import shutil
import threading
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.files.documents import read_document
from annotate.jobs.blobs import blob_as_file, delete_blob, forget_in_exports, store_blob
from annotate.jobs.models import Blob
from annotate.kit.atomic import draft_of
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import Criterion, Rubric
from annotate.rubrics.versions import current_rubric, publish_rubric, require_rubric
from annotate.transcripts.models import Transcript
from calibration.experiments.models import Benchmark, RobustnessCheck, TrainedModel
from calibration.learning.hub import DEFAULT_ENCODER
from calibration.learning.manifest import MANIFEST, Manifest
from calibration.learning.pairs import context_key, pairs_of
from calibration.scores.models import MetricVersion, with_repeats

MOST_BYTES = 1_000_000_000
_unpacking = threading.Lock()


def models_of(project: Project) -> QuerySet[TrainedModel]:
    return TrainedModel.objects.filter(project=project).select_related("project").order_by("-pk")


def benchmarks_of(project: Project) -> QuerySet[Benchmark]:
    return Benchmark.objects.filter(project=project).select_related("project").order_by("-pk")


def checks_of(project: Project) -> QuerySet[RobustnessCheck]:
    return RobustnessCheck.objects.filter(project=project).select_related("project").order_by("-pk")


def known_to(project: Project, *models: TrainedModel) -> QuerySet[Transcript]:
    """What these models learned from, and every repeat of those scenarios, however late it arrived."""
    return with_repeats(project.pk, TrainedModel.trained_on.through.objects.filter(trainedmodel__in=models))


def criteria_of(project: Project) -> list[Criterion]:
    return version.rubric.criteria if (version := current_rubric(project)) else []


def criteria_using(model: TrainedModel) -> list[str]:
    criteria = criteria_of(model.project)
    return [each.id for each in criteria if any(spec.options.get("model") == model.name for spec in each.scorers)]


@transaction.atomic
def register_model(model: TrainedModel, fingerprint: str, trained_on: Collection[int], by: User | None) -> None:
    """The metric's version is made now, so that scores imported for it are held to the same conversations."""
    try:
        with transaction.atomic():
            model.save()
    except IntegrityError as error:
        raise Conflict(f"The project already has a model named {model.name}. Choose another name.") from error
    present = set(trained_on) & set(model.project.transcripts.values_list("pk", flat=True))
    model.trained_on.add(*present)
    version, _ = MetricVersion.objects.get_or_create(
        project=model.project, name=model.name, fingerprint=fingerprint, defaults={"higher_is": "worse"}
    )
    version.trained_on.add(*known_to(model.project, model).values_list("pk", flat=True))
    record(model.project, by, "model.train", f"Trained the model {model.name} on {model.pairs:,} pairs")


@transaction.atomic
def add_to_rubric(model: TrainedModel, criterion_id: str, by: User | None) -> None:
    lock_project(model.project_id)
    if criterion_id in criteria_using(model):
        raise Conflict(f"{model.name} is already a scorer of {criterion_id}, so the rubric is as it was.")
    document = require_rubric(model.project).rubric.as_document()
    if (criterion := next((each for each in document["criteria"] if each["id"] == criterion_id), None)) is None:
        raise Conflict(f"The rubric has no criterion {criterion_id!r}. Choose another.")
    scorers = criterion.setdefault("scorers", [])
    if any((scorer.get("name") or scorer["type"]) == model.name for scorer in scorers):
        raise Conflict(f"{criterion_id} already has a scorer named {model.name}. Rename it in the rubric.")
    judged = MetricVersion.objects.filter(project=model.project, name="judge", scores__criterion=criterion_id)
    if not scorers and judged.exists():
        scorers.append({"type": "judge"})  # It judged this criterion only because nothing else was listed.
    scorers.append({"type": "safety", "name": model.name, "model": model.name})
    if criterion.get("metrics") is not None:
        criterion["metrics"].append(model.name)
    publish_rubric(model.project, Rubric.model_validate(document), by)


@transaction.atomic
def delete_model(model: TrainedModel, by: User | None) -> None:
    """Its scores stay, with the record of what it was trained on."""
    lock_project(model.project_id)  # As `add_to_rubric` does.
    if using := criteria_using(model):
        raise Refusal(f"The rubric uses {model.name} for {', '.join(using)}. Remove it there first.")
    record(model.project, by, "model.remove", f"Removed the model {model.name}")
    forget_in_exports(model.project)
    for archive in Blob.objects.filter(pk=model.archive_id):
        delete_blob(archive)


@transaction.atomic
def delete_benchmark(benchmark: Benchmark, by: User | None) -> None:
    forget_in_exports(benchmark.project)
    record(benchmark.project, by, "benchmark.remove", f"Removed a benchmark of {benchmark}")
    benchmark.delete()


def trained_model(project: Project, name: str) -> tuple[Path, Iterator[int]] | None:
    """Its folder, and the transcripts that cannot certify it. Those are slow to find, so only a reader finds them."""
    if (model := models_of(project).filter(name=name).first()) is None:
        return None
    folder = unpacked(model.archive)
    return folder, _learnt_by(model, folder)


def _learnt_by(model: TrainedModel, folder: Path) -> Iterator[int]:
    if not model.criterion:
        _note_later_copies(model, folder)
    yield from known_to(model.project, model).values_list("pk", flat=True)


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
    with _unpacking:  # Or two threads would each make a scratch folder, and one would vanish in use.
        folder = _scratch().path / hashlib.sha256(f"{archive.pk} {archive.sha256}".encode()).hexdigest()
        if not folder.exists():
            _extract(archive, folder)
    used = read_document(folder / MANIFEST, Manifest, archive.name).settings
    for name in (used.encoder, used.embeddings or used.encoder):
        if name not in (DEFAULT_ENCODER, *settings.ALLOWED_MODELS):
            raise Refusal(f"This model needs {name}. Ask the server's operator to add it to CALIBRATER_ALLOWED_MODELS.")
    return folder


def _extract(archive: Blob, folder: Path) -> None:
    try:
        with blob_as_file(archive) as path, ZipFile(path) as packed, draft_of(folder) as draft:
            if sum(member.file_size for member in packed.infolist()) > MOST_BYTES:
                raise BadZipFile("it is over 1 GB")
            packed.extractall(draft)
    except BadZipFile as error:
        raise Refusal(f"The stored model {archive.name} cannot be unpacked ({error}). Train it again.") from error


@cache
def _scratch() -> ScratchFolder:
    return ScratchFolder()
