import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0004_drafts"),
        ("studies", "0003_saved_mappings"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ImportRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("digest", models.CharField(blank=True, help_text="Its ImportedFile's.", max_length=64)),
                ("spans", models.JSONField(help_text="By table: the last primary key before it, and the last after.")),
                ("new", models.JSONField(default=dict, help_text="By table: how many rows it added.")),
                (
                    "metrics",
                    models.JSONField(default=list, help_text="For a removed metric: the keys of its versions."),
                ),
                (
                    "undone",
                    models.CharField(blank=True, help_text="Its scores were then deleted, or hidden.", max_length=7),
                ),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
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
                "db_table": "studies_importrecord",
            },
        ),
    ]
