import pytest

from annotate.rubrics.versions import publish_rubric
from calibration.packs.catalog import PACKS
from calibration.runs.models import StoredScenarios
from calibration.runs.scenario_sets import save_scenario_set
from tests.forms import Page

SETS = "/p/care/runs/scenarios/"
TEXT = """\
# Ours.
scenarios:
  - id: first
    system: ""
    rules: [Tone]
    turns:
      - |
        Two
        lines
    user: {persona: Calm, goal: A refund, pressure: ["Ask,\\nthen wait."]}
  # The harder one.
  - id: second
    turns: [Hello]
"""


@pytest.fixture
def stored(project):
    return save_scenario_set(project, "Ours", TEXT, None)


@pytest.fixture
def open_form(stored, browser):
    return lambda page, field: Page(browser.get(stored.get_absolute_url() + page)).form_with(field)


def scenarios():
    return {each.id: each for each in StoredScenarios.objects.last().parsed.scenarios}


def test_a_scenario_written_in_the_form_reaches_the_chatbot_as_it_was_typed(browser, start, server, run_jobs):
    said = ["Where is order #1234", "no: it's\r\n- [late]", "007"]
    typed = {"name": "Mine", "title": "lost parcel", "turn_1": said[0], "turn_3": said[1], "turn_4": said[2]}
    Page(browser.get(f"{SETS}new/")).form_with("title").send(browser, **typed, risk_at=3, rules=["tone"])
    assert (scenarios()["lost parcel"].risk_at, scenarios()["lost parcel"].rules) == (2, ["tone"])
    start(scenario_set=StoredScenarios.objects.last().pk, repeats=1)
    run_jobs()
    assert [each.body["messages"][-1]["content"] for each in server.requests] == [s.replace("\r", "") for s in said]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"turn_1": ""}, "Write what the user says"),
        ({"risk_at": 2}, "There is no message 2"),
        ({"persona": "Someone"}, "A model needs this"),
        ({"title": "second"}, "Another scenario of this set"),
    ],
)
def test_a_scenario_that_cannot_be_saved_says_why_and_keeps_what_was_typed(open_form, browser, typed, cause):
    page = open_form("scenario/", "title").send(browser, **{"title": "new", "turn_1": "Hi"} | typed, description="Kept")
    assert (cause in page.text, "Kept" in page.text, list(scenarios())) == (True, True, ["first", "second"])


def test_saving_a_scenario_untouched_changes_no_letter_of_it(open_form, stored, browser):
    assert open_form("scenario/?name=first", "title").send(browser).status_code == 302
    assert StoredScenarios.objects.get().parsed == stored.parsed


def test_two_leads_who_add_edit_and_remove_at_once_keep_each_others_work_and_the_comments(open_form, browser):
    one, two = open_form("scenario/", "title"), open_form("scenario/", "title")
    editing, removing = open_form("scenario/?name=first", "title"), open_form("scenario/?name=second", "name")
    describing = open_form("", "system")
    one.send(browser, title="third", turn_1="Three")
    two.send(browser, title="fourth", turn_1="Four")
    editing.send(browser, title="renamed", turn_2="More")
    removing.send(browser)
    describing.send(browser, name="New name", system="Be kind.")
    now = StoredScenarios.objects.get()
    assert (list(scenarios()), scenarios()["renamed"].turns[1]) == (["renamed", "third", "fourth"], "More")
    assert (now.name, now.count, now.parsed.system) == ("New name", 3, "Be kind.")
    assert ("# Ours." in now.text, "# The harder one." in now.text) == (True, True)


@pytest.mark.parametrize(("page", "field"), [("yaml/", "text"), ("scenario/?name=second", "title")])
def test_a_second_lead_is_shown_the_first_ones_change_before_replacing_it(open_form, browser, page, field):
    old_tab = open_form(page, field)
    open_form("scenario/?name=second", "title").send(browser, turn_1="Theirs")
    assert "Theirs" in old_tab.send(browser).text
    assert scenarios()["second"].turns == ["Theirs"]


def test_a_set_that_someone_else_removed_says_so(stored, browser):
    for _ in range(2):
        page = browser.post(f"{stored.get_absolute_url()}remove/", follow=True)
    assert (page.status_code, "has been removed" in page.text) == (200, True)


def test_a_mistake_in_the_yaml_names_its_line_and_keeps_the_text(browser):
    page = browser.post(f"{SETS}new/yaml/", {"name": "Mine", "text": "scenarios:\n  - id: lonely\n"})
    assert (page.status_code, "line 2" in page.text, "id: lonely" in page.text) == (400, True, True)


def test_a_set_that_was_stored_with_cut_text_opens_whole_and_is_not_played(start, browser):
    StoredScenarios.objects.update(text="scenarios:\n- id: a\n  turns:\n  - Where is order #1234\n")
    page = browser.get(StoredScenarios.objects.get().get_absolute_url(), follow=True).text
    assert ("- Where is order #1234" in page, "a # begins a comment" in page) == (True, True)
    assert "a # begins a comment" in start().text


def test_a_packs_scenarios_can_be_copied_and_downloaded(browser, project):
    pack = PACKS["mental-health"]
    publish_rubric(project, pack.rubric(), None)
    browser.post(f"{SETS}new/yaml/", {"pack": pack.name})
    download = browser.get(f"{StoredScenarios.objects.get().get_absolute_url()}download/")
    assert download.text == pack.scenarios_path.read_text()
