from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0004_drafts"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="masks",
            field=models.BooleanField(default=False, help_text="Whatever comes in is masked."),
        ),
        migrations.AddField(
            model_name="project",
            name="time_zone",
            field=models.CharField(
                default="UTC", help_text="Of its weeks, and of times that name none.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="send_only",
            field=models.BooleanField(default=False, help_text="It may add conversations, and nothing else."),
        ),
    ]
