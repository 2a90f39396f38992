import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0005_intake"),
        ("ratings", "0006_quick_pass"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("what", models.CharField(help_text="It quotes no note.", max_length=100)),
                ("themes", models.JSONField(help_text="[theme, name, kept]")),
                ("filings", models.JSONField(help_text="[reading, theme]")),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
            options={
                "db_table": "themes_change",
            },
        ),
        migrations.CreateModel(
            name="Theme",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(blank=True, help_text="Empty: its first note stands for it.", max_length=200),
                ),
                (
                    "kept",
                    models.BooleanField(
                        default=False, help_text="A lead has worked on it, so grouping may only add to it."
                    ),
                ),
                (
                    "criterion",
                    models.CharField(blank=True, help_text="The id of the one that was made from it.", max_length=100),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
            options={
                "db_table": "themes_theme",
            },
        ),
        migrations.CreateModel(
            name="Filing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "reading",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ratings.reading"
                    ),
                ),
                (
                    "theme",
                    models.ForeignKey(
                        help_text="Null: left out.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="filings",
                        to="themes.theme",
                    ),
                ),
            ],
            options={
                "db_table": "themes_filing",
            },
        ),
    ]
