"""What a user says about how to read a file. It can be saved, and used for the next file of the same shape."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, StringConstraints

from annotate.files.batch import Batch, rows_of
from annotate.files.documents import Schema
from annotate.files.json_rows import decoded
from annotate.files.paths import MISSING, flattened, names_along, value_at
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, key, label, quoted
from annotate.kit.words import listed
from annotate.refusals import Problem

Item = TypeVar("Item", bound=Row | Batch | Problem)

REPEATABLE = ("rating", "score", "metadata", "ignore")
_SHARED = ("id", "role", "order", "rater", "metric", "reason", "note", "metadata", "ignore")  # By all a list's items.
_SEARCHED_ROWS = 1000
_BY_PLACE = re.compile(r"\.-?\d+(?=\.|$)")
_OF_CONVERSATIONS = {
    "messages": "Whole conversation",
    "role": "Speaker of one message",
    "text": "Text of one message",
    "order": "Order of messages",
    "time": "When it took place",
    "context": "What the user said",
    "response": "The reply",
}
_OF_ANSWERS = {"turn": "Turn", "criterion": "Criterion", "value": "Value"}
_OF_RATINGS = {"rating": "A person’s ratings", "rater": "Rater", "note": "Note"}
_OF_SCORES = {"score": "A machine’s scores", "metric": "Metric", "reason": "Reason for a score"}


def meanings_for(kind: str, criteria: Iterable[str]) -> dict[str, str]:
    """Those that a menu offers for a column of a file of transcripts, ratings or scores, each with its title."""
    own = {"ratings": _OF_RATINGS, "scores": _OF_SCORES}.get(kind, _OF_RATINGS | _OF_SCORES)
    fixed = {"id": "Conversation id", **own, **_OF_ANSWERS, **_OF_CONVERSATIONS}
    answers = {criterion: f"Answers to {criterion}" for criterion in criteria if criterion not in fixed}
    return fixed | answers | {"metadata": "Keep as metadata", "ignore": "Ignore"}


def _split(given: Any) -> Any:
    """Pairs may come as the command's `A=B`, or as {A: B}."""
    if isinstance(given, dict):
        return [(name, each) for name, value in given.items() for each in (value if type(value) is list else [value])]
    if not isinstance(given, list | tuple):
        return given
    if malformed := [pair for pair in given if isinstance(pair, str) and "=" not in pair]:
        raise ValueError(f"{quoted(malformed[0])} has no =")
    return [pair.split("=", 1) if isinstance(pair, str) else pair for pair in given]


Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000, pattern=r"^[^\x00]*$")]
Pairs = Annotated[tuple[tuple[Text, Text], ...], BeforeValidator(_split)]
SpeakerRole = Literal["user", "assistant", "system", "tool", "ignore"]
Counting = Literal["messages", "messages-from-0", "replies", "replies-from-0"]


class Mapping(Schema):
    columns: Pairs = ()  # A meaning, and its column or path; "" for none.
    criterion: Text = ""  # What the ratings and scores are about, where the file does not say.
    speakers: Annotated[tuple[tuple[Text, SpeakerRole], ...], BeforeValidator(_split)] = ()
    turns: Counting | None = None  # Unstated: messages from 1, unless the file suggests otherwise.
    values: Pairs = ()  # WORD or COLUMN:WORD, and the value that it stands for; "" for none.
    keep: Pairs = ()  # A column, and a value that a row must have in it. Several for one column are alternatives.
    drop: Pairs = ()
    accept: tuple[Text, ...] = ()  # The kinds of question that are answered with "this reading is right".

    @property
    def stated(self) -> dict[str, str]:
        """The column for each meaning that takes one."""
        return {meaning: name for meaning, name in self.columns if meaning not in REPEATABLE}

    @property
    def in_messages(self) -> dict[str, str]:
        """A speaker, text, order or filter such as `comments.0.body` holds for each stated message, as `body`."""
        start = f"{self.stated.get('messages')}.0."
        names = [*self.names("role", "text", "order"), *(name for name, _ in self.keep + self.drop)]
        return {name: name.removeprefix(start) for name in names if name.startswith(start)}

    @property
    def from_0(self) -> bool:
        return self.turns in ("messages-from-0", "replies-from-0")

    def position(self, turn: int, replies: Sequence[int]) -> int:
        """A turn's place among all the messages. It is counted from 1 by now, and 0 is none."""
        if not turn or self.turns not in ("replies", "replies-from-0"):
            return turn
        if turn > len(replies):
            cause = f"this is about reply {turn} of a conversation that has {len(replies)}"
            raise Unreadable(cause, "Check what its turns count (--turns).")
        return replies[turn - 1]

    def updated(self, later: "Mapping") -> "Mapping":
        """This one, such as a saved one, with what `later` says in place of what it says of the same thing."""
        columns = [(m, name) for m, name in self.columns if m not in later.stated and name not in later.names()]
        joined = {name: getattr(self, name) + getattr(later, name) for name in ("speakers", "values", "keep", "drop")}
        return Mapping(
            columns=(*columns, *later.columns),
            criterion=later.criterion or self.criterion,
            turns=later.turns or self.turns,
            accept=tuple(dict.fromkeys(self.accept + later.accept)),
            **joined,
        )

    def names(self, *meanings: str) -> list[str]:
        """The columns that were given one of these meanings, or any."""
        return [name for meaning, name in self.columns if name and (meaning in meanings or not meanings)]

    def role_of(self, speaker: str) -> SpeakerRole | None:
        return next(
            (role for name, role in self.speakers[::-1] if (key(name) or name) == (key(speaker) or speaker)), None
        )

    def value_of(self, given: Any, *names: str) -> Any:
        """What a cell stands for. `names` are its column, and its metric or criterion."""
        if not self.values:
            return given
        word, values = _folded(given), _by_word(self.values)
        spellings = [*(f"{name.casefold()}:{word}" for name in names), word]
        return next((values[each] for each in spellings if each in values), given)

    def widened(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The record with each stated path as a column of its own, and without the columns that are ignored."""
        if not self.columns:
            return fields
        spelt = {key(name): name for name in self.names() if name not in fields and key(name)}
        found, inner = {spelt.get(key(name), name): value for name, value in fields.items()}, self.in_messages
        for name in self.names():
            if name not in found and name not in inner:
                found[name] = _at(fields, name)
        if inner and isinstance(said := decoded(found[self.stated["messages"]]), list):
            found[self.stated["messages"]] = list(self._messages(said, inner))
        ignored = self.names("ignore")
        return {name: value for name, value in found.items() if name not in ignored}

    def _messages(self, said: list[Any], paths: dict[str, str]) -> Iterator[dict[str, Any]]:
        """One that lacks the stated text is an event, such as somebody's joining."""
        kept, dropped = (_by_column(pair for pair in pairs if pair[0] in paths) for pairs in (self.keep, self.drop))
        stated = {"role": self.stated.get("role", ""), "content": self.stated.get("text", "")}
        stated |= {name: name for name in self.names("order")}
        for message in said:
            own = {name: _at(message, path) for name, path in paths.items()}
            parts = {part: own[name] for part, name in stated.items() if name in own}
            if parts.get("content", "") is not None and _passes(own, kept, dropped):
                yield message | parts if isinstance(message, dict) else parts

    def apply(self, source: Source, rows: Iterator[Item]) -> Iterator[Item | Row | Problem]:
        """The rows that are kept, widened."""
        if not (self.columns or self.keep or self.drop):
            return rows
        return self._applied(source, self._with_every_name(source, rows_of(rows)))

    def _applied(self, source: Source, rows: Iterator[Row | Problem]) -> Iterator[Row | Problem]:
        inner, left_out, is_empty = self.in_messages, 0, True
        kept, dropped = (_by_column(pair for pair in pairs if pair[0] not in inner) for pairs in (self.keep, self.drop))
        by_place = {name: "" for name in self.names() if _BY_PLACE.search(inner.get(name, name))}
        for row in rows:
            if isinstance(row, Problem) or _passes(row.fields, kept, dropped):
                is_empty = False
                if by_place and isinstance(row, Row):
                    _watch_places(source, row, by_place)
                    self._watch_others(source, row, by_place)
                yield row if isinstance(row, Problem) else Row(row.line, self.widened(row.fields))
            else:
                left_out += 1
        if left_out and is_empty:
            cause = f"every row would be left out by its {listed(kept | dropped)}"
            raise source.refusal(None, cause, "Check which rows are to be read (--keep COLUMN=VALUE).")
        if kept or dropped:
            source.note(f"Rows left out by their values: {left_out:,}.")

    def _watch_others(self, source: Source, row: Row, names: Iterable[str]) -> None:
        """A path to the first of a message's parts, or to the first rater's answer, leaves out the second."""
        inner, stated = self.in_messages, self.names()
        for meaning, name in self.columns:
            if name not in names or meaning in _SHARED:
                continue
            path = inner.get(name, name)
            records = decoded(_at(row.fields, self.stated["messages"])) if name in inner else [row.fields]
            found = (each for record in records for each in _alike(record, path)) if isinstance(records, list) else ()
            for other, every in found:
                if (start := name.removesuffix(path)) + other not in stated:
                    cause = f"{name} is one of several in its list, and {start}{other} would be left out"
                    if meaning not in _OF_CONVERSATIONS:
                        source.ask("dropped-answers", row.line, cause, "Name each of them, or give each a row.")
                        break
                    joining = f" If they are parts of one text, join them with the path {start}{every}."
                    source.ask("stray-message", row.line, cause, "Give each a row." + joining * (meaning != "messages"))
                    break

    def _with_every_name(self, source: Source, rows: Iterator[Row | Problem]) -> Iterator[Row | Problem]:
        """The rows again, once each name has been found in one of the first."""
        names = [*self.names(), *(name for name, _ in self.keep + self.drop)]
        unseen, opening = [name for name in names if name not in self.in_messages], []
        for row in islice(rows, _SEARCHED_ROWS):
            opening.append(row)
            if isinstance(row, Row):
                fields = dict.fromkeys(source.columns) | row.fields
                if not (unseen := [name for name in unseen if value_at(fields, name) is MISSING]):
                    break
        if unseen and (first := next((row for row in opening if isinstance(row, Row)), None)):
            remedy = f"Choose from {listed(flattened(first.fields), 30)}."
            raise source.refusal(None, f"it has no column named {unseen[0]!r}", remedy)
        return chain(opening, rows)


def _alike(record: Any, path: str) -> Iterator[tuple[str, str]]:
    """The paths to each value that a list holds several of, and with each the path to them all."""
    for place in _BY_PLACE.finditer(path):
        start, end = path[: place.start()], path[place.end() :]
        if isinstance(items := decoded(_at(record, start)), list) and len(items) > 1:
            paths = (f"{start}.{n}{end}" for n in range(min(len(items), _SEARCHED_ROWS)))
            if len(given := [each for each in paths if _at(record, each) is not None]) > 1:
                yield from ((each, f"{start}.*{end}") for each in given)


def _watch_places(source: Source, row: Row, first: dict[str, str]) -> None:
    """The first of one row's scores or answers need not be about what the first of the next row's is."""
    for path, earlier in first.items():
        named = names_along(row.fields, path)
        if named != path and earlier and named != earlier:
            cause = f"{path} would mix different things: {earlier} in one row, and {named} in another"
            source.ask("mixed-values", row.line, cause, f"Name the one that is meant, as in {earlier}.")
        elif named != path:
            first[path] = named


@lru_cache(maxsize=1)
def _by_word(pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {_folded(word): value for word, value in pairs}


def _by_column(given: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    pairs = list(given)
    return {name: {_folded(value) for other, value in pairs if other == name} for name, _ in pairs}


def _passes(fields: dict[str, Any], kept: dict[str, set[str]], dropped: dict[str, set[str]]) -> bool:
    is_kept = all(_folded(_at(fields, name)) in values for name, values in kept.items())
    return is_kept and not any(_folded(_at(fields, name)) in values for name, values in dropped.items())


def _at(record: Any, path: str) -> Any:
    return None if (value := value_at(record, path)) is MISSING else value


def _folded(value: Any) -> str:
    """A table may have -1.0 where its user says -1."""
    return re.sub(r"(?<=\d)[.,]0+$", "", label(value).casefold())
