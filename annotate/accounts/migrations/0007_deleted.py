from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0006_keyed_requests")]

    operations = [
        migrations.AddField(
            model_name="project",
            name="deleted",
            field=models.DateTimeField(help_text="When its deletion began. It is hidden as a draft then.", null=True),
        ),
    ]
