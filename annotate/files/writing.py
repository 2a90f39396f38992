"""Rows to CSV, JSON Lines or XLSX, as a stream of bytes. Text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TextIO

from pydantic_core import to_json

from annotate.files.source import CHUNK
from annotate.kit.batches import batches
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Refusal

Rows = Iterable[Sequence[Any]]

SHEET_ROWS = 1_048_575  # Under the header.
CELL_CHARACTERS = 32_767
_AS_JSON = dict, list, bool
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SUSPECT = frozenset("'=+-@\t\r")  # What that can start with.
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?", re.ASCII)


def write_csv(rows: Rows, file: TextIO) -> None:
    """Lines end in LF. None is an empty cell."""
    to_text = SimpleNamespace(write=str)  # So that `writerow` returns the line.
    plain = csv.writer(to_text, lineterminator="\n")
    # Before Python 3.13, a cell with a bare CR is quoted only if lines end in one.
    quoting = csv.writer(to_text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = [
            (_defuse(cell) if cell[:1] in _SUSPECT else cell) if isinstance(cell, str) else _plain(cell) for cell in row
        ]
        line = plain.writerow(cells)
        file.write(quoting.writerow(cells) if "\r" in line else line)


def _defuse(cell: str) -> str:
    """Keeps a spreadsheet from running a CSV cell as a formula, in a way that `restore` undoes exactly."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def restore(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _plain(cell: Any) -> Any:
    if isinstance(cell, _AS_JSON):
        return to_json(cell).decode()
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def json_line(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null") + b"\n"


def _csv_chunks(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    yield f"{','.join(columns)}\n".encode()
    for batch in batches(rows, 500):
        text = io.StringIO()
        write_csv(batch, text)
        yield text.getvalue().encode()


def _jsonl_chunks(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    for batch in batches(rows, 500):
        yield b"".join(json_line(dict(zip(columns, row, strict=True))) for row in batch)


def _xlsx_chunks(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    """Rows beyond what a sheet holds go on to the sheets `data (2)`, `data (3)` and so on."""
    import xlsxwriter

    with ScratchFolder() as folder:
        path = folder / "export.xlsx"
        try:
            with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as workbook:
                _write_sheets(workbook, columns, rows)
        except (OSError, xlsxwriter.exceptions.FileCreateError) as error:
            raise Refusal(f"The workbook cannot be written ({error}). Make room in {folder.parents[1]}.") from error
        with path.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK), b"")


def _write_sheets(workbook: Any, columns: Sequence[str], rows: Rows) -> None:
    sheet = _add_sheet(workbook, "data", columns)
    for number, row in enumerate(rows):
        filled, position = divmod(number, SHEET_ROWS)
        if filled and not position:
            sheet = _add_sheet(workbook, f"data ({filled + 1})", columns)
        _write_cells(sheet, position + 1, row)


def _add_sheet(workbook: Any, name: str, columns: Sequence[str]) -> Any:
    sheet = workbook.add_worksheet(name)
    sheet.set_column(0, len(columns) - 1, 20)
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, columns, workbook.add_format({"bold": True}))
    return sheet


def _write_cells(sheet: Any, position: int, row: Sequence[Any]) -> None:
    for column, cell in enumerate(map(_plain, row)):
        if isinstance(cell, str) and len(cell) > CELL_CHARACTERS:
            raise Refusal(
                f"A text of {row[0]} is over the {CELL_CHARACTERS:,} characters that a spreadsheet's cell holds. "
                "Export as CSV or JSON Lines."
            )
        if isinstance(cell, int | float):
            sheet.write_number(position, column, cell)
        elif cell:
            sheet.write_string(position, column, cell)


class TableWriter(NamedTuple):
    title: str
    media_type: str
    chunks: Callable[[Sequence[str], Rows], Iterator[bytes]]


WRITERS = {
    "csv": TableWriter("CSV", "text/csv; charset=utf-8", _csv_chunks),
    "jsonl": TableWriter("JSON Lines", "application/jsonl; charset=utf-8", _jsonl_chunks),
    "xlsx": TableWriter("XLSX", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", _xlsx_chunks),
}
