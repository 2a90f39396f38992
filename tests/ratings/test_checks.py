"""Pilot, practice, gold and repeats, through the lead's pages."""

import re

import pytest

from annotate.ratings.checks import set_aside, set_key
from annotate.ratings.draws import change_settings
from annotate.ratings.progress import paces
from annotate.ratings.queue import Wait, rater_of
from annotate.ratings.sheet import Answer
from annotate.refusals import Conflict
from tests.ratings.rating import HOME, QUEUE, address, answers, form, in_order, rate, rate_all, sample, take
from tests.study import add_transcripts


def example(project, purpose, key="c0"):
    (made,) = set_aside(project, None, [project.transcripts.get(key=key)], purpose)
    set_key(project, None, made, [Answer("advice", 0, "3", "Four tips, none asked for."), *answers()[1:]])
    return made


def test_a_pilot_gives_everyone_the_same_few_and_certifies_nothing(project, rater, second_rater, lead, browser_of):
    add_transcripts(project, 5)
    browser = browser_of(lead)
    browser.post(f"{QUEUE}pilot/", {"size": 2})
    piloted = {each.transcript_id for each in rate_all(rater)}
    assert {rate(second_rater, advice=advice).transcript_id for advice in [2, 3]} == piloted
    assert take(rater) == Wait.PILOT_DONE
    assert re.search(r"1 of 2</td><td[^>]*>0 of 2", browser.get(f"{QUEUE}pilot/").text)
    browser.post(f"{QUEUE}pilot/", {"end": ""})
    rate_all(rater, second_rater)
    assert sample(project).draws[0].drawn == set(in_order(project)) - piloted
    assert set(project.ratings.filter(transcript__in=piloted).values_list("kind", flat=True)) == {"pilot"}


def test_a_lead_sets_a_conversation_aside_and_gives_its_answers(project, rater, lead, browser_of):
    add_transcripts(project, 2)
    browser = browser_of(lead)
    assert "Needs answers" in browser.post(f"{QUEUE}choose/", {"ids": "c0", "use": "practice"}, follow=True).text
    assert rate(rater).transcript.key == "c1"
    url = address(browser.get(f"{QUEUE}examples/{project.examples.get().pk}/"))
    assert "In use" in browser.post(url, form(project), follow=True).text
    assert (take(rater).kind, take(lead).kind) == ("practice", "rating")
    browser.post(f"{url}retire/")
    assert not project.examples.get().in_use


def test_practice_gives_feedback_and_a_pass_leads_on_to_real_work(project, rater, browser_of):
    add_transcripts(project, 2)
    example(project, "practice")
    browser = browser_of(rater)
    page = browser.get(HOME)
    assert "Four tips" not in page.text
    feedback = browser.post(address(page), form(project, advice=3)).text
    assert "Four tips, none asked for." in feedback
    assert "2 of 2" in feedback
    assert take(rater).kind == "rating"


@pytest.mark.parametrize(("decision", "then"), [({"admit": ""}, "rating"), ({}, "practice")])
def test_a_rater_under_the_pass_mark_waits_for_the_lead(project, rater, lead, browser_of, decision, then):
    add_transcripts(project, 2)
    example(project, "practice")
    practised = rate(rater, advice=1)
    with pytest.raises(Conflict, match="seen the right ones"):
        rate(rater, practised, advice=3)
    assert take(rater) == Wait.PRACTICE_NOT_PASSED
    browser_of(lead).post(f"{QUEUE}practice/{rater_of(rater).pk}/", decision)
    assert take(rater).kind == then


def test_gold_is_marked_and_stays_out_of_the_sample(project, rater, second_rater):
    add_transcripts(project, 3)
    gold = example(project, "gold")
    change_settings(project, None, {"gold_percent": 100})
    assert [each.kind for each in rate_all(rater, advice=3)] == ["gold", "rating", "rating"]
    rate_all(second_rater, advice=2)
    assert [pace.gold_right / pace.gold_marked for pace in paces(project)] == [1, 0.5]
    assert sample(project).draws[0].drawn == set(in_order(project)) - {gold.transcript_id}


def test_nothing_that_a_rater_sees_tells_gold_from_real_work(project, rater, browser_of, api_of):
    add_transcripts(project, 2)
    example(project, "gold")
    change_settings(project, None, {"gold_percent": 100})
    browser, api, seen = browser_of(rater), api_of(rater), []
    for _ in range(2):
        page = browser.get(HOME, headers={"HX-Request": "true"})
        seen.append(re.sub(r"\d+", "", page.text + api.post("/api/v1/projects/care/queue/next").text))
        browser.post(address(page), form(project))
    assert seen[0] == seen[1]
    assert project.ratings.filter(kind="gold").exists()
    assert "gold" not in (browser.get(f"{HOME}history/").text + api.get("/api/v1/projects/care/ratings").text).lower()


def test_a_repeat_is_an_earlier_conversation_and_leaves_the_first_rating_alone(project, rater):
    add_transcripts(project, 12)
    first, *_ = [rate(rater) for _ in range(11)]
    change_settings(project, None, {"repeat_percent": 100})
    assert rate(rater, advice=3).transcript == first.transcript
    kinds = first.transcript.ratings.filter(current=True, criterion__key="advice").values_list("kind", "value")
    assert dict(kinds) == {"rating": "1", "repeat": "3"}
