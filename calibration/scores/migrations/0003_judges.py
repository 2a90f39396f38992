import hashlib
import json
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def note_first_judges(apps: Any, schema_editor: Any) -> None:
    """Of endpoints with one model's name, only the first to score was called, so the stored scores are its own."""
    endpoints = apps.get_model("scores", "Endpoint").objects.in_bulk()
    for job in apps.get_model("jobs", "Job").objects.filter(kind="score", state="done").order_by("pk"):
        if used := endpoints.get(job.arguments.get("judge")):
            place = hashlib.sha256(json.dumps([used.kind, used.address, used.description]).encode()).hexdigest()[:16]
            apps.get_model("scores", "Judge").objects.get_or_create(
                project_id=used.project_id, model=used.model or used.name, defaults={"place": place, "number": 1}
            )


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("jobs", "0001_initial"),
        ("scores", "0002_independence"),
    ]

    operations = [
        migrations.AddField(
            model_name="metricversion",
            name="recipes",
            field=models.JSONField(
                default=dict, help_text="Those that gave it here, each with when it was chosen, or 0."
            ),
        ),
        migrations.CreateModel(
            name="Judge",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(max_length=200)),
                ("place", models.CharField(max_length=16)),
                (
                    "number",
                    models.PositiveIntegerField(
                        help_text="Among the judges of that name. One that has moved keeps it."
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
            options={
                "db_table": "scores_judge",
                "constraints": [
                    models.UniqueConstraint(fields=("project", "model", "place"), name="one_judge_a_place")
                ],
            },
        ),
        migrations.RunPython(note_first_judges, migrations.RunPython.noop),
    ]
