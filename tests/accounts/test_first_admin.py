from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotate.accounts.logins import create_first_admin, find_first_admin_link, first_admin_path
from annotate.accounts.models import FirstAdminLink, User
from annotate.refusals import Refusal
from tests.accounts.links import logged_in_as, sign_up

pytestmark = pytest.mark.django_db


def test_the_printed_link_makes_a_superuser_and_leads_to_a_first_project(client):
    response = client.post(first_admin_path(), sign_up("ada"))
    assert response.url == "/"
    assert logged_in_as(client) == "ada"
    assert User.objects.get().is_superuser
    assert first_admin_path() is None


def test_a_wrong_or_expired_link_makes_nobody(client):
    path = first_admin_path()
    assert client.post("/setup/guess/", sign_up("eve")).status_code == 400
    FirstAdminLink.objects.update(expires=timezone.now() - timedelta(seconds=1))
    assert client.post(path, sign_up("eve")).status_code == 400
    assert not User.objects.exists()


def test_using_one_link_ends_those_of_earlier_starts_even_in_mid_request():
    earlier = find_first_admin_link(first_admin_path().split("/")[2])
    Client().post(first_admin_path(), sign_up("ada"))
    with pytest.raises(Refusal):
        create_first_admin(earlier, User(username="eve"))


def test_an_admin_added_by_command_ends_the_link(client, calibrater):
    path = first_admin_path()
    calibrater("user", "add", "ada", "--project", "care", "--role", "admin")
    assert client.post(path, sign_up("eve")).status_code == 400


def test_a_weak_password_is_refused_and_leaves_the_link_usable(client):
    path = first_admin_path()
    assert "too short" in client.post(path, {"username": "ada", "password1": "x", "password2": "x"}).text
    assert client.post(path, sign_up("ada")).status_code == 302


def test_the_login_page_of_an_empty_server_says_where_to_go_without_giving_the_link(client):
    first_admin_path()
    page = client.get("/login/").text
    assert "no accounts yet" in page
    assert "/setup/" not in page
