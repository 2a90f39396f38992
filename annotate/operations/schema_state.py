"""Which migrations a database has had."""

from dataclasses import dataclass

from django.db import connections, router
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

from annotate.refusals import Refusal


class SchemaState:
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
