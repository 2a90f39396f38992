"""A lead's own changes to a judge, each of which makes a version."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from typing import TYPE_CHECKING, Any

from django.db import transaction

from annotate.accounts.models import User, lock_project
from annotate.refusals import Refusal
from annotate.rubrics.schema import OFF_SCALE, ScorerSpec
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.judges.entries import EXAMPLES, examples_in
from calibration.judges.models import JudgeVersion
from calibration.judges.versions import add_version
from calibration.scorers.judge import MAX_EXAMPLES, SHOWN_KEYS
from calibration.scorers.scoring import JUDGE, JUDGES

if TYPE_CHECKING:
    from calibration.reports.learning_set import Example

EDITED = ("instructions", EXAMPLES, "token_odds")  # The options that the page has a field for.
QUOTATION = 12  # Words in a row.
STOCK = 3  # What so many unrelated conversations say is about none of them.


def editable(version: JudgeVersion) -> ScorerSpec:
    """A model trained here has no words to change, so editing it starts from the question alone."""
    return version.spec if version.spec.type in JUDGES else JUDGE


def instructions_of(version: JudgeVersion) -> str:
    return str(editable(version).options.get("instructions", "")).strip()


def edit_version(
    version: JudgeVersion,
    by: User | None,
    learning: Iterable["Example"],
    *,
    instructions: str,
    examples: Collection[str],
    token_odds: bool,
) -> JudgeVersion:
    """`examples` are the ids of those that stay. With nothing changed, it is the same version."""
    spec = editable(version)
    changes: dict[str, Any] = {}
    if instructions != instructions_of(version):
        refuse_quotations(
            instructions, ((each.cluster, each.conversation) for each in learning), instructions_of(version)
        )
        changes["instructions"] = instructions
    if (left := [each for each in examples_in(spec) if str(each.get("conversation")) in examples]) != examples_in(spec):
        changes[EXAMPLES] = left
    if token_odds != bool(spec.options.get("token_odds")):
        changes["token_odds"] = token_odds
    return _changed(version, by, changes)


@transaction.atomic
def add_example(version: JudgeVersion, by: User | None, example: "Example", turn: int) -> JudgeVersion:
    """With the answer that the raters settled on."""
    key, examples = example.transcript.key, examples_in(editable(version))
    lock_project(version.project_id)
    if not version.project.transcripts.filter(key=key).exists():
        raise Refusal(f"{key} has just been deleted.")
    if any(each.get("conversation") == key for each in examples):
        raise Refusal(f"{key} is an example of this version already.")
    if len(examples) >= MAX_EXAMPLES:
        raise Refusal(f"A judge takes {MAX_EXAMPLES} examples at most. Take one out first.")
    if turn not in example.turns or example.turns[turn] != example.violation:
        turn = next(at for at, violation in example.turns.items() if violation == example.violation)
    given = [each for each in example.answers if (each.turn, each.is_violation) == (turn, example.violation)]
    deciding = [each for each in given if each.is_adjudication][-1:] or given
    if not (levels := Counter(each.value for each in deciding if each.value not in OFF_SCALE)):
        raise Refusal(f"The raters chose no level for {key}, so it is no example of an answer.")
    new = as_example(example.conversation, levels.most_common(1)[0][0], turn)
    return _changed(version, by, {EXAMPLES: [*examples, new]})


def as_example(conversation: Conversation, level: str, turn: int = WHOLE_CONVERSATION) -> dict[str, Any]:
    shown = conversation.messages[: None if turn == WHOLE_CONVERSATION else turn]
    messages = [{name: it for name, it in each.items() if name in SHOWN_KEYS} for each in shown]
    return {"conversation": conversation.id, "turn": turn, "messages": messages, "level": level}


@transaction.atomic
def _changed(version: JudgeVersion, by: User | None, changes: dict[str, Any]) -> JudgeVersion:
    lock_project(version.project_id)
    if not JudgeVersion.objects.filter(pk=version.pk, examples_lost=version.examples_lost).exists():
        raise Refusal("One of its examples has just been deleted, so nothing was saved. Send this again.")
    spec = editable(version)
    options = {name: value for name, value in (spec.options | changes).items() if value or name not in changes}
    new = ScorerSpec(type=spec.type, **options)
    return add_version(version.project, version.criterion, new, by, parent=version, source=JudgeVersion.Source.HAND)


def refuse_quotations(text: str, clustered: Iterable[tuple[Hashable, Conversation]], before: str = "") -> None:
    """Of what is new in words for the rubric, which would stay there after the conversation was deleted."""
    written, holders = _runs(text) - _runs(before), dict[tuple[str, ...], dict[Hashable, str]]()
    for cluster, conversation in clustered if written else ():
        for message in conversation.messages:
            for run in written & _runs(message["content"]):
                holders.setdefault(run, {})[cluster] = conversation.id
    for run, keys in holders.items():
        if len(keys) < STOCK:
            raise Refusal(
                f"“{' '.join(run)}” is quoted from {min(keys.values())}, and would stay in the rubric if that "
                "conversation were deleted. Put it in your own words, or add the conversation as an example."
            )


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return {tuple(words[start : start + QUOTATION]) for start in range(len(words) - QUOTATION + 1)}
