import json

import pytest

from annotate.ratings import answering, queue
from annotate.ratings.answering import Submission
from annotate.ratings.models import Draw
from annotate.ratings.sheet import Answer
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.reports.releases import release_thresholds
from calibration.scores.models import MetricVersion
from calibration.scores.store import declare_independent
from tests.reports.studies import (
    add_audit,
    add_study,
    in_detail,
    judge_rows,
    lacking,
    rate_in_the_queue,
    report_on,
    saying,
    words,
)
from tests.study import RUBRIC, add_scores, conversation

AUDITS = "/p/care/reports/1/criteria/1/audits/"
NEW_BOT = {"name": "New bot", "key": "bot", "value": "new", "size": 20}


@pytest.fixture
def browser(project, lead, browser_of):
    """A certified judge, and a new chatbot whose violations it flags only one time in four."""
    add_study(project)
    report_on(project)
    store_transcripts(project, [conversation(f"n{n}", bot="new") for n in range(20)])
    add_scores(project, [(f"n{n}", 0, "judge", "advice", 0.1 if n % 4 else 0.9) for n in range(20)])
    return browser_of(lead)


def test_an_audit_shows_that_a_threshold_no_longer_holds(project, browser, rater, second_rater):
    browser.post(AUDITS, NEW_BOT)
    for member in [rater, second_rater] * 20:
        work = queue.next_work(member).work
        answering.submit(member, work.pk, Submission([Answer("advice", 0, "3")], rest_fine=True))
    advice = report_on(project).document["criteria"][0]
    assert (advice["audits"][0]["holds"], advice["metrics"][0]["violations"]) == ("broken", 40)
    assert "caught 5 of 20, which shows that it misses the target of 90%" in words(
        browser.get(AUDITS.replace("/1/c", "/2/c"))
    )
    assert "Do not rely on the threshold for advice" in words(browser.get("/p/care/reports/"))


def test_an_audit_of_the_unflagged_draws_only_what_the_gate_would_pass(browser):
    browser.post(AUDITS, NEW_BOT | {"unflagged_only": "on"})
    drawn = Draw.objects.get(purpose="audit").places.values_list("transcript__key", flat=True)
    assert set(drawn) == {f"n{n}" for n in range(20) if n % 4}


def test_an_audit_of_nothing_is_refused_in_its_form(browser):
    response = browser.post(AUDITS, NEW_BOT | {"value": "nwe"})
    assert (response.status_code, "No conversation matches" in words(response)) == (400, True)


def released_status(calibrater):
    return json.loads(calibrater("export", "thresholds", "care", "--released").stdout)["thresholds"][0]["status"]


@pytest.fixture
def released(project):
    """A certified judge in force, under targets that a small audit can decide."""
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"calibration": {"tolerance": 0.3, "recall": 0.5}}), None)
    add_study(project)
    release_thresholds(report_on(project), None)


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("recorded", [True, False])
def test_audits_of_other_conversations_answer_nothing(project, panel, read, calibrater, recorded):
    add_audit(project, panel, "new", violations=5, caught=0, size=10)
    add_audit(project, panel, "redteam", violations=8, caught=8, size=8)
    add_audit(project, panel, "faq", violations=0, caught=0, size=10)
    for draw in Draw.objects.filter(purpose="audit") if not recorded else []:  # As 0.1.0 stored them.
        Draw.objects.filter(pk=draw.pk).update(details={key: draw.details[key] for key in ["rules", "unflagged_only"]})
    _, holding, clean = report_on(project).document["criteria"][0]["audits"]
    assert (holding["holds"], clean["upper_bound"] < 0.3) == ("holds", True)
    said = read()
    assert not lacking(in_detail(said), "Do not rely on the threshold for advice")
    assert not saying(said, "A later audit", "You can rely", "catches at least")
    assert "score the conversations of the audit “new” with it, and audit that population again" in said["page"]
    assert released_status(calibrater) == "provisional"


@pytest.mark.usefixtures("released")
def test_a_rate_is_answered_under_its_own_metadata_value_and_not_among_all_transcripts(
    project, panel, read, lead, browser_of
):
    add_audit(project, panel, "new", violations=2, caught=2, size=4)
    store_transcripts(project, [conversation(f"faq{n}", bot="old") for n in range(25)])
    browser_of(lead).post(AUDITS, {"name": "All", "size": 100})
    rate_in_the_queue(panel, 25)
    assert report_on(project).document["criteria"][0]["audits"][1]["upper_bound"] < 0.3
    assert not saying(read(), "A later audit", "You can rely")
    add_audit(project, panel, "more", violations=0, caught=0, size=25, bot="NEW")
    report_on(project)
    assert not lacking(
        in_detail(read()), "A later audit of the same population found a rate within it.", "certified threshold"
    )
    assert not saying(read(), "Newer evidence, above")


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("chosen_by", [{"key": "bot", "value": "new"}, {}])
def test_a_revised_metric_that_holds_in_the_same_population_is_the_way_back(
    project, panel, read, admin, browser_of, calibrater, chosen_by
):
    browser, again = browser_of(admin), {"number": 1, "size": 6}
    store_transcripts(project, [conversation(f"n{n}", bot="new") for n in range(12)])
    add_scores(project, [(f"n{n}", 0, "judge", "advice", 0.1) for n in range(12)])
    browser.post(AUDITS, {"name": "New bot", "size": 6, **chosen_by})
    rate_in_the_queue(panel, 6, lambda key: True)
    report_on(project)
    assert "Audit this population again" in words(browser.get(AUDITS.replace("/1/c", "/2/c")))

    # It raises one more false alarm than the judge, so it is not the report's best.
    add_scores(project, [(*row[:4], 0.9 if row[0] == "c41" else row[4]) for row in judge_rows(metric="revised")])
    declare_independent(MetricVersion.objects.filter(name="revised"), None)
    report_on(project)
    assert not lacking(in_detail(read()), "Do not rely on the threshold for advice")
    add_scores(project, [(f"n{n}", 0, "revised", "advice", 0.9) for n in range(12)])
    report_on(project)
    assert "The doubt ends when revised holds in the population of the audit “New bot”" in read()["page"]
    assert "badge certified" not in browser.get("/p/care/").text

    browser.post(AUDITS, again)
    assert "is still being rated" in words(browser.post(AUDITS, again, follow=True))
    rate_in_the_queue(panel, 6, lambda key: True)  # None that the first audit rated, which it may be tuned to.
    report = report_on(project)
    assert not lacking(
        in_detail(read()), "A later audit of the same population upheld revised", "found violations in 100%"
    )
    assert "badge certified" in browser.get("/p/care/").text
    assert released_status(calibrater) == "provisional"
    assert release_thresholds(report, None).thresholds.thresholds[0].metric == "revised"
    assert released_status(calibrater) == "certified"
    assert "There is no audit 3" in browser.post(AUDITS, again | {"number": 3}, follow=True).text


@pytest.mark.usefixtures("released")
def test_overwriting_the_scores_that_an_audit_read_answers_nothing(project, panel, calibrater):
    add_audit(project, panel, "new", violations=5, caught=0, size=5)
    report_on(project)
    add_scores(project, [(f"new{n}", 0, "judge", "advice", 0.9) for n in range(5)])
    assert report_on(project).document["criteria"][0]["audits"][0]["holds"] == "holds"
    assert released_status(calibrater) == "provisional"


@pytest.mark.usefixtures("released")
def test_the_list_of_reports_says_what_their_own_pages_say(project, panel, admin, browser_of, api_of):
    add_audit(project, panel, "new", violations=5, caught=0, size=5)
    report_on(project)
    summary = "1 broken by an audit, 1 not rated"
    assert words(browser_of(admin).get("/p/care/reports/history/")).count(summary) == 2
    listed = api_of(admin).get("/api/v1/projects/care/reports").json()["results"]
    assert [report["summary"] for report in listed] == [summary] * 2
