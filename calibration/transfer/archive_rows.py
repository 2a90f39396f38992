"""A table's rows as JSON Lines, a column at a time, since work on each value in Python was most of an export."""

import base64
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from json.encoder import encode_basestring_ascii
from typing import Any

from django.db.models import F, Field, QuerySet, TextField
from django.db.models.functions import Cast

from annotate.jobs.models import Chunk
from annotate.kit.database import plain_batches

_ROWS_AT_ONCE = 200
# The database gives these as text, which spares parsing them only to write them again.
_AS_TEXT = ("JSONField", "DateTimeField", "DateField")


def lines_of(rows: QuerySet, fields: Mapping[str, Field]) -> Iterator[list[str]]:
    """In batches, by primary key. Each line has the `fields` under their names."""
    kinds = [field.get_internal_type() for field in fields.values()]
    chosen = [
        Cast(field.attname, TextField()) if kind in _AS_TEXT else F(field.attname)
        for field, kind in zip(fields.values(), kinds, strict=True)
    ]
    for batch in plain_batches(rows.order_by("pk").values_list(*chosen), 2 if rows.model is Chunk else _ROWS_AT_ONCE):
        parts, varying = list[str](), list[Sequence[object]]()
        for name, kind, values in zip(fields, kinds, zip(*batch, strict=True), strict=True):
            # A value that all rows share is written once, into their pattern. But -0.0 equals 0.0.
            is_shared = values[0] == values[-1] and values.count(values[0]) == len(batch) and kind != "FloatField"
            if is_shared and varying:
                parts.append(f'"{name}": {_encoded(values[:1], kind)[0]}'.replace("%", "%%"))
            else:
                parts.append(f'"{name}": %s')
                varying.append(_encoded(values, kind))
        yield list(map(f"{{{', '.join(parts)}}}\n".__mod__, zip(*varying, strict=True)))


def _encoded(values: Sequence[Any], kind: str) -> Sequence[object]:
    """Each prints as its JSON."""
    if None in values:
        rest = iter(_encoded([value for value in values if value is not None], kind))
        return ["null" if value is None else next(rest) for value in values]
    if not values or kind == "JSONField" or type(values[0]) is int:
        return values
    return _ENCODERS[kind](values)


def _moments(texts: Sequence[str]) -> list[str]:
    if texts[0].endswith("+00"):  # As PostgreSQL writes them. SQLite has them in UTC, and nearly as wanted.
        return [f'"{datetime.fromisoformat(text).isoformat()}"' for text in texts]
    whole = "\n".join(texts).replace(" ", "T").replace("\n", '+00:00"\n"')
    return f'"{whole}+00:00"'.split("\n")


def _in_base64(contents: Sequence[bytes]) -> list[str]:
    return [f'"{base64.b64encode(each).decode()}"' for each in contents]


_ENCODERS: dict[str, Callable[[Sequence[Any]], list[str]]] = {
    "DateTimeField": _moments,
    "BinaryField": _in_base64,
    **dict.fromkeys(["BooleanField", "FloatField"], lambda values: json.dumps(values)[1:-1].split(", ")),
    **dict.fromkeys(
        ["CharField", "SlugField", "TextField", "DateField"], lambda texts: list(map(encode_basestring_ascii, texts))
    ),
}
