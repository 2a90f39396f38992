from typing import Any

from django.db import migrations, models
from django.db.models.functions import Concat, Left


def mark_uploads(apps: Any, schema_editor: Any) -> None:
    """The sweeper knows an upload by its name."""
    uploaded = apps.get_model("studies", "Upload").objects.values("blob")
    marked = Left(Concat(models.Value("training upload: "), "name"), 255)
    apps.get_model("jobs", "Blob").objects.filter(pk__in=uploaded).update(name=marked)


class Migration(migrations.Migration):
    dependencies = [("studies", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="upload",
            name="begun",
            field=models.BooleanField(default=False, help_text="An import has stored some of it, or all."),
        ),
        migrations.AddField(
            model_name="upload",
            name="dropped",
            field=models.CharField(blank=True, help_text="Why its file is gone. Empty: it expired.", max_length=255),
        ),
        migrations.RunPython(mark_uploads, migrations.RunPython.noop),
    ]
