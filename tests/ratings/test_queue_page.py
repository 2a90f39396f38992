import pytest

from annotate.ratings.answering import raise_flag
from annotate.ratings.progress import open_flags, queue_of
from annotate.ratings.queue import Wait
from annotate.ratings.views.queue import SettingsForm
from tests.ratings.rating import QUEUE, rate, sample, take
from tests.study import add_ratings, add_transcripts


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


def test_an_empty_queue_says_what_to_do_next(project, browser, outsider, browser_of):
    assert "Write the rubric" in browser_of(outsider).get("/p/other/queue/").text
    assert "Import transcripts" in browser.get(QUEUE).text
    add_transcripts(project, 1)
    assert "asks for 2 raters on a conversation, and the study has none" in browser.get(QUEUE).text


def test_a_lead_declares_a_population_and_pauses_it(project, rater, browser):
    add_transcripts(project, 3)
    refused = browser.post(f"{QUEUE}draw/", {"name": "zoo", "keywords": "zebra"})
    assert (refused.status_code, "zebra</textarea>" in refused.text) == (400, True)
    page = browser.post(f"{QUEUE}draw/", {"name": "the first two", "keywords": "of c0,\nof c1"}, follow=True)
    assert "0 of 2" in page.text
    assert rate(rater).transcript.key in ["c0", "c1"]
    browser.post(f"{QUEUE}draws/{project.draws.get().pk}/", {"paused": "yes"})
    assert take(rater) == Wait.ALL_DONE


def test_chosen_ids_are_sent_all_or_not_at_all(project, rater, browser):
    add_transcripts(project, 3)
    refused = browser.post(f"{QUEUE}choose/", {"ids": "c1\nc9"})
    assert (refused.status_code, "has the id c9" in refused.text, project.items.count()) == (400, True, 0)
    sent = browser.post(f"{QUEUE}choose/", {"ids": ["c2", "c1\r\nc2"], "next": "//elsewhere.example/"})
    assert sent.url == QUEUE
    assert [rate(rater).transcript.key for _ in range(2)] == ["c2", "c1"]


def test_a_lead_says_on_the_page_how_an_import_was_drawn(project, browser):
    (pk,) = add_transcripts(project, 1).values()
    add_ratings(project, [("c0", 0, "ana", "advice", 1)], "unknown")
    assert "They were drawn at random" in browser.get(QUEUE).text
    browser.post(f"{QUEUE}draws/{project.draws.get().pk}/", {"drawn": "random"})
    assert sample(project).draws[0].drawn == {pk}


def test_settings_are_checked_saved_and_logged(project, browser):
    fields = SettingsForm(project, queue_of(project)).initial | {"daily_cap": 20}
    assert "Line 1 cannot be read" in browser.post(f"{QUEUE}settings/", fields | {"topic_rules": "grief"}).text
    assert queue_of(project).daily_cap is None
    browser.post(f"{QUEUE}settings/", fields | {"topic_rules": "Grief: died, funeral"})
    assert (queue_of(project).daily_cap, queue_of(project).topic_rules) == (20, {"grief": ["died", "funeral"]})
    assert project.activity_entries.latest("pk").summary == "Changed the queue's daily cap, topic rules"


def test_urgent_flags_come_first_until_they_are_dealt_with(project, rater, browser):
    add_transcripts(project, 1)
    ordinary, urgent = (raise_flag(take(rater), "Look", urgent=each) for each in [False, True])
    assert list(open_flags(project)) == [urgent, ordinary]
    assert "1 urgent flag" in browser.get(QUEUE).text
    assert "Urgent" not in browser.post(f"{QUEUE}flags/{urgent.pk}/resolve/", follow=True).text
