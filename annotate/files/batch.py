"""Rows that follow each other in a file, held so that a whole column of them can be read at once."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

from annotate.files.source import Row
from annotate.refusals import BadFile, Problem

_RECORDS = 200  # No more than a file's sample, since each may be huge.


@dataclass
class TableRows:
    names: Sequence[str]
    lines: Sequence[int]
    cells: Sequence[list[str]]

    def column(self, name: str) -> Sequence[Any]:
        """None where a row has no such cell."""
        return self._columns.get(name) or [None] * len(self.lines)

    def row(self, at: int) -> Row:
        return Row(self.lines[at], dict(zip(self.names, self.cells[at], strict=False)))

    def has_more_than(self, names: Set[str]) -> bool:
        """Whether any other column holds something."""
        return any(any(self.column(name)) for name in self.names if name not in names)

    @cached_property
    def _columns(self) -> dict[str, Sequence[str | None]]:
        return dict(zip(self.names, zip_longest(*self.cells), strict=False))


class _Records:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows, self.lines = rows, [row.line for row in rows]

    def column(self, name: str) -> Sequence[Any]:
        return [row.fields.get(name) for row in self._rows]

    def row(self, at: int) -> Row:
        return self._rows[at]

    def has_more_than(self, names: Set[str]) -> bool:
        return any(row.fields[name] not in ("", None) for row in self._rows for name in row.fields.keys() - names)


Batch = TableRows | _Records


def rows_of(items: Iterable[Row | Batch | Problem]) -> Iterator[Row | Problem]:
    for item in items:
        if isinstance(item, Row | Problem):
            yield item
        else:
            yield from map(item.row, range(len(item.lines)))


def batches_of(items: Iterable[Row | Batch | Problem]) -> Iterator[Batch | Problem]:
    rows: list[Row] = []
    try:
        for item in items:
            if isinstance(item, Row):
                rows.append(item)
                if len(rows) < _RECORDS:
                    continue
            if rows:
                yield _Records(rows)
                rows = []
            if not isinstance(item, Row):
                yield item
    except BadFile:
        if rows:  # A fault among these comes first.
            yield _Records(rows)
        raise
    if rows:
        yield _Records(rows)


def peek_batches(batches: Iterator[Batch | Problem], count: int) -> tuple[list[Row], Iterator[Batch | Problem]]:
    """The good rows among the first `count`, and the whole stream again."""
    opening: list[Batch | Problem] = []

    def taken() -> Iterator[Batch | Problem]:
        for batch in batches:
            opening.append(batch)
            yield batch

    return [row for row in islice(rows_of(taken()), count) if isinstance(row, Row)], chain(opening, batches)
