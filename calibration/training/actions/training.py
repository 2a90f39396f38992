"""Training a safety model in a job."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

from annotate.jobs.work import Work
from annotate.refusals import Refusal
from annotate.rubrics.access import require_rubric
from calibration.learning.extras import require
from calibration.learning.folder import save_model
from calibration.learning.manifest import Data, Settings
from calibration.learning.model import Model
from calibration.learning.pretrained import DEFAULT_ENCODER
from calibration.learning.safety_examples import read_safety_examples
from calibration.learning.training import train_model
from calibration.safety.steps import lone_metric
from calibration.scorers.protocol import Resources
from calibration.training.actions.store import register_model
from calibration.training.folders import store_folder
from calibration.training.models import TrainedModel
from calibration.training.uploads import discard_uploads, opened_upload
from calibration.training.verdicts import split_verdicts, transcripts_holding

FEWEST_OF_EACH = 5
SETTINGS = Settings(encoder=DEFAULT_ENCODER)


def train_and_store(work: Work, name: str, criterion: str = "", percent: int = 50, upload: int | None = None) -> None:
    require("models", "Training a model")
    model, trained_on = _from_file(work, upload) if upload else _from_verdicts(work, criterion, percent)
    with TemporaryDirectory(prefix="calibrater-") as scratch:
        save_model(model, folder := Path(scratch) / name)
        fingerprint = lone_metric(Resources(), type="safety", model=str(folder)).fingerprint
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
        examples = read_safety_examples(path, name)
        data = Data(name=name, sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    model = train_model("safety", examples, SETTINGS, [data], None, work.progress)
    return model, transcripts_holding(work.project, {example.pair for example in examples})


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
