from django.db import migrations

from annotate.ratings.migrations._keys import unchecked


class Migration(migrations.Migration):
    dependencies = [("scores", "0003_judges")]

    operations = unchecked("storedscore", metric={"to": "scores.metricversion", "related_name": "scores"})
