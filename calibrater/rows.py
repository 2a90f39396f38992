"""From what people hold in Python to the files that we read. pandas and NumPy are recognised, and never imported."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from datetime import date
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import UUID

from annotate.files.columns import PLACE, match_columns
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Refusal

Rows = str | PathLike[str] | Iterable[Any]  # A path, a DataFrame, or dicts with a file's columns.
Document = str | PathLike[str] | Mapping[str, Any]  # A path, or what that file would hold.


def is_a(value: Any, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def plain(value: Any) -> Any:
    """As JSON holds it. Whatever means "missing" is None, and a whole number is an int again."""
    if is_a(value, "numpy", "datetime64"):
        value = value.astype("datetime64[us]")  # Nanoseconds would come out as a number.
    if is_a(value, "numpy", "generic") or is_a(value, "numpy", "ndarray"):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, float | Decimal):
        return _number(value)
    if isinstance(value, date | UUID):
        return value.isoformat() if isinstance(value, date) else str(value)
    if isinstance(value, Mapping):
        return {str(plain(name)): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    raise Refusal(f"A value of the type {type(value).__name__} cannot be read. Make it text, or a number.")


def _number(value: float | Decimal) -> int | float | str | None:
    if not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    whole = int(value)
    # A larger float has lost digits, and must not pass for the id that it once was.
    return whole if value == whole and (abs(whole) < 2**53 or isinstance(value, Decimal)) else float(value)


def records(rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for row in _of_frame(rows) if is_a(rows, "pandas", "DataFrame") else rows:
        fields = asdict(row) if is_dataclass(row) and not isinstance(row, type) else row
        if not isinstance(fields, Mapping):
            raise Refusal(f"A row is a {type(row).__name__}. Give a list of dicts, a DataFrame, or a file's path.")
        yield plain(fields)


def _of_frame(frame: Any) -> Iterator[dict[str, Any]]:
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"Two columns are named {repeated[0]!r}. Rename or drop one.")
    levels = {str(name): level for level, name in enumerate(frame.index.names) if name is not None}
    # An index with no name only numbers the rows, unless it holds text and no column holds the ids.
    if not levels and frame.index.inferred_type == "string" and "id" not in match_columns(names, PLACE, {}):
        levels = {"id": 0}
    columns = {name: frame.index.get_level_values(level) for name, level in levels.items()}
    columns |= {name: frame.iloc[:, place] for place, name in enumerate(names)}
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


@contextmanager
def as_file(rows: Rows) -> Iterator[Path]:
    """Row N is line N, so that a message about a line names its row."""
    if isinstance(rows, str | PathLike):
        yield Path(rows)
        return
    with ScratchFolder() as folder:
        with (path := folder / "rows").open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in records(rows))
            file.write("" if file.tell() else "[]")
        yield path
