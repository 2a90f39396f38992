"""Deleting rows by the thousand, in plain SQL that follows the models' keys. No row is loaded, and no signal sent."""

import time
from collections.abc import Callable, Collection, Iterator

from django.db import connection
from django.db.models import CASCADE, SET_NULL, Model, QuerySet
from django.db.models.deletion import get_candidate_relations_to_delete

from annotate.kit.database import SECONDS_HELD, Pacer, among

MOST_AT_ONCE = 2000


def delete_rows(model: type[Model], pks: Collection[int]) -> None:
    """With all that goes with them, in the caller's transaction."""
    chosen, parameter = among(pks)
    with connection.cursor() as cursor:
        for statement in _statements(model, f'"{model._meta.pk.column}" {chosen}', chosen):
            cursor.execute(statement, [parameter])


def _statements(model: type[Model], condition: str, keys: str) -> Iterator[str]:
    """`condition` picks the rows, and `keys` follows any column that points to them."""
    for relation in get_candidate_relations_to_delete(model._meta):
        key = relation.field  # type: ignore[attr-defined]
        table, pointing = key.model._meta.db_table, f'"{key.column}" {keys}'
        if key.remote_field.on_delete is CASCADE:
            own = f'IN (SELECT "{key.model._meta.pk.column}" FROM {table} WHERE {pointing})'
            yield from _statements(key.model, pointing, own)
        elif key.remote_field.on_delete is SET_NULL:
            yield f'UPDATE {table} SET "{key.column}" = NULL WHERE {pointing}'
    yield f"DELETE FROM {model._meta.db_table} WHERE {condition}"


def erase(rows: QuerySet, progress: Callable[[int], None] = lambda done: None) -> None:
    """In transactions so short that raters never wait. One row may be a file, or take a thousand others with it.

    Order the rows by primary key where an index has them so, since each batch can then start where the last one ended.
    """
    pacer, size, done, left = Pacer(), 2, 0, rows
    while pks := list(left.values_list("pk", flat=True)[:size]):
        with pacer.transaction():
            started = time.perf_counter()
            delete_rows(rows.model, pks)
            working = time.perf_counter() - started
        # Just long enough for the pacer to stand aside after it. On a slow disk, smaller batches would gain nothing.
        factor = min(8, max(1.1 * SECONDS_HELD / (time.perf_counter() - started), SECONDS_HELD / 4 / working))
        size = max(1, min(int(size * factor), MOST_AT_ONCE))
        left = rows.filter(pk__gt=pks[-1]) if rows.ordered else rows
        progress(done := done + len(pks))
