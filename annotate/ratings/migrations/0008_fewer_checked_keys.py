from typing import Any

from django.db import migrations, models

_COUNTER = "FROM sqlite_sequence WHERE name = 'ratings_rating'"


class Unchecked(migrations.AlterField):
    """SQLite copies the table for this. Once does for all three keys."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor != "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)
        elif self.name == "rubric_version":
            # The copy would hand out the keys of deleted ratings again, and an import knows its own by their keys.
            cursor = schema_editor.connection.cursor()
            counters = cursor.execute(f"SELECT name, seq {_COUNTER}").fetchall()
            super().database_forwards(app_label, schema_editor, from_state, to_state)
            cursor.execute(f"DELETE {_COUNTER}")
            cursor.executemany("INSERT INTO sqlite_sequence VALUES (%s, %s)", counters)


def unchecked(name: str, to: str, **options: Any) -> Unchecked:
    return Unchecked("rating", name, models.ForeignKey(to, models.CASCADE, db_constraint=False, **options))


class Migration(migrations.Migration):
    dependencies = [("ratings", "0007_bands")]

    operations = [
        unchecked("project", "accounts.project", related_name="ratings"),
        unchecked("criterion", "rubrics.criterionversion", related_name="ratings"),
        unchecked("rubric_version", "rubrics.rubricversion", related_name="+", db_index=False),
    ]
