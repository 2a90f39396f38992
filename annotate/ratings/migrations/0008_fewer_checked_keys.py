from django.db import migrations

from annotate.ratings.migrations._keys import unchecked


class Migration(migrations.Migration):
    dependencies = [("ratings", "0007_bands")]

    operations = unchecked(
        "rating",
        project={"to": "accounts.project", "related_name": "ratings"},
        criterion={"to": "rubrics.criterionversion", "related_name": "ratings"},
        rubric_version={"to": "rubrics.rubricversion", "related_name": "+", "db_index": False},
    )
