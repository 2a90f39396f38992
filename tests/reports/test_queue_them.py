"""The plan's button, from the raters' side."""

import pytest

from annotate.ratings.draws import Population, queue_random
from annotate.ratings.progress import progress_of
from calibration.reports.wording.summary import verdict_of
from calibration.transfer.deletion import delete_transcripts
from tests.ratings.rating import QUEUE, publish, rate, rate_all, sample
from tests.reports.studies import add_study, advice, judge_rows, rating_rows, report_on, words
from tests.study import add_ratings, add_scores, add_transcripts

REPORTS = "/p/care/reports/"
SAMPLE, AUDITS = f"{REPORTS}1/criteria/1/sample/", f"{REPORTS}1/criteria/1/audits/"


@pytest.fixture
def browser(project, lead, browser_of):
    publish(project, raters_per_item=1)
    return browser_of(lead)


def offered(browser):
    return browser.get(SAMPLE).context["more_form"].initial


def queue_them(browser, fields):
    return words(browser.post(f"{REPORTS}queue/", fields, follow=True))


@pytest.fixture
def more(project, browser):
    """What the plan asks for beyond 50 imported ratings, in a project whose queue is at a standstill."""
    add_study(project, violations=25, clean=25)
    add_transcripts(project, 90)
    queue_random(project, None, Population("the first", transcript_ids=[project.transcripts.get(key="c0").pk]))
    more = advice(project)["plan"]["more_conversations"]
    assert 5 < more < 20
    return more


def test_raters_get_as_many_new_conversations_as_were_queued_beyond_imported_ones(project, browser, rater, more):
    assert f"Queued {more} new conversations" in queue_them(browser, offered(browser))
    assert progress_of(project).not_started == more
    assert len(rate_all(rater)) == more
    assert len(sample(project).draws[0].drawn) == 50 + more


def test_the_plan_counts_what_waits_and_a_second_lead_does_not_double_it(project, browser, rater, more):
    both_saw = offered(browser)
    queue_them(browser, both_saw | {"more": 3})
    rate(rater)
    assert offered(browser)["more"] == more - 3
    assert f"Queued {more - 3} new conversations" in queue_them(browser, both_saw)
    assert "Nothing new was queued" in queue_them(browser, both_saw)
    assert "Nothing more need be queued" in words(browser.get(SAMPLE))
    assert "Queued 2 new" in queue_them(browser, offered(browser) | {"more": 2})
    assert 1 + len(rate_all(rater)) == more + 2


@pytest.mark.parametrize("started", [False, True])
def test_the_default_queue_does_not_shrink_and_the_plan_asks_for_no_import(project, browser, rater, started):
    add_study(project, violations=25, clean=25)
    add_transcripts(project, 90)
    if started:
        rate(rater)
    report_on(project)
    page = words(browser.get(SAMPLE))
    assert f"{40 - started} conversations of this sample are waiting" in page
    assert ("Queue them" in page, "Import about" in page) == (False, False)
    said = queue_them(browser, {"population": "all transcripts", "more": 5})
    assert "Nothing new was queued. Every other transcript is rated, waiting or set aside." in said
    assert progress_of(project).not_started == 40 - started


def test_a_declared_population_gives_what_it_has_and_says_why_no_more(project, browser, rater):
    pks = list(add_transcripts(project, 12).values())
    queue_random(project, None, Population("night", transcript_ids=pks[:8]), planned=2)
    rate_all(rater)
    said = queue_them(browser, {"population": "night", "more": 10})
    assert "Queued 6 new conversations, drawn at random from “night”. Every other conversation of “night” is" in said
    assert len(rate_all(rater)) == 6


def test_a_fixed_size_counts_imported_ratings_and_is_not_passed_until_it_is_rated(project, browser, rater, run_jobs):
    add_study(project, violations=10, clean=10)
    add_transcripts(project, 60)
    assert "20 are drawn already" in words(browser.post(f"{QUEUE}draw/", {"planned": 20}))
    browser.post(f"{QUEUE}draw/", {"planned": 25})
    assert "Raters now have 5 conversations" in run_jobs()[-1].outcome["summary"]
    browser.post(f"{QUEUE}draw/", {})
    assert run_jobs()[-1].state == "done"
    assert "size is fixed at 25" in queue_them(browser, {"population": "all transcripts", "more": 5})
    assert (len(rate_all(rater)), len(sample(project).draws[0].drawn)) == (5, 25)
    assert "Queued 4 new" in queue_them(browser, {"population": "all transcripts", "more": 4})


@pytest.mark.parametrize(("stated", "left"), [(["targeted"], 25), (["targeted", "random"], 5)])
def test_a_fixed_size_is_kept_when_a_lead_corrects_how_imports_were_drawn(project, browser, rater, stated, left):
    add_study(project, violations=10, clean=10)
    add_transcripts(project, 60)
    queue_random(project, None, planned=25)
    for drawn in stated:
        browser.post(f"{QUEUE}draws/{project.draws.get(imported=True).pk}/", {"drawn": drawn})
    assert len(rate_all(rater)) <= left
    assert len(sample(project).draws[0].drawn) == 25


def test_ratings_imported_after_a_size_was_fixed_count_towards_it(project, browser, rater):
    add_transcripts(project, 60)
    queue_random(project, None, planned=25)
    add_ratings(project, rating_rows(10, 10))
    assert (len(rate_all(rater)), len(sample(project).draws[0].drawn)) == (5, 25)


def test_a_conversation_deleted_from_a_fixed_sample_is_made_up_for(project, browser, rater):
    add_study(project, violations=1, clean=1)
    pks = add_transcripts(project, 60)
    queue_random(project, None, planned=3)
    delete_transcripts(project, [pks["c0"]], None)
    assert (len(rate_all(rater)), len(sample(project).draws[0].drawn)) == (2, 3)


def test_a_fixed_size_that_is_too_small_is_not_called_enough_and_offers_no_more(project, browser):
    add_study(project, violations=10, clean=10)
    add_transcripts(project, 60)
    queue_random(project, None, planned=25)
    report_on(project)
    page = words(browser.get(SAMPLE))
    assert ("fewer than the table asks for" in page, "Nothing more need be queued" in page) == (True, False)
    assert "Draw more" not in words(browser.get(QUEUE))


def test_a_partly_scored_sample_is_to_be_scored_and_not_rated_further(project, browser):
    add_transcripts(project, 80)
    add_ratings(project, rating_rows(40, 40))
    add_scores(project, judge_rows()[::4])
    criterion = advice(project)
    assert criterion["plan"]["more_conversations"] == 0
    assert verdict_of(criterion).step.text == "Score the 60 rated conversations that this metric has no score for."
    page = words(browser.get(SAMPLE))
    assert "60 rated conversations with 30 violations have no score" in page
    assert ("Reached" in page, "Import about" in page) == (False, False)
    add_scores(project, [row for n, row in enumerate(judge_rows()) if n % 4])
    assert "state so on the Metrics page" in verdict_of(advice(project)).step.text


def test_the_next_step_asks_only_for_the_imports_that_are_still_needed(project, browser):
    add_study(project, violations=25, clean=25)
    more = advice(project)["plan"]["more_conversations"]
    assert "Import more conversations" in words(browser.get(REPORTS))
    add_transcripts(project, 50 + more - 2)
    assert "takes importing about 2" in words(browser.get(REPORTS))
    add_transcripts(project, 50 + more)
    assert f"Rate about {more} more random conversations." in words(browser.get(REPORTS))


def test_an_audit_says_how_many_it_drew_and_is_not_started_twice(project, browser):
    add_study(project)
    add_transcripts(project, 84)
    report_on(project)
    fields = {"name": "new bot", "size": 100}
    said = words(browser.post(AUDITS, fields, follow=True))
    assert ("Queued 4 new conversations" in said, "Every other conversation of “new bot”" in said) == (True, True)
    assert "is still being rated" in words(browser.post(AUDITS, fields))
    assert "is still being rated" in words(browser.post(AUDITS, {"number": 1, "size": 5}, follow=True))
    assert project.draws.filter(purpose="audit").count() == 1


def test_an_audit_with_nothing_left_to_rate_does_not_hold_up_the_next(project, browser):
    add_study(project)
    add_transcripts(project, 82)
    add_ratings(project, [(key, 0, "ana", "advice", 1) for key in ("c80", "c81")], "targeted")
    report_on(project)
    assert "Nothing new was queued" in words(browser.post(AUDITS, {"name": "new bot", "size": 9}, follow=True))
    browser.post(AUDITS, {"number": 1, "size": 5})
    assert project.draws.filter(purpose="audit").count() == 2


def test_the_second_lead_to_explain_an_import_is_told_that_it_was_not_saved(project, browser):
    add_study(project, 1, 1, drawn="unknown")
    browser.post(f"{REPORTS}drawn/", {"drawn": "targeted"})
    assert "nothing was saved" in words(browser.post(f"{REPORTS}drawn/", {"drawn": "random"}, follow=True))
    assert not sample(project).draws
