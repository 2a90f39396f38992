"""A table's rows as JSON Lines, a column at a time, since work on each value in Python was most of an export."""

import base64
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from json.encoder import encode_basestring_ascii
from typing import Any

from django.db import connection
from django.db.models import F, Field, QuerySet, TextField
from django.db.models.functions import Cast

from annotate.jobs.models import Chunk

Encoder = Callable[[Any], str]

_ROWS_AT_ONCE = 200


def _moment(text: str) -> str:
    """Both databases give it in UTC, and only PostgreSQL says so."""
    return f'"{text.removesuffix("+00").replace(" ", "T")}+00:00"'


# The database gives these as text, which spares parsing them only to write them again.
_FROM_TEXT: dict[str, Encoder] = {"JSONField": str, "DateTimeField": _moment, "DateField": encode_basestring_ascii}
_ENCODERS: dict[str, Encoder] = {
    **_FROM_TEXT,
    **dict.fromkeys(["CharField", "SlugField", "TextField"], encode_basestring_ascii),
    "BinaryField": lambda content: f'"{base64.b64encode(content).decode()}"',
}


def lines_of(rows: QuerySet, fields: Mapping[str, Field]) -> Iterator[list[str]]:
    """In batches, by primary key. Each line has the `fields` under their names."""
    kinds = [field.get_internal_type() for field in fields.values()]
    columns = [
        Cast(field.attname, TextField()) if kind in _FROM_TEXT else F(field.attname)
        for field, kind in zip(fields.values(), kinds, strict=True)
    ]
    line = "{" + ", ".join(f'"{name}": %s' for name in fields) + "}\n"
    statement, parameters = rows.order_by("pk").values_list(*columns).query.sql_with_params()
    with connection.chunked_cursor() as cursor:
        cursor.execute(statement, parameters)
        while batch := cursor.fetchmany(2 if rows.model is Chunk else _ROWS_AT_ONCE):
            encoded = map(_encoded, zip(*batch, strict=True), kinds)
            yield list(map(line.__mod__, zip(*encoded, strict=True)))


def _encoded(values: Sequence[Any], kind: str) -> list[str]:
    if len(values) > 1 and kind != "FloatField" and values.count(values[0]) == len(values):  # -0.0 equals 0.0.
        return _encoded(values[:1], kind) * len(values)
    if (encode := _ENCODERS.get(kind)) is None:  # Numbers and truth values. It raises on any other kind.
        return json.dumps(values)[1:-1].split(", ")
    if None in values:
        return ["null" if value is None else encode(value) for value in values]
    return list(map(encode, values))
