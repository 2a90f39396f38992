"""Many ratings or scores on their way in. They go a column at a time, since most cells repeat. No Django."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, pairwise
from typing import Any

from annotate.files.spelling import Unreadable
from calibration.scorefile import ScoreColumns
from calibration.transfer.imports.rating_table import RatingRow

FIELDS = {"ratings": RatingRow._fields, "scores": ScoreColumns._fields}
REMARK = {"ratings": "note", "scores": "reason"}  # The column of free text.


class Answers(dict[str, list[Any]]):
    """Columns of one length, by name. Beside the fields there are each row's `line`, and its `ordinal`.

    That is its place among its file's ratings or scores, which is how an interrupted import finds where it was.
    """

    def __init__(self, columns: Iterable[tuple[str, list[Any]]] = ()) -> None:
        super().__init__(columns)
        self.faults: list[tuple[int, Unreadable]] = []  # Of the rows that `checked` has taken out, with their lines.

    @classmethod
    def of(cls, table: str) -> "Answers":
        return cls((name, []) for name in ("line", "ordinal", *FIELDS[table]))

    @property
    def size(self) -> int:
        return len(self["ordinal"])

    def add(self, *columns: Iterable[Any]) -> None:
        for column, more in zip(self.values(), columns, strict=True):
            column += more

    def rows(self, *names: str) -> Iterator[tuple[Any, ...]]:
        return zip(*map(self.__getitem__, names), strict=True)

    def distinct(self, *names: str) -> list[tuple[Any, ...]]:
        """Each combination of these columns' cells, in the order first met."""
        if all(_is_constant(self[name]) for name in names):
            return [tuple(self[name][0] for name in names)] if self.size else []
        return list(dict.fromkeys(self.rows(*names)))

    def where(self, kept: Sequence[object]) -> "Answers":
        return Answers((name, list(compress(column, kept))) for name, column in self.items())

    def parts(self, count: int) -> Iterator["Answers"]:
        """About even, and none empty. Each ends with a conversation, if one ends nearby."""
        ids, cuts = self["conversation_id"], {0, self.size}
        for cut in (self.size * number // count for number in range(1, count)):
            nearby = range(cut, cut + self.size // count // 10)
            cuts.add(next((at for at in nearby if ids[at - 1] != ids[at]), cut))
        for start, end in pairwise(sorted(cuts)):
            yield Answers((name, column[start:end]) for name, column in self.items())

    def checked(self, rule: Callable[..., Any], *names: str) -> list[Any]:
        """What a rule makes of each row's cells in these columns. It is asked once about rows that are alike.

        Rows that it refuses are taken out of every column.
        """
        results: dict[tuple[Any, ...], Any] = {}
        errors = {}
        for cells in self.distinct(*names):
            try:
                results[cells] = rule(*cells)
            except Unreadable as error:
                errors[cells] = error
        if errors:
            faults = list(map(errors.get, self.rows(*names)))
            self.faults += [(line, fault) for line, fault in zip(self["line"], faults, strict=True) if fault]
            self.update(self.where([fault is None for fault in faults]))
        if len(results) == 1:
            return [*results.values()] * self.size
        return list(map(results.__getitem__, self.rows(*names)))

    def spell(self, name: str, rule: Callable[..., Any], *others: str) -> None:
        """Replaces a column by what is `checked` of it."""
        self[name] = self.checked(rule, name, *others)


def _is_constant(column: list[Any]) -> bool:
    return not column or (column[0] == column[-1] and column.count(column[0]) == len(column))
