"""Every form keeps the discipline of annotate/accounts/form_guard.py. A new one that does not fails here."""

import re
from importlib import import_module
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.conf import settings
from django.db import transaction

from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Invitation, Submission
from calibration.demo.project import ensure_demo, issue_logins
from harness.install import ROOT
from tests.accounts.links import manage
from tests.forms import Page
from tests.study import PASSWORD

TEMPLATES = {str(path.relative_to(ROOT / "templates")): path.read_text() for path in ROOT.glob("templates/**/*.html")}
UNGUARDED = {
    "base.html": "Logging out twice is logging out.",
    "accounts/sign_on_button.html": "It leads to the provider, with a new state each time.",
    "accounts/stale.html": "It carries the guard of the form that led to it.",
    "ratings/rate/sheet.html": "Its assignment is saved once, and its draft is kept on the server.",
}
DOWNLOAD = re.compile(r"download|/export/\w+/|/runs/N/scores/|\.json$|\.html$")


def forms_in_templates():
    for name, text in TEMPLATES.items():
        for opening, inside in re.findall(r"(<form\b.*?>)(.*?)</form>", text, re.DOTALL):
            yield name, opening, inside


def test_every_form_that_acts_is_guarded():
    acting = [each for each in forms_in_templates() if re.search('method="post"|hx-post', each[1])]
    assert len(acting) > 50
    assert {name for name, _, inside in acting if "{% form_guard" not in inside} == set(UNGUARDED)


def test_two_things_cannot_be_replaceable_under_one_name():
    import_module(settings.ROOT_URLCONF)
    with pytest.raises(ValueError, match="already"):
        replaceable("queue")(str)


def test_every_form_that_asks_keeps_its_state_in_the_address_alone():
    def is_sound(opening):  # Or Back puts old choices in the controls, above figures for others.
        return 'autocomplete="off"' in opening and ("hx-get" not in opening or "data-in-address" in opening)

    asking = [
        (name, opening)
        for name, opening, _ in forms_in_templates()
        if not re.search('method="(post|dialog)"|hx-post', opening) and name != "ratings/rate/page.html"  # Dialogs.
    ]
    assert len(asking) > 5
    assert [name for name, opening in asking if not is_sound(opening)] == []


def test_polling_replaces_no_control():
    polled = re.compile(r'<(\w+)[^>]*hx-trigger="every[^>]*>(.*?)</\1>', re.DOTALL)
    found = [(name, inside) for name, text in TEMPLATES.items() for _, inside in polled.findall(text)]
    assert found
    assert [name for name, inside in found if re.search("<(form|button|input|select|textarea)", inside)] == []


def one_form_of_each_kind(browser, start):
    waiting, kinds, forms = [start], set(), {}
    for address in waiting:
        kind = re.sub(r"\d+", "N", urlsplit(address).path)
        if kind in kinds or not address.startswith(start) or DOWNLOAD.search(kind):
            continue
        kinds.add(kind)
        page = Page(browser.get(address, follow=True))
        waiting += page.links
        for form in (form for form in page.forms if "once" in form.values):
            for button in form.buttons:
                name = re.sub(r"\d+", "N", f"{urlsplit(form.action).path} {button.get('value', '')}")
                forms.setdefault(name, (form, {button["name"]: button["value"]} if "name" in button else {}))
    return forms


def rows():
    return {model: model.objects.count() for model in apps.get_models() if model is not Submission}


def test_whatever_is_pressed_twice_in_the_demo_is_done_once(db, browser_of):
    issue_logins(project := ensure_demo(lambda stage: None))
    browser, acted = browser_of(project.memberships.get(role="admin")), []
    for name, (form, button) in one_form_of_each_kind(browser, "/p/demo/").items():
        typed = {each["name"]: each.get("min", "1") for each in form.unfilled if each.get("type") != "file"}
        with transaction.atomic():
            before, first = rows(), form.send(browser, **typed, **button)
            after, second = rows(), form.send(browser, **typed, **button)
            assert rows() == after or "Content-Disposition" in second, name  # Each download is logged.
            assert second.status_code in (first.status_code, 302), name
            acted += [name] * (after != before)
            transaction.set_rollback(True)
        browser.cookies.pop("messages", None)  # An unread refusal would pass for the next form's.
    assert len(acted) >= 10, acted


def test_a_secret_is_made_once_and_a_new_page_makes_another(lead, browser_of):
    browser = browser_of(lead)
    first = browser.get("/p/care/people/")
    shown = Page(first).form_with("people").send(browser)
    assert "not done a second time" in Page(first).form_with("people").send(browser, follow=True).text
    assert Invitation.objects.count() == 1
    Page(shown).form_with("people").send(browser)
    assert Invitation.objects.count() == 2


def test_a_form_that_was_turned_down_can_be_sent_again(admin, lead, browser_of):
    browser = browser_of(admin)
    form = Page(browser.get(f"/p/care/people/{admin.pk}/")).form_with("role")
    assert "last admin" in form.send(browser, action="role", role="lead").text
    manage(browser, lead, "role", role="admin")
    form.send(browser, action="role", role="lead")
    admin.refresh_from_db()
    assert admin.role == "lead"


def test_a_stale_form_shows_what_stands_now_and_replaces_it_only_when_told_to(admin, rater, browser_of):
    browser = browser_of(admin)
    old_tab = Page(browser.get(f"/p/care/people/{rater.pk}/")).form_with("role")
    manage(browser, rater, "role", role="admin")
    noticed = old_tab.send(browser, action="role", role="lead")
    rater.refresh_from_db()
    assert (rater.role, "rater: admin" in noticed.text) == ("admin", True)
    Page(noticed).form_with("seen").send(browser)
    rater.refresh_from_db()
    assert rater.role == "lead"


def test_a_form_sent_after_the_login_ended_leads_back_to_its_page(lead, client):
    page = "/p/care/people/?page=2"
    sent = client.post("/p/care/jobs/1/cancel/", headers={"Referer": f"http://testserver{page}"})
    assert client.post(sent.url, {"username": "lead", "password": PASSWORD}).url == page
