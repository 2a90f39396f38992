"""Bringing the database up to this version, before any command uses it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import gettempdir

import click
from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from filelock import FileLock

from annotate.operations.backups import SchemaState, back_up_before, clear_abandoned_copies
from annotate.refusals import Refusal
from annotate.transcripts.index import index_the_rest, partly_indexed

_ADVISORY_LOCK = 0xCA11B


@contextmanager
def database_for_a_command() -> Iterator[None]:
    """Ready for use, and its failures at any point are messages."""
    try:
        clear_abandoned_copies()
        bring_up_to_date()
        yield
    except (OperationalError, InterfaceError, sqlite3.OperationalError) as error:
        cause = str(error).strip().splitlines()[0]
        if isinstance(error, sqlite3.OperationalError):  # Django wraps its own, so this is an import's staging file.
            raise Refusal(f"A temporary file cannot be used: {cause}. Check the space in {gettempdir()}.") from error
        remedy = "Check that it is running and its disk has room, and DATABASE_URL and CALIBRATER_HOME. Then try again."
        raise Refusal(f"The database cannot be used: {cause}. {remedy}") from error


def bring_up_to_date() -> None:
    with _one_process_at_a_time():
        _migrate(SchemaState())
        for project in partly_indexed():
            click.echo(f"Indexing the transcripts of {project.slug} for search.", err=True)
            index_the_rest(project)


def _migrate(state: SchemaState) -> None:
    state.refuse_if_newer("The database")
    if not state.applied:
        state.create()
    elif state.is_behind:
        click.echo(f"Upgrading the database. It was saved first as {back_up_before('upgrade')}", err=True)
        state.migrate()


@contextmanager
def _one_process_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.HOME / "upgrade.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])
