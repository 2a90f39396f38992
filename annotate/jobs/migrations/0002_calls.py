from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="calls",
            field=models.PositiveIntegerField(default=0, help_text="To endpoints, by every attempt and extra worker."),
        ),
    ]
