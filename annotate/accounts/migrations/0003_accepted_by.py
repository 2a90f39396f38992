from typing import Any

from django.conf import settings
from django.db import migrations, models


def assume_that_members_know_the_open_links(apps: Any, schema_editor: Any) -> None:
    """Who used which link was not recorded, and one of them may have been demoted since."""
    for invitation in apps.get_model("accounts", "Invitation").objects.filter(uses_left__gt=0):
        invitation.accepted_by.set(invitation.project.memberships.values_list("user", flat=True))


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_submissions")]

    operations = [
        migrations.AddField(
            model_name="invitation",
            name="accepted_by",
            field=models.ManyToManyField(
                db_table="accounts_invitation_accepted_by", related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.RunPython(assume_that_members_know_the_open_links, migrations.RunPython.noop),
    ]
