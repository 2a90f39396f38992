from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("transcripts", "0002_time")]

    operations = [
        migrations.CreateModel(
            name="Survivor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="accounts.project")),
                (
                    "transcript",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="survivor", to="transcripts.transcript"
                    ),
                ),
            ],
            options={"db_table": "transcripts_survivor"},
        ),
    ]
