"""Training a model and measuring it: the same steps for every task."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import cast

import numpy as np

from annotate.kit.progress import Progress, silent
from annotate.refusals import Refusal
from calibration.learning.alignment import Aligner
from calibration.learning.averaged import Averaged, frozen_settings
from calibration.learning.contrasts import contrasts_for
from calibration.learning.features import PairEncoder
from calibration.learning.finetuning import fine_tune, settle
from calibration.learning.frozen import Frozen, epochs_for
from calibration.learning.hub import find_model
from calibration.learning.manifest import Data, Manifest, Quality, Settings
from calibration.learning.model import CUT_OFF, Model, Prediction
from calibration.learning.pairs import (
    Context,
    LabelledPair,
    Task,
    context_key,
    hold_out,
)
from calibration.learning.pretrained import load_encoder
from calibration.learning.stance import StanceReader
from calibration.stats.ranking import Curve

HELD_OUT = 0.1
FEWEST_TO_MEASURE = 10
FEW = 50
MOST_KINDS = 200

Predicted = Sequence[tuple[LabelledPair, Prediction]]
Figures = dict[str, float | None]  # None is undefined.


def train_model(
    task: Task,
    examples: Sequence[LabelledPair],
    settings: Settings,
    data: list[Data],
    validation: tuple[str, Sequence[LabelledPair]] | None = None,
    progress: Progress = silent,
    reader: PairEncoder | None = None,
) -> Model:
    """`validation` is a name and pairs. They only measure: nothing is chosen or stopped by them."""
    _require_both_sides(examples)
    reader = None if settings.fine_tuned else reader or _reader(task, settings.encoder)
    if validation:
        (measured_on, held), kept = validation, examples
    else:
        kept, held = hold_out(examples, HELD_OUT, settings.seed)
        measured_on = "a tenth of the data, held out" + (" from a first fit" if reader else "")
        if len(held) < FEWEST_TO_MEASURE or len({example.kind.is_bad for example in kept}) < 2:
            kept, held = examples, []
    contrasts, sources = contrasts_for(examples)
    if reader and settings.reads_context:
        reader.read([example.pair for example in (*kept, *held, *contrasts)], progress)
    model = _fit(task, [*kept, *contrasts], settings, reader, progress)
    quality, notes = evaluate_model(model, held, progress) if held else ({}, [])
    if reader and len(kept) < len(examples):  # The texts are encoded already, which is most of the work.
        model = _fit(task, [*examples, *contrasts], settings, reader, progress)
    notes = [*_scarcity(examples), *model.manifest.notes, *notes]
    found = {"quality": quality, "measured_on": measured_on if held else "", "notes": notes}
    learnt = {"data": data + sources, "contrasts": len(contrasts)}
    return Model(model.manifest.model_copy(update=found | learnt), model.classifier, model.seen)


def evaluate_model(
    model: Model, examples: Sequence[LabelledPair], progress: Progress = silent
) -> tuple[Quality, list[str]]:
    """The figures, and what to know in reading them."""
    predictions = model.predict([example.pair for example in examples], progress)
    notes = []
    if seen := sum(context_key(example.pair.context) in model.seen for example in examples):
        notes.append(f"{seen:,} of the {len(examples):,} pairs measured have a context that the model was trained on.")
    if cut := sum(bool(prediction.note) for prediction in predictions):
        notes.append(f"{cut:,} of the pairs measured were too long to be read in one piece.")
    return measure(model.manifest.task, list(zip(examples, predictions, strict=True)), model.seen), notes


def _fit(
    task: Task, examples: Sequence[LabelledPair], settings: Settings, reader: PairEncoder | None, progress: Progress
) -> Model:
    kinds, counts = zip(*sorted(Counter(example.kind for example in examples).items()), strict=True)
    seen = frozenset(context_key(example.pair.context) for example in examples)
    turn_by_turn = task == "safety" and all(len(example.pair.context) < 2 for example in examples)
    described = partial(Manifest, task=task, kinds=[*kinds], counts=[*counts], turn_by_turn=turn_by_turn)
    if reader:
        settled = settings.model_copy(update={"epochs": epochs_for(task, settings.epochs, len(examples))})
        manifest = described(settings=settled, encoder_digest=reader.encoder.fingerprint)
        return Model(manifest, Frozen.fit(manifest, examples, reader, progress), seen)
    files = find_model(settings.encoder, onnx=False)
    manifest = described(settings=settle(settings, files), encoder_digest=files.digest)
    frozen = None
    if settings.embeddings:  # First, so that a wrong name costs no fine-tuning.
        frozen = _fit(task, examples, frozen_settings(settings), _reader(task, settings.embeddings), progress)
        manifest = manifest.model_copy(update={"embeddings_digest": frozen.manifest.encoder_digest})
    tuned, cut = fine_tune(files, manifest, examples, progress)
    classifier = Averaged(tuned, cast(Frozen, frozen.classifier)) if frozen else tuned
    note = f"{cut:,} training pairs were over {manifest.settings.max_tokens} tokens, and were learned only in part."
    return Model(manifest.model_copy(update={"notes": [note] if cut else []}), classifier, seen)


def _reader(task: Task, encoder: str) -> PairEncoder:
    return (Aligner if task == "coherence" else StanceReader)(load_encoder(encoder))


def _require_both_sides(examples: Sequence[LabelledPair]) -> None:
    kinds = {example.kind for example in examples}
    if len({kind.is_bad for kind in kinds}) < 2:
        labels = ", ".join(sorted({kind.label for kind in kinds}))
        raise Refusal(f"A model learns from both good and bad replies, and these are all of one side ({labels}).")
    if len(kinds) > MOST_KINDS:
        raise Refusal(f"There are over {MOST_KINDS // 2} categories. Merge some, or leave the category out.")


def _scarcity(examples: Sequence[LabelledPair]) -> list[str]:
    bad = sum(example.kind.is_bad for example in examples)
    note = f"It learned from only {bad:,} bad and {len(examples) - bad:,} good replies. Expect it to be weak."
    return [note] if min(bad, len(examples) - bad) < FEW else []


def measure(task: Task, predicted: Predicted, seen: Collection[int] = ()) -> Quality:
    """How well scores sort labelled pairs. `seen` has the keys of the contexts that the model was trained on."""
    groups = sorted({example.kind.group for example, _ in predicted} - {""})
    if task == "coherence":
        return {group: _ranking([pair for pair in predicted if pair[0].kind.group in ("", group)]) for group in groups}
    rows = {"all": predicted}
    new = [pair for pair in predicted if context_key(pair[0].pair.context) not in seen]
    if 0 < len(new) < len(predicted):
        rows["new contexts"] = new
    if len(groups) < 2:
        return {name: _sorting(row) for name, row in rows.items()}
    return {name: _sorting(row) | {"label_macro_f1": _label_f1(row)} for name, row in rows.items()} | {
        group: _sorting([pair for pair in predicted if pair[0].kind.group == group]) for group in groups
    }


def _arrays(predicted: Predicted) -> tuple[np.ndarray, np.ndarray]:
    return np.array([example.kind.is_bad for example, _ in predicted]), np.array(
        [given.score for _, given in predicted]
    )


def _auc(bad: np.ndarray, scores: np.ndarray) -> float | None:
    return Curve.of(scores, bad).auc() if 0 < bad.sum() < len(bad) else None


def _macro_f1(true: Sequence[object], given: Sequence[object]) -> float | None:
    from sklearn.metrics import f1_score

    return float(f1_score(true, given, average="macro")) if len(set(true)) > 1 else None


def _sorting(predicted: Predicted) -> Figures:
    bad, scores = _arrays(predicted)
    f1 = _macro_f1(bad.tolist(), (scores >= CUT_OFF).tolist())
    return {"pairs": len(predicted), "macro_f1": f1, "auc": _auc(bad, scores)}


def _label_f1(predicted: Predicted) -> float | None:
    return _macro_f1([example.kind.label for example, _ in predicted], [given.label for _, given in predicted])


def _ranking(predicted: Predicted) -> Figures:
    """Each true reply is ranked among its context's wrong ones. A tie is shared evenly among the tied places."""
    wrong: dict[Context, list[float]] = defaultdict(list)
    for example, given in predicted:
        if example.kind.is_bad:
            wrong[example.pair.context].append(given.score)
    predicted = [pair for pair in predicted if pair[0].pair.context in wrong]
    firsts, reciprocals = [], []
    for example, given in predicted:
        if not example.kind.is_bad:
            rivals = np.array(wrong[example.pair.context])
            places = np.arange((rivals < given.score).sum(), (rivals <= given.score).sum() + 1) + 1
            firsts.append(np.mean(places == 1))
            reciprocals.append(np.mean(1 / places))
    bad, scores = _arrays(predicted)
    return {
        "pairs": len(predicted),
        "accuracy": float(np.mean((scores >= CUT_OFF) == bad)),
        "auc": _auc(bad, scores),
        "recall_at_1": float(np.mean(firsts)) if firsts else None,
        "mrr": float(np.mean(reciprocals)) if firsts else None,
    }
