from django.apps.registry import Apps
from django.db import migrations, models

from ._older_rows import fill_admitted, fill_breaking_tie


def fill(apps: Apps, schema_editor: object) -> None:
    fill_admitted(apps.get_model("ratings", "Rater").objects.all())
    fill_breaking_tie(apps.get_model("ratings", "Item").objects.all())


class Migration(migrations.Migration):
    dependencies = [("ratings", "0001_initial")]

    operations = [
        migrations.AddField(
            "item",
            "breaking_tie",
            models.BooleanField(default=False, help_text="One of `wanted` is for a tie, and is not done yet."),
        ),
        migrations.AddField(
            "queue",
            "ties",
            models.CharField(
                choices=[("rater", "Rater"), ("adjudication", "Adjudication")], default="rater", max_length=12
            ),
        ),
        migrations.AddField(
            "rater",
            "admitted",
            models.BooleanField(default=False, help_text="A lead let them start, whatever their mark."),
        ),
        migrations.AddField(
            "rater",
            "avoided_words",
            models.JSONField(default=dict, help_text="For each avoided topic, the keywords it has lost since."),
        ),
        migrations.AddIndex(
            "rating", models.Index(fields=["project"], condition=models.Q(kind="adjudication"), name="adjudications")
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
