from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reports", "0006_the_boards_page")]

    operations = [
        migrations.AddField(
            model_name="report",
            name="pairs",
            field=models.TextField(default="", help_text="Its figures for pairs of raters, a line for each criterion."),
        ),
    ]
