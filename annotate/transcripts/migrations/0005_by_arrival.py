from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("transcripts", "0004_words")]

    operations = [
        migrations.AddIndex("transcript", models.Index(fields=["project", "created"], name="transcripts_by_arrival")),
        migrations.AddIndex("transcript", models.Index(fields=["project", "sha256"], name="transcripts_by_text")),
        migrations.AddIndex(
            "transcript",
            models.Index(
                fields=["project", "scenario"], condition=models.Q(scenario__gt=""), name="transcripts_played"
            ),
        ),
    ]
