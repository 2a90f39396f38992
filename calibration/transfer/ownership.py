"""Which tables belong to a project, read from the models themselves, so that a new table is never forgotten."""

from collections import deque
from collections.abc import Sequence
from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from django.apps import apps
from django.db.models import CASCADE, Exists, ForeignKey, Model, OuterRef, QuerySet

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript

# A row of any other table that points to a conversation is somebody's work on it.
BY_PRODUCTS = (
    "transcripts.transcripttext",
    "transcripts.transcriptwords",
    "transcripts.survivor",
    "scores.storedscore",
    "monitoring.watched",
    "monitoring.arrival",
    "intake.ending",
    "intake.span",
)


class Table(NamedTuple):
    model: type[Model]
    to_project: str  # The lookup that leads from a row to its project.

    @property
    def name(self) -> str:
        return table_name(self.model)

    def rows(self, project: Project) -> QuerySet:
        return self.model._base_manager.filter(**{self.to_project: project.pk})


def table_name(model: type[Model]) -> str:
    """Its name in an archive. It follows the table, which stays when a class is renamed or moves to another app."""
    return model._meta.db_table.replace("_", ".", 1)


def keys_of(model: type[Model]) -> list[ForeignKey]:
    return [field for field in model._meta.concrete_fields if isinstance(field, ForeignKey)]


@cache
def project_tables() -> Sequence[Table]:
    """Every table whose rows go when their project does. Each comes after those that it points to."""
    models = apps.get_models(include_auto_created=True)
    paths: dict[type[Model], list[str]] = {Project: []}
    waiting = deque[type[Model]]([Project])
    while waiting:
        owner = waiting.popleft()
        for model in models:
            keys = [
                key for key in keys_of(model) if key.related_model is owner and key.remote_field.on_delete is CASCADE
            ]
            # A key that may be null leads only some of a table's rows to their project.
            if model not in paths and (keys := [key for key in keys if not key.null or owner is Project]):
                paths[model] = [keys[0].name, *paths[owner]]
                waiting.append(model)
    del paths[Project]
    parents = {model: [other for other in paths if other is not model and _points_to(model, other)] for model in paths}
    return [Table(model, "__".join(paths[model])) for model in TopologicalSorter(parents).static_order()]


def work_on_it(*besides: type[Model]) -> list[Exists]:
    """Conditions on a transcript, each for one kind of work."""
    return [
        Exists(table.model._base_manager.filter(**{key.name: OuterRef("pk")}))
        for table in project_tables()
        for key in keys_of(table.model)
        if key.related_model is Transcript and table.name not in BY_PRODUCTS and table.model not in besides
    ]


def _points_to(model: type[Model], other: type[Model]) -> bool:
    return any(key.related_model is other for key in keys_of(model))
