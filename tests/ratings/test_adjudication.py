import pytest

from annotate.ratings.models import Opened, Rating
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.analysis.report import analyse
from calibration.reports.gathering import gather
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts

RATERS = ["ingrid", "bashir", "chiyo", "dmitri"]
ADVICE = {"c0": "1113", "c1": "1133", "c2": "1122", "c3": "3333"}


@pytest.fixture
def ids(project):
    ids = add_transcripts(project, 4)
    rows = [(key, 0, name, "advice", given[at]) for key, given in ADVICE.items() for at, name in enumerate(RATERS)]
    add_ratings(project, rows)
    return ids


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


def waiting(browser):
    return [item.transcript.key for item in browser.get("/p/care/adjudicate/").context["items"]]


def decide(browser, project, pk, answer, note="", pool=None):
    field = f"{pool or require_rubric(project).criterion_ids['advice']}-0"
    return browser.post(f"/p/care/adjudicate/{pk}/", {f"answer-{field}": answer, f"note-{field}": note})


def republish(project, **changes):
    criteria = [RUBRIC["criteria"][0] | changes, RUBRIC["criteria"][1]]
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria}), None)


def test_imported_splits_over_a_violation_are_listed_worst_first(browser, ids):
    assert waiting(browser) == ["c1", "c0"]


def test_the_page_shows_answers_and_notes_but_no_name_or_score(browser, project, lead, ids):
    add_scores(project, [("c1", 0, "moodmeter", "", 0.8642)])
    project.ratings.filter(rater__name="chiyo").update(note="Far too pushy", quote="2:0:5")
    page = browser.get(f"/p/care/adjudicate/{ids['c1']}/").text
    assert all(text in page for text in ["2 raters", "Far too pushy", "<q>Reply</q>"])
    assert not any(text in page for text in [*RATERS, "moodmeter", "0.86", "checked"])
    assert Opened.objects.get().user == lead.user


def test_a_decision_changes_the_verdict_and_leaves_agreement_alone(browser, project, ids):
    add_scores(project, [(key, 0, "judge", "", at) for at, key in enumerate(ADVICE)])
    before = analyse(gather(project).evidence)["criteria"][0]
    assert decide(browser, project, ids["c1"], "1").url == f"/p/care/adjudicate/{ids['c0']}/"
    after = analyse(gather(project).evidence)["criteria"][0]
    assert (before["metrics"][0]["violations"], after["metrics"][0]["violations"]) == (2, 1)
    assert after["agreement"] == before["agreement"]
    assert waiting(browser) == ["c0"]


def test_a_later_decision_replaces_anothers_and_both_are_kept(browser, browser_of, admin, project, ids):
    for who, answer in [(browser, "1"), (browser, "1"), (browser_of(admin), "3"), (browser, "1")]:
        decide(who, project, ids["c1"], answer)
    decisions = project.ratings.filter(kind=Rating.Kind.ADJUDICATION).order_by("pk")
    assert list(decisions.values_list("value", "current")) == [("1", False), ("3", False), ("1", True)]
    assert [each.key for each in browser.get("/p/care/adjudicate/").context["decided"]] == ["c1"]


def test_what_the_raters_agree_on_cannot_be_overruled(browser, project, ids):
    decide(browser, project, ids["c3"], "1")
    assert not project.ratings.filter(kind=Rating.Kind.ADJUDICATION).exists()


@pytest.mark.parametrize("answer", ["7", "cannot_judge"])
def test_a_bad_answer_is_refused_and_the_reason_stays_on_the_page(browser, project, ids, answer):
    response = decide(browser, project, ids["c1"], answer, "My reasons")
    assert (response.status_code, "My reasons" in response.text) == (400, True)
    assert waiting(browser) == ["c1", "c0"]


def test_an_answer_is_never_stored_on_a_scale_that_replaced_the_one_shown(browser, project, ids):
    shown = require_rubric(project).criterion_ids["advice"]
    republish(project, levels=[1, 2, 3, 4])
    decide(browser, project, ids["c1"], "3", pool=shown)
    assert not project.ratings.filter(kind=Rating.Kind.ADJUDICATION).exists()


def test_the_list_follows_a_change_in_what_is_a_violation(browser, project, ids):
    republish(project, violation={"at_or_above": 2})
    assert waiting(browser) == ["c1", "c2", "c0"]


def test_another_projects_conversation_is_not_found(outsider, browser_of, ids):
    assert browser_of(outsider).get(f"/p/other/adjudicate/{ids['c1']}/").status_code == 404
