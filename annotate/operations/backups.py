"""Backups, and migrating them. Whichever database is in use, a backup is one SQLite file."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, router, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.utils import timezone

from annotate.jobs.blobs import empty_the_log
from annotate.kit.atomic import draft_of
from annotate.kit.batches import batches
from annotate.kit.scratch import ScratchFolder, clear_abandoned
from annotate.refusals import Refusal
from annotate.transcripts.index import index_the_rest, partly_indexed
from annotate.transcripts.migrations._search_index import create_search_index

SCRATCH = "scratch"


def back_up(path: Path) -> None:
    """Copies one moment of the database, while people go on rating. The file appears only when it is whole."""
    if not path.parent.is_dir():
        raise Refusal(f"There is no folder {path.parent}. Create it, or choose another.")
    with draft_of(path) as draft:
        try:
            if connection.vendor == "sqlite":
                connection.cursor().execute("VACUUM INTO %s", [str(draft)])
            else:
                _copy_postgresql_to(draft)
        except DatabaseError as error:
            raise Refusal(f"The backup failed: {error}. Check the space in {path.resolve().parent}.") from error
        draft.chmod(0o600)


def automatic_backups() -> Path:
    return settings.HOME / "backups"


def clear_abandoned_copies() -> None:
    for folder in (None, settings.HOME, automatic_backups()):
        clear_abandoned(folder)


def back_up_before(what: str) -> Path:
    (folder := automatic_backups()).mkdir(mode=0o700, exist_ok=True)
    back_up(path := folder / f"{timezone.now():%Y%m%d-%H%M%S}-before-{what}.sqlite3")
    return path


def restore(path: Path, once_sound: Callable[[], None]) -> None:
    """Replaces everything in the database, in one transaction. `once_sound` is called first, unless it is refused."""
    with ScratchFolder(settings.HOME) as folder:
        with _scratch(copy := Path(shutil.copy(path, folder))):
            _migrate_backup(path)
        once_sound()  # It may make a backup, which on PostgreSQL needs the scratch connection.
        models = SchemaState().models()
        with _scratch(copy), transaction.atomic(), connection.cursor() as cursor:
            for statement in connection.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
                cursor.execute(statement)
            _copy_tables(models, SCRATCH, "default")
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)
    empty_the_log()
    for project in partly_indexed():
        index_the_rest(project)


def _migrate_backup(original: Path) -> None:
    try:
        state = SchemaState(SCRATCH)
        with connections[SCRATCH].cursor() as cursor:
            cursor.execute("PRAGMA quick_check")
            sound = cursor.fetchone() == ("ok",) and ("accounts", "0001_initial") in state.applied
    except DatabaseError:
        sound = False
    if not sound:
        raise Refusal(f"{original} is damaged, or is not a backup. Choose a file that `calibrater backup` wrote.")
    state.refuse_if_newer(str(original))
    state.migrate()


def _copy_postgresql_to(path: Path) -> None:
    with _scratch(path), transaction.atomic():
        connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        source = SchemaState()
        SchemaState(SCRATCH).migrate(to=source.applied)
        with transaction.atomic(using=SCRATCH):
            _copy_tables(source.models(), "default", SCRATCH)


def _copy_tables(models: list[type[Model]], source: str, target: str) -> None:
    # Foreign keys are checked at the commit, so the order of the tables does not matter.
    for model in models:
        holds_files = any(field.get_internal_type() == "BinaryField" for field in model._meta.fields)
        size = 4 if holds_files else 1000
        for batch in batches(model._base_manager.using(source).order_by("pk").iterator(size), size):
            model._base_manager.using(target).bulk_create(batch)


@contextmanager
def _scratch(path: Path) -> Iterator[None]:
    described = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    connections.settings[SCRATCH] = connections.configure_settings(described)["default"]
    try:
        yield
    finally:
        connections[SCRATCH].close()
        del connections[SCRATCH], connections.settings[SCRATCH]


class SchemaState:
    """Which migrations a database has had."""

    def __init__(self, alias: str = "default") -> None:
        self.executor = MigrationExecutor(connections[alias])
        self.graph = self.executor.loader.graph
        self.applied = list(self.executor.loader.applied_migrations)

    @property
    def is_behind(self) -> bool:
        return bool(self.executor.migration_plan(self.graph.leaf_nodes()))

    def refuse_if_newer(self, what: str) -> None:
        if any(migration not in self.graph.nodes for migration in self.applied):
            raise Refusal(f"{what} was made by a newer calibrater than this one. Upgrade calibrater.")

    def models(self) -> list[type[Model]]:
        """The tables as they stand in this database, which may be behind the code."""
        state = self.executor.loader.project_state(self.applied)  # type: ignore[arg-type]
        return state.apps.get_models(include_auto_created=True)

    def create(self) -> None:
        """In an empty database, from the models, since replaying the migrations takes seconds. A test compares the two.

        It is one transaction, so that a start that is killed leaves no half-made database.
        """
        database = self.executor.connection
        with database.constraint_checks_disabled(), transaction.atomic(using=database.alias):
            with database.schema_editor() as editor:
                for model in apps.get_models():
                    editor.create_model(model)
            create_search_index(database)
            self.executor.recorder.ensure_schema()
            rows = self.executor.recorder.migration_qs
            rows.bulk_create(rows.model(app=app, name=name) for app, name in self.graph.nodes)

    def migrate(self, to: list[tuple[str, str]] | None = None) -> None:
        wanted = self.graph.nodes if to is None else to
        plan = self.executor.migration_plan(self.graph.leaf_nodes())
        router.routers.insert(0, only := _OnlyThisDatabase(self.executor.connection.alias))
        try:
            self.executor.migrate([], plan=[step for step in plan if (step[0].app_label, step[0].name) in wanted])
        finally:
            router.routers.remove(only)


@dataclass(frozen=True)
class _OnlyThisDatabase:
    """Without it, a data migration that is run on a backup would read and write the live database."""

    alias: str

    def db_for_read(self, model: type[Model], **hints: object) -> str:
        return self.alias

    db_for_write = db_for_read
