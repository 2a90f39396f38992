"""The rows of a Parquet file, with their lists and objects."""

from collections.abc import Iterator
from datetime import date, time
from importlib.util import find_spec
from typing import Any

from annotate.files.source import CHUNK, Row, Source
from annotate.files.spelling import storable

_BATCH_ROWS = 200


def parquet_rows(source: Source) -> Iterator[Row]:
    """A row's line is its number."""
    if not find_spec("pyarrow"):
        remedy = "Install it with pip install 'calibrater[parquet]', or save the file as JSON Lines."
        raise source.refusal(None, "it is a Parquet file, and reading those takes an extra", remedy)
    import pyarrow.parquet

    try:
        with source.opened() as file:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=CHUNK, pre_buffer=False)
            source.columns = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
            batches = table.iter_batches(_BATCH_ROWS, columns=source.columns, use_threads=False)
            batches = (batch.cast(pyarrow.schema(map(_coarser, batch.schema)), safe=False) for batch in batches)
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
            for number, row in enumerate(rows, 1):
                if any(value is not None for value in row.values()):
                    yield Row(number, _plain(row))
    except MemoryError:
        raise  # Arrow's own is an ArrowException too.
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise source.refusal(None, "it cannot be read as Parquet", "Save it again, or as JSON Lines.") from error


def _coarser(field: Any) -> Any:
    """With times in microseconds, since Python's hold no nanoseconds."""
    import pyarrow

    kind = field.type
    if pyarrow.types.is_struct(kind):
        return field.with_type(pyarrow.struct(map(_coarser, kind)))
    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        return field.with_type(pyarrow.large_list(_coarser(kind.value_field)))
    if pyarrow.types.is_timestamp(kind):
        return field.with_type(pyarrow.timestamp("us", kind.tz))
    return field.with_type(pyarrow.duration("us")) if pyarrow.types.is_duration(kind) else field


def _plain(value: Any) -> Any:
    """In JSON's types."""
    match value:
        case dict():
            return {storable(str(name)): _plain(item) for name, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case str() | int() | float() | None:
            return storable(value)
        case date() | time():
            return value.isoformat()
        case bytes():  # Some writers do not mark text as text.
            text = value.decode(errors="replace")
            return "[binary]" if "\ufffd" in text else storable(text)
    return str(value)
