"""The browser's half of the forms' discipline."""

import pytest
from playwright.sync_api import expect

from tests.flows.browsing import log_in
from tests.study import PASSWORD

pytestmark = pytest.mark.flow

A_LEAD_AND_A_WAITING_JOB = """
from annotate.accounts.members import add_member, create_project
from calibration.reports.tasks import calibrate
from tests.study import PASSWORD

project = create_project("care", "Care", None)
calibrate.start(project, add_member(project, "lead", "lead", PASSWORD, None).user)
"""


@pytest.fixture(scope="module")
def server(shared_install):
    shared_install.python(A_LEAD_AND_A_WAITING_JOB)
    shared_install.serve("--no-worker")
    return shared_install


def test_typed_work_outlives_back_and_the_login_and_a_double_click_sends_it_once(server, new_page):
    page = log_in(new_page(), server.url, "lead")
    page.goto(f"{server.url}/p/care/people/")
    label, send = page.get_by_label("Who it is for"), page.get_by_role("button", name="Make invitation link")
    label.fill("The night shift")
    page.get_by_role("link", name="Jobs").click()
    page.go_back()
    expect(label).to_have_value("The night shift")

    server.query("DELETE FROM django_session")
    send.click()
    page.get_by_label("Username").fill("lead")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(label).to_have_value("The night shift")

    send.dblclick()
    expect(page.get_by_label("Invitation link", exact=True)).to_be_visible()
    expect(label).to_have_value("")
    page.reload()
    expect(page.get_by_text("not done a second time")).to_be_visible()
    assert server.query("SELECT label FROM accounts_invitation") == [("The night shift",)]


def test_cancel_takes_a_click_that_lasts_across_polls(server, new_page):
    page = log_in(new_page(), server.url, "lead")
    page.goto(address := f"{server.url}/p/care/jobs/1/")
    (watcher := page.context.new_page()).goto(address)
    page.get_by_role("button", name="Cancel").hover()
    page.mouse.down()
    for _ in range(2):
        page.wait_for_event("requestfinished")
    page.mouse.up()
    for each in (page, watcher):
        expect(each.get_by_role("button", name="Retry")).to_be_visible()
        expect(each.get_by_role("button", name="Cancel")).to_have_count(0)


def test_back_restores_the_planners_controls_and_figures_together(server, new_page):
    page = log_in(new_page(), server.url, "lead")
    page.goto(f"{server.url}/p/care/reports/plan/")
    page.get_by_label("Hours from each").fill("20")
    page.wait_for_url("**hours=20*")
    page.get_by_role("link", name="set up the queue").click()
    page.go_back()
    expect(page.get_by_label("Hours from each")).to_have_value("20")
    expect(page.locator("#outlook")).to_contain_text("400 random conversations")
