"""Dropping the database's check of a foreign key."""

from typing import Any

from django.db import migrations, models


class _Unchecked(migrations.AlterField):
    is_last = True

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor != "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)
        elif self.is_last:  # SQLite copies the table, and once does for all.
            # The copy would hand out the keys of deleted rows again, and an import knows its own by their keys.
            table = [to_state.apps.get_model(app_label, self.model_name)._meta.db_table]
            cursor = schema_editor.connection.cursor()
            counters = cursor.execute("SELECT name, seq FROM sqlite_sequence WHERE name = %s", table).fetchall()
            super().database_forwards(app_label, schema_editor, from_state, to_state)
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", table)
            cursor.executemany("INSERT INTO sqlite_sequence VALUES (%s, %s)", counters)


def unchecked(model: str, **keys: dict[str, Any]) -> list[migrations.AlterField]:
    """Takes each key's other arguments."""
    steps = [
        _Unchecked(model, name, models.ForeignKey(on_delete=models.CASCADE, db_constraint=False, **arguments))
        for name, arguments in keys.items()
    ]
    for step in steps[:-1]:
        step.is_last = False
    return [*steps]
