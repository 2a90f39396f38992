"""Lines of cells to rows by column name, from CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from annotate.files.batch import Batch, table_batch
from annotate.files.headers import HEADER_WITHIN, UNNAMED, Cells, known_names, read_header
from annotate.files.source import BLOCK_CHARACTERS, MAX_RECORD_CHARACTERS, BadRow, Source
from annotate.files.spelling import has_decimal_commas, key
from annotate.files.writing import restore
from annotate.refusals import Problem

_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
_SEPARATORS = ",;\t|"
_STATED_SEPARATOR = re.compile(r'"?sep=([,;\t|])"?[\r\n]', re.IGNORECASE)
_DEFUSED = re.compile(r"'[=+\-@\t\r]")
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff]")

csv.field_size_limit(MAX_RECORD_CHARACTERS)


def table_batches(
    source: Source, blocks: Iterable[list[Cells]], expected: Collection[str]
) -> Iterator[Batch | Problem]:
    """Drops empty rows. `expected` holds the keys of likely column names, which tell the header from a title."""
    filled, held = map(_filled, blocks), list[Cells]()
    while len(held) < HEADER_WITHIN and (block := next(filled, None)) is not None:
        held += block
    if not held:
        return
    header = read_header(source, held[:HEADER_WITHIN], expected)
    names, headers, opening, held = source.columns, [cells for _, cells in held[header]], held[header.stop :], []
    for block in chain([opening], filled):
        lines = held + block
        held = lines[-1:]  # It may be the last of all.
        yield from _sifted(source, names, headers, lines[:-1])
    if held and _is_total(held[0][1]):
        source.note(f"Line {held[0][0]} is a row of totals, and was ignored.")
    else:
        yield from _sifted(source, names, headers, held)


def _filled(lines: list[Cells]) -> list[Cells]:
    # Most rows begin with a visible character of ASCII, which is quick to tell.
    return [
        line for line in lines if (cells := line[1]) and ("!" <= cells[0] < "~" or any(map(_VISIBLE.search, cells)))
    ]


def _sifted(
    source: Source, names: list[str], headers: list[list[str]], lines: list[Cells]
) -> Iterator[Batch | Problem]:
    width, start = len(names), 0
    if width > 1 and names[0] in (f"{UNNAMED}1", "Unnamed: 0"):  # pandas numbers an empty row like any other.
        lines = [line for line in lines if not line[1][0].isdigit() or any(line[1][1:])]
    lines = [line for line in lines if line[1] not in headers or _spills(line[1], width)]  # Of files joined end to end.
    for at in [at for at, (_, cells) in enumerate(lines) if len(cells) > width and _spills(cells, width)]:
        if start < at:
            yield table_batch(names, lines[start:at])
        (number, cells), start = lines[at], at + 1
        cause = f"this row has {len(cells)} cells, and the header has {width}"
        from_each_end = [dict(zip(names[::step], cells[::step], strict=False)) for step in (1, -1)]
        from_each_end[1][names[0]] = cells[0]
        yield BadRow(source.name, number, cause, "Put quotes around a cell that holds the separator.", from_each_end)
    if start < len(lines):
        yield table_batch(names, lines[start:])


def _spills(cells: list[str], width: int) -> bool:
    return any(map(str.strip, cells[width:]))


def _is_total(cells: list[str]) -> bool:
    first, *rest = filter(str.strip, cells)
    return len(first) < 20 and key(first) in _TOTALS and not any(map(str.isalpha, "".join(rest)))


def is_unnamed(column: str) -> bool:
    """Whether the column had no name of its own, like the index that pandas writes."""
    return column.removeprefix(UNNAMED).isdigit() or column.startswith("Unnamed: ")


def delimited_lines(source: Source, expected: Collection[str]) -> Iterator[list[Cells]]:
    """A block at a time, with whichever separator the file was saved with."""
    stated = _STATED_SEPARATOR.match(source.head)
    separator = stated[1] if stated else max(_SEPARATORS, key=lambda option: _fit(source.head, option, expected))
    sampled = chain.from_iterable(csv.reader(io.StringIO(source.head, newline=""), delimiter=separator))
    source.decimal_comma = has_decimal_commas(islice(sampled, 5_000), usually=separator == ";")
    padded = _is_padded(source.head, separator, expected)
    reader = csv.reader(source.lines(), delimiter=separator, skipinitialspace=padded, strict=True)
    line, block, room = 1, list[Cells](), BLOCK_CHARACTERS
    try:
        for cells in reader:
            text = "".join(cells)
            if not (line == 1 and stated) and not (len(cells) == 1 and text.startswith("```")):
                block.append((line, list(map(restore, cells)) if "'" in text and _DEFUSED.search(text) else cells))
            line = reader.line_num + 1
            if (room := room - len(text) - len(cells) - 20) < 0:
                yield block
                block, room = [], BLOCK_CHARACTERS
        yield block
    except csv.Error as error:
        yield block  # A fault among these comes first.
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
