"""Lines of cells to rows by column name, from CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise

from annotate.files.source import MAX_RECORD_CHARACTERS, Row, Source
from annotate.files.spelling import key, label, quoted
from annotate.files.writing import restore
from annotate.refusals import Problem

Cells = tuple[int, list[str]]  # A line's number and its cells.

HEADER_WITHIN = 30
MAX_COLUMNS = 5_000
_UNNAMED = "column "
_END: Cells = (0, [])
_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
_SEPARATORS = ",;\t|"
_STATED_SEPARATOR = re.compile(r'"?sep=([,;\t|])"?[\r\n]', re.IGNORECASE)

csv.field_size_limit(MAX_RECORD_CHARACTERS)


def table_rows(source: Source, lines: Iterable[Cells], expected: Collection[str]) -> Iterator[Row | Problem]:
    """Drops empty rows. `expected` holds the keys of likely column names, which tell the header from a title."""
    filled = (line for line in lines if any(map(str.strip, line[1])))
    if not (opening := list(islice(filled, HEADER_WITHIN))):
        return
    position = _header_position([cells for _, cells in opening], expected)
    header_line, header = opening[position]
    if position:
        source.note(f"The header is on line {header_line}. What stands above it was ignored.")
    names = source.columns = _column_names(source, header_line, header)
    for (number, cells), following in pairwise(chain(opening[position + 1 :], filled, [_END])):
        if following is _END and _is_total(cells):
            source.note(f"Line {number} is a row of totals, and was ignored.")
        elif len(cells) > len(names) and any(map(str.strip, cells[len(names) :])):
            cause = f"this row has {len(cells)} cells, and the header has {len(names)}"
            yield Problem(source.name, number, cause, "Put quotes around a cell that holds the separator.")
        elif cells != header:  # Files joined end to end repeat it.
            yield Row(number, dict(zip(names, cells, strict=False)))


def _header_position(rows: list[list[str]], expected: Collection[str]) -> int:
    known = [known_names(cells, expected) for cells in rows]
    if max(known) >= 2:
        return known.index(max(known))
    # With little to recognise, it is no lower than the first of the fullest rows.
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    candidates = range(widths.index(max(widths)) + 1)
    return max(candidates, key=lambda row: (known[row], widths[row] >= max(2, max(widths) - 1)))


def _column_names(source: Source, line: int, header: list[str]) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise source.refusal(line, f"it has over {MAX_COLUMNS:,} columns", "Give one value a row.")
    names = [label(cell) or f"{_UNNAMED}{position}" for position, cell in enumerate(header, 1)]
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise source.refusal(line, f"two columns are named {quoted(name)}", "Rename or remove one.")
        seen.add(name.casefold())
    return names


def _is_total(cells: list[str]) -> bool:
    first, *rest = filter(str.strip, cells)
    return len(first) < 20 and key(first) in _TOTALS and not any(map(str.isalpha, "".join(rest)))


def known_names(cells: Sequence[str], expected: Collection[str]) -> int:
    return len({name for cell in cells if len(cell) <= 200 and (name := key(cell)) in expected})


def is_unnamed(column: str) -> bool:
    """Whether the column had no name of its own, like the index that pandas writes."""
    return column.removeprefix(_UNNAMED).isdigit() or column.startswith("Unnamed: ")


def delimited_lines(source: Source, expected: Collection[str]) -> Iterator[Cells]:
    """With whichever separator the file was saved with."""
    stated = _STATED_SEPARATOR.match(source.head)
    separator = stated[1] if stated else max(_SEPARATORS, key=lambda option: _fit(source.head, option, expected))
    source.decimal_comma = separator == ";"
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
