from django.apps.registry import Apps
from django.db import migrations, models


def note_admitted(apps: Apps, schema_editor: object) -> None:
    """Only a lead could have passed someone who is under the mark."""
    needed = dict(apps.get_model("ratings", "Queue").objects.values_list("project", "pass_percent"))
    for rater in apps.get_model("ratings", "Rater").objects.filter(practice="passed"):
        done = rater.assignments.filter(kind="practice", state="done")
        sums = done.aggregate(correct=models.Sum("right", default=0), of=models.Sum("marked", default=0))
        if 100 * sums["correct"] < needed.get(rater.project_id, 0) * max(sums["of"], 1):
            rater.admitted = True
            rater.save(update_fields=["admitted"])


def note_tie_breaks(apps: Apps, schema_editor: object) -> None:
    """A lead's request for another rating moves its item to the front, so the other spare places are for ties."""
    waiting = apps.get_model("ratings", "Item").objects.filter(state="finished", free__gt=0, rank__gte=0)
    waiting = waiting.filter(may_break_tie=False, needed__gt=0)
    waiting.filter(split=0).update(wanted=models.F("wanted") - 1, free=models.F("free") - 1, may_break_tie=True)
    waiting.update(breaking_tie=True)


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
        migrations.RunPython(note_admitted, migrations.RunPython.noop),
        migrations.RunPython(note_tie_breaks, migrations.RunPython.noop),
    ]
