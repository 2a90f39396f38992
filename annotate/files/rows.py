"""Any table or JSON file as a stream of rows. What it is follows from its content, never its name."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from copy import copy
from dataclasses import replace
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, TypeVar

from annotate.files.batch import Batch, batches_of, rows_of
from annotate.files.capped import is_capped, read_capped
from annotate.files.json_rows import is_json, json_rows
from annotate.files.parquet import parquet_rows
from annotate.files.source import PARQUET_SIGNATURE, WORKBOOK_SIGNATURES, BadRow, Row, Source
from annotate.files.tables import as_block, delimited_lines, table_batches
from annotate.kit.batches import batches
from annotate.refusals import BadFile, Problem

T = TypeVar("T")

_SHEET_BLOCK = 1000
_ENOUGH = 10  # Cells, to tell what a column holds.
_GROUPED = """
    SELECT name, line, fields FROM rows JOIN (SELECT name, MIN(rowid) AS first FROM rows GROUP BY name) USING (name)
    ORDER BY first, rows.rowid
"""


def read_rows(source: Source, expected: Collection[str] = ()) -> Iterator[Row | Problem]:
    """A bad row comes as a Problem, and reading goes on. A file that cannot be read further raises BadFile."""
    return rows_of(_read(source, expected))


def read_batches(source: Source, expected: Collection[str] = ()) -> Iterator[Batch | Problem]:
    """The same rows, for a reader that takes a column at a time."""
    return batches_of(_read(source, expected))


def is_workbook(source: Source) -> bool:
    return source.signature in WORKBOOK_SIGNATURES


def _read(source: Source, expected: Collection[str]) -> Iterator[Row | Batch | Problem]:
    if not is_workbook(source) and source.signature != PARQUET_SIGNATURE:
        if is_json(source):
            return json_rows(source)
        return table_batches(source, delimited_lines(source, expected), expected)
    if is_capped():
        return _read_natively(source, expected)
    items, read = read_capped(source.name, source.plausible_size, _read_all, replace(source, _reading=None), expected)
    vars(source).update(vars(read))
    return iter(items)


def _read_natively(source: Source, expected: Collection[str]) -> Iterator[Row | Batch | Problem]:
    if source.signature == PARQUET_SIGNATURE:
        return parquet_rows(source)
    from annotate.files.workbook import workbook_lines

    return table_batches(source, map(as_block, batches(workbook_lines(source, expected), _SHEET_BLOCK)), expected)


def _read_all(source: Source, expected: Collection[str]) -> tuple[list[Row | Batch | Problem], Source]:
    return list(_read_natively(source, expected)), replace(source, _reading=None)


def peek(rows: Iterator[Row | Problem], count: int) -> tuple[list[Row], Iterator[Row | Problem]]:
    """The good rows among the first `count`, and the whole stream again."""
    opening = list(islice(rows, count))
    return [row for row in opening if isinstance(row, Row)], chain(opening, rows)


def with_later_rows(
    source: Source, sample: list[Row], read: Callable[[Source], Iterable[Row | Batch | Problem]]
) -> list[Row]:
    """The first rows, and those that show a column which is empty there. Often only part of a file is rated."""
    seen = Counter(name for row in sample for name, cell in row.fields.items() if cell not in ("", None))
    known, later = {name for name in seen if seen[name] >= _ENOUGH}, list[Row]()
    if known.issuperset(source.columns) and not is_json(source):
        return sample

    for row in _beyond(len(sample), read(copy(source)), known):
        if new := [name for name in row.fields.keys() - known if row.fields[name] not in ("", None)]:
            seen.update(new)
            known.update(name for name in new if seen[name] >= _ENOUGH)
            later.append(row)
            if len(later) == 5 * len(sample):
                break
    return sample + later


def _beyond(count: int, items: Iterable[Row | Batch | Problem], known: set[str]) -> Iterator[Row]:
    """The rows after the first `count`, less whole batches that have nothing outside the columns known by then."""
    for batch in batches_of(items):
        if not isinstance(batch, Problem):
            if batch.has_more_than(known):
                yield from map(batch.row, range(count, len(batch.lines)))
            count = max(0, count - len(batch.lines))


def or_refuse(items: Iterable[T | Problem]) -> list[T]:
    """Every item, or BadFile if there is a Problem among them."""
    good: list[T] = []
    problems: list[Problem] = []
    for item in items:
        if isinstance(item, Problem):
            problems.append(item)
        else:
            good.append(item)
    if problems:
        raise BadFile(problems)
    return good


def _readings(problem: Problem) -> list[dict[str, Any]]:
    return problem.readings if isinstance(problem, BadRow) else []


def grouped(rows: Iterable[Row | Problem], name_of: Callable[[dict[str, Any]], str]) -> Iterator[Row | Problem]:
    """One row for each name, in the order first met, whose fields are {"rows": [...]}. They wait on disk meanwhile.

    A group that has lost a row comes as one Problem instead, so that it can only be skipped whole.
    """
    with closing(sqlite3.connect("")) as spool:  # An empty name is a private file that deletes itself.
        spool.execute("CREATE TABLE rows (name TEXT, line INTEGER, fields TEXT)")
        faults: dict[str, Problem] = {}  # By each name that a bad row may have.
        strays: dict[Problem, list[str]] = {}
        for row in rows:
            if isinstance(row, Row):
                values = name_of(row.fields), row.line, json.dumps(row.fields)
                spool.execute("INSERT INTO rows VALUES (?, ?, ?)", values)
            elif names := [name for fields in _readings(row) if (name := name_of(fields))]:
                strays[fault := Problem(row.file, row.line, row.cause, row.remedy, conversation=names[0])] = names
                faults |= {name: fault for name in names if name not in faults}
            else:
                remedy = f"{row.remedy} It cannot be skipped, since any conversation may be the one that loses it."
                raise BadFile.at(row.file, row.line, row.cause, remedy)
        spool.execute("CREATE INDEX by_name ON rows (name)")  # Without it, the join reads every row for each name.
        spoilt = set()
        for name, group in groupby(spool.execute(_GROUPED), itemgetter(0)):
            if name in faults:
                spoilt.add(name)
                yield replace(faults[name], conversation=name)
            else:
                members = list(group)
                yield Row(members[0][1], {"rows": [json.loads(fields) for _, _, fields in members]})
        for fault, names in strays.items():  # Those of conversations that have no good row.
            if spoilt.isdisjoint(names):
                spoilt.add(fault.conversation)
                yield fault
