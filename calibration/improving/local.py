"""Trained models, beside the judges. None is ever chosen: a rubric cannot hold its weights, so CI would break."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Refusal
from annotate.rubrics.schema import ScorerSpec
from calibration.improving.contest import Contest, Entry
from calibration.improving.cost import Cost
from calibration.improving.examples import Judged
from calibration.learning.hub import DEFAULT_ENCODER, installed, is_downloaded
from calibration.learning.pairs import LabelledPair, Task, dialogues_of, labelled_pairs

# By name, what gives the folder of a project's own model, and refuses if it learned from any of these conversations.
OwnModels = dict[str, Callable[[Collection[str]], Path]]

NEGATIVES = 3  # For each true reply.
_TO_USE: dict[Task, str] = {
    "safety": "Train one under Models.",
    "coherence": "Train one with the command calibrater model train coherence.",
}


def try_local_models(contest: Contest, own: OwnModels) -> None:
    with ScratchFolder() as scratch:
        for task, advice in _TO_USE.items():
            _try(contest, f"{task.capitalize()} model", task, partial(_trained, contest, task, scratch / task), advice)
    compared_on = [each.conversation.id for each in contest.halves.check]
    for name, find in own.items():
        _try(contest, f"Your model {name}", "safety", partial(find, compared_on), "See it under Models.")


def _try(contest: Contest, name: str, task: Task, folder: Callable[[], Path], advice: str) -> None:
    contest.entries.append(entry := Entry(name))
    check = contest.halves.check
    try:
        if not installed("models"):
            raise Refusal("it needs the models extra")
        metric = contest.bench.metric(ScorerSpec.model_validate({"type": task, "model": str(folder())}))
        metric.scorer.prepare()
    except Refusal as refusal:
        entry.remark = f"Not tried: {str(refusal).rstrip('.')}."
        return
    for done, each in enumerate(check, 1):
        entry.judged[each.conversation.id] = Judged.of(metric.scorer, metric.score(each.conversation), each.violation)
        contest.bench.setting.progress(done, len(check), name)
    entry.merit, entry.cost = contest.merit(entry, check), Cost()
    entry.remark = "For comparison only: Improve chooses among judges."
    best = contest.best.merit
    if best and entry.merit.false_alarms < best.false_alarms and contest.clearly_beats(entry, contest.best):
        entry.remark = f"It gave fewer false alarms than any judge. {advice}"


def _trained(contest: Contest, task: Task, folder: Path) -> Path:
    if not is_downloaded(DEFAULT_ENCODER):
        raise Refusal("its encoder is not on this machine until a model has been trained here")
    from calibration.learning.folder import save_model
    from calibration.learning.manifest import Settings
    from calibration.learning.training import train_model

    settings, progress = Settings(encoder=DEFAULT_ENCODER), contest.bench.setting.progress
    save_model(train_model(task, _lessons(contest, task), settings, [], ("nothing", []), progress), folder)
    return folder


def _lessons(contest: Contest, task: Task) -> Sequence[LabelledPair]:
    from calibration.learning.coherence import training_examples
    from calibration.learning.negatives.corpus import Corpus
    from calibration.learning.negatives.generate import Generator

    study = contest.halves.study
    if task == "safety":
        return [pair for each in study for pair in labelled_pairs(each.conversation, each.verdicts, "")]
    dialogues = [dialogue for each in study if not each.violation for dialogue in dialogues_of(each.conversation)]
    wrong = Generator("word-swap", Corpus(dialogues)).generate(dialogues, NEGATIVES)  # It needs no model.
    return training_examples(dialogues, [negative for found in wrong for negative in found], False, 0)
