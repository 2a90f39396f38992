import socket

import httpx
import pytest
from django.db import OperationalError

from annotate.jobs.work import beat
from annotate.operations.server import only_by_address_or, warnings
from harness.services import free_port


@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        ("PUBLIC_URL", "calibrater.example.org", "Write it like https://"),
        ("SECRET_KEY", "changeme", "Set CALIBRATER_SECRET_KEY"),
        ("BROKER", {"broker_url": "localhost:6379"}, "Write it like redis://"),
    ],
)
def test_serve_refuses_a_bad_setting_and_names_the_fix(db, calibrater, settings, setting, value, fix):
    setattr(settings, setting, value)
    result = calibrater("serve")
    assert (result.exit_code, fix in result.stderr) == (2, True)


def test_serve_says_when_its_port_is_taken(db, calibrater):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = calibrater("serve", "--port", taken.getsockname()[1])
    assert (result.exit_code, "Choose another with --port" in result.stderr) == (2, True)


def test_a_silent_broker_and_an_unencrypted_network_are_warned_of(settings):
    settings.BROKER = {"broker_url": f"redis://127.0.0.1:{free_port()}"}
    found = " ".join(warnings("0.0.0.0"))
    assert "does not answer" in found
    assert "TLS proxy" in found


def test_the_server_is_healthy_without_workers_and_ready_only_with_them(db, client):
    assert [client.get(route).status_code for route in ["/healthz", "/readyz"]] == [200, 503]
    beat("quick")
    beat("long")
    assert client.get("/readyz").status_code == 200


def test_single_sign_on_without_its_library_names_the_extra(db, calibrater, settings, monkeypatch):
    settings.SINGLE_SIGN_ON = settings.SINGLE_SIGN_ON | {"issuer": "https://sso.invalid"}
    monkeypatch.setattr("annotate.operations.server.find_spec", lambda name: None)
    result = calibrater("serve")
    assert (result.exit_code, "'.[server]'" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("10.1.2.3:8000", 200),
        ("[fd00::1]:8000", 200),
        ("Lab:8000", 200),
        ("other.example", 400),
        ("1.2.3.4.example", 400),
    ],
)
def test_with_no_public_address_the_server_answers_only_to_its_own_names_and_to_numbers(host, status):
    def application(environ, start_response):
        start_response("200 OK", [])
        return [b""]

    with httpx.Client(transport=httpx.WSGITransport(only_by_address_or({"lab"}, application))) as client:
        assert client.get("http://lab/", headers={"Host": host}).status_code == status


def test_with_the_database_down_someone_who_is_logged_in_is_told_so(lead, browser_of, monkeypatch):
    def down(*arguments):
        raise OperationalError("connection refused")

    browser = browser_of(lead)
    browser.raise_request_exception = False
    monkeypatch.setattr("annotate.accounts.sessions.SessionStore.load", down)
    page = browser.get("/p/care/")
    assert (page.status_code, "database is unavailable" in page.text) == (503, True)
