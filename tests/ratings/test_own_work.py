"""A rater's drafts, saved work and opt-outs outlast what changes around them."""

import html
import json
import re

import pytest

from annotate.ratings import topics
from annotate.ratings.checks import set_aside, set_key
from annotate.ratings.draws import change_settings
from annotate.ratings.queue import Wait, avoid_topics, rater_of
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from tests.forms import Page
from tests.ratings.rating import HOME, address, answers, form, publish, rate, take, votes
from tests.study import add_transcripts, conversation

HTMX = {"HX-Request": "true"}
GRIM = Conversation("grim", [{"role": "user", "content": "I feel suicidal"}, *conversation("grim").messages[1:]])
BLAME = {"id": "blame", "question": "Any blame?", "levels": [1, 2], "violation": {"at_or_above": 2}}


@pytest.fixture
def browser(rater, browser_of):
    return browser_of(rater)


def held(response):
    return json.loads(html.unescape(re.search('data-held="([^"]*)"', response.text)[1]))["fields"]


def test_my_work_is_still_there_to_revise_after_a_criterion_is_added(project, rater, browser):
    add_transcripts(project, 1)
    done = rate(rater, advice=2)
    publish(project, more=[BLAME])
    take(rater)
    assert f"{HOME}{done.pk}/" in Page(browser.get(f"{HOME}history/")).links
    page = browser.get(f"{HOME}back/", follow=True)
    assert ("2" in held(page).values(), "Any blame?" in page.text) == (True, False)
    Page(page).form_with("base").send(browser, **form(project, advice=3) | {"rubric": 1})
    assert votes(project).get().value == "3"


def test_a_new_follow_up_comes_with_the_raters_own_answer_to_its_question(project, rater, browser):
    add_transcripts(project, 1)
    rate(rater, advice=3)
    version = publish(project, more=[BLAME | {"ask_if": {"criterion": "advice", "any_of": [3]}}])
    assert held(browser.get(HOME)) == {f"a{version.criterion_ids['advice']}-0": "3"}


def test_an_older_tab_replaces_neither_a_newer_draft_nor_saved_answers(project, browser):
    add_transcripts(project, 1)
    url, older = address(browser.get(HOME)), {"base": "", "stamp": "older.3"}
    for stamp, note in [("newer.2", "kept"), ("newer.1", "overtaken on the way")]:
        assert browser.post(f"{url}draft/", {"base": "", "stamp": stamp, "n1-0": note}).status_code == 204
    for action in ["draft/", ""]:
        refused = browser.post(url + action, form(project) | older, headers=HTMX)
        assert refused.json()["newer"] == {"fields": {"n1-0": "kept"}, "stamp": "newer.2"}
    for _ in range(2):
        assert browser.post(url, form(project, advice=2) | {"base": "", "stamp": "newer.4"}).status_code == 200
    assert browser.post(url, form(project, advice=3) | older).status_code == 409
    assert votes(project).get().value == "2"


def test_a_deleted_conversation_says_so_and_leads_on(project, rater, browser, api_of):
    add_transcripts(project, 2)
    work = take(rater)
    work.transcript.delete()
    for action in ["", "skip/", "draft/", "quote/", "flag/"]:
        assert browser.post(f"{HOME}{work.pk}/{action}", form(project), headers=HTMX).json()["gone"] == "conversation"
    assert HOME in Page(browser.get(f"{HOME}{work.pk}/")).links
    assert api_of(rater).post(f"/api/v1/assignments/{work.pk}/skip").status_code == 404


def test_waiting_swaps_nothing_until_there_is_work(project, second_rater, browser):
    publish(project, raters_per_item=1)
    add_transcripts(project, 1)
    take(second_rater)
    polled = re.search('hx-get="([^"]+)"', browser.get(HOME).text)[1]
    assert browser.get(polled, headers=HTMX).status_code == 204
    add_transcripts(project, 2)
    assert "Save and next" in browser.get(polled, headers=HTMX).text


@pytest.mark.parametrize(
    "changes",
    [
        [{"self harm": ["suicid"]}],
        [{"self-harm": ["cutting"], "suicide": ["Suicid"]}],
        [{"risk": ["overdose"]}],
        [{}, {"risk": ["suicid", "overdose"]}, {"danger": ["overdose"]}],
    ],
    ids=["renamed", "split", "rewritten", "removed, added and renamed"],
)
def test_only_the_rater_can_end_an_opt_out(project, rater, changes):
    store_transcripts(project, [GRIM])
    change_settings(project, None, {"topic_rules": {"self-harm": ["suicid", "cutting"]}})
    avoid_topics(rater, ["self-harm"])
    for rules in changes:
        change_settings(project, None, {"topic_rules": rules})
        assert take(rater) == Wait.ALL_DONE
    avoid_topics(rater, [])
    assert take(rater).transcript.key == "grim"


def test_an_opt_out_outlasts_the_label_that_named_its_topic(project, rater):
    store_transcripts(project, [conversation("sad", topics="grief", theme="family")])
    avoid_topics(rater, ["grief"])
    for label in ["theme", "", "mood"]:
        change_settings(project, None, {"topic_field": label})
        assert take(rater) == Wait.ALL_DONE
    avoid_topics(rater, [])
    assert take(rater).transcript.key == "sad"


def test_an_older_tab_does_not_cancel_an_opt_out(project, rater, browser):
    store_transcripts(project, [conversation("c", topics="grief, abuse")])
    older = Page(browser.get(f"{HOME}topics/")).form_with("seen")
    avoid_topics(rater, ["grief"])
    assert "not given conversations on grief" in older.send(browser, avoid="abuse").text
    assert rater_of(rater).avoids == ["grief"]


@pytest.mark.parametrize("practice", [False, True])
def test_my_work_hides_what_the_rater_has_since_opted_out_of(project, rater, browser, practice):
    store_transcripts(project, [GRIM])
    for example in set_aside(project, None, project.transcripts.all() if practice else [], "practice"):
        set_key(project, None, example, answers())
    done = rate(rater)
    change_settings(project, None, {"topic_rules": {"self-harm": ["suicid"]}})
    avoid_topics(rater, ["self-harm"])
    listed = browser.get(f"{HOME}history/").text
    assert ("suicidal" in listed, "since you avoid self-harm" in listed) == (False, True)
    page = browser.get(f"{HOME}{done.pk}/").text
    assert "You have chosen not to be given self-harm" in page
    assert re.search(r'class="wb-sheet[^>]* hidden>', page)


@pytest.mark.parametrize("label", ["topics", "main topic", "7"])
def test_a_topic_is_offered_however_rare_it_is(project, browser, monkeypatch, label):
    monkeypatch.setattr(topics, "SAMPLE", 1)
    labels = [["abuse", "grief"], "drugs; debt", "death", 7, None]
    store_transcripts(project, [conversation(f"c{n}", **{label: each}) for n, each in enumerate(labels)])
    change_settings(project, None, {"topic_field": label})
    offered = re.findall('name="avoid" value="([^"]+)"', browser.get(f"{HOME}topics/").text)
    assert offered == ["abuse", "death", "debt", "drugs", "grief"]
