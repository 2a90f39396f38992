"""Any table or JSON file as a stream of rows. What it is follows from its content, never its name."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, TypeVar

from annotate.files.json_rows import is_json, json_rows
from annotate.files.source import Row, Source
from annotate.files.tables import delimited_lines, table_rows
from annotate.refusals import BadFile, Problem

T = TypeVar("T")

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GROUPED = """
    SELECT first, line, fields FROM rows JOIN (SELECT name, MIN(rowid) AS first FROM rows GROUP BY name) USING (name)
    ORDER BY first, rows.rowid
"""


def read_rows(source: Source, expected: Collection[str] = ()) -> Iterator[Row | Problem]:
    """A bad row comes as a Problem, and reading goes on. A file that cannot be read further raises BadFile."""
    if is_workbook(source):
        from annotate.files.workbook import workbook_lines

        return table_rows(source, workbook_lines(source, expected), expected)
    if is_json(source):
        return json_rows(source)
    return table_rows(source, delimited_lines(source, expected), expected)


def is_workbook(source: Source) -> bool:
    return source.signature in _WORKBOOK_SIGNATURES


def peek(rows: Iterator[Row | Problem], count: int) -> tuple[list[Row], Iterator[Row | Problem]]:
    """The good rows among the first `count`, and the whole stream again."""
    opening = list(islice(rows, count))
    return [row for row in opening if isinstance(row, Row)], chain(opening, rows)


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


def grouped(rows: Iterable[Row | Problem], name_of: Callable[[dict[str, Any]], str]) -> Iterator[Row | Problem]:
    """One row for each name, in the order first met, whose fields are {"rows": [...]}. They wait on disk meanwhile."""
    with closing(sqlite3.connect("")) as spool:  # An empty name is a private file that deletes itself.
        spool.execute("CREATE TABLE rows (name TEXT, line INTEGER, fields TEXT)")
        for row in rows:
            if isinstance(row, Problem):
                yield row
            else:
                values = name_of(row.fields), row.line, json.dumps(row.fields)
                spool.execute("INSERT INTO rows VALUES (?, ?, ?)", values)
        for _, group in groupby(spool.execute(_GROUPED), itemgetter(0)):
            members = list(group)
            yield Row(members[0][1], {"rows": [json.loads(fields) for _, _, fields in members]})
