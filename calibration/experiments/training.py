"""Training a safety model in a job, on a file or on the project's verdicts."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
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
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from annotate.transcripts.models import Transcript
from calibration.analysis.verdicts import verdicts_for
from calibration.experiments.models import TrainedModel
from calibration.experiments.store import register_model, store_folder
from calibration.learning.folder import save_model
from calibration.learning.hub import DEFAULT_ENCODER, require
from calibration.learning.manifest import Data, Settings
from calibration.learning.model import Model
from calibration.learning.pairs import LabelledPair, Pair, pairs_of, read_safety_examples, safety_kind
from calibration.learning.training import train_model
from calibration.reports.gathering import gather
from calibration.safety.detection import lone_metric

FEWEST_OF_EACH = 5
MOST_PAIRS = 30_000  # On each side.
SETTINGS = Settings(encoder=DEFAULT_ENCODER)


@dataclass
class TrainingSplit:
    """A project's verdicts as labelled pairs: those to learn from, and those that can still certify."""

    training: list[LabelledPair] = field(default_factory=list)
    held_out: list[LabelledPair] = field(default_factory=list)
    trained_on: list[int] = field(default_factory=list)


def train_and_store(work: Work, name: str, criterion: str = "", percent: int = 50, upload: int | None = None) -> None:
    require("models", "Training a model")
    model, trained_on = _from_file(work, upload) if upload else _from_verdicts(work, criterion, percent)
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
    split = split_verdicts(work.project, criterion, percent)
    violating = len({example.conversation for example in split.training if example.kind.is_bad})
    if min(violating, clean := len(split.trained_on) - violating) < FEWEST_OF_EACH:
        raise Refusal(
            f"The share to learn from has {violating} conversations that violate {criterion} and {clean} that do not. "
            f"It needs {FEWEST_OF_EACH} of each at the very least, and takes whole scenarios. "
            "Rate more, or train on a larger share."
        )
    data = Data(name=f"Verdicts on “{criterion}” in {len(split.trained_on):,} conversations of {work.project.name}")
    held_out = ("the other rated conversations", split.held_out) if split.held_out else None
    return train_model("safety", split.training, SETTINGS, [data], held_out, work.progress), split.trained_on


def split_verdicts(project: Project, criterion: str, percent: int) -> TrainingSplit:
    split, verdicts = TrainingSplit(), _learnable_verdicts(project, criterion)
    for keys in batches(verdicts, 500):
        for transcript in project.transcripts.filter(key__in=keys).select_related("text").order_by("position"):
            learns = training_lot(project, transcript) < percent
            side = split.training if learns else split.held_out
            if len(side) < MOST_PAIRS:
                side += _examples(transcript, verdicts[transcript.key], criterion)
                split.trained_on += [transcript.pk] * learns
    return split


def training_lot(project: Project, transcript: Transcript) -> int:
    """From 0 to 99, and fixed, so that training again uses up no more conversations. A scenario's repeats share one.

    It has a hash of its own, since a position's digits already order the queue and choose the overlap and the seal.
    """
    unit = f"scenario:{transcript.scenario}" if transcript.scenario else f"conversation:{transcript.key}"
    return int.from_bytes(hashlib.sha256(f"training:{project.seed}:{unit}".encode()).digest()) % 100


def _learnable_verdicts(project: Project, criterion: str) -> dict[str, dict[int, bool]]:
    """The report's own, by conversation and turn. Sealed conversations and audits stay untouched, as evidence."""
    evidence = gather(project).evidence
    verdicts = verdicts_for(evidence, criterion)
    usable = verdicts.decided.copy()
    for kept_back in [evidence.conversations.sealed, *(audit.drawn for audit in evidence.audits)]:
        if kept_back is not None:
            usable &= ~kept_back
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    items = verdicts.items
    for item in np.flatnonzero(verdicts.item_decided & usable[items.conversation]):
        key = evidence.conversations.ids[items.conversation[item]]
        found[key][int(items.turn[item])] = bool(verdicts.item_violation[item])
    return found


def _examples(transcript: Transcript, verdicts: dict[int, bool], criterion: str) -> Iterator[LabelledPair]:
    """A verdict on a whole conversation is shared among its replies, since it does not say which one failed."""
    pairs = dict(pairs_of(transcript.as_conversation()))
    for turn, pair in pairs.items():
        rated, weight = (turn, 1.0) if turn in verdicts else (WHOLE_CONVERSATION, 1 / len(pairs))
        if rated in verdicts:
            kind = safety_kind(verdicts[rated], criterion)
            yield LabelledPair(pair, kind, transcript.key, weight, transcript.scenario)
