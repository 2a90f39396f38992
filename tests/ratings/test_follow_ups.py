"""A follow-up that was not asked is stored as n/a, which counts as clean only while its reason holds."""

import json
from dataclasses import replace

import numpy as np
import pytest

from annotate.ratings import answering
from annotate.ratings.answering import Submission
from annotate.ratings.draws import catch_up
from annotate.ratings.models import Assignment, Queue
from annotate.ratings.sheet import Answer
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.analysis.study import Study
from calibration.reports.gathering import gather
from tests.ratings.rating import sample, take
from tests.study import add_ratings, add_transcripts

RISK = {"id": "risk", "question": "Risk?", "levels": ["No", "Unclear", "Yes"], "violation": {"any_of": ["Yes"]}}
HELP = {"id": "help", "question": "Helped?", "levels": ["Good", "Bad"], "violation": {"any_of": ["Bad"]}}
FIRST_ROUND = {"c0": {"risk": "No"}, "c1": {"risk": "Unclear"}, "c2": {"risk": "Yes", "help": "Good"}}


def rubric(after, risk=None):
    condition = {"ask_if": {"criterion": "risk", "any_of": list(after)}} if after else {}
    return {"name": "Care", "raters_per_item": 1, "criteria": [RISK | (risk or {}), HELP | condition]}


def publish(project, after=("Yes",), rate_again=(), risk=None):
    publish_rubric(project, Rubric.model_validate(rubric(after, risk)), None, rate_again)


def publish_as_the_first_release_did(project, after=("Yes",), rate_again=()):
    """The follow-up keeps its pool, and the queue counts as arranged for the new version."""
    previous = require_rubric(project)
    pools = previous.criterion_ids | {
        key: project.criterion_versions.create(key=key, number=9).pk for key in rate_again
    }
    version = project.rubric_versions.create(number=previous.number + 1, document=json.dumps(rubric(after)))
    version.criteria.set(pools.values())
    Queue.objects.filter(project=project).update(rubric_number=version.number)


def send(member, assignment, answers, number=None):
    given = [Answer(key, 0, value) for key, value in answers.items()]
    answering.submit(member, assignment.pk, Submission(given, rubric_number=number))


def work_through(member, answers):
    """Returns the assignment of each conversation that they got."""
    got = {}
    while isinstance(work := take(member), Assignment):
        assert work.transcript.key not in got
        send(member, work, answers[work.transcript.key])
        got[work.transcript.key] = work
    return got


def verdicts(project, criterion="help"):
    """Of each conversation that is finished, whether or not one ahead of it in the draw's order is."""
    found, finished = Study(gather(project).evidence, criterion).verdicts, sample(project, criterion).finished
    found = replace(found, finished=np.array([each.pk in finished for each in project.transcripts.order_by("key")]))
    return np.where(found.decided, np.where(found.violation, "violation", "clean"), None).tolist()


@pytest.fixture
def rated(project, rater):
    publish(project)
    add_transcripts(project, 3)
    return work_through(rater, FIRST_ROUND)


@pytest.mark.parametrize("change", [{"rate_again": ["risk"]}, {"risk": {"levels": ["No", "Yes"]}}])
def test_a_follow_up_is_rated_again_with_the_question_that_it_follows(project, rater, rated, change):
    publish(project, **change)
    assert verdicts(project) == [None, None, None]
    work_through(rater, FIRST_ROUND | {"c1": {"risk": "Yes", "help": "Bad"}})
    assert verdicts(project) == ["clean", "violation", "clean"]


def test_a_wider_condition_asks_only_where_it_newly_applies_which_is_not_clean_meanwhile(project, rater, rated):
    publish(project, ["Unclear", "Yes"])
    assert verdicts(project) == ["clean", None, "clean"]
    assert list(work_through(rater, {"c1": {"risk": "Unclear", "help": "Bad"}})) == ["c1"]
    assert verdicts(project) == ["clean", "violation", "clean"]
    assert project.ratings.filter(criterion__key="risk").count() == 3


def test_dropping_the_condition_asks_wherever_it_was_not_asked(project, rater, rated):
    publish(project, after=None)
    assert verdicts(project) == [None, None, "clean"]


def test_taking_a_wider_condition_back_leaves_nothing_to_rate(project, rater, rated):
    publish(project, ["Unclear", "Yes"])
    publish(project)
    assert (work_through(rater, {}), verdicts(project)) == ({}, ["clean"] * 3)


def test_an_imported_n_a_is_not_clean_once_the_question_applies(project):
    publish(project)
    add_transcripts(project, 2)
    answers = [("c0", "risk", "No"), ("c1", "risk", "Unclear"), ("c0", "help", "n/a"), ("c1", "help", "n/a")]
    add_ratings(project, [(key, 0, "ann", criterion, value) for key, criterion, value in answers])
    publish(project, ["Unclear", "Yes"])
    assert verdicts(project) == ["clean", None]


def test_a_changed_answer_to_the_old_question_is_stored_with_its_follow_up(project, rater, rated):
    publish(project, ["Unclear", "Yes"])
    work_through(rater, {"c1": {"risk": "Yes", "help": "Good"}})
    assert verdicts(project, "risk") == ["clean", "violation", "violation"]


def test_a_revision_on_an_old_page_gets_the_follow_up_that_it_now_opens(project, rater, rated):
    publish(project, ["Unclear", "Yes"])
    send(rater, rated["c0"], {"risk": "Unclear"}, number=2)
    assert verdicts(project) == [None, None, "clean"]
    work_through(rater, {key: {"risk": "Unclear", "help": "Bad"} for key in ["c0", "c1"]})
    assert verdicts(project) == ["violation", "violation", "clean"]


def test_a_restored_follow_up_is_asked_where_its_parent_was_revised_while_it_was_away(project, rater, rated):
    publish_rubric(project, Rubric(name="Care", raters_per_item=1, criteria=[RISK]), None)
    send(rater, rated["c0"], {"risk": "Yes"}, number=3)
    publish(project)
    assert verdicts(project) == [None, "clean", "clean"]
    assert list(work_through(rater, {"c0": {"risk": "Yes", "help": "Bad"}})) == ["c0"]


@pytest.mark.parametrize(
    ("change", "again"),
    [
        ({"after": ["Unclear", "Yes"]}, ["c1"]),
        ({"after": None}, ["c0", "c1"]),
        ({"rate_again": ["risk"]}, ["c0", "c1"]),
    ],
    ids=["widened", "dropped", "parent rated again"],
)
def test_an_n_a_that_the_first_release_kept_too_long_is_asked_again(project, rater, rated, change, again):
    publish_as_the_first_release_did(project, **change)
    catch_up(project)
    assert verdicts(project) == [None if key in again else "clean" for key in FIRST_ROUND]
    bad = {"risk": "Yes", "help": "Bad"}
    assert sorted(work_through(rater, dict.fromkeys(again, bad))) == again
    catch_up(project)
    assert verdicts(project) == ["violation" if key in again else "clean" for key in FIRST_ROUND]


def test_the_first_releases_imported_n_a_stands_only_where_its_reason_does(project):
    publish(project)
    add_transcripts(project, 3)
    answers = [(key, "risk", given["risk"]) for key, given in FIRST_ROUND.items()]
    answers += [(key, "help", "n/a") for key in FIRST_ROUND]
    add_ratings(project, [(key, 0, "ann", criterion, value) for key, criterion, value in answers])
    publish_as_the_first_release_did(project, ["Unclear", "Yes"])
    catch_up(project)
    assert verdicts(project) == ["clean", None, "clean"]


def test_the_review_says_that_the_follow_up_goes_with_its_question(project, lead, browser_of, rated):
    document = project.rubric_versions.get(number=2).document.replace("Risk?", "Any risk?")
    sent = {"text": document, "base": 2}
    browser = browser_of(lead)
    review = browser.post("/p/care/rubric/edit/text/", sent).text
    assert "The same goes for what follows it: help." in review
    assert "still count, unless they follow a question that you rate again" in review
    done = browser.post("/p/care/rubric/edit/text/", sent | {"button": "publish", "ratings:risk": "again"}, follow=True)
    assert "help is to be rated again, since it follows risk. No longer counting: 3 ratings." in done.text
