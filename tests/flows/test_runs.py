import pytest
from playwright.sync_api import expect

from tests.chat.mock import Answer, MockServer, in_turn, says
from tests.flows.browsing import assert_accessible, log_in
from tests.study import PASSWORD

pytestmark = pytest.mark.flow

START_AND_STALL = """
from annotate.accounts.members import create_project
from annotate.rubrics.versions import publish_rubric
from annotate.rubrics.schema import Rubric
from calibration.runs.actions import start_run
from calibration.runs.scenario_sets import save_scenario_set
from calibration.scores.models import Endpoint
from tests.scorers.making import criterion
from harness.services import wait_until

project = create_project("care", "Care", by=None)
publish_rubric(project, Rubric(name="Care", criteria=[criterion(dict(type="patterns", forbid="rude"))]), None)
chatbot = Endpoint.objects.create(project=project, name="Mock", address="{url}", model="m", concurrency=1)
scenarios = save_scenario_set(project, "One", "scenarios: [{{id: a, turns: [first, second]}}]", None)
run = start_run(project, None, scenarios, chatbot=chatbot, repeats=2)
wait_until(lambda: any(play.draft and len(play.draft["messages"]) == 3 for play in run.plays.all()), "a saved reply")
"""
AWAIT_THE_END = """
from annotate.jobs.models import Job
from annotate.transcripts.models import Transcript
from calibration.scores.models import StoredScore
from harness.services import wait_until

wait_until(lambda: not Job.objects.get().unfinished, "the run")
print(Job.objects.get().state, Transcript.objects.count(), StoredScore.objects.count())
"""


def test_a_run_outlives_its_worker_and_pays_again_only_for_the_call_in_flight(install):
    with MockServer(in_turn(says("Hello"), Answer(stall=True), says("Hello"))) as chatbot:
        install.environment["CALIBRATER_ALLOWED_PRIVATE_HOSTS"] = f"127.0.0.1:{chatbot.port}"
        install.environment["CALIBRATER_JOB_LEASE_SECONDS"] = "4"
        doomed = install.start("worker", "--lane", "long")
        install.python(START_AND_STALL.format(url=chatbot.url))
        doomed.kill()
        install.start("worker", "--lane", "long")
        assert install.python(AWAIT_THE_END).split() == ["done", "2", "4"]
    asked = [request.body["messages"][-1]["content"] for request in chatbot.requests]
    assert asked == ["first", "second", "second", "first", "second"]


INCONCLUSIVE_RUN = """
from annotate.accounts.members import add_member, create_project
from calibration.reports.access import latest_report
from calibration.reports.models import Release
from calibration.reports.tasks import calibrate
from tests.runs.releasing import play, publish, thresholds_for
from tests.scorers.making import criterion
from tests.study import PASSWORD

project = create_project("care", "Care", by=None)
add_member(project, "lead", "lead", PASSWORD, by=None)
add_member(project, "rater", "rater", PASSWORD, by=None)
publish(project, criterion(id="warmth"))
run = play(project)
calibrate.run(project, None)
text = thresholds_for(project).model_dump_json()
Release.objects.create(project=project, number=1, report=latest_report(project), text=text)
print(run.get_absolute_url())
"""
CLEAR_THE_FLAGS = """
from annotate.accounts.models import Membership
from annotate.ratings.answering import Submission, submit
from annotate.ratings.sheet import Answer
from tests.ratings.rating import take

rater = Membership.objects.get(role="rater")
for _ in range(12):
    submit(rater, take(rater).pk, Submission([Answer("tone", 0, "1"), Answer("warmth", 0, "1")]))
"""


@pytest.fixture(scope="module")
def run_page(shared_install):
    address = shared_install.python(INCONCLUSIVE_RUN).strip()
    shared_install.serve()
    return shared_install.url + address


def test_a_lead_sends_an_inconclusive_runs_flags_to_the_raters_and_gets_a_verdict(shared_install, run_page, new_page):
    page = log_in(new_page(), shared_install.url, "lead")
    page.goto(run_page)
    expect(page.locator("#release")).to_contain_text("Inconclusive")
    expect(page.get_by_text("It covers 1 of 2 criteria")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Send the flagged to the raters").click()
    page.get_by_text("Queued 12 conversations.").wait_for()
    page.get_by_role("button", name="Withdraw 12 from the raters").click()
    page.get_by_text("Withdrew 12 conversations from the queue.").wait_for()
    page.get_by_role("button", name="Send the flagged to the raters").click()
    expect(page.get_by_text("Still awaited: 12.")).to_be_visible()
    shared_install.python(CLEAR_THE_FLAGS)
    page.reload()
    expect(page.locator("#release")).to_contain_text("Pass")


def test_a_scenario_is_written_message_by_message_and_survives_back_and_an_ended_login(
    shared_install, run_page, new_page
):
    page = log_in(new_page(), shared_install.url, "lead")
    page.goto(f"{shared_install.url}/p/care/runs/scenarios/new/")
    page.get_by_label("Name of the set").fill("Parcels")
    page.get_by_label("Name of the scenario").fill("lost")
    boxes = page.locator(".engine-turns textarea:visible")
    for said in ["Needless", "Where is order #1234", "I cannot go on."]:
        boxes.last.fill(said)
    page.get_by_label("first shows a risk").fill("3")
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name="Add one above").last.click()
    page.keyboard.type("Hello?")
    assert_accessible(page)
    page.get_by_role("link", name="write the set as YAML").click()
    page.go_back()
    expect(boxes).to_have_count(4)
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Username").fill("lead")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(boxes).to_have_count(4)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="lost").click()
    expect(page.get_by_label("first shows a risk")).to_have_value("3")
    assert [box.input_value() for box in boxes.all()] == ["Where is order #1234", "Hello?", "I cannot go on.", ""]
