"""Using the database without holding others up: compiled queries, bulk and paced writes, and snapshots."""

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from inspect import signature
from itertools import chain
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db.models import BooleanField, FloatField, Func, Model, QuerySet

from annotate.kit.batches import batches

M = TypeVar("M", bound=Model)

BATCH = 10_000
# SQLite has one write lock and no queue for it: a waiting writer polls, at most 25 ms apart for its first 128 ms.
# Transactions back to back could keep it out for the whole job, so the job stands aside for longer than one poll.
SECONDS_HELD = 0.1
SECONDS_ASIDE = 0.03
_FIRST_STAND_IN = 2_000_000_000
_ROWS_A_STATEMENT = 200


class PreparedQuery(Generic[M]):
    """A query that the ORM compiles once, since building one takes ten times as long as running it.

    Wraps a function from whole numbers to a queryset. It may only compare with them, and not branch on them.
    """

    def __init__(self, build: Callable[..., QuerySet[M, Any]]) -> None:
        self._build = build

    def all(self, *numbers: int) -> list[M]:
        """Each model has the query's annotations too."""
        compiler, converters, fields, annotations = self._reader
        found = []
        for row in compiler.apply_converters(self.rows(*numbers), converters):
            found.append(each := compiler.query.model.from_db(DEFAULT_DB_ALIAS, fields, row[: len(fields)]))
            vars(each).update(zip(annotations, row[len(fields) :], strict=True))
        return found

    def first(self, *numbers: int) -> M | None:
        return next(iter(self.all(*numbers)), None)

    def rows(self, *numbers: int) -> list[tuple[Any, ...]]:
        """For values_list. Values come as the database gives them, so choose numbers and text."""
        return fetch(self._compiled[1], *self._parameters(numbers))

    @cached_property
    def _compiled(self) -> tuple[Any, str, tuple[Any, ...]]:
        count = len(signature(self._build).parameters)
        queryset = self._build(*range(_FIRST_STAND_IN, _FIRST_STAND_IN + count))
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        return compiler, *compiler.as_sql()

    @cached_property
    def _reader(self) -> tuple[Any, Any, list[str], list[str]]:
        compiler = self._compiled[0]
        columns = [column for column, _, _ in compiler.select]
        fields = [columns[index].target.attname for index in compiler.klass_info["select_fields"]]
        return compiler, compiler.get_converters(columns), fields, list(compiler.annotation_col_map)

    def _parameters(self, numbers: tuple[int, ...]) -> list[Any]:
        # A number too large for any column, as an address may hold, matches nothing.
        actual = {stand_in: min(number, 2**63 - 1) for stand_in, number in enumerate(numbers, _FIRST_STAND_IN)}
        return [actual.get(each, each) for each in self._compiled[2]]


# Plain SQL for what is done by the thousand, where the ORM's work on each row would be most of the time.


def insert_rows(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]], **shared: Any) -> None:
    """Inserts values that are ready for the database, in order. Other columns are `shared`, or take their defaults."""
    rest = {
        field.attname: field.get_db_prep_save(shared.get(field.attname, field.get_default()), connection)
        for field in model._meta.concrete_fields
        if field.attname not in columns and not field.primary_key
    }
    table = f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, [*rest, *columns]))})"
    same = tuple(rest.values())
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            same = tuple(str(value) if isinstance(value, datetime) else value for value in same)
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row((*same, *row))
            return
        for batch in batches(rows, _ROWS_A_STATEMENT):
            values = ", ".join([f"({', '.join('?' * len(columns))})"] * len(batch))
            statement = f"INSERT INTO {table} SELECT {'?, ' * len(same)}* FROM (VALUES {values})"
            # Past Django, whose search for its own marks takes half as long as the insert.
            connection.connection.execute(statement, [*same, *chain.from_iterable(batch)])


def among(values: Collection[int] | Collection[str]) -> tuple[str, str]:
    """What follows a column's name to match any of these, and its one parameter. There may be many thousands."""
    if connection.vendor == "sqlite":
        return "IN (SELECT value FROM json_each(%s))", json.dumps(list(values))
    # As an array's text, which the server takes for the column's type.
    texts = (str(value).replace("\\", "\\\\").replace('"', '\\"') for value in values)
    return "= ANY(%s)", '{"' + '","'.join(texts) + '"}' if values else "{}"


class Among(Func):
    """A filter that means `field__in=values`, for a tenth of the work where they are many."""

    output_field = BooleanField()

    def __init__(self, field: str, values: Collection[int] | Collection[str]) -> None:
        super().__init__(field)
        self._values = values

    def as_sql(self, compiler: Any, *arguments: Any, **extra: Any) -> Any:
        (column, _), (matches, wanted) = compiler.compile(self.source_expressions[0]), among(self._values)
        return f"{column} {matches}", [wanted]


def fetch(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall()


class Pacer:
    """Lets raters' writes in between the transactions of a long job."""

    def __init__(self) -> None:
        self._held = self._ended = 0.0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._held > SECONDS_HELD and connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(max(0, self._ended + SECONDS_ASIDE - time.monotonic()))
            self._held = 0.0
        started = time.monotonic()
        with transaction.atomic():
            if connection.vendor == "postgresql":
                # Its statistics lag behind a table that is being filled, so each batch would read all before it.
                # A scan that cannot be avoided then looks costly enough to compile.
                connection.cursor().execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
            yield
        self._ended = time.monotonic()
        self._held += self._ended - started


class Epoch(Func):
    """Seconds since 1970, worked out by the database, since making a million datetimes is slow."""

    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) AS double precision)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="((julianday(%(expressions)s) - 2440587.5) * 86400.0)")


@contextmanager
def snapshot() -> Iterator[None]:
    """Every query inside sees the same data, and holds up no writer. Write nothing inside it."""
    connection.ensure_connection()
    if connection.in_atomic_block or (connection.vendor == "sqlite" and connection.connection.in_transaction):
        yield
    elif connection.vendor == "sqlite":
        # `atomic` would take the write lock, and raters could not save until the reading was done.
        connection.cursor().execute("BEGIN DEFERRED")
        try:
            with closing_cursors():
                yield
        finally:
            connection.cursor().execute("ROLLBACK")
    else:
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            connection.cursor().execute("SET LOCAL cursor_tuple_fraction = 1")  # A `stream` is read to its end.
            yield


@contextmanager
def closing_cursors() -> Iterator[None]:
    """An error can leave rows half read, for as long as its traceback lives.

    On SQLite that keeps the connection in the past: it sees no new row, cannot write, and holds deleted text on disk.
    """
    cursors, wrappers = WeakSet[Any](), connection.execute_wrappers

    def note(execute: Callable[..., Any], statement: str, parameters: Any, many: bool, context: dict[str, Any]) -> Any:
        if isinstance(cursor := context["cursor"].cursor, sqlite3.Cursor):
            cursors.add(cursor)
        return execute(statement, parameters, many, context)

    wrappers.append(note)
    try:
        yield
    finally:
        wrappers.remove(note)
        for cursor in cursors:
            with suppress(sqlite3.ProgrammingError):  # Its connection is closed.
                cursor.close()


def stream(rows: QuerySet) -> Iterator[Any]:
    return rows.iterator(chunk_size=BATCH)


def plain_batches(rows: QuerySet, size: int = BATCH) -> Iterator[list[tuple[Any, ...]]]:
    """For values_list, with no work on each row. Values come as the database gives them, so choose numbers and text."""
    with connection.chunked_cursor() as cursor:
        cursor.execute(*rows.query.sql_with_params())
        yield from iter(lambda: cursor.fetchmany(size), [])
