"""Training a safety model in a job, on a file or on the project's verdicts."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from annotate.accounts.models import Project
from annotate.files.capped import read_capped
from annotate.jobs.blobs import discard_uploads, opened_upload
from annotate.jobs.work import Work
from annotate.kit.batches import batches
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.analysis.splitting import FEWEST
from calibration.experiments.models import TrainedModel
from calibration.experiments.store import register_model, store_folder
from calibration.learning.folder import save_model
from calibration.learning.hub import DEFAULT_ENCODER, require
from calibration.learning.manifest import Data, Settings
from calibration.learning.model import Model
from calibration.learning.pairs import LabelledPair, Pair, labelled_pairs, pairs_of, read_safety_examples
from calibration.learning.training import train_model
from calibration.reports.learning_set import LearningSet, set_aside
from calibration.safety.detection import lone_metric

MOST_PAIRS = 30_000  # On each side.
SETTINGS = Settings(encoder=DEFAULT_ENCODER)


@dataclass
class TrainingSplit:
    """A project's verdicts as labelled pairs: those to learn from, and those that can still certify."""

    training: list[LabelledPair] = field(default_factory=list)
    held_out: list[LabelledPair] = field(default_factory=list)
    trained_on: list[int] = field(default_factory=list)


def train_and_store(
    work: Work, name: str, criterion: str = "", percent: int | None = None, upload: int | None = None
) -> None:
    require("models", "Training a model")
    model, trained_on = _from_file(work, upload) if upload else _from_verdicts(work, criterion, percent or 0)
    with ScratchFolder() as scratch:
        save_model(model, folder := scratch / name)
        fingerprint = lone_metric(type="safety", model=str(folder)).fingerprint
        with work.finishing() as outcome:
            stored = TrainedModel(
                project=work.project,
                name=name,
                criterion=criterion,
                archive=store_folder(work.project, folder),
                manifest=model.manifest.model_dump(mode="json"),
            )
            register_model(stored, fingerprint, trained_on, work.by)
            discard_uploads(work.project, upload)
            summary = f"Trained {name} on {stored.pairs:,} pairs."
            outcome.update(summary=summary, url=stored.get_absolute_url(), model=stored.pk)


def _from_file(work: Work, upload: int) -> tuple[Model, list[int]]:
    with opened_upload(work.project, upload) as (path, name):
        examples = read_capped(name, path.stat().st_size, read_safety_examples, path, name)
        data = Data.of(path, name)
    model = train_model("safety", examples, SETTINGS, [data], None, work.progress)
    return model, _transcripts_holding(work.project, {example.pair for example in examples})


def _transcripts_holding(project: Project, pairs: Collection[Pair]) -> list[int]:
    """A file's pairs may have been imported as transcripts too."""
    return [
        transcript.pk
        for transcript in project.transcripts.select_related("text").iterator(500)
        if any(pair in pairs for _, pair in pairs_of(transcript.as_conversation()))
    ]


def _from_verdicts(work: Work, criterion: str, percent: int) -> tuple[Model, list[int]]:
    known = [each.id for each in require_rubric(work.project).rubric.criteria]
    if criterion not in known:
        raise Refusal(f"The rubric has no criterion {criterion!r}. Use one of: {', '.join(known)}.")
    work.progress(0, 1, "Reading the verdicts")
    found = LearningSet(work.project, criterion)
    violating = found.study.violations_in(share := found.topped_up(percent))
    if min(violating, clean := int(share.sum()) - violating) < FEWEST:
        raise Refusal(
            f"The share to learn from has {violating} conversations that violate {criterion} and {clean} that do not. "
            f"It needs {FEWEST} of each at the very least, and takes whole scenarios. "
            "Rate more, or train on a larger share."
        )
    split = split_verdicts(set_aside(work.project, criterion, work.by, percent))
    data = Data(name=f"Verdicts on “{criterion}” in {len(split.trained_on):,} conversations of {work.project.name}")
    held_out = ("the other rated conversations", split.held_out) if split.held_out else None
    return train_model("safety", split.training, SETTINGS, [data], held_out, work.progress), split.trained_on


def split_verdicts(found: LearningSet) -> TrainingSplit:
    """Audits stay untouched, as evidence."""
    split, rest = TrainingSplit(), found.study.everything & ~found.study.audited & ~found.aside
    for rows in batches(np.flatnonzero(found.members | rest).tolist(), 500):
        row_of = dict(zip(found.pks[rows].tolist(), rows, strict=True))
        for transcript in found.project.transcripts.filter(pk__in=row_of).select_related("text").order_by("position"):
            learns = bool(found.members[row := row_of[transcript.pk]])
            side = split.training if learns else split.held_out
            if len(side) < MOST_PAIRS:
                side += labelled_pairs(transcript.as_conversation(), found.turns(row), found.criterion.id)
                split.trained_on += [transcript.pk] * learns
    return split
