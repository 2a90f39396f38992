from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_accepted_by")]

    operations = [
        migrations.AddField(
            model_name="project",
            name="draft",
            field=models.BooleanField(default=False, help_text="It is still being made from a file, and is hidden."),
        ),
    ]
