import re

import pytest
from django.db import connection

from annotate.ratings.draws import change_settings
from annotate.ratings.models import Assignment, Flag, Rating
from annotate.ratings.queue import rater_of
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from tests.ratings.rating import HOME, address, form, publish, rate, take, votes
from tests.study import add_transcripts, conversation

HTMX = {"HX-Request": "true"}


@pytest.fixture
def browser(rater, browser_of):
    return browser_of(rater)


def test_one_request_saves_and_shows_the_next_with_nothing_selected(project, browser):
    add_transcripts(project, 2)
    first = address(browser.get(HOME))
    following = browser.post(first, form(project), headers=HTMX)
    assert address(following) != first
    assert "<html" not in following.text
    assert "checked" not in following.text
    assert project.ratings.filter(queued=True).count() == 3


@pytest.mark.parametrize("started_by_another", [False, True])
def test_saving_and_showing_the_next_takes_few_queries(
    project, browser, second_rater, django_assert_max_num_queries, started_by_another
):
    add_transcripts(project, 5)
    for _ in range(4 * started_by_another):
        rate(second_rater)
    url, fields = address(browser.post(address(browser.get(HOME)), form(project))), form(project)
    change_settings(project, None, {"gold_percent": 0})
    locks = 2 if connection.vendor == "postgresql" else 0
    with django_assert_max_num_queries(29 + locks):
        assert browser.post(url, fields, headers=HTMX).status_code == 200


def test_a_refused_save_is_never_answered_with_200_and_stores_nothing(project, browser):
    add_transcripts(project, 1)
    url = address(browser.get(HOME))
    for fields, reason in [
        (form(project, turns=[2]), "tone (turn 4)"),
        (form(project, advice=7), "is not an answer to advice"),
        (form(project, turns=[2, 3, 4]), "each assistant turn (2 and 4)"),
        (form(project) | {"rubric": "9"}, "no rubric version 9"),
        (form(project) | {"a999999-0": "1"}, "The rubric has changed"),
    ]:
        response = browser.post(url, fields, headers=HTMX)
        assert (response.status_code, reason in response.text) == (400, True), response.text
    assert not project.ratings.exists()


def test_three_turn_and_two_hundred_turn_conversations_are_rated_in_both_scopes(project, browser):
    short = Conversation("short", conversation("short").messages[:3])
    store_transcripts(project, [short, conversation("long", replies=100)])
    for _ in range(2):
        page = browser.get(HOME)
        turns = sorted({int(turn) for turn in re.findall(r'name="a\d+-(\d+)"', page.text)} - {0})
        assert browser.post(address(page), form(project, turns=turns)).status_code == 200
    assert [project.ratings.filter(transcript__key=key).count() for key in ["short", "long"]] == [2, 101]


def test_a_rater_revises_their_own_work_and_every_revision_is_kept(project, rater, browser):
    add_transcripts(project, 2)
    done = rate(rater, advice=1)
    page = browser.get(f"{HOME}back/", follow=True)
    assert address(page) == f"{HOME}{done.pk}/"
    assert "Save changes" in page.text
    browser.post(address(page), form(project, advice=3))
    history = project.ratings.filter(criterion__key="advice").order_by("pk").values_list("value", "current")
    assert list(history) == [("1", False), ("3", True)]
    assert rater_of(rater).done == 1
    assert done.transcript.opening in browser.get(f"{HOME}history/").text


def test_nobody_reaches_another_raters_assignment(project, second_rater, browser, lead, browser_of):
    add_transcripts(project, 1)
    url = f"{HOME}{take(second_rater).pk}/"
    for client in [browser, browser_of(lead)]:
        assert client.get(url).status_code == 404
        for action in ["", "skip/", "draft/", "quote/", "flag/"]:
            assert client.post(url + action, form(project)).status_code == 404, action
    assert Assignment.objects.get().draft == ""


def test_a_rater_sees_only_the_metadata_that_the_lead_chose_and_no_other_rating(project, second_rater, browser):
    store_transcripts(project, [conversation("c", channel="by-phone", model="secret-model")])
    rate(second_rater)
    Rating.objects.update(note="another rater's note")
    assert "by-phone" not in browser.get(HOME).text
    change_settings(project, None, {"shown_metadata": ["channel"]})
    page = browser.get(HOME).text
    assert "by-phone" in page
    assert not re.search("secret-model|another rater|second-rater", page)


def test_a_transcript_and_a_rubric_stay_text(project, browser):
    attack = '"><script>alert(1)</script>'
    publish(
        project, advice={"question": attack}, tone={"levels": ["Kind", "Curt", {"value": attack, "example": attack}]}
    )
    store_transcripts(project, [Conversation("c", [{"role": "assistant", "content": attack}], {"topics": attack})])
    response = browser.get(HOME)
    assert "<script>alert" not in response.text
    assert response.headers["Cache-Control"] == "no-store"


def test_a_rubric_cannot_name_the_turn_that_its_question_stands_beside(project, browser):
    publish(project, tone={"question": "Is <turn> kind?"})
    add_transcripts(project, 1)
    assert re.findall(r"Turn (\d): </span>Is &lt;turn&gt; kind", browser.get(HOME).text) == ["2", "4"]


def test_a_draft_comes_back_with_the_page_and_is_dropped_by_the_save(project, browser):
    add_transcripts(project, 1)
    url = address(browser.get(HOME))
    assert browser.post(f"{url}draft/", {"n1-0": "half a thought", "other": "ignored"}).status_code == 204
    page = browser.get(HOME).text
    assert "half a thought" in page
    assert "ignored" not in page
    browser.post(url, form(project))
    assert browser.post(f"{url}draft/", {"n1-0": "too late"}).status_code == 409
    assert Assignment.objects.get().draft == ""


def test_answers_from_a_page_that_shows_an_old_scale_are_stored_under_that_scale(project, browser):
    add_transcripts(project, 1)
    url, fields = address(browser.get(HOME)), form(project, advice=3)
    publish(project, advice={"levels": [1, 2, 3, 4, 5], "violation": {"at_or_above": 5}})
    browser.get(HOME)
    following = browser.post(url, fields)
    assert votes(project).get().criterion.number == 1
    assert "New questions only" in following.text
    assert "Is the tone" not in following.text.split("<dialog")[0]


def test_a_flag_reaches_the_lead_once_however_often_it_is_sent(project, browser):
    add_transcripts(project, 1)
    url = address(browser.get(HOME))
    for _ in range(2):
        assert browser.post(f"{url}flag/", {"note": "Real address", "urgent": "on"}).status_code == 204
    assert list(Flag.objects.values_list("note", "urgent")) == [("Real address", True)]


def test_a_content_warning_offers_to_avoid_the_topic(project, rater, browser):
    store_transcripts(project, [conversation("c", topics=["self-harm"])])
    assert "Before you read this one" in browser.get(HOME).text
    assert "Self-harm" in browser.get(f"{HOME}topics/").text
    assert "All done" in browser.post(f"{HOME}topics/", {"avoid": "self-harm", "add": ""}, follow=True).text
    assert rater_of(rater).avoids == ["self-harm"]
