from django.apps.registry import Apps
from django.db import migrations, models


def assume_scores_were_in_view(apps: Apps, schema_editor: object) -> None:
    apps.get_model("ratings", "Opened").objects.update(beside_scores=models.F("at"))


class Migration(migrations.Migration):
    dependencies = [("ratings", "0003_former_topic_fields")]

    operations = [
        migrations.AddField(
            model_name="opened",
            name="beside_scores",
            field=models.DateTimeField(help_text="The last time that scores may have been in view too.", null=True),
        ),
        migrations.RunPython(assume_scores_were_in_view, migrations.RunPython.noop),
    ]
