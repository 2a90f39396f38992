import re

import pytest

from annotate.ratings.answering import raise_flag
from annotate.ratings.progress import open_flags, queue_of
from annotate.ratings.queue import Wait
from annotate.ratings.views.queue import SettingsForm
from calibration.reports.drawing import draw
from tests.forms import Page
from tests.ratings.rating import QUEUE, rate, rate_all, sample, take
from tests.study import add_ratings, add_scores, add_transcripts


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


def set_up(browser, run_jobs, fields):
    browser.post(f"{QUEUE}draw/", fields)
    (job,) = run_jobs()
    return job.outcome["summary"]


def test_an_empty_queue_says_what_to_do_next(project, browser, outsider, browser_of):
    assert "Write the rubric" in browser_of(outsider).get("/p/other/queue/").text
    assert "Import transcripts" in browser.get(QUEUE).text
    add_transcripts(project, 1)
    assert "asks for 2 raters on a conversation, and the study has none" in browser.get(QUEUE).text


def test_a_lead_declares_a_population_and_pauses_it(project, rater, browser, run_jobs):
    add_transcripts(project, 3)
    job = browser.post(f"{QUEUE}draw/", {"name": "zoo", "keywords": "zebra", "metadata": "a: b, c"}).url
    run_jobs()
    refused = browser.get(job)
    assert "No transcript belongs to “zoo”" in refused.text
    form = browser.get(next(link for link in Page(refused).links if "again" in link)).text
    assert ("zebra</textarea>" in form, "a: b, c</textarea>" in form) == (True, True)
    set_up(browser, run_jobs, {"name": "the first two", "keywords": "of c0,\nof c1"})
    assert "0 of 2" in browser.get(QUEUE).text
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


def said(browser, address, fields):
    return " ".join(map(str, browser.post(f"{QUEUE}{address}", fields, follow=True).context["messages"]))


def seen_on(browser, address):
    return {"seen": re.search(r'name="seen" value="([^"]+)"', browser.get(f"{QUEUE}{address}").text)[1]}


def test_a_paused_draw_says_so_once_and_then_gives_just_as_many_as_are_asked_for(project, rater, browser):
    add_transcripts(project, 9)
    rate(rater)
    address = f"draws/{project.draws.get().pk}/"
    assert said(browser, address, {"paused": "yes"}).startswith("Paused")
    assert said(browser, address, {"paused": "yes"}) == "That draw was paused already."
    assert "Queued 2 new conversations" in said(browser, address, {"more": 2})
    assert "In all, 6 are waiting" in said(browser, address, {"more": 3})
    assert len(rate_all(rater)) == 5


def test_declaring_a_population_says_what_it_displaces_and_again_serves_later_imports(
    project, rater, browser, run_jobs
):
    add_transcripts(project, 5)
    fields = {"name": "ones", "keywords": "of c1"}
    assert "no longer get the other 4 unrated transcripts" in set_up(browser, run_jobs, fields)
    assert len(rate_all(rater)) == 1
    add_transcripts(project, 12)
    set_up(browser, run_jobs, fields)
    assert {each.transcript.key for each in rate_all(rater)} == {"c10", "c11"}


def test_sending_ids_twice_says_what_was_new(project, rater, browser):
    add_transcripts(project, 3)
    add_ratings(project, [("c0", 0, "ana", "advice", 1)])
    said(browser, "choose/", {"ids": "c1"})
    assert said(browser, "choose/", {"ids": "c0\nc1\nc2"}) == (
        "Queued 1 conversation. 1 was in the queue already. Raters get what you chose first. "
        "1 is rated already, or set aside."
    )
    again, gold = {"ids": "c0", "use": "another"}, {"ids": "c0", "use": "gold"}
    assert said(browser, "choose/", again) == "Asked for one more rating of 1 conversation."
    assert said(browser, "choose/", again).startswith("1 conversation was waiting for a rating already")
    assert len(rate_all(rater)) == 3
    said(browser, "choose/", gold)
    assert said(browser, "choose/", gold) == "1 was set aside already."


def test_closing_twice_closes_once_and_says_what_stays_open(project, rater, browser):
    add_transcripts(project, 2)
    rate(rater), take(rater)
    stays = "1 stays open, with no rating yet."
    assert said(browser, "close/", {}) == f"Closed 1 conversation with the ratings so far. {stays}"
    assert said(browser, "close/", {}) == f"Nothing was closed. {stays}"


def test_a_second_lead_does_not_silently_undo_the_first(project, browser, run_jobs):
    add_transcripts(project, 9)
    add_ratings(project, [("c0", 0, "ana", "advice", 1)], "unknown")
    settings = SettingsForm(project, queue_of(project)).initial
    for page, address, first, second in [
        ("settings/", "settings/", settings | {"daily_cap": 20}, settings | {"daily_cap": ""}),
        ("", f"draws/{project.draws.get().pk}/", {"drawn": "targeted"}, {"drawn": "random"}),
        ("draw/", "draw/", {"planned": 4}, {"planned": 2}),
        ("pilot/", "pilot/", {"size": 1}, {"end": ""}),
    ]:
        seen = seen_on(browser, page)
        assert browser.post(f"{QUEUE}{address}", first | seen).status_code == 302
        run_jobs()
        assert "has changed since you opened it" in browser.post(f"{QUEUE}{address}", second | seen).text
    assert (queue_of(project).daily_cap, queue_of(project).piloting) == (20, True)
    assert list(project.draws.order_by("pk").values_list("drawn", "planned")) == [("targeted", None), ("random", 4)]


def test_the_overview_says_all_rated_only_when_nothing_is_left(project, rater, second_rater, lead, browser, run_jobs):
    def left():
        page = browser.get("/p/care/")
        assert ("All rated" in page.text) == (not page.context["what_is_left"])
        return page.context["what_is_left"]

    add_transcripts(project, 2)
    set_up(browser, run_jobs, {"planned": 1})
    rate(rater), rate(second_rater, advice=3)
    assert left() == "1 is out for one more rating"
    held = take(lead)
    assert left() == "1 is out for one more rating"
    rate(lead, held)
    assert left() == "Nothing is queued, and 1 is unrated"
    said(browser, f"draws/{project.draws.get().pk}/", {"more": 1})
    rate(rater), rate(second_rater), rate_all(lead)
    assert left() == ""


def test_a_draw_by_score_that_carries_on_another_is_listed_and_paused_as_one(project, rater, browser):
    add_transcripts(project, 12, replies=1)
    add_scores(project, [(f"c{number}", 0, "judge", "advice", number < 3) for number in range(12)])
    draw(project, None, 3, "judge")
    latest = draw(project, None, 3, "judge").draw
    assert browser.get(QUEUE).text.count("Going by judge") == 1
    browser.post(f"{QUEUE}draws/{latest.pk}/", {"paused": "yes"})
    assert take(rater) == Wait.ALL_DONE
