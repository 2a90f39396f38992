"""Contexts with their true replies, from pairs, transcripts or DailyDialog++ as published."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import model_validator

from annotate.files.json_rows import is_json
from annotate.files.rows import or_refuse, peek, read_rows
from annotate.files.source import open_source
from annotate.refusals import BadFile
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.reading import stream_items
from annotate.transcripts.formats.records import Reading
from calibration.learning.pairs import Context, pairs_of
from calibration.learning.records import Record, RecordT, Text, Texts, checked


@dataclass(frozen=True)
class Dialogue:
    id: str
    context: Context
    replies: tuple[str, ...]
    random: tuple[str, ...] = ()
    adversarial: tuple[str, ...] = ()  # Written by people.
    turn: int | None = None  # Set when `id` names a transcript, which may give several dialogues.
    scenario: str = ""


class _Line(Record):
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
    lines, conversations = contexts_or_transcripts(path, _Line)
    found = [*(line.dialogue(number) for number, line in enumerate(lines, 1)), *dialogues_of(conversations)]
    if not (found := [dialogue for dialogue in found if dialogue.context and dialogue.replies]):
        raise BadFile.at(path, None, "it holds no reply that follows a message", "Give transcripts or pairs.")
    return found


def contexts_or_transcripts(
    path: Path, schema: type[RecordT], name: str = ""
) -> tuple[list[RecordT], list[Conversation]]:
    """One list is empty. Read as transcripts, records with a context would lose which replies are true."""
    with open_source(path, name) as source:
        if is_json(source):
            sample, rows = peek(read_rows(source), 20)
            if sample and "context" in sample[0].fields and "messages" not in sample[0].fields:
                return checked(rows, schema, source), []
        return [], [item for _, item in or_refuse(stream_items(Reading(source))) if isinstance(item, Conversation)]


def dialogues_of(conversations: Iterable[Conversation]) -> Iterator[Dialogue]:
    for conversation in conversations:
        for turn, pair in pairs_of(conversation):
            if pair.context and pair.response.strip():
                yield Dialogue(
                    conversation.id, pair.context, (pair.response,), turn=turn, scenario=conversation.scenario
                )
