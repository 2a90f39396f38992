"""Storing one model on a path that people wait for. `save` spends most of its time building its statement anew.

Unlike `save`, these send no signal, and take a foreign key only as its `_id` stands.
"""

from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Field, Model

from annotate.kit.database import fetch


def add(row: Model) -> None:
    """Inserts it, and gives it its `id`."""
    table, columns, fields = _layout(type(row))
    statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))}) RETURNING id"
    ((row.pk,),) = fetch(statement, *_values(row, fields))
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def change(row: Model, **values: Any) -> None:
    """Sets these fields, and stores just them."""
    for name, value in values.items():
        setattr(row, name, value)
    table, columns, fields = _layout(type(row), *values)
    statement = f"UPDATE {table} SET {', '.join(f'{column} = %s' for column in columns)} WHERE id = %s"
    with connection.cursor() as cursor:
        cursor.execute(statement, [*_values(row, fields), row.pk])


@cache
def _layout(model: type[Model], *names: str) -> tuple[str, list[str], list[Field]]:
    """With no names: every field but the key."""
    every = {field.name: field for field in model._meta.concrete_fields if not field.primary_key}
    fields = [every[name] for name in names or every]
    return model._meta.db_table, [f'"{field.column}"' for field in fields], fields


def _values(row: Model, fields: list[Field]) -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]  # `connection` would look it up again at every use.
    return [field.get_db_prep_save(getattr(row, field.attname), database) for field in fields]
