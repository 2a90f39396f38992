"""A model's folder: JSON, Markdown and bare arrays, so that opening one runs no code."""

import shutil
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from annotate.files.documents import read_document
from annotate.kit.scratch import ScratchFolder, clear_abandoned
from annotate.refusals import BadFile, Refusal
from calibration.learning.averaged import Averaged
from calibration.learning.finetuning import ENCODER, FineTuned
from calibration.learning.frozen import WEIGHTS, Frozen
from calibration.learning.hub import require
from calibration.learning.manifest import CARD, MANIFEST, Manifest, card
from calibration.learning.model import Model
from calibration.learning.pairs import Task

CONTEXTS = "contexts.npy"


def check_destination(folder: Path) -> None:
    """Call it before training, so that minutes of work are not lost to a bad path."""
    clear_abandoned(folder)
    if folder.exists() and not (folder / MANIFEST).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} already holds something other than a model. Name a new or empty folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with ScratchFolder(folder.parent):
        pass


def save_model(model: Model, folder: Path) -> None:
    """An earlier model in the folder stands until the new one is wholly written."""
    check_destination(folder)
    folder.mkdir(exist_ok=True)
    with ScratchFolder(folder) as draft:
        model.classifier.save(draft)
        np.save(draft / CONTEXTS, np.array(sorted(model.seen), np.int64))
        (draft / CARD).write_text(card(model.manifest), encoding="utf-8")
        (draft / MANIFEST).write_text(model.manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        shutil.rmtree(folder / ENCODER, ignore_errors=True)
        (folder / WEIGHTS).unlink(missing_ok=True)
        for part in draft.iterdir():
            part.replace(folder / part.name)


def load_model(folder: Path, task: Task | None = None) -> Model:
    if not (folder / MANIFEST).is_file():
        raise Refusal(f"{folder} holds no {MANIFEST}. Give a folder that `calibrater model train` wrote.")
    model = _load(folder.resolve(), (folder / MANIFEST).stat().st_mtime_ns)
    if task not in (None, model.manifest.task):
        raise Refusal(f"{folder} holds a {model.manifest.task} model. Give one from `calibrater model train {task}`.")
    return model


@lru_cache(maxsize=4)
def _load(folder: Path, modified: int) -> Model:
    """Criteria that name one model share it, until it is trained again."""
    require("models", "A trained model")
    manifest = read_document(folder / MANIFEST, Manifest)
    try:
        kind = Averaged if manifest.settings.embeddings else FineTuned if manifest.settings.fine_tuned else Frozen
        classifier = kind.load(folder, manifest)
        return Model(manifest, classifier, frozenset(np.load(folder / CONTEXTS, allow_pickle=False).tolist()))
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile) as error:
        cause = f"the model's files are missing or damaged ({error})"
        raise BadFile.at(folder, None, cause, "Copy the whole folder again, or train again.") from error
