"""Lines of cells to rows by column name, from CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

from annotate.files.batch import Batch, TableRows
from annotate.files.headers import HEADER_WITHIN, UNNAMED, Cells, known_names, read_header
from annotate.files.json_rows import LINE_END
from annotate.files.source import BLOCK_CHARACTERS, MAX_RECORD_CHARACTERS, BadRow, Source
from annotate.files.spelling import has_decimal_commas, key
from annotate.files.writing import restore
from annotate.refusals import Problem

Block = tuple[Sequence[int], Sequence[list[str]]]  # The numbers of some lines, and the cells of each.

_AT_A_TIME = 50  # Rows, each of which may be huge.
_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
_SEPARATORS = ",;\t|"
_STATED_SEPARATOR = re.compile(r'"?sep=([,;\t|])"?[\r\n]', re.IGNORECASE)
_DEFUSED = re.compile(r"'[=+\-@\t\r]")
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff]")

csv.field_size_limit(MAX_RECORD_CHARACTERS)


def table_batches(source: Source, blocks: Iterator[Block], expected: Collection[str]) -> Iterator[Batch | Problem]:
    """Drops empty rows. `expected` holds the keys of likely column names, which tell the header from a title."""
    opening: list[Cells] = []
    while len(opening) < HEADER_WITHIN and (block := next(blocks, None)):
        opening += _filled(block)
    if not opening:
        return
    header = read_header(source, opening[:HEADER_WITHIN], expected)
    names, headers, total = source.columns, [cells for _, cells in opening[header]], list[Cells]()
    for block in chain([as_block(opening[header.stop :])], blocks):
        if not total and _is_tidy(batch := TableRows(names, *block), headers):
            yield batch
            continue
        lines = total + _filled(block)
        total = [lines.pop()] if lines and _is_total(lines[-1][1]) else []  # It is one only if no row follows.
        yield from _sifted(source, names, headers, lines)
    for number, _ in total:
        source.note(f"Line {number} is a row of totals, and was ignored.")


def as_block(lines: Sequence[Cells]) -> Block:
    return [number for number, _ in lines], [cells for _, cells in lines]


def _filled(block: Block) -> list[Cells]:
    return [(number, cells) for number, cells in zip(*block, strict=True) if any(map(_VISIBLE.search, cells))]


def _is_tidy(batch: TableRows, headers: list[list[str]]) -> bool:
    """Whether no row needs a closer look. One that begins with a visible character of ASCII is not empty."""
    names, firsts = batch.names, batch.column(batch.names[0])
    return (
        bool(firsts)
        and all(firsts)
        and min(firsts) >= "!"
        and max(firsts) < "~"
        and max(map(len, batch.cells)) <= len(names)
        and not any(header[0] in firsts for header in headers)
        and not (_is_indexed(names) and not all(batch.column(names[1])))
        and not _is_total(batch.cells[-1])
    )


def _is_indexed(names: Sequence[str]) -> bool:
    return len(names) > 1 and names[0] in (f"{UNNAMED}1", "Unnamed: 0")


def _sifted(
    source: Source, names: list[str], headers: list[list[str]], lines: list[Cells]
) -> Iterator[Batch | Problem]:
    is_indexed, kept = _is_indexed(names), list[Cells]()
    for number, cells in lines:
        if len(cells) > len(names) and any(map(str.strip, cells[len(names) :])):
            if kept:
                yield TableRows(names, *as_block(kept))
            cause, kept = f"this row has {len(cells)} cells, and the header has {len(names)}", []
            from_each_end = [dict(zip(names[::step], cells[::step], strict=False)) for step in (1, -1)]
            from_each_end[1][names[0]] = cells[0]
            yield BadRow(
                source.name, number, cause, "Put quotes around a cell that holds the separator.", from_each_end
            )
        elif is_indexed and cells[0].isdigit() and not any(cells[1:]):
            continue  # An empty row, which pandas numbers like any other.
        elif cells not in headers:  # Files joined end to end repeat the header.
            kept.append((number, cells))
    if kept:
        yield TableRows(names, *as_block(kept))


def _is_total(cells: list[str]) -> bool:
    first, *rest = filter(str.strip, cells)
    return len(first) < 20 and key(first) in _TOTALS and not any(map(str.isalpha, "".join(rest)))


def is_unnamed(column: str) -> bool:
    """Whether the column had no name of its own, like the index that pandas writes."""
    return column.removeprefix(UNNAMED).isdigit() or column.startswith("Unnamed: ")


def delimited_lines(source: Source, expected: Collection[str]) -> Iterator[Block]:
    """A block at a time, with whichever separator the file was saved with."""
    stated = _STATED_SEPARATOR.match(source.head)
    separator = stated[1] if stated else max(_SEPARATORS, key=lambda option: _fit(source.head, option, expected))
    sampled = chain.from_iterable(csv.reader(io.StringIO(source.head, newline=""), delimiter=separator))
    source.decimal_comma = has_decimal_commas(islice(sampled, 5_000), usually=separator == ";")
    padded = _is_padded(source.head, separator, expected)
    reader = csv.reader(source.lines(), delimiter=separator, skipinitialspace=padded, strict=True)
    line, is_done = 1, False
    while not is_done:
        rows, texts, room, fault = list[list[str]](), list[str](), BLOCK_CHARACTERS, None
        while room > 0 and not is_done:
            start = len(rows)
            try:
                rows += islice(reader, _AT_A_TIME)
            except csv.Error as error:
                fault = error
            texts.append("".join(chain.from_iterable(rows[start:])))
            room -= len(texts[-1]) + sum(map(len, rows[start:])) + 10 * _AT_A_TIME
            is_done = len(rows) < start + _AT_A_TIME
        *numbers, line = _starts(rows, line, None if fault else reader.line_num)
        yield _as_meant((numbers, rows), "".join(texts), bool(stated))
    if fault:
        remedy = "Check whether the file was cut short. Inside a quoted cell, write a quotation mark twice."
        raise source.refusal(line, "a quotation mark opens a cell here and does not close it", remedy) from fault


def _starts(rows: list[list[str]], first: int, last: int | None) -> Iterable[int]:
    """The line on which each row starts, and then the line after them all. A quoted cell may hold line ends."""
    if last == first + len(rows) - 1:
        return range(first, last + 2)
    return accumulate((1 + len(LINE_END.findall(" ".join(cells))) for cells in rows), initial=first)


def _as_meant(block: Block, text: str, has_preamble: bool) -> Block:
    """Without the lines that are about the table, and with formulas as they were before we defused them."""
    if "```" in text or (has_preamble and 1 in block[0][:1]):
        lines = [(number, cells) for number, cells in zip(*block, strict=True) if number > 1 or not has_preamble]
        block = as_block([line for line in lines if not (len(line[1]) == 1 and line[1][0].startswith("```"))])
    return (block[0], [list(map(restore, cells)) for cells in block[1]]) if _DEFUSED.search(text) else block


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
