"""What tables of ratings and of scores have in common: from a row to its values, each with whose it is and of what."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from annotate.files.columns import Context, TableLayout, listed, names_in, note_ignored, without
from annotate.files.doubts import RowDoubts, ask_about_dropped
from annotate.files.json_rows import decoded
from annotate.files.paths import MISSING, value_at
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, label, quoted
from annotate.refusals import Problem

T = TypeVar("T")

_HOLDERS = ("score", "value", "rating", "choices", "number", "label")


def unwrapped(cell: Any) -> Any:
    """The one answer in a cell such as `[{"rating": 4}]`, or else the cell."""
    inner = decoded(cell)
    if isinstance(inner, list) and len(inner) <= 1:
        return unwrapped(inner[0]) if inner else None
    if isinstance(inner, dict) and len(held := [name for name in inner if name in _HOLDERS]) == 1:
        return unwrapped(inner[held[0]])
    return inner


class AnswerTable(Generic[T]):
    """A subclass settles the layout from a sample, and then makes a T of each value."""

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

    def entries(self, row: Row) -> Iterator[T]:
        raise NotImplementedError

    def read(self, rows: Iterable[Row | Problem]) -> Iterator[tuple[int, T] | Problem]:
        source, layout, context = self.source, self.layout, self.context
        self._doubts = RowDoubts(source, layout, context, self.meaning)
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
        for row in rows:
            if isinstance(row, Problem):
                yield row
                continue
            try:
                yield from [(row.line, entry) for entry in self.entries(row)]
            except Unreadable as error:
                yield source.problem(row.line, error)

    def cell(self, row: Row, column: str, *names: str) -> Any:
        """As the mapping has it. `names` are the rater or metric, and the criterion."""
        if column not in row.fields and column == self.layout.columns.get("value"):
            raise Unreadable(f"this row has no {column}", "Check whether the file was cut short.")
        given = row.fields[column] if column in row.fields else value_at(row.fields, column)
        given = given if self.is_ours else unwrapped(given)
        return self.context.mapping.value_of(None if given is MISSING else given, column, *names)

    def turn_of(self, row: Row, place: tuple[str, int], about: tuple[str, str], value: Any, *more: Any) -> int | None:
        """The turn that a value is about, or None if it adds nothing. `about` is whose it is, and its criterion."""
        (conversation, turn), context = place, self.context
        if self.is_ours:
            return turn
        self._doubts.see_row(row, value)
        if context.by_part:
            if self.layout.get(row, "turn") is None and not label(value):
                return None  # A row that holds no reply need not be scored.
            if not turn or ((criterion := context.criterion(about[1])) and criterion.scope != "turn"):
                return 0 if self._is_new(row, conversation, (*about, *more), label(value)) else None
        elif context.stored_among and not context.mapping.turns and label(self.layout.get(row, "turn")):
            self._check_counting(row, about, turn)
        is_copy = self._doubts.see_subject(row, (conversation, turn, about[0].casefold(), about[1], *more), value)
        return None if is_copy and context.beside else turn

    def _is_new(self, row: Row, conversation: str, subject: tuple[Any, ...], value: str) -> bool:
        """A value about a whole conversation is often written on each of its rows, or on only one."""
        if conversation != self._conversation:
            self._conversation, self._by_whole = conversation, {}
        if (earlier := self._by_whole.get(subject)) is not None and value in (earlier, ""):
            return False
        if earlier:
            cause = f"{quoted(value)} would replace {quoted(earlier)} as a value for the whole of {conversation}"
            remedy = "Say which column names the rater (--column rater=NAME), or ask the criterion of each reply."
            self.source.ask("same-subject", row.line, cause, remedy)
        self._by_whole[subject] = value
        return True

    def _check_counting(self, row: Row, about: tuple[str, str], turn: int) -> None:
        seen = self._counts_0.setdefault(about, set())
        seen.add(turn == 0)
        if len(seen) == 2:
            remedy = " ".join(f"They count {what} from 0 (--turns {what}-from-0)." for what in ("messages", "replies"))
            self.source.ask("turns", row.line, "its turns seem to count from 0, which stands for no turn", remedy)
