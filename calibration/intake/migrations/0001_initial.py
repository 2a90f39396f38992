import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0005_intake"),
        ("transcripts", "0002_time"),
    ]

    operations = [
        migrations.CreateModel(
            name="Ending",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(db_index=True, max_length=64)),
                (
                    "transcript",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="transcripts.transcript"
                    ),
                ),
            ],
            options={
                "db_table": "intake_ending",
            },
        ),
        migrations.CreateModel(
            name="Intake",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "idle_seconds",
                    models.PositiveIntegerField(default=1800, help_text="After so long, a conversation closes."),
                ),
                (
                    "keep_days",
                    models.PositiveIntegerField(help_text="Of unrated conversations. Null: for good.", null=True),
                ),
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
            options={
                "db_table": "intake_intake",
            },
        ),
        migrations.CreateModel(
            name="Span",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("trace", models.CharField(max_length=64)),
                ("key", models.CharField(max_length=64)),
                ("step", models.TextField(help_text="As JSON. Empty once its conversation has closed.")),
                ("size", models.PositiveIntegerField()),
                ("ended", models.DateTimeField()),
                ("arrived", models.DateTimeField()),
                ("read", models.BooleanField(default=False)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.project",
                    ),
                ),
                (
                    "transcript",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="transcripts.transcript",
                    ),
                ),
            ],
            options={
                "db_table": "intake_span",
                "indexes": [
                    models.Index(fields=["project", "arrived"], name="spans_by_arrival"),
                    models.Index(condition=models.Q(("read", False)), fields=["project", "id"], name="spans_unread"),
                ],
                "constraints": [models.UniqueConstraint(fields=("project", "trace", "key"), name="one_span_an_id")],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("what", models.CharField(max_length=400)),
                ("count", models.PositiveBigIntegerField(default=0)),
                ("trace", models.CharField(blank=True, help_text="The latest that it happened to.", max_length=64)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.project",
                    ),
                ),
            ],
            options={
                "db_table": "intake_tally",
                "constraints": [models.UniqueConstraint(fields=("project", "day", "what"), name="one_tally_a_day")],
            },
        ),
        migrations.CreateModel(
            name="WaitingCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("trace", models.CharField(max_length=64)),
                (
                    "peers",
                    models.CharField(help_text="The same for all calls that may share a conversation.", max_length=64),
                ),
                ("content", models.TextField(help_text="As JSON.")),
                ("size", models.PositiveIntegerField()),
                ("ended", models.DateTimeField(help_text="When its conversation was last known to be active.")),
                ("arrived", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.project",
                    ),
                ),
            ],
            options={
                "db_table": "intake_waitingcall",
                "indexes": [
                    models.Index(fields=["project", "trace"], name="calls_by_trace"),
                    models.Index(fields=["project", "peers"], name="calls_by_peers"),
                    models.Index(fields=["project", "ended"], name="calls_by_ended"),
                ],
            },
        ),
    ]
