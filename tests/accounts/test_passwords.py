import pytest
from django.test import Client

from annotate.accounts.access import live_token
from annotate.accounts.logins import issue_token
from annotate.accounts.members import add_member
from annotate.accounts.models import PasswordReset, User
from tests.accounts.links import NEW_PASSWORD, logged_in_as, manage, path_shown_on
from tests.study import PASSWORD

CHOSEN = {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}


def has_password(member, password):
    return User.objects.get(pk=member.user_id).check_password(password)


def test_a_reset_link_works_once_and_ends_every_other_way_in(admin, rater, browser_of, client):
    old_login, token = browser_of(rater), issue_token(rater.user, "script")
    rater.user.identities.create(issuer="https://id.example", subject="1")
    path = path_shown_on(manage(browser_of(admin), rater, "reset"))
    assert has_password(rater, PASSWORD)
    client.post(path, CHOSEN)
    assert has_password(rater, NEW_PASSWORD)
    assert (logged_in_as(client), logged_in_as(old_login), live_token(token)) == ("rater", "", None)
    assert not rater.user.identities.exists()
    assert Client().get(path).status_code == 400


@pytest.fixture(params=["another project", "superuser"])
def widen(request, outsider):
    """Gives an account access beyond the project."""
    if request.param == "superuser":
        return lambda member: User.objects.filter(pk=member.user_id).update(is_superuser=True)
    return lambda member: add_member(outsider.project, member.user.username, "rater", None, by=None)


def test_an_admin_cannot_reset_an_account_that_reaches_further(admin, rater, browser_of, widen):
    widen(rater)
    assert manage(browser_of(admin), rater, "reset").status_code == 400
    assert not PasswordReset.objects.exists()


def test_a_link_made_earlier_dies_when_the_account_comes_to_reach_further(admin, rater, browser_of, widen, client):
    path = path_shown_on(manage(browser_of(admin), rater, "reset"))
    widen(rater)
    assert client.post(path, CHOSEN).status_code == 400
    assert has_password(rater, PASSWORD)


def test_a_link_dies_when_its_maker_is_no_longer_an_admin(admin, rater, browser_of, client):
    leaving = add_member(admin.project, "leaving", "admin", None, by=None)
    path = path_shown_on(manage(browser_of(leaving), rater, "reset"))
    manage(browser_of(admin), leaving, "deactivate")
    assert client.get(path).status_code == 400


def test_changing_ones_password_needs_the_old_one_and_ends_other_logins(rater, browser_of):
    here, elsewhere = browser_of(rater), browser_of(rater)
    here.post("/account/password/", CHOSEN | {"old_password": "wrong"})
    assert has_password(rater, PASSWORD)
    here.post("/account/password/", CHOSEN | {"old_password": PASSWORD})
    assert has_password(rater, NEW_PASSWORD)
    assert (logged_in_as(here), logged_in_as(elsewhere)) == ("rater", "")


def test_the_operator_sets_any_password(rater, calibrater):
    printed = calibrater("user", "password", "rater").stdout.split("Password: ")[1].strip()
    assert has_password(rater, printed)
    calibrater("user", "password", "rater", "--password-stdin", input=NEW_PASSWORD)
    assert has_password(rater, NEW_PASSWORD)
    assert calibrater("user", "password", "nobody").exit_code == 2
