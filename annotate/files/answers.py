"""What tables of ratings and of scores have in common: from a row to its values, each with whose it is and of what."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import repeat
from operator import is_
from typing import Any, Generic, TypeVar

from annotate.files.batch import Batch, batches_of
from annotate.files.columns import Context, TableLayout, listed, names_in, note_ignored, read_turn, without
from annotate.files.doubts import RowDoubts, ask_about_dropped
from annotate.files.json_rows import decoded
from annotate.files.paths import MISSING, value_at
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, label, quoted
from annotate.files.values import Column, Entries, Values, first_places
from annotate.refusals import Problem

T = TypeVar("T")

_HOLDERS = ("score", "value", "rating", "choices", "number", "label")


def unwrapped(cell: Any) -> Any:
    """The one answer in a cell such as `[{"rating": 4}]`, or else the cell."""
    if not isinstance(cell, (str, list, dict)):
        return cell
    inner = decoded(cell)
    if isinstance(inner, list) and len(inner) <= 1:
        return unwrapped(inner[0]) if inner else None
    if isinstance(inner, dict) and len(held := [name for name in inner if name in _HOLDERS]) == 1:
        return unwrapped(inner[held[0]])
    return inner


class AnswerTable(Generic[T]):
    """A subclass settles the layout from a sample, and then reads the fields of a T for each value."""

    meaning = ""  # Of a column of its values.

    def __init__(self, source: Source, sample: list[Row], context: Context, layout: TableLayout, is_ours: bool) -> None:
        self.source, self.sample, self.context, self.layout = source, sample, context, layout
        self.is_ours = is_ours  # Nothing is doubted in what we wrote ourselves.
        self._by_whole: dict[tuple[Any, ...], str] = {}
        self._conversation = ""
        self._counts_0: dict[tuple[str, str], set[bool]] = {}

    @property
    def taken(self) -> dict[str, str]:
        """The meaning of each column that has one."""
        criteria = self.context.criteria
        values = {
            name: target.criterion if target.criterion in criteria and not target.who else self.meaning
            for name, target in self.layout.targets.items()
        }
        return values | {name: meaning for meaning, name in self.layout.columns.items()}

    def settle(self) -> None:
        """Refuses a layout that will not do, and asks about one that is doubtful."""
        if "id" not in self.layout.columns:
            cause = f"none of its columns ({listed(self.source.columns)}) holds the ids of the conversations"
            remedy = "Import the transcripts first, or say which column does (--column id=NAME)."
            raise self.source.refusal(None, cause, remedy)

    def columns_of(self, values: Values) -> Sequence[Column]:
        """One for each field of a T."""
        raise NotImplementedError

    def entry(self, *fields: Any) -> T:
        raise NotImplementedError

    def read(self, rows: Iterable[Row | Batch | Problem]) -> Iterator[tuple[int, T] | Problem]:
        for found in self.read_columns(rows):
            if isinstance(found, Problem):
                yield found
            else:
                yield from zip(found.lines, map(self.entry, *found.columns), strict=True)

    def read_columns(self, rows: Iterable[Row | Batch | Problem]) -> Iterator[Entries | Problem]:
        source, layout, context = self.source, self.layout, self.context
        self._doubts = RowDoubts(layout, context, self.meaning)
        found = {
            meaning: name for meaning, name in layout.columns.items() if not (context.by_part and meaning == "turn")
        }
        source.meanings = found | source.meanings if context.beside else found
        if not context.beside:
            note_ignored(source, layout.others)
            is_import = context.stored_among is not None
            if is_import and not self.is_ours and not context.mapping.names("rating", "score"):
                ask_about_dropped(
                    source, without(self.sample, {*names_in(self.sample)} - {*layout.others}), context, "ignore"
                )
        for batch in batches_of(rows):
            if isinstance(batch, Problem):
                yield batch
            else:
                values = Values(batch, layout)
                yield from values.finish(source, self.columns_of(values))

    def conversations_and_turns(self, values: Values) -> tuple[list[str], list[int]]:
        conversations, from_0 = values.read(self.layout.conversation, values.get("id")), self.layout.from_0
        return conversations, values.read(lambda cell: read_turn(cell, from_0), values.get("turn"))

    def cells(self, values: Values, *names: Column, skipped: Collection[int] = ()) -> list[Any]:
        """As the mapping has them, and None where `skipped`. `names` are whose each is, and its criterion."""
        cells, mapping = list(values.given()), self.context.mapping
        for at in values.places(map(is_, cells, repeat(None))) if None in cells else ():
            fields, column = values.row(at).fields, values.names[at]
            if column in fields or at in skipped:
                continue
            if column == self.layout.columns.get("value"):
                values.fail(at, Unreadable(f"this row has no {column}", "Check whether the file was cut short."))
            elif (found := value_at(fields, column)) is not MISSING:
                cells[at] = found
        if not self.is_ours:  # What is empty, or begins as a number does, wraps nothing.
            cells = [
                cell if type(cell) is str and ("-" <= cell < ":" or not cell) else unwrapped(cell) for cell in cells
            ]
        if mapping.values:
            cells = list(map(mapping.value_of, cells, values.names, *names))
        for at in skipped:
            cells[at] = None
        return cells

    def doubt(self, values: Values, subject: Sequence[Column], cells: Column) -> None:
        """Asks about doubtful values, and leaves out those that add nothing.

        `subject` has the columns of the conversation, the turn, whose value it is and its criterion, and any others
        that tell values apart. The turn becomes 0 where a value on a message's row is about the whole.
        """
        if self.is_ours:
            return
        (conversations, turns, who, criteria, *more), context = subject, self.context
        self._doubts.see_rows(values, cells)
        places = self._about_parts(values, subject, cells) if context.by_part else values.places()
        if not context.by_part and context.stored_among and not context.mapping.turns:
            self._check_counting(values, who, criteria, turns)
        copies = self._doubts.see_subjects(values, places, who, [conversations, turns, criteria, *more], cells)
        if context.beside:
            values.left_out.update(copies)

    def _about_parts(self, values: Values, subject: Sequence[Any], cells: Column) -> list[int]:
        (conversations, turns, who, criteria, *more), stated, places = subject, values.get("turn"), []
        for at in values.places():
            if stated[at] is None and not label(cells[at]):
                values.left_out.add(at)  # A row that holds no reply need not be scored.
            elif not turns[at] or ((asked := self.context.criterion(criteria[at])) and asked.scope != "turn"):
                turns[at], about = 0, tuple(column[at] for column in (who, criteria, *more))
                if not self._is_new(values, at, conversations[at], about, label(cells[at])):
                    values.left_out.add(at)
            else:
                places.append(at)
        return places

    def _is_new(self, values: Values, at: int, conversation: str, subject: tuple[Any, ...], value: str) -> bool:
        """A value about a whole conversation is often written on each of its rows, or on only one."""
        if conversation != self._conversation:
            self._conversation, self._by_whole = conversation, {}
        if (earlier := self._by_whole.get(subject)) is not None and value in (earlier, ""):
            return False
        if earlier:
            cause = f"{quoted(value)} would replace {quoted(earlier)} as a value for the whole of {conversation}"
            remedy = "Say which column names the rater (--column rater=NAME), or ask the criterion of each reply."
            values.ask(at, "same-subject", cause, remedy)
        self._by_whole[subject] = value
        return True

    def _check_counting(self, values: Values, who: Column, criteria: Column, turns: Column) -> None:
        if not (places := values.places(values.read(label, values.get("turn")))):
            return
        kinds = list(zip(who, criteria, map(bool, turns), strict=True))
        for at in sorted(first_places(kinds, places).values()):
            seen = self._counts_0.setdefault((who[at], criteria[at]), set())
            seen.add(turns[at] == 0)
            if len(seen) == 2:
                remedy = " ".join(f"They count {way} from 0 (--turns {way}-from-0)." for way in ("messages", "replies"))
                values.ask(at, "turns", "its turns seem to count from 0, which stands for no turn", remedy)
