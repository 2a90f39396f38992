"""The sheets of an XLSX, XLS or ODS workbook, as lines of text cells."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from annotate.files.capped import is_capped, read_capped
from annotate.files.source import CHUNK, MB, Source
from annotate.files.spelling import label, storable
from annotate.files.tables import HEADER_WITHIN, Cells, known_names

MAX_WORKBOOK_BYTES = 1_000 * MB  # After unpacking. A sheet is held in memory whole.
MAX_SHEET_CELLS = 30_000_000
_CELL_COLUMN = re.compile(rb' r="([A-Z]{1,7})\d')
_ROW_NUMBER = re.compile(rb' r="[A-Z]*(\d{1,10})"')


def workbook_lines(source: Source, expected: Collection[str]) -> Iterator[Cells]:
    """The sheet that was asked for, or the one with the likeliest header and those that continue it."""
    if is_capped():
        return _sheet_lines(source, expected)
    opened = replace(source, _reading=None)
    lines, source.notes[:] = read_capped(source.name, source.plausible_size, _lines_and_notes, opened, expected)
    return iter(lines)


def _lines_and_notes(source: Source, expected: Collection[str]) -> tuple[list[Cells], list[str]]:
    return list(_sheet_lines(source, expected)), source.notes


def _sheet_lines(source: Source, expected: Collection[str]) -> Iterator[Cells]:
    try:
        _check_size(source)
        with source.path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for name in _chosen_sheets(source, workbook, expected):
            yield from _lines(workbook, name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
        remedy = "Save it as XLSX with no password, or as CSV. Unpack a ZIP of other files first."
        raise source.refusal(None, "it cannot be read as a workbook", remedy) from error


def _chosen_sheets(source: Source, workbook: CalamineWorkbook, expected: Collection[str]) -> list[str]:
    names = workbook.sheet_names
    if source.sheet and source.sheet not in names:
        raise source.refusal(None, f"it has no sheet named {source.sheet!r}", f"Choose from {', '.join(names)}.")
    if source.sheet or len(names) < 2:
        return [source.sheet] if source.sheet else names
    openings = {name: [cells for _, cells in islice(_lines(workbook, name), HEADER_WITHIN)] for name in names}
    filled = {name: rows for name, rows in openings.items() if rows}
    best = max(filled, key=lambda name: max(known_names(cells, expected) for cells in filled[name]), default=names[0])
    chosen = [name for name in filled if re.fullmatch(rf"{re.escape(best)}( \(\d+\))?", name)]
    if others := [name for name in filled if name not in chosen]:
        source.note(f"Read the sheet {best}. Ignored sheets: {', '.join(others)}.")
    return chosen


def _lines(workbook: CalamineWorkbook, name: str) -> Iterator[Cells]:
    sheet = workbook.get_sheet_by_name(name)
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        # A sheet keeps 15 digits. Showing a longer number as the sheet does lets a rounded id be recognised.
        return f"{cell:.14E}" if abs(cell) >= 1e15 else label(cell)
    return storable(str(cell))


def _check_size(source: Source) -> None:
    if max(source.size, sum(member.file_size for member in source.members)) > MAX_WORKBOOK_BYTES:
        raise source.refusal(None, f"the workbook unpacks to over {MAX_WORKBOOK_BYTES // MB:,} MB", "Save it as CSV.")
    # The reader allocates every cell up to the farthest, so one stray cell can ask for all of memory.
    for member in source.members:
        if member.filename.startswith("xl/worksheets/") and _span(source, member) > MAX_SHEET_CELLS:
            remedy = "Delete stray cells far from the table, or save it as CSV."
            raise source.refusal(None, f"a sheet spans over {MAX_SHEET_CELLS:,} cells", remedy)


def _span(source: Source, member: zipfile.ZipInfo) -> int:
    rows = columns = 0
    with zipfile.ZipFile(source.path) as archive, archive.open(member) as sheet:
        chunk = b""
        while more := sheet.read(CHUNK):
            chunk = chunk[-32:] + more
            if b' t="e"' in chunk:
                source.note("Cells that hold an error, such as #DIV/0!, were read as empty.")
            rows = max([rows, *map(int, set(_ROW_NUMBER.findall(chunk)))])
            columns = max([columns, *map(_column_number, set(_CELL_COLUMN.findall(chunk)))])
    return rows * columns


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)
