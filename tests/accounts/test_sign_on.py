import httpx
import pytest
from django.test import Client

from annotate.accounts.logins import invite
from annotate.accounts.models import Identity, User
from tests.accounts.links import logged_in_as, manage
from tests.accounts.provider import CLIENT_ID, CLIENT_SECRET, Provider, new_key


@pytest.fixture(scope="module")
def running_provider():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture
def provider(running_provider, settings, monkeypatch, db):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    running_provider.claims = {"sub": "17", "preferred_username": "rater"}
    running_provider.signing_key = running_provider.published_key
    client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    settings.SINGLE_SIGN_ON = {"issuer": running_provider.url, "name": "Staff login", **client}
    return running_provider


@pytest.fixture
def linked(provider, rater):
    return rater.user.identities.create(issuer=provider.url, subject="17")


def way_back(browser, path="/sso/start/", **fields):
    return httpx.get(browser.post(path, fields).url, trust_env=False).headers["Location"]


def sign_on(browser, path="/sso/start/", **fields):
    return browser.get(way_back(browser, path, **fields))


def test_it_is_off_unless_set(db, client):
    assert client.post("/sso/start/").status_code == 404
    assert "Continue with" not in client.get("/login/").text


def test_a_matching_name_is_not_enough_and_no_account_is_made(provider, rater, client):
    assert "No account here is linked" in sign_on(client).text
    assert (logged_in_as(client), User.objects.count()) == ("", 1)


def test_a_user_links_their_account_and_then_logs_in_with_it(provider, lead, browser_of, client):
    sign_on(browser_of(lead), "/account/sso/link/")
    assert "Continue with Staff login" in client.get("/login/").text
    assert sign_on(client, next="/p/care/people/").url == "/p/care/people/"
    assert logged_in_as(client) == "lead"


def test_an_invited_visitor_gets_an_account_of_their_own_with_no_password(provider, lead, rater, client):
    assert sign_on(client, invitation=invite(lead, "rater")).url == "/p/care/rate/"
    assert logged_in_as(client) == "rater-2"
    assert not User.objects.get(username="rater-2").has_usable_password()
    assert client.post("/account/sso/unlink/").status_code == 400


def test_an_identity_belongs_to_one_account(linked, lead, browser_of):
    assert sign_on(browser_of(lead), "/account/sso/link/").status_code == 409
    assert Identity.objects.get().user.username == "rater"


def test_the_same_subject_from_another_issuer_is_someone_else(linked, client):
    Identity.objects.update(issuer="https://former.example")
    assert sign_on(client).status_code == 400


def test_a_deactivated_account_stays_out(linked, admin, rater, browser_of, client):
    manage(browser_of(admin), rater, "deactivate")
    assert "deactivated" in sign_on(client).text


@pytest.mark.parametrize("claim", [{"aud": "another"}, {"iss": "https://other.example"}, {"exp": 1}, {"nonce": "old"}])
def test_a_token_that_was_not_made_for_this_login_is_refused(provider, linked, client, claim):
    provider.claims |= claim
    assert "could not be verified" in sign_on(client).text
    assert logged_in_as(client) == ""


def test_a_token_signed_with_another_key_is_refused(provider, linked, client):
    provider.signing_key = new_key()
    assert "could not be verified" in sign_on(client).text


def test_only_the_browser_that_left_may_come_back(linked, client):
    assert client.get(way_back(Client())).status_code == 400
    assert logged_in_as(client) == ""


def test_next_never_leads_off_the_site(linked, client):
    assert sign_on(client, next="//other.example/").url == "/"
