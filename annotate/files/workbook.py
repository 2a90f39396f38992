"""The sheets of an XLSX, XLS or ODS workbook, as lines of text cells."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import reduce
from itertools import count, islice
from typing import Any, NamedTuple
from xml.parsers import expat

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from annotate.files import writing
from annotate.files.headers import HEADER_WITHIN, Cells, known_names
from annotate.files.source import CHUNK, MB, Source
from annotate.files.spelling import label, storable

Merged = list[tuple[tuple[int, int], tuple[int, int]]]  # Each range's first and last cell, as row and column from 0.

MAX_WORKBOOK_BYTES = 1_000 * MB  # After unpacking. A sheet is held in memory whole.
MAX_SHEET_CELLS = 30_000_000
_SAMPLE_ROWS = 10  # A sheet no longer than this may be an example, beside the real table.
_CELL_COLUMN = re.compile(rb' r="([A-Z]{1,7})\d')
_DAMAGE = CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, RuntimeError, OSError, ValueError
_ROW_NUMBER = re.compile(rb' r="[A-Z]*(\d{1,10})"')


class _Likelihood(NamedTuple):
    known_names: int
    is_visible: bool
    rows: int


def workbook_lines(source: Source, expected: Collection[str]) -> Iterator[Cells]:
    """The sheet that was asked for, or the one with the likeliest header and those that continue it."""
    try:
        _check_size(source)
        with source.path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for name in _chosen_sheets(source, workbook, expected):
            sheet = workbook.get_sheet_by_name(name)
            merged = sheet.merged_cell_ranges
            yield from _filled_down(sheet, _merged_in_ods(source, name) if merged is None else merged)
    except _DAMAGE as error:
        remedy = "Save it as XLSX with no password, or as CSV. Unpack a ZIP of other files first."
        raise source.refusal(None, "it cannot be read as a workbook", remedy) from error


def _chosen_sheets(source: Source, workbook: CalamineWorkbook, expected: Collection[str]) -> list[str]:
    names = workbook.sheet_names
    if source.sheet and source.sheet not in names:
        raise source.refusal(None, f"it has no sheet named {source.sheet!r}", f"Choose from {', '.join(names)}.")
    if source.sheet or len(names) < 2:
        return [source.sheet] if source.sheet else names
    if not (sheets := dict(_likelihoods(workbook, expected))):
        return []
    chosen = [best := max(sheets, key=sheets.__getitem__)]
    for number in count(2):  # Only a full sheet is continued. A copy of any sheet has such a name too.
        if sheets[chosen[-1]].rows <= writing.SHEET_ROWS or f"{best} ({number})" not in sheets:
            break
        chosen.append(f"{best} ({number})")
    others = [name for name in sheets if name not in chosen]
    if rivals := [name for name in others if _rivals(sheets[name], sheets[best])]:
        cause = f"only the sheet {best} would be read, though the table may be in {' or '.join(rivals[:10])}"
        source.ask("sheet", None, cause, "Choose the sheet, or import each in turn (--sheet NAME).")
    if others:
        source.note(f"Read the sheet {best}. Ignored sheets: {', '.join(others)}.")
    return chosen


def _likelihoods(workbook: CalamineWorkbook, expected: Collection[str]) -> Iterator[tuple[str, _Likelihood]]:
    for about in workbook.sheets_metadata:
        sheet = workbook.get_sheet_by_name(about.name)
        if known := [known_names(cells, expected) for _, cells in islice(_lines(sheet), HEADER_WITHIN)]:
            yield about.name, _Likelihood(max(known), about.visible == SheetVisibleEnum.Visible, sheet.height)


def _rivals(other: _Likelihood, best: _Likelihood) -> bool:
    is_as_likely = other.known_names == best.known_names and other.rows > 1
    dwarfs = best.rows <= _SAMPLE_ROWS and other.rows > max(_SAMPLE_ROWS, 3 * best.rows)
    return other.is_visible and (is_as_likely or dwarfs or not best.is_visible)


def _lines(sheet: CalamineSheet) -> Iterator[Cells]:
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, [_text(cell) for cell in cells]


def _filled_down(sheet: CalamineSheet, merged: Merged) -> Iterator[Cells]:
    """A merged cell's value is stored in its first row, and meant for each. A row with no cell of its own is empty."""
    starting = defaultdict(list)
    for (top, left), (bottom, _) in merged:
        starting[top + 1].append((left - (sheet.start or (0, 0))[1], bottom + 1))
    spanning: dict[int, tuple[int, str]] = {}  # By column: the last line, and the value.
    for number, cells in _lines(sheet):
        spanning = {column: span for column, span in spanning.items() if span[0] >= number}
        if any(cells):
            for column, (_, value) in spanning.items():
                cells[column] = value
        spanning |= {
            column: (end, cells[column]) for column, end in starting.pop(number, ()) if 0 <= column < len(cells)
        }
        yield number, cells


def _merged_in_ods(source: Source, sheet: str) -> Merged:
    """calamine gives them only for Excel's formats."""
    merged: Merged = []
    table, row, next_row, column = "", 0, 0, 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal table, row, next_row, column
        if tag == "table:table":
            table, next_row = attributes.get("table:name", ""), 0
        elif tag == "table:table-row":
            row, next_row, column = next_row, next_row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if table == sheet and (rows := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                merged.append(((row, column), (row + rows - 1, column)))
            column += int(attributes.get("table:number-columns-repeated", 1))

    if any(member.filename == "content.xml" for member in source.members):
        parser = expat.ParserCreate()
        parser.StartElementHandler = enter
        with zipfile.ZipFile(source.path) as archive, archive.open("content.xml") as content:
            parser.ParseFile(content)
    return merged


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
