from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ratings", "0002_ties_and_admission")]

    operations = [
        migrations.AddField(
            "queue",
            "former_topic_fields",
            models.JSONField(blank=True, default=list, help_text="Opt-outs still go by their labels."),
        ),
    ]
