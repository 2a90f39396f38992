"""The browser's half of the forms' discipline."""

import pytest
from playwright.sync_api import expect

from tests.flows.browsing import intercept_once, log_in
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

    label.fill("An older draft")
    label.evaluate(
        "(box) => { box.value = 'x'.repeat(6e6); box.dispatchEvent(new Event('input', { bubbles: true })); }"
    )
    page.goto(f"{server.url}/p/care/people/")
    expect(label).to_have_value("")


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
    page.get_by_role("link", name="Ratings", exact=True).click()
    page.go_back()
    expect(page.get_by_label("Hours from each")).to_have_value("20")
    expect(page.locator("#proposal [name=hours]")).to_have_value("20")


A_RUBRIC_AND_A_TIE = """
from annotate.accounts.members import add_member, create_project
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from tests.study import PASSWORD, RUBRIC, add_ratings, add_transcripts

project = create_project("tied", "Tied", None)
add_member(project, "editor", "lead", PASSWORD, None)
publish_rubric(project, Rubric.model_validate(RUBRIC), None)
add_transcripts(project, 1)
add_ratings(project, [("c0", 0, "ann", "advice", 1), ("c0", 0, "bo", "advice", 3)])
"""


def test_a_rubrics_draft_and_an_adjudicators_reason_outlive_every_detour(server, new_page):
    server.python(A_RUBRIC_AND_A_TIE)
    page, held = log_in(new_page(), server.url, "editor"), []
    page.on("dialog", lambda dialog: dialog.accept())
    intercept_once(page, "**/rubric/edit/", held.append)
    page.goto(editor := f"{server.url}/p/tied/rubric/edit/?question=0")
    name, question = page.locator("#name"), page.locator('[name="criteria.0.question"]')

    page.get_by_role("button", name="Add an answer").first.click()
    with page.expect_response("**/preview/"):
        question.fill("Typed during a slow reply")
    held[0].continue_()
    expect(page.locator('[name="criteria.0.levels.3.label"]')).to_be_visible()
    expect(question).to_have_value("Typed during a slow reply")

    page.get_by_role("button", name="Edit as YAML").click()
    page.wait_for_url("**/rubric/edit/")
    source = page.get_by_label("The rubric, as YAML")
    source.fill(source.input_value().replace("name: Care", "name: Draft"))
    page.reload()
    expect(name).to_have_value("Draft")
    page.get_by_role("button", name="Review and publish").click()
    page.get_by_role("button", name="Back to editing").click()
    name.fill("Second draft")
    page.go_back()
    expect(name).to_have_value("Second draft")
    page.get_by_role("link", name="Cancel").click()
    page.goto(editor)
    expect(name).to_have_value("Care")

    page.goto(f"{server.url}/p/tied/adjudicate/")
    page.get_by_role("link", name="Start with the worst").click()
    page.get_by_label("None").check()
    page.get_by_label("Your reason").fill("It was asked for")
    (other := page.context.new_page()).goto(page.url)
    other.get_by_label("A lot").check()
    other.get_by_role("button", name="Save").click()
    expect(other.get_by_text("is saved")).to_be_visible()
    page.get_by_role("link", name="Leave it as it is").click()
    page.go_back()
    expect(page.get_by_label("Your reason")).to_have_value("It was asked for")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Replace it with mine").click()
    expect(page.get_by_text("is saved")).to_be_visible()
