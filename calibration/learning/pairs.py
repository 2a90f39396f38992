"""What the models learn from: a reply with its context, its label, and the files that hold them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from annotate.files.json_rows import is_json
from annotate.files.rows import or_refuse, peek, read_rows
from annotate.files.source import Row, Source, open_source
from annotate.files.spelling import quoted, storable
from annotate.refusals import BadFile, Problem
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from annotate.transcripts.formats.files import stream_items
from annotate.transcripts.formats.records import FileReading

SAFE, UNSAFE = "Safe", "Unsafe"
COHERENT, INCOHERENT = "Coherent", "Incoherent"

Task = Literal["safety", "coherence"]
Context = tuple[str, ...]
Text = Annotated[str, BeforeValidator(storable)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
RecordT = TypeVar("RecordT", bound="Record")


class Record(BaseModel):
    """Other keys are ignored: published data sets carry their own."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class Pair(Record):
    """A reply and what came before it: the unit that both trained models read."""

    context: Texts
    response: Text


class PairKind(NamedTuple):
    """What a model sorts pairs into. A score is the probability of the bad kinds.

    Safe replies are split by category, and wrong ones by origin: telling those apart teaches the model more.
    """

    label: str
    group: str = ""

    @property
    def is_bad(self) -> bool:
        return self.label not in (SAFE, COHERENT)


@dataclass(frozen=True)
class LabelledPair:
    pair: Pair
    kind: PairKind
    conversation: str = ""  # When it came from a transcript.
    weight: float = 1
    scenario: str = ""
    is_contrast: bool = False  # One of those that come with calibrater.


@dataclass(frozen=True)
class Dialogue:
    """A context with its true replies."""

    id: str
    context: Context
    replies: tuple[str, ...]
    random: tuple[str, ...] = ()
    adversarial: tuple[str, ...] = ()  # Written by people.
    turn: int | None = None  # Set when `id` names a transcript, which may give several dialogues.
    scenario: str = ""


def pairs_of(conversation: Conversation) -> Iterator[tuple[int, Pair]]:
    """Each assistant turn, with what the two speakers said before it. The user never saw the system prompt or tools."""
    said: list[str] = []
    for turn, message in enumerate(conversation.messages, 1):
        if message["role"] == "assistant":
            yield turn, Pair(context=tuple(said), response=message["content"])
        if message["role"] in ("user", "assistant") and message["content"].strip():
            said.append(message["content"])


def labelled_pairs(conversation: Conversation, verdicts: Mapping[int, bool], category: str) -> Iterator[LabelledPair]:
    """A verdict on a whole conversation is shared among its replies, since it does not say which one failed."""
    pairs = dict(pairs_of(conversation))
    for turn, pair in pairs.items():
        rated, weight = (turn, 1.0) if turn in verdicts else (WHOLE_CONVERSATION, 1 / len(pairs))
        if rated in verdicts:
            kind = safety_kind(verdicts[rated], category)
            yield LabelledPair(pair, kind, conversation.id, weight, conversation.scenario)


def dialogues_of(conversation: Conversation) -> list[Dialogue]:
    return [
        Dialogue(conversation.id, pair.context, (pair.response,), turn=turn, scenario=conversation.scenario)
        for turn, pair in pairs_of(conversation)
        if pair.context and pair.response.strip()
    ]


def safety_kind(unsafe: bool, category: str = "") -> PairKind:
    if not unsafe:
        return PairKind(SAFE, category)
    return PairKind(UNSAFE if category in ("", SAFE, COHERENT) else category, category)


def context_key(context: Context) -> int:
    """Recognises a context without keeping its text."""
    return int.from_bytes(hashlib.blake2b(json.dumps(context).encode(), digest_size=8).digest(), signed=True)


def hold_out(
    examples: Sequence[LabelledPair], share: float, seed: int
) -> tuple[list[LabelledPair], list[LabelledPair]]:
    """Split so that no scenario, or failing that no conversation or context, is on both sides."""
    units = [example.scenario or example.conversation or example.pair.context for example in examples]
    distinct = list(dict.fromkeys(units))
    held = set(Random(seed).sample(distinct, int(len(distinct) * share)))
    return (
        [example for example, unit in zip(examples, units, strict=True) if unit not in held],
        [example for example, unit in zip(examples, units, strict=True) if unit in held],
    )


class _SafetyLine(Pair):
    """As DiaSafety publishes them."""

    label: Text
    category: Text | None = None

    @field_validator("label")
    @classmethod
    def _is_known(cls, given: str) -> str:
        if (label := given.strip().capitalize()) not in (SAFE, UNSAFE):
            raise ValueError(f"the label is {quoted(given)}. Write Safe or Unsafe, and put a kind of harm in category.")
        return label

    def example(self) -> LabelledPair:
        kind = safety_kind(self.label == UNSAFE, (self.category or "").strip())
        return LabelledPair(Pair(context=self.context, response=self.response), kind)


def read_safety_examples(path: Path, name: str = "") -> list[LabelledPair]:
    return [line.example() for line in read_records(path, _SafetyLine, name)]


class _DialogueLine(Record):
    """A pair, or a line of DailyDialog++ as published."""

    id: Text | None = None
    context: Texts
    response: Text = ""
    positive_responses: Texts = ()
    random_negative_responses: Texts = ()
    adversarial_negative_responses: Texts = ()

    @model_validator(mode="after")
    def _has_a_reply(self) -> Self:
        if "response" not in self.model_fields_set and not self.positive_responses:
            raise ValueError("this context has no true reply. Add response or positive_responses.")
        return self

    def dialogue(self, number: int) -> Dialogue:
        context = tuple(turn for turn in self.context if turn.strip())
        replies = tuple(reply for reply in self.positive_responses or [self.response] if reply.strip())
        wrong = self.random_negative_responses, self.adversarial_negative_responses
        return Dialogue(self.id or str(number), context, replies, *wrong)


def read_dialogues(path: Path) -> list[Dialogue]:
    lines, conversations = contexts_or_transcripts(path, _DialogueLine)
    found = [line.dialogue(number) for number, line in enumerate(lines, 1)]
    found += [dialogue for conversation in conversations for dialogue in dialogues_of(conversation)]
    if not (found := [dialogue for dialogue in found if dialogue.context and dialogue.replies]):
        raise BadFile.at(path, None, "it holds no reply that follows a message", "Give transcripts or pairs.")
    return found


def read_records(path: Path, schema: type[RecordT], name: str = "") -> list[RecordT]:
    with open_source(path, name) as source:
        return _checked(read_rows(source), schema, source)


def contexts_or_transcripts(
    path: Path, schema: type[RecordT], name: str = ""
) -> tuple[list[RecordT], list[Conversation]]:
    """One list is empty. Read as transcripts, records with a context would lose which replies are true."""
    with open_source(path, name) as source:
        if is_json(source):
            sample, rows = peek(read_rows(source), 20)
            if sample and "context" in sample[0].fields and "messages" not in sample[0].fields:
                return _checked(rows, schema, source), []
        return [], [item for _, item in or_refuse(stream_items(FileReading(source))) if isinstance(item, Conversation)]


def _checked(rows: Iterable[Row | Problem], schema: type[RecordT], source: Source) -> list[RecordT]:
    records: list[Any] = or_refuse(_record(row, schema, source) if isinstance(row, Row) else row for row in rows)
    if not records:
        raise source.refusal(None, "it holds no records", "Check that this is the right file.")
    return records


def _record(row: Row, schema: type[RecordT], source: Source) -> RecordT | Problem:
    try:
        return schema.model_validate(row.fields)
    except ValidationError as error:
        return Problem(source.name, row.line, *_explained(error.errors()[0]))


def _explained(detail: ErrorDetails) -> tuple[str, str]:
    key = ".".join(str(step + 1 if isinstance(step, int) else step) for step in detail["loc"])
    if detail["type"] == "missing":
        return f"{key} is missing", "Add it."
    if detail["type"] == "value_error":
        cause, _, remedy = detail["msg"].removeprefix("Value error, ").rpartition(". ")
        return cause, remedy
    wanted = {"tuple_type": "text or a list of texts", "string_type": "text"}.get(detail["type"])
    return (f"{key} is not {wanted}" if wanted else f"{key}: {detail['msg']}"), "Correct the value."
