from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from annotate.accounts.models import Membership, User


@pytest.mark.parametrize(
    ("revoke", "status"),
    [
        (lambda: Session.objects.update(expire_date=timezone.now() - timedelta(seconds=1)), 302),
        (lambda: Session.objects.update(session_data="damaged"), 302),
        (lambda: Session.objects.all().delete(), 302),
        (lambda: User.objects.update(is_active=False), 302),
        (lambda: User.objects.update(logins_ended=1), 302),
        (lambda: Membership.objects.update(active=False), 404),
    ],
)
def test_a_login_from_before_an_upgrade_holds_until_the_request_after_it_is_revoked(client, rater, revoke, status):
    client.force_login(rater.user, "django.contrib.auth.backends.ModelBackend")
    assert client.get("/p/care/rate/topics/").status_code == 200
    revoke()
    assert client.get("/p/care/rate/topics/").status_code == status
