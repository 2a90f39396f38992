from typing import Any

from django.db import migrations, models

_COUNTER = "FROM sqlite_sequence WHERE name = 'scores_storedscore'"


class Unchecked(migrations.AlterField):
    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor != "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)
            return
        # SQLite's copy would hand out the keys of deleted scores again, and an import knows its own by their keys.
        cursor = schema_editor.connection.cursor()
        counters = cursor.execute(f"SELECT name, seq {_COUNTER}").fetchall()
        super().database_forwards(app_label, schema_editor, from_state, to_state)
        cursor.execute(f"DELETE {_COUNTER}")
        cursor.executemany("INSERT INTO sqlite_sequence VALUES (%s, %s)", counters)


class Migration(migrations.Migration):
    dependencies = [("scores", "0003_judges")]

    operations = [
        Unchecked(
            "storedscore",
            "metric",
            models.ForeignKey("scores.metricversion", models.CASCADE, related_name="scores", db_constraint=False),
        )
    ]
