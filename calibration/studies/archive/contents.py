"""What an archive holds."""

from django.db.models import Field, Model

from annotate.accounts.models import Project
from calibration.studies.ownership import Table, keys_of, project_tables

FORMAT = "calibrater.archive/1"
MANIFEST = "manifest.json"

# Logins, keys and work in progress belong to one server.
_STAY_BEHIND = ("accounts.", "jobs.job", "studies.upload", "scores.endpoint")


def archived_tables() -> list[Table]:
    """The project's tables, less those that stay behind and those whose rows cannot do without them."""
    tables: list[Table] = []
    for table in project_tables():
        present = {Project, table.model, *(earlier.model for earlier in tables)}
        needed = {key.related_model for key in keys_of(table.model) if not key.null}
        if needed <= present and not table.name.startswith(_STAY_BEHIND):
            tables.append(table)
    return tables


def archived_fields(model: type[Model], tables: list[Table]) -> dict[str, Field]:
    """By column, which stays when a field is renamed. A key to something outside, such as a login, is left out."""
    inside = {None, Project, *(table.model for table in tables)}
    fields = model._meta.concrete_fields
    return {str(field.column): field for field in fields if field.related_model in inside and not field.generated}


def member_name(table: Table) -> str:
    return f"tables/{table.name}.jsonl"
