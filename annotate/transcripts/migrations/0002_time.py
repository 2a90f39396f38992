from typing import Any

import django.utils.timezone
from django.db import migrations, models

from ._older_rows import fill_time


def fill(apps: Any, schema_editor: Any) -> None:
    fill_time(apps.get_model("transcripts", "Transcript").objects.all())


class Migration(migrations.Migration):
    dependencies = [("transcripts", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="transcript",
            name="time",
            field=models.DateTimeField(
                default=django.utils.timezone.now, help_text="When it took place, or else when it was stored."
            ),
        ),
        migrations.AddField(
            model_name="transcript",
            name="continues",
            field=models.CharField(blank=True, help_text="The id of the conversation that it resumes.", max_length=255),
        ),
        migrations.AddIndex(
            model_name="transcript", index=models.Index(fields=["project", "time"], name="transcripts_by_time")
        ),
        migrations.AddIndex(
            model_name="transcript",
            index=models.Index(
                condition=models.Q(("continues__gt", "")), fields=["project", "continues"], name="transcripts_resumed"
            ),
        ),
        migrations.AddIndex(
            model_name="transcript", index=models.Index(fields=["project", "id"], name="transcripts_in_order")
        ),
        migrations.CreateModel(
            name="Expired",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "position",
                    models.BigIntegerField(help_text="It stands for the conversation's id, which is not kept."),
                ),
                ("sha256", models.CharField(max_length=64)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
            options={
                "db_table": "transcripts_expired",
                "indexes": [models.Index(fields=["project", "position"], name="expired_by_position")],
            },
        ),
        # Last, since PostgreSQL alters no table that has rows waiting for a constraint's check.
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
