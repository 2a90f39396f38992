"""The values of a batch of rows on their way to be ratings or scores. A column at a time, since rows are many."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress
from operator import itemgetter
from types import NoneType
from typing import Any, NamedTuple, TypeVar

from annotate.files.batch import Batch
from annotate.files.columns import TableLayout
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, label
from annotate.refusals import Problem

T = TypeVar("T")
Column = Sequence[Any]


class Entries(NamedTuple):
    """Ratings or scores, with a column for each of their fields."""

    lines: Sequence[int]
    columns: Sequence[Column]


class Values:
    """Each value has a place: row by row, and target by target within a row. Every column has a cell for each place."""

    def __init__(self, batch: Batch, layout: TableLayout) -> None:
        self._batch, self._layout, self._width = batch, layout, len(layout.targets)
        self.lines = self._woven([batch.lines] * self._width)
        self.names = list(layout.targets) * len(batch.lines)  # Of the column that holds each value.
        self.left_out: set[int] = set()  # Nothing more is asked of these, and their cells may hold anything.
        self._faults: dict[int, Unreadable] = {}
        self._questions: list[tuple[int, str, str, str]] = []

    def row(self, at: int) -> Row:
        return self._batch.row(at // self._width)

    def column(self, name: str) -> Column:
        return self._woven([self._batch.column(name)] * self._width)

    def get(self, meaning: str) -> Column:
        return self.column(name) if (name := self._layout.columns.get(meaning)) else [None] * len(self.lines)

    def given(self) -> Column:
        """The values themselves, as the file has them."""
        return self._woven([self._batch.column(name) for name in self._layout.targets])

    def targeted(self, part: str, otherwise: Column) -> Column:
        """Each value's `who` or `criterion` as its target has it, or else as `otherwise` does."""
        if not any(own := [getattr(target, part) for target in self._layout.targets.values()]):
            return otherwise
        return [name or other for name, other in zip(own * len(self._batch.lines), otherwise, strict=True)]

    def places(self, where: Iterable[object] | None = None) -> Sequence[int]:
        """Those that are not left out, and at which `where` is true."""
        found = range(len(self.lines)) if where is None else list(compress(range(len(self.lines)), where))
        return [at for at in found if at not in self.left_out] if self.left_out else found

    def read(self, reader: Callable[[Any], T], cells: Column) -> list[T]:
        """Reads each distinct cell once. Where that fails, the value is at fault, and gets ""."""
        keys, distinct = _keyed(cells)
        known: dict[Any, Any] = {}
        errors = {}
        for key in distinct:
            try:
                known[key] = reader(key if keys is cells else cells[key])
            except Unreadable as error:
                known[key], errors[key] = "", error
        for at in self.places(map(errors.__contains__, keys)) if errors else ():
            self.fail(at, errors[keys[at]])
        return [*known.values()] * len(keys) if len(known) == 1 else list(map(known.__getitem__, keys))

    def texts(self, meaning: str) -> list[str]:
        """Free text, which seldom repeats, exactly as it is."""
        if meaning not in self._layout.columns:
            return [""] * len(self.lines)
        return [cell if type(cell) is str else label(cell) for cell in self.get(meaning)]

    def fail(self, at: int, error: Unreadable) -> None:
        self.left_out.add(at)
        self._faults[at] = error

    def ask(self, at: int, kind: str, cause: str, remedy: str) -> None:
        self._questions.append((at, kind, cause, remedy))

    def finish(self, source: Source, columns: Sequence[Column]) -> Iterator[Entries | Problem]:
        """In the file's order. A row with any fault gives the first as a Problem, and no entry."""
        for at, kind, cause, remedy in sorted(self._questions, key=itemgetter(0)):
            source.ask(kind, self.lines[at], cause, remedy)
        start = 0
        for at, error in sorted(self._faults.items()):
            if at >= start:
                yield from self._entries(start, row_start := at - at % self._width, columns)
                yield source.problem(self.lines[at], error)
                start = row_start + self._width
        yield from self._entries(start, len(self.lines), columns)

    def _entries(self, start: int, end: int, columns: Sequence[Column]) -> Iterator[Entries]:
        taken = [column[start:end] for column in (self.lines, *columns)]
        if self.left_out:
            kept = [at not in self.left_out for at in range(start, end)]
            taken = [list(compress(column, kept)) for column in taken]
        lines, *parts = taken
        if lines:
            yield Entries(lines, parts)

    def _woven(self, columns: list[Column]) -> Column:
        return columns[0] if len(columns) == 1 else list(chain.from_iterable(zip(*columns, strict=True)))


def first_places(cells: Sequence[T], places: Sequence[int]) -> dict[T, int]:
    """Each distinct cell at these places, with the first that has it."""
    return {cells[at]: at for at in reversed(places)}


def _keyed(cells: Column) -> tuple[Column, Iterable[Any]]:
    """A key for each cell, and the distinct keys. JSON's objects cannot be their own, nor a true beside a 1."""
    try:
        distinct = set(cells)
    except TypeError:
        return range(len(cells)), range(len(cells))
    if set(map(type, distinct)) <= {str, NoneType} or len(set(map(type, cells)) - {str, NoneType}) == 1:
        return cells, distinct
    return range(len(cells)), range(len(cells))
