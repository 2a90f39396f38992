"""Walks the demo by its links in Chromium, one page of each kind. Set SCREENSHOTS to a folder to keep pictures."""

import os
import re
from urllib.parse import urlsplit

import pytest

from harness.services import wait_until
from tests.flows.browsing import OVERLAPPING_LABELS, assert_accessible, log_in

pytestmark = pytest.mark.flow

DOWNLOAD = re.compile(r"download|/export/\w+/$|/runs/N/scores/$|\.json$|\.html$|/schema$")
ADDRESSES = "[...document.links].map(link => link.href)"
ACTIONS = "[...document.forms].map(form => form.getAttribute('action'))"


def kind_of(address):
    return re.sub(r"\d+", "N", urlsplit(address).path)


def test_every_page_is_accessible_and_shows_nothing_to_another_project(sqlite_install, new_page):
    install = sqlite_install
    install.serve(command="demo")
    password = wait_until(lambda: re.search(r"demo-admin +(\S+)", install.log.read_text()), "the logins")[1]
    page = log_in(new_page(), install.url, "demo-admin", password)

    waiting, seen, with_ids = [f"{install.url}/", f"{install.url}/api/v1/docs"], set(), {}
    for address in waiting:
        if kind_of(address) in seen or not address.startswith(install.url):
            continue
        seen.add(kind := kind_of(address))
        with_ids[kind] = "GET", urlsplit(address).path
        if DOWNLOAD.search(kind) or "download=" in address:
            assert page.request.get(address).ok, address
            continue
        assert page.goto(address).ok, address
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{address} is too wide"
        assert page.evaluate(OVERLAPPING_LABELS) == [], address
        assert_accessible(page, colours=False)  # The pages share one palette, which the other flows check.
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{kind.strip('/').replace('/', '-') or 'home'}.png", full_page=True)
        waiting += page.evaluate(ADDRESSES)
        with_ids |= {f"POST {kind_of(action)}": ("POST", action) for action in page.evaluate(ACTIONS) if action}
    assert len(seen) > 40

    # The admin of another project asks for the demo's rows under that project's own address.
    install.add_user("outsider", "other", "admin")
    outsider = log_in(new_page(), install.url, "outsider")
    [csrf] = [cookie["value"] for cookie in outsider.context.cookies() if cookie["name"] == "csrftoken"]
    borrowed = [(method, path) for method, path in with_ids.values() if re.match(r"/p/demo/.*/\d+/", path)]
    assert len(borrowed) > 15

    def ask(method, path):
        address = install.url + path.replace("/p/demo/", "/p/other/")
        answer = outsider.request.fetch(address, method=method, headers={"X-CSRFToken": csrf}, max_redirects=0)
        shown = re.sub(r'<input type="hidden".*?>|<body.*?>|/\d+/', "", answer.text()) if answer.ok else ""
        return answer.status, answer.headers.get("location"), shown

    logged = install.query("SELECT count(*) FROM accounts_auditentry")
    for method, path in borrowed:
        # Some pages allow for a row that was removed meanwhile, so the measure is a row that never was.
        never_was = re.sub(r"/\d+/", "/999999/", path)
        ask(method, never_was)  # It takes the messages that earlier answers left.
        answer = ask(method, path)
        assert answer[0] < 500, f"{method} {path}"
        assert answer == ask(method, never_was), f"{method} {path}"
    assert install.query("SELECT count(*) FROM accounts_auditentry") == logged
