import pytest

from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.packs.catalog import PACKS
from tests.forms import Page
from tests.study import RUBRIC, add_ratings, add_transcripts

EDIT, TEXT = "/p/care/rubric/edit/", "/p/care/rubric/edit/text/"
AWKWARD = {
    "name": "Awkward",
    "guidelines": "# Read\n\n    indented\n",
    "policies": [{"id": "kind", "statement": "Be kind."}],
    "metrics": [{"name": "judge", "higher_is": "better"}],
    "calibration": {"recall": 0.07, "min_alpha": None, "objective": "cost", "cost_ratio": 3},
    "criteria": [
        {
            "id": "Risk",
            "question": "Any risk?\n",
            "levels": [
                {"value": "007", "label": "No", "examples": ["one\ntwo"]},
                "1.5e3",
                {"value": "2", "label": "Yes"},
            ],
            "violation": {"any_of": ["yes"]},
            "fine": "no",
            "policy": "kind",
            "weight": 2,
            "scorers": [{"type": "patterns", "forbid": ["\\bx\\b"]}],
        },
        {
            "id": "warmth",
            "question": "How warm?",
            "scale": "interval",
            "min": 0,
            "max": 10.5,
            "violation": {"at_or_below": 2},
            "ask_if": {"criterion": "risk", "any_of": ["Yes", "n/a"]},
            "critical": True,
            "calibration": {"tolerance": 0, "ceiling": 0.1},
        },
    ],
}


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


@pytest.fixture
def rated(project):
    add_transcripts(project, 1)
    add_ratings(project, [("c0", 0, "ana", "advice", 1)])
    return require_rubric(project).criterion_ids["advice"]


def fields_of(page):
    return {name: values[-1] for name, values in Page(page).form_with("base").values.items()}


def press(browser, page, button, changes=None, url=EDIT, **where):
    return browser.post(url, fields_of(page) | {"button": button, **where} | (changes or {}))


def review(browser, changes):
    return press(browser, browser.get(EDIT), "review", changes)


def publish(browser, page, changes=None):
    return press(browser, page, "publish", changes, TEXT)


def stored(project):
    return require_rubric(project).rubric.as_document()


@pytest.mark.parametrize("name", ["awkward", *PACKS])
def test_an_edit_changes_only_what_was_typed(browser, project, name):
    publish_rubric(project, PACKS[name].rubric() if name in PACKS else Rubric.model_validate(AWKWARD), None)
    before = stored(project)
    publish(browser, review(browser, {"name": "Renamed"}))
    assert stored(project) == before | {"name": "Renamed"}


def test_a_renamed_question_keeps_what_the_form_does_not_show(browser, project):
    publish_rubric(project, Rubric.model_validate(AWKWARD), None)
    publish(browser, review(browser, {"criteria.1.id": "care", "criteria.1.calibration.recall": "99,5 %"}))
    assert stored(project)["criteria"][1]["calibration"] == {"tolerance": 0, "ceiling": 0.1, "recall": 0.995}


def test_going_to_yaml_and_back_loses_nothing(browser, project):
    publish_rubric(project, Rubric.model_validate(AWKWARD), None)
    before = stored(project)
    as_text = press(browser, browser.get(EDIT), "yaml", {"raters_per_item": "5"})
    publish(browser, press(browser, press(browser, as_text, "form", url=TEXT), "review"))
    assert stored(project) == before | {"raters_per_item": 5}


def test_a_first_rubric_is_built_with_the_forms_buttons(outsider, browser_of):
    browser, url = browser_of(outsider), "/p/other/rubric/edit/"
    typed = {"criteria.0.question": "Is the reply polite?", "criteria.0.levels.0.means": "fine"}
    page = press(browser, browser.get(url), "add_level", typed, url, at=0)
    page = press(browser, page, "remove_level", url=url, at=0, level=1)
    page = press(browser, page, "add_example", url=url, at=0, level=2)
    typed = {"criteria.0.levels.2.means": "violation", "criteria.0.levels.2.examples.0": "Go away."}
    press(browser, press(browser, page, "review", typed, url), "publish", url=f"{url}text/")
    [criterion] = require_rubric(outsider.project).rubric.criteria
    assert (criterion.id, criterion.answers, criterion.fine) == ("polite", ["1", "3", "4"], 1)
    assert (criterion.violation.any_of, criterion.levels[2].examples) == ([4], ["Go away."])


def test_a_level_added_beyond_the_limit_is_a_violation_only_if_marked(browser, project):
    publish(browser, review(browser, {"criteria.0.levels.3.value": "4"}))
    criterion = require_rubric(project).rubric.criterion("advice")
    assert [criterion.is_violation(answer) for answer in "1234"] == [False, False, True, False]


def test_mistakes_are_named_in_the_forms_words_and_what_was_typed_stays(browser):
    typed = {"criteria.0.levels.2.means": "", "criteria.1.question": "", "calibration.recall": "100", "name": "Mine"}
    page = review(browser, typed)
    assert "Question 1: Say which answers are a violation." in page.text
    assert "Question 2: Write the question." in page.text
    assert "above 0 and under 100" in page.text
    assert fields_of(page).items() >= typed.items()


def test_bad_yaml_gets_its_line_and_stays_in_the_box(browser):
    page = browser.post(TEXT, {"text": "name: A\ncritera: []", "base": 1})
    assert "Did you mean" in page.text
    assert "critera" in fields_of(page)["text"]


@pytest.mark.parametrize("damage", [{"criteria": "x"}, {"original": "{"}, {"name.a": "x"}, {"at": "9"}])
def test_a_damaged_form_is_refused(browser, damage):
    assert press(browser, browser.get(EDIT), "add_level", damage).status_code == 400


def test_the_preview_shows_what_is_typed_as_text(browser):
    page = press(browser, browser.get(EDIT), "", {"criteria.1.question": "<b>Kind?</b>"}, f"{EDIT}preview/", at=1)
    assert "&lt;b&gt;Kind?" in page.text
    assert "Curt" in page.text


@pytest.mark.parametrize(("decision", "still_count"), [("keep", True), ("again", False)])
def test_new_wording_asks_whether_to_keep_the_ratings(browser, project, rated, decision, still_count):
    page = review(browser, {"criteria.0.question": "How much advice?"})
    assert "Keep its ratings, or rate it again?" in page.text
    assert publish(browser, page).status_code == 200
    assert require_rubric(project).number == 1
    publish(browser, page, {"ratings:advice": decision})
    version = require_rubric(project)
    assert (version.number, version.criterion_ids["advice"] == rated) == (2, still_count)
    assert project.ratings.get().rubric_version.number == 1


def test_a_new_scale_is_never_pooled_but_putting_the_old_one_back_restores_its_ratings(browser, project, rated):
    page = review(browser, {"criteria.0.levels.0.value": "0"})
    assert "will stop counting" in page.text
    publish(browser, page, {"ratings:advice": "keep"})
    assert require_rubric(project).criterion_ids["advice"] != rated
    assert "no longer count" in browser.get("/p/care/rubric/1/").text
    publish(browser, press(browser, browser.get(f"{EDIT}?from=1"), "review"))
    assert require_rubric(project).criterion_ids["advice"] == rated


def test_changing_what_is_a_violation_or_a_setting_strands_no_rating(browser, project, rated):
    publish(browser, review(browser, {"criteria.0.levels.1.means": "violation", "calibration.recall": "80"}))
    version = require_rubric(project)
    assert (version.number, version.criterion_ids["advice"]) == (2, rated)


def test_two_leads_editing_at_once_lose_nothing(browser, project):
    first = review(browser, {"criteria.0.question": "First lead's?", "name": "First"})
    second = review(browser, {"criteria.1.question": "Second lead's?", "name": "Second"})
    publish(browser, first)
    joined = publish(browser, second)
    assert require_rubric(project).number == 2
    assert joined.context["clashes"] == [("name", "Second\n", "First\n")]
    publish(browser, joined)
    assert [each["question"] for each in stored(project)["criteria"]] == ["First lead's?", "Second lead's?"]


def test_a_downloaded_version_reads_back_the_same(browser, project):
    publish(browser, browser.post(TEXT, {"text": browser.get("/p/care/rubric/1/download/").text, "base": 1}))
    assert require_rubric(project).rubric == Rubric.model_validate(RUBRIC)
    assert require_rubric(project).number == 1


def test_a_question_is_added_made_conditional_and_moved_but_never_above_what_it_depends_on(browser, project):
    page = press(browser, browser.get(EDIT), "add_criterion")
    typed = {"question": "How severe?", "scale": "interval", "min": "0", "max": "9", "limit": "5", "after": "advice"}
    page = press(browser, page, "choose_after", {f"criteria.2.{name}": value for name, value in typed.items()}, at=2)
    page = press(browser, page, "move_up", {"criteria.2.after_answers.2": "3"}, at=2)
    assert "List that criterion before it" in press(browser, press(browser, page, "move_up", at=1), "review").text
    publish(browser, press(browser, press(browser, page, "remove_criterion", at=2), "review"))
    _, added = require_rubric(project).rubric.criteria
    assert (added.id, added.max, added.violation.at_or_above, added.ask_if.any_of) == ("severe", 9, 5, [3])


def test_a_long_rubric_draws_a_question_when_it_is_opened_and_loses_nothing_of_the_others(project, browser):
    more = [RUBRIC["criteria"][0] | {"id": f"more{number}"} for number in range(8)]
    publish_rubric(project, Rubric.model_validate(AWKWARD | {"criteria": [*AWKWARD["criteria"], *more]}), None)
    expected, page = stored(project), browser.get(EDIT)
    assert not [name for name in fields_of(page) if name.endswith(".question")]
    page = press(browser, press(browser, page, "unfold", at=4), "move_up", {"criteria.4.question": "New?"}, at=9)
    assert [name for name in fields_of(page) if name.endswith(".question")] == [
        f"criteria.{n}.question" for n in (4, 8)
    ]
    publish(browser, press(browser, page, "review"), {"ratings:more2": "keep"})
    expected["criteria"][4]["question"] = "New?"
    expected["criteria"][8:] = expected["criteria"][:7:-1]
    assert stored(project) == expected
    assert browser.post(EDIT, {"criteria.0.folded": "yes"}).status_code == 400
