from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_scheduled")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="binding",
            field=models.BooleanField(default=False, help_text="It has gone too far to be cancelled."),
        ),
    ]
