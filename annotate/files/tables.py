"""Lines of cells to rows by column name, from CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, pairwise

from annotate.files.headers import HEADER_WITHIN, UNNAMED, Cells, known_names, read_header
from annotate.files.source import MAX_RECORD_CHARACTERS, BadRow, Row, Source
from annotate.files.spelling import has_decimal_commas, key
from annotate.files.writing import restore
from annotate.refusals import Problem

_END: Cells = (0, [])
_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
_SEPARATORS = ",;\t|"
_STATED_SEPARATOR = re.compile(r'"?sep=([,;\t|])"?[\r\n]', re.IGNORECASE)
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff]")

csv.field_size_limit(MAX_RECORD_CHARACTERS)


def table_rows(source: Source, lines: Iterable[Cells], expected: Collection[str]) -> Iterator[Row | Problem]:
    """Drops empty rows. `expected` holds the keys of likely column names, which tell the header from a title."""
    filled = (line for line in lines if any(map(_VISIBLE.search, line[1])))
    if not (opening := list(islice(filled, HEADER_WITHIN))):
        return
    header = read_header(source, opening, expected)
    names, headers = source.columns, [cells for _, cells in opening[header]]
    is_indexed = len(names) > 1 and names[0] in (f"{UNNAMED}1", "Unnamed: 0")
    for (number, cells), following in pairwise(chain(opening[header.stop :], filled, [_END])):
        if following is _END and _is_total(cells):
            source.note(f"Line {number} is a row of totals, and was ignored.")
        elif len(cells) > len(names) and any(map(str.strip, cells[len(names) :])):
            cause = f"this row has {len(cells)} cells, and the header has {len(names)}"
            from_each_end = [dict(zip(names[::step], cells[::step], strict=False)) for step in (1, -1)]
            from_each_end[1][names[0]] = cells[0]
            yield BadRow(
                source.name, number, cause, "Put quotes around a cell that holds the separator.", from_each_end
            )
        elif is_indexed and cells[0].isdigit() and not any(cells[1:]):
            continue  # An empty row, which pandas numbers like any other.
        elif cells not in headers:  # Files joined end to end repeat the header.
            yield Row(number, dict(zip(names, cells, strict=False)))


def _is_total(cells: list[str]) -> bool:
    first, *rest = filter(str.strip, cells)
    return len(first) < 20 and key(first) in _TOTALS and not any(map(str.isalpha, "".join(rest)))


def is_unnamed(column: str) -> bool:
    """Whether the column had no name of its own, like the index that pandas writes."""
    return column.removeprefix(UNNAMED).isdigit() or column.startswith("Unnamed: ")


def delimited_lines(source: Source, expected: Collection[str]) -> Iterator[Cells]:
    """With whichever separator the file was saved with."""
    stated = _STATED_SEPARATOR.match(source.head)
    separator = stated[1] if stated else max(_SEPARATORS, key=lambda option: _fit(source.head, option, expected))
    sampled = chain.from_iterable(csv.reader(io.StringIO(source.head, newline=""), delimiter=separator))
    source.decimal_comma = has_decimal_commas(islice(sampled, 5_000), usually=separator == ";")
    padded = _is_padded(source.head, separator, expected)
    reader = csv.reader(source.lines(), delimiter=separator, skipinitialspace=padded, strict=True)
    line = 1
    try:
        for cells in reader:
            if not (line == 1 and stated) and not (len(cells) == 1 and cells[0].startswith("```")):
                yield line, [restore(cell) for cell in cells] if "'" in "".join(cells) else cells
            line = reader.line_num + 1
    except csv.Error as error:
        remedy = "Check whether the file was cut short. Inside a quoted cell, write a quotation mark twice."
        raise source.refusal(line, "a quotation mark opens a cell here and does not close it", remedy) from error


def _opening_rows(head: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    return list(islice(filter(None, reader), HEADER_WITHIN))


def _fit(head: str, separator: str, expected: Collection[str]) -> tuple[int, int]:
    """The right separator shows column names that are expected, and rows of one width."""
    rows = [cells for cells in _opening_rows(head, separator) if len(cells) > 1]
    widths = Counter(map(len, rows))
    return max((known_names(cells, expected) for cells in rows), default=0), max(widths.values(), default=0)


def _is_padded(head: str, separator: str, expected: Collection[str]) -> bool:
    """Whether the header has a space after each separator. Otherwise a leading space belongs to its cell."""
    header = max(_opening_rows(head, separator), key=lambda cells: known_names(cells, expected), default=[])
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
