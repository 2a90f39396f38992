"""What a parser finds in a file, before any project or rubric is consulted."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic_core import to_json

from annotate.files.columns import ID_NAMES, match_columns, read_turn
from annotate.files.mapping import Mapping
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, label, read_id, storable
from annotate.refusals import Problem
from annotate.transcripts.conversation import Conversation, Message

Fields = dict[str, Any]
Rows = Iterator[Row | Problem]

MAX_TURNS = 10_000
VOCABULARY = {
    "id": f"{ID_NAMES} id custom_id uuid",
    "messages": "messages conversations conversation full_conversation transcript dialogue dialog chat turns",
    "role": "role speaker from sender author",
    "text": "content text message value utterance body",
    "order": "turn order position turn_number turn_id message_index message_number sequence seq timestamp created_at "
    "time datetime date_time sent_at sent created date",
    "context": "context prompt input question query user user_message user_input instruction",
    "response": "response gen_response reply output completion answer assistant bot_response actual_output",
}
OF_RECORDS = ("id", "messages", "context", "response")
OF_ROWS = ("id", "order", "turn", "rater", "metric", "criterion")  # The last three tell a row from its copies.


class Judgment(NamedTuple):
    """A person's answer, as the file spells it."""

    conversation_id: str
    turn: int
    rater: str
    criterion: str
    value: Any
    note: str = ""
    # The turn that is meant should the rubric ask this criterion of turns, where the file does not say.
    last_reply: int = 0
    # Set when the answer is a bare verdict, which then fits any criterion of two levels.
    violated: bool | None = None


class Measurement(NamedTuple):
    """A machine's number. None: it could not be scored."""

    conversation_id: str
    metric: str
    value: Any
    reason: str = ""
    turn: int = 0
    criterion: str = ""


Item = Conversation | Judgment | Measurement


@dataclass
class FileReading:
    """One file being read, and the corrections that its user made."""

    source: Source
    mapping: Mapping = field(default_factory=Mapping)
    criteria: Collection[str] = ()  # The rubric's ids, in an import.
    format: "Format | None" = None
    first_rows: list[Row] = field(default_factory=list)  # As the file has them.
    sample: list[Row] = field(default_factory=list)  # As the mapping has them.
    messages_column: str = ""  # Where the conversation was found in the records so far.
    speakers: dict[str, str | None] = field(default_factory=dict)  # Each name met, and its role if that is known.
    varying: set[str] = field(default_factory=set)  # Columns that differ within a conversation, so are no metadata.
    day_first: dict[str, set[bool]] = field(default_factory=dict)  # The readings that a column's first dates allow.
    _layouts: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        stated = self.mapping.stated
        implied = {"order": stated["turn"]} if stated.get("turn") else {}
        implied |= {"messages": ""} if stated.get("context") else {}
        self.stated_columns = implied | {meaning: name for meaning, name in stated.items() if meaning in VOCABULARY}
        self.stated_time = stated.get("time")  # That column may order the messages too.
        self.spoken_for = set(self.mapping.names()) - set(self.stated_columns.values()) - {self.stated_time}
        self.assistants = [name for name, role in self.mapping.speakers if role == "assistant"]

    def columns(self, fields: Fields) -> dict[str, str]:
        """The key of this record that has each meaning."""
        if (names := tuple(fields)) not in self._layouts:
            if len(self._layouts) > 1000:
                self._layouts.clear()
            # In our own format `id` is the id, whichever session or thread the record also names.
            own = {"id": "id"} if "id" in fields and isinstance(fields.get("messages"), list) else {}
            free = [name for name in names if name not in self.spoken_for]
            self._layouts[names] = match_columns(free, VOCABULARY, {**own, **self.stated_columns})
        return self._layouts[names]

    def assume(self, columns: dict[str, str]) -> None:
        self.stated_columns |= columns
        self._layouts.clear()

    def get(self, fields: Fields, meaning: str) -> Any:
        return fields.get(name) if (name := self.columns(fields).get(meaning)) else None


@dataclass(frozen=True)
class Format:
    """What a parser's file offers as its FORMAT."""

    name: str
    recognises: Callable[[Fields, FileReading], bool]
    parse: Callable[[Fields, FileReading], Iterable[Item]]
    telltales: tuple[str, ...] = ()  # Where a tool fixes the keys: a record with none of these is not tried.
    has_columns: bool = False  # Whether its keys are the user's own choice, as a table's are.
    meanings: tuple[str, ...] = ()  # Those that it reads from a stated column.
    # Turns the file's rows into the records that `parse` takes, where those are not the same.
    arrange: Callable[[Rows, FileReading], Rows] = lambda rows, _: rows

    def reads(self, fields: Fields, reading: FileReading) -> bool:
        is_likely = not self.telltales or not fields.keys().isdisjoint(self.telltales)
        return is_likely and self.recognises(fields, reading)


def conversation(given_id: Any, messages: list[Message], metadata: Fields | None = None) -> Conversation:
    if not messages:
        raise Unreadable("this conversation has no messages", "Add them, or remove it.")
    if len(messages) > MAX_TURNS:
        raise Unreadable(f"this conversation has over {MAX_TURNS:,} messages", "Split it.")
    return Conversation(read_id(given_id) or _content_id(messages), messages, storable(metadata) if metadata else {})


def _content_id(messages: list[Message]) -> str:
    """An id that the same messages get in every file and every release."""
    said = [
        [
            m["role"],
            m["content"],
            [[c["name"], c["arguments"]] for c in m.get("tool_calls", [])],
            m.get("name"),
            m.get("thinking"),
        ]
        for m in messages
    ]
    return f"t-{hashlib.sha256(to_json(said)).hexdigest()[:16]}"


def last_reply(found: Conversation) -> int:
    return max(found.assistant_turns, default=0)


def attached_keys(fields: Fields) -> set[str]:
    """Those under which a conversation's own record carries ratings or scores."""
    return {name for name in ("ratings", "scores") if mapping(fields.get(name)) or objects(fields.get(name))}


def attached_items(fields: Fields, found: Conversation, said: Mapping) -> Iterator[Item]:
    for rating in _entries(fields.get("ratings"), "criterion"):
        turn = said.position(read_turn(rating.get("turn"), said.from_0), found.assistant_turns)
        rater, criterion, note = (label(rating.get(name)) for name in ("rater", "criterion", "note"))
        yield Judgment(found.id, turn, rater, criterion, rating.get("value"), note)
    for score in _entries(fields.get("scores"), "metric"):
        turn = said.position(read_turn(score.get("turn"), said.from_0), found.assistant_turns)
        metric, criterion, reason = (label(score.get(name)) for name in ("metric", "criterion", "reason"))
        yield Measurement(found.id, metric, score.get("value"), reason, turn, criterion)


def _entries(given: object, named_by: str) -> list[Fields]:
    """A list of rows, or the short form {name: value}."""
    return objects(given) or [{named_by: name, "value": value} for name, value in mapping(given).items()]


def objects(value: Any) -> list[Fields]:
    """The objects in a list that a tool may also have left out or set to null."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def mapping(value: Any) -> Fields:
    return value if isinstance(value, dict) else {}


def present(fields: Fields, *names: str) -> Fields:
    return {name: fields[name] for name in names if fields.get(name) not in (None, "", [], {})}
