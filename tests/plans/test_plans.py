import re

import pytest
from django.utils import timezone

from annotate.accounts.members import add_member
from annotate.jobs.models import Job
from annotate.jobs.work import execute
from annotate.ratings import answering
from annotate.ratings.checks import end_pilot
from annotate.ratings.models import Assignment, Overlap
from annotate.ratings.progress import progress_of, queue_of
from annotate.ratings.queue import Wait, next_work, rater_of
from annotate.ratings.readings import first_look_of, stop_reading
from annotate.ratings.sheet import Answer
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.plans import actions
from calibration.plans.stages import plan_of
from tests.reports.studies import report_on, words
from tests.schedule import run_due
from tests.study import RUBRIC, add_scores, add_transcripts

PLAN = "/p/care/reports/plan/"
HOURS = {"raters": 2, "hours": 2, "rate": 2, "minutes": 3, "quick_minutes": 1, "metric": "", "aim": "rate"}


def score(project, count):
    add_scores(project, [(f"c{n}", 0, "judge", "advice", 1 - n / count) for n in range(count)])


def next_step(browser, slug="care"):
    return browser.get(f"/p/{slug}/").context["next_step"].title


def rate_all(*raters):
    while given := [(each, work) for each in raters if isinstance(work := next_work(each).work, Assignment)]:
        for member, work in given:
            answering.submit(member, work.pk, answering.Submission([Answer("advice", 0, "1")], rest_fine=True))


def go_to_the_draw(project, **changes):
    actions.set_up(project, None, HOURS | changes)
    end_pilot(project, None)
    actions.skip(project, None, "learning")


def test_the_planner_says_what_each_choice_buys_before_there_is_a_rubric(outsider, browser_of):
    page = words(browser_of(outsider).get("/p/other/reports/plan/"))
    assert page.index("The violation rate is under 3") < page.index("To say that it catches 90% takes 29 violations")
    assert "Minutes assumed, until your raters have been timed: 2 for a first look, 3 for a full sheet" in page
    assert "so it assumes 5,000" in page


def test_a_certificate_comes_first_only_where_hours_and_conversations_both_reach_it(lead, browser_of):
    add_transcripts(lead.project, 100)
    first = [browser_of(lead).get(f"{PLAN}?hours=100&rate={n}").context["proposal"].choices[0] for n in (60, 5)]
    assert [each.aim for each in first] == ["certificate", "rate"]
    assert "You have only 100" in words(browser_of(lead).get(f"{PLAN}?hours=100&rate=5"))


def test_measured_minutes_replace_the_assumed_ones(lead, rater, browser_of):
    lead.project.raters.filter(pk=rater_of(rater).pk).update(done=30, seconds=3600, quick_done=20, quick_seconds=600)
    page = words(browser_of(lead).get(f"{PLAN}?minutes=1"))
    assert "measured in this project: 5 for a full sheet and 0.5 for “nothing wrong”" in page


@pytest.mark.parametrize("query", ["raters=1", "hours=nan", "rate=0", "metric=gone"])
def test_hours_that_make_no_study_are_refused(lead, browser_of, query):
    assert "proposal" not in browser_of(lead).get(f"{PLAN}?{query}").context


def test_a_plan_leads_from_logs_to_the_draw_and_raters_get_nothing_in_between(outsider, browser_of):
    project, browser = outsider.project, browser_of(outsider)
    raters = [add_member(project, name, "rater", None, by=None) for name in ("ana", "bo")]
    add_transcripts(project, 60)

    def start(stage):
        return words(browser.post("/p/other/reports/plan/start/", {"stage": stage}, follow=True))

    browser.post("/p/other/reports/plan/", HOURS | {"hours": 2})
    execute(Job.objects.get(project=project).pk)
    assert (first_look_of(project).size, next_step(browser, "other")) == (8, "Let the raters read")
    stop_reading(project, None)
    publish_rubric(project, Rubric.model_validate(RUBRIC), by=None)
    assert (next_work(raters[0]).work, next_step(browser, "other")) == (Wait.ALL_DONE, "Start the pilot")
    assert "Next: finish the pilot" in start("pilot")
    assert "Nothing was started. Pilot: under way." in start("pilot")
    end_pilot(project, None)
    assert next_step(browser, "other") == "Have a judge score the conversations"
    score(project, 60)
    assert "Next: let the raters work" in start("learning")
    rate_all(*raters)
    assert next_step(browser, "other") == "Start the draw"
    start("draw")
    assert (bool(plan_of(project).draw.bands), queue_of(project).is_quick(2)) == (True, True)
    assert not run_due("plans.end")
    rate_all(*raters)
    run_due("plans.end")
    assert (queue_of(project).overlap, next_step(browser, "other")) == (Overlap.FULL, "Get the results")
    report_on(project)  # The learning set, which the judge's own flags chose, must not be taken for a test of it.
    assert {tone for tone, *_ in browser.get("/p/other/").context["findings"]} <= {"rate_only", "rate", "good"}


def test_two_leads_who_saw_no_plan_set_up_one(lead, admin, browser_of):
    add_transcripts(lead.project, 60)
    browsers = browser_of(lead), browser_of(admin)
    seen = [re.search(r'name="seen" value="([^"]+)', each.get(PLAN).text)[1] for each in browsers]
    sent = [each.post(PLAN, HOURS | {"seen": its}).status_code for each, its in zip(browsers, seen, strict=True)]
    assert sent == [302, 409]
    assert "set up already" in browsers[1].post(PLAN, HOURS, follow=True).text
    assert lead.project.examples.count() == 5


def test_the_draw_is_sized_to_the_hours_that_are_really_left_and_follows_a_change(project, rater):
    ids = add_transcripts(project, 100)
    go_to_the_draw(project, aim="certificate")
    spent = {"state": "done", "rubric_number": 1, "expires": timezone.now(), "ended": timezone.now()}
    project.assignments.create(rater=rater_of(rater), transcript_id=ids["c0"], kind="pilot", seconds=3600, **spent)
    actions.start(project, None, "draw")
    assert (progress_of(project).not_started, plan_of(project).draw.planned) == (30, 30)  # 180 minutes at 6 each.
    actions.set_up(project, None, {"hours": 1})
    assert progress_of(project).not_started == 10


def test_changing_the_aim_leaves_one_draw_running_and_turns_the_quick_pass_off(project):
    add_transcripts(project, 100)
    score(project, 100)
    go_to_the_draw(project)
    actions.start(project, None, "draw")
    actions.set_up(project, None, {"aim": "certificate"})
    assert (progress_of(project).not_started, queue_of(project).overlap) == (40, Overlap.FULL)
    assert "Its draw is paused" in actions.cancel(project, None)
    assert progress_of(project).not_started == 0


def test_cancelling_before_the_draw_gives_the_queue_back(project):
    add_transcripts(project, 60)
    go_to_the_draw(project)
    assert progress_of(project).not_started == 0
    actions.cancel(project, None)
    assert (progress_of(project).not_started, actions.cancel(project, None)) == (55, "")


def test_cancelling_says_so_if_another_lead_has_changed_or_cancelled_the_plan(project, lead, browser_of):
    def cancel(seen):
        return words(browser_of(lead).post(f"{PLAN}cancel/", {"plan": seen}, follow=True))

    actions.set_up(project, None, HOURS)
    seen = str(plan_of(project))
    actions.set_up(project, None, HOURS | {"hours": 5})
    assert "Nothing was cancelled" in cancel(seen)
    seen = str(plan_of(project))
    assert "The plan is cancelled" in cancel(seen)
    assert "The plan was cancelled already" in cancel(seen)


def test_a_rubric_that_asks_for_more_raters_than_the_plan_has_is_the_next_step(lead, browser_of):
    add_transcripts(lead.project, 60)
    actions.set_up(lead.project, None, HOURS)
    publish_rubric(lead.project, Rubric.model_validate(RUBRIC | {"raters_per_item": 3}), by=None)
    assert next_step(browser_of(lead)) == "Ask for fewer raters"
