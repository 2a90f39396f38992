from django.db import migrations, models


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
    ]
