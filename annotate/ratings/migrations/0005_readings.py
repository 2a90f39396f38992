import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_intake"),
        ("ratings", "0004_opened_beside_scores"),
        ("transcripts", "0002_time"),
    ]

    operations = [
        migrations.AddField(
            model_name="queue",
            name="has_readings",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="assignment",
            name="kind",
            field=models.CharField(
                choices=[
                    ("rating", "Rating"),
                    ("extra", "Extra"),
                    ("repeat", "Repeat"),
                    ("adjudication", "Adjudication"),
                    ("pilot", "Pilot"),
                    ("practice", "Practice"),
                    ("gold", "Gold"),
                    ("unblinded", "Unblinded"),
                    ("reading", "Reading"),
                ],
                default="rating",
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="rating",
            name="kind",
            field=models.CharField(
                choices=[
                    ("rating", "Rating"),
                    ("extra", "Extra"),
                    ("repeat", "Repeat"),
                    ("adjudication", "Adjudication"),
                    ("pilot", "Pilot"),
                    ("practice", "Practice"),
                    ("gold", "Gold"),
                    ("unblinded", "Unblinded"),
                    ("reading", "Reading"),
                ],
                default="rating",
                max_length=12,
            ),
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "searched",
                    models.BooleanField(
                        default=False, help_text="A lead found it, so it is no part of the varied sample."
                    ),
                ),
                ("fine", models.BooleanField(null=True)),
                ("note", models.TextField(blank=True)),
                ("quote", models.CharField(blank=True, help_text="turn:start:end, in code points.", max_length=32)),
                ("ended", models.DateTimeField(help_text="Null: it is waiting for a reader.", null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="readings", to="accounts.project"
                    ),
                ),
                (
                    "rater",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ratings.rater"
                    ),
                ),
                (
                    "transcript",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="readings",
                        to="transcripts.transcript",
                    ),
                ),
            ],
            options={
                "db_table": "ratings_reading",
            },
        ),
    ]
