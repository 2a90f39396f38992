from django.db import migrations, models

from ._search_index import create_search_index, drop_search_index


class Migration(migrations.Migration):
    """The table starts empty. Every command fills in what is missing before it uses the database."""

    dependencies = [("transcripts", "0003_survivor")]

    operations = [
        migrations.CreateModel(
            name="TranscriptWords",
            fields=[
                (
                    "transcript",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="words",
                        serialize=False,
                        to="transcripts.transcript",
                    ),
                ),
                ("words", models.TextField(help_text="Its terms, as words.py makes them.")),
            ],
            options={"db_table": "transcripts_transcriptwords"},
        ),
        migrations.RunPython(
            lambda _, editor: create_search_index(editor.connection),
            lambda _, editor: drop_search_index(editor.connection),
        ),
    ]
