"""The rows of a table that a conversation was made from."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from annotate.files.columns import ANSWER, METRIC, RATER, match_columns, match_criterion
from annotate.files.doubts import words_of
from annotate.files.source import Row
from annotate.files.spelling import label, quoted
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import message_rows, pairs
from annotate.transcripts.formats.ordering import in_order, plain_times
from annotate.transcripts.formats.parts import text_of
from annotate.transcripts.formats.records import Fields, FileReading, last_reply

IN_PARTS = (message_rows.FORMAT, pairs.FORMAT)  # Their records are {"rows": [...]}.
# Names that no file's own column has, and that never become metadata.
LINE, PLACED = "column 0", {"id": "column 00", "turn": "column 000"}
_WHOSE = {**RATER, **METRIC, "criterion": ANSWER["criterion"]}
_OWNERS = {"conversation", "thread", "ticket", "chat", "session", "case", "user", "customer"}
_REMEMBERED = 100_000


class JoinDoubts:
    """Is shown each group of rows, and asks if rows were joined that are not one conversation."""

    def __init__(self, reading: FileReading) -> None:
        self._reading = reading
        self._groups = self._joined = self._forked = 0
        self._numbering: dict[
            str, bool
        ] = {}  # Columns that number or date every group's rows, and whether ever out of order.
        self._fork, self._splitter, self._has_ids = Row(0, {}), "", False

    def see(self, line: int, rows: list[Fields]) -> None:
        self._groups += 1
        reading = self._reading
        if (name := reading.get(rows[0], "id")) == "" and self._has_ids:
            cause = "this row has no id, so it would be a conversation of its own, and no part of the one above"
            reading.source.ask("empty-id", line, cause, "Give the conversation's id on every row.")
        self._has_ids |= bool(name)
        if len(rows) == 1:
            return
        self._joined += 1
        if self._groups == 1:
            self._splitter = next((name for name in rows[0] if self._splits(rows, name)), "")
        if "order" not in reading.columns(rows[0]) and "order" not in reading.stated_columns:
            self._see_numbering(rows)
        if reading.format is pairs.FORMAT:
            asked = [(_position_of(row, reading), label(reading.get(row, "context"))) for row in rows]
            if len(set(asked)) <= len(rows) / 2 and len({label(reading.get(row, "response")) for row in rows}) > 1:
                self._fork, self._forked = Row(line, rows[0]), self._forked + 1

    def ask(self) -> None:
        source = self._reading.source
        if self._groups == 1 and self._splitter:
            cause = f"all its rows would become one conversation, though {self._splitter} tells them apart"
            source.ask("one-conversation", None, cause, f"Take that as the id (--column id={self._splitter}).")
        if name := next((name for name, is_shuffled in self._numbering.items() if is_shuffled), ""):
            cause = f"messages would stay in the file's order, though {name} orders them otherwise"
            source.ask("order", None, cause, f"Go by that column (--column order={name}).")
        if self._forked > self._joined / 2:
            said = quoted(self._reading.get(self._fork.fields, "context"))
            cause = f"different replies to the same message, such as {said}, would follow one another in a conversation"
            remedy = "Make each row a conversation (--column id=). Keep only some rows (--keep COLUMN=VALUE)."
            source.ask("rival-replies", self._fork.line, cause, remedy)

    def _see_numbering(self, rows: list[Fields]) -> None:
        reading = self._reading
        if self._joined == 1:
            taken = {*reading.mapping.names(), *reading.columns(rows[0]).values()}
            self._numbering = {n: False for n in rows[0] if n not in taken and not match_criterion(n, reading.criteria)}
        for name in list(self._numbering):
            cells = [label(row.get(name)) for row in rows]
            numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 7]
            is_count = sorted(numbers) in ([*range(len(rows))], [*range(1, len(rows) + 1)])
            if places := numbers if is_count else plain_times(name, cells):
                self._numbering[name] |= places != sorted(places)
            else:
                del self._numbering[name]

    def _splits(self, rows: list[Fields], name: str) -> bool:
        if (
            name in self._reading.columns(rows[0]).values()
            or "id" not in words_of(name)
            or not words_of(name) & _OWNERS
        ):
            return False
        runs = [(cell, len(list(run))) for cell, run in groupby(label(row.get(name)) for row in rows)]
        shortest = 1 if self._reading.format is pairs.FORMAT else 2
        return 1 < len(runs) == len(dict(runs)) and all(cell and length >= shortest for cell, length in runs)


class CopyDoubts:
    """Asks if ids number the rows, so that each rater's copy of a conversation would be another conversation."""

    def __init__(self, reading: FileReading) -> None:
        self._reading = reading
        self._first: dict[int, tuple[str, str]] = {}  # An id and a rater, by what was said.
        self._count = self._copies = 0

    def see(self, found: Conversation, rows: list[Fields]) -> None:
        if self._count < _REMEMBERED and (columns := _whose_columns(rows[0], self._reading)):
            said, rater = hash(tuple(each["content"] for each in found.messages)), label(rows[0].get(columns[0]))
            first_id, first_rater = self._first.setdefault(said, (found.id, rater))
            self._count, self._copies = self._count + 1, self._copies + (first_id != found.id and first_rater != rater)

    def ask(self) -> None:
        if self._copies > self._count / 10:
            cause = "the same conversation has another id for each rater, so no two raters could be compared"
            remedy = "Go by the text, not the ids (--column id=). Take another column as the id (--column id=NAME)."
            self._reading.source.ask("repeated-exchange", None, cause, remedy)


def said_in(reading: FileReading) -> tuple[str, str]:
    """The meanings of the columns that hold a row's part of the conversation."""
    return ("context", "response") if reading.format is pairs.FORMAT else ("role", "text")


def once_each(rows: list[Fields], reading: FileReading) -> list[Fields]:
    """Without the rows that repeat a message or an exchange for another rater, metric or criterion."""
    if len(rows) == 1 or not _whose_columns(rows[0], reading):
        return rows
    return [same[0] for same in _parts(rows, reading)]


def placed(rows: list[Fields], found: Conversation, reading: FileReading, for_ratings: bool) -> Iterator[Row]:
    """Each row, with its conversation's id, and the turn of the reply that it holds."""
    if reading.format not in IN_PARTS:
        yield from (Row(row[LINE], row | {PLACED["id"]: found.id}) for row in rows)
        return
    parts = _parts(rows, reading)
    # The score of a row that holds the whole conversation is about the whole.
    turns = _turns([same[0] for same in parts], found, reading) if len(parts) > 1 else {}
    for same in parts:
        turn = turns.get(id(same[0])) if len(parts) > 1 else last_reply(found) if for_ratings else 0
        yield from (Row(row[LINE], row | {PLACED["id"]: found.id, PLACED["turn"]: turn}) for row in same)


def _turns(rows: list[Fields], found: Conversation, reading: FileReading) -> dict[int, int]:
    """By the `id` of each row that holds a reply. From the end, since a context may quote earlier replies."""
    turns, before = {}, len(found.messages)
    for row in reversed(in_order(rows, reading)):
        text = text_of(reading.get(row, said_in(reading)[-1]))
        if turn := next((turn for turn in range(before, 0, -1) if found.messages[turn - 1]["content"] == text), 0):
            before = turn - 1
            if found.messages[before]["role"] == "assistant":
                turns[id(row)] = turn
    return turns


def _position_of(row: Fields, reading: FileReading) -> str:
    """Its number, if it has one. A time will not do, since it may be when the row was rated."""
    return order if len(order := label(reading.get(row, "order"))) < 7 else ""


def _parts(rows: list[Fields], reading: FileReading) -> list[list[Fields]]:
    """The rows of each message or exchange. What one rater's rows say twice was said twice."""
    columns = _whose_columns(rows[0], reading)
    times: Counter[tuple[str, ...]] = Counter()
    parts: dict[tuple[object, ...], list[Fields]] = {}
    for row in rows:
        said = _position_of(row, reading), *(label(reading.get(row, meaning)) for meaning in said_in(reading))
        whose = *said, *(label(row.get(name)) for name in columns)
        times[whose] += 1
        parts.setdefault((*said, 0 if columns and said[0] else times[whose]), []).append(row)
    return list(parts.values())


def _whose_columns(row: Fields, reading: FileReading) -> list[str]:
    names = [name for name in row if name not in reading.columns(row).values()]
    return list(match_columns(names, _WHOSE, reading.mapping.stated).values())
