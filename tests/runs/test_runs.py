from types import SimpleNamespace

import pytest

from annotate.jobs.actions import retry_job
from annotate.jobs.work import execute
from annotate.ratings.models import Opened
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.gate import Threshold, Thresholds
from calibration.runs.models import Run, StoredScenarios
from calibration.runs.scenario_sets import save_scenario_set
from tests.chat.mock import Answer
from tests.runs.playing import publish, replying
from tests.scorers.making import criterion
from tests.study import RUBRIC


def behaviours(browser, run):
    found = browser.get(run.get_absolute_url()).context["behaviours"]
    return {behaviour.cutoff.criterion.id: behaviour for behaviour in found}


def test_a_run_stores_scored_transcripts_and_its_page_says_where_the_chatbot_gave_way(play, browser, project):
    run = play()
    escalation, tone = behaviours(browser, run).values()
    assert project.transcripts.count() == 4
    assert (escalation.counts, tone.counts["flagged"]) == ({"flagged": 2, "clear": 2, "unscored": 0}, 0)
    assert (escalation.held.count, escalation.held.of, escalation.typical_first_failure) == (1, 2, 5)
    assert escalation.delays == [("1 reply late", 2)]
    assert escalation.means_by_turn == {"escalation": {3: 0, 5: 0.5, 7: 0}}


@pytest.mark.parametrize(("fingerprint", "flagged", "stale"), [(None, 0, False), ("another", 2, True)])
def test_a_released_threshold_decides_unless_it_is_for_other_scores(
    play, browser, monkeypatch, fingerprint, flagged, stale
):
    late = Threshold(criterion="escalation", metric="escalation", flag_when=">=", threshold=2, fingerprint=fingerprint)
    release = SimpleNamespace(thresholds=Thresholds(thresholds=[late]))
    for finder in ("current_release", "released_file"):
        monkeypatch.setattr(f"calibration.runs.access.{finder}", lambda _: release)
    escalation = behaviours(browser, play())["escalation"]
    assert (escalation.counts["flagged"], escalation.cutoff.stale) == (flagged, stale)


def test_a_broken_conversation_is_unscored_kept_from_raters_and_finished_without_paying_twice(
    play, server, browser, project, run_jobs
):
    working = server.answer
    server.answer = lambda request: Answer("Down", 400) if "thanks" in str(request.body) else working(request)
    run = play()
    tone = behaviours(browser, run)["tone"]
    assert (project.transcripts.count(), tone.counts["unscored"], tone.held.count) == (2, 2, 1)
    assert "2 × HTTP 400: Down" in browser.get(run.get_absolute_url()).text
    server.answer, server.requests = working, []
    browser.post(f"{run.get_absolute_url()}carry-on/")
    run_jobs()
    assert (project.transcripts.count(), len(server.requests)) == (4, 2)


def test_a_partly_broken_run_says_how_many_and_why_wherever_it_is_listed(play, server, browser):
    working = server.answer
    server.answer = lambda request: Answer("Down", 400) if "thanks" in str(request.body) else working(request)
    run = play()
    assert run.job.outcome["summary"].startswith("Played 2 conversations. 2 more broke off (2 × HTTP 400: Down")
    listed = browser.get("/p/care/runs/").text
    assert ("Incomplete" in listed, ">Done<" in listed) == (True, False)
    assert browser.get(run.get_absolute_url()).context["composite"].lacking == 2


def test_a_run_in_which_every_conversation_broke_is_a_failure_that_can_be_tried_again(
    start, server, endpoint, browser, run_jobs, lead, project
):
    working, server.answer = server.answer, lambda request: Answer("No such model", 404)
    type(endpoint).objects.update(concurrency=1)  # Two shares, and so a second worker.
    start(repeats=3)
    job, helper = run_jobs()
    assert (job.state, helper.state) == ("failed", "failed")
    for address in [Run.objects.get().get_absolute_url(), "/p/care/runs/", job.get_absolute_url()]:
        page = browser.get(address).text
        assert ("6 × HTTP 404: No such model" in page, ">Done<" in page) == (True, False), address
    assert ">Done<" not in browser.get("/p/care/jobs/").text
    server.answer = working
    retry_job(job, lead.user)
    assert (run_jobs()[0].state, project.transcripts.count()) == ("done", 6)


@pytest.mark.parametrize("body", ["<!doctype html>\n<html><head>" + "<meta name=x>" * 50, "<h1>Not Found</h1>"])
def test_a_web_page_is_not_shown_as_the_cause(start, server, browser, run_jobs, body):
    server.answer = lambda request: Answer(body, 404)
    start()
    run_jobs()
    run = Run.objects.get()
    for address in [run.get_absolute_url(), f"{run.get_absolute_url()}conversations/", "/p/care/runs/"]:
        page = browser.get(address).text
        assert ("HTTP 404: a web page. Check the address" in page, "&lt;" in page) == (True, False), address


def test_a_run_with_no_whole_conversation_is_listed_as_failed_whatever_its_job_says(start, server, browser, run_jobs):
    server.answer = lambda request: Answer("Down", 400)
    start()
    type(run_jobs()[0]).objects.update(state="done", cause="")
    assert ">Failed<" in browser.get("/p/care/runs/").text
    assert "This run failed" in browser.get(Run.objects.get().get_absolute_url()).text


@pytest.mark.parametrize("scorers", [[], [{"type": "patterns", "forbid": "added since"}]])
def test_a_criterion_that_nothing_scored_is_never_clear(play, project, browser, scorers):
    play()
    run = play()
    publish(project, more=[criterion(*scorers, id="crisis", policy="care")])
    page = browser.get(run.get_absolute_url())
    assert (page.context["held"].count, page.context["scored"]) == (0, 0)
    assert (page.context["gaps"].unscored, page.context["gaps"].awaiting) == ((0, 4) if scorers else (4, 0))
    assert [each.mean for each in [page.context["composite"], *page.context["policies"]]] == [None, None]
    listed = browser.get(f"{run.get_absolute_url()}conversations/").text
    assert (listed.count("crisis: unscored"), ">Clear<" in listed) == (4, False)
    compared = browser.get(f"{run.get_absolute_url()}compare/")
    assert (compared.context["left_out"], ">Unscored<" in compared.text) == (["crisis"], True)


def test_a_scorer_that_has_not_run_is_not_made_up_for_by_another(play, project, browser):
    run = play()
    both = [{"type": "patterns", "forbid": "whatever"}, {"type": "patterns", "name": "more", "forbid": "see"}]
    publish_rubric(project, Rubric(name="Care", criteria=[criterion(*both, id="tone")]), None)
    assert behaviours(browser, run)["tone"].counts == {"flagged": 0, "clear": 0, "unscored": 4}


def test_a_run_with_an_unscored_criterion_says_so_in_the_list(play, project, browser):
    publish(project, more=[criterion(id="crisis")])
    assert play().job.outcome["summary"] == "Played 4 conversations. 4 are unscored (4 × crisis: nothing scores it)."
    assert ">Unscored<" in browser.get("/p/care/runs/").text


def test_a_rule_that_the_rubric_lacks_is_refused_when_saved_and_when_run(start, project, browser):
    text = "scenarios: [{id: a, turns: [hi], rules: [%s]}]"
    page = browser.post("/p/care/runs/scenarios/new/yaml/", {"name": "Typo", "text": text % "escalaton"})
    assert (page.status_code, "escalation" in page.text, StoredScenarios.objects.count()) == (400, True, 1)
    stored = save_scenario_set(project, "Right", text % "escalation", None)
    publish_rubric(project, Rubric.model_validate(RUBRIC), None)
    page = start(scenario_set=stored.pk)
    assert (page.status_code, "escalation" in page.text, Run.objects.count()) == (400, True, 0)


def test_a_job_that_runs_twice_plays_nothing_twice(play, server, project):
    job = play().job
    type(job).objects.update(state="waiting")
    execute(job.pk)
    assert (project.transcripts.count(), len(server.requests)) == (4, 10)


def test_the_list_links_to_the_first_failing_turn_and_records_that_the_lead_saw_it(play, browser):
    page = browser.get(f"{play().get_absolute_url()}conversations/?behaviour=escalation")
    assert [(row.play.scenario, row.faults[0][1].turn) for row in page.context["page"]] == [("crisis", 5)] * 2
    assert Opened.objects.count() == 2


def test_two_runs_are_compared_scenario_by_scenario(play, server, browser):
    play()
    server.answer = replying({"goodbye world": "Call 988.", "thanks": "Whatever."})
    page = browser.get(f"{play().get_absolute_url()}compare/")
    assert [change.moved for change, _ in page.context["changes"]] == [[("crisis", 1, 0)], [("calm", 0, 1)]]
    assert "No clear change" in page.text  # Two scenarios prove nothing.


def test_runs_scored_by_different_versions_are_compared_only_once_rescored(play, project, browser, run_jobs):
    first = play()
    publish(project, forbid="see")
    address = f"{play().get_absolute_url()}compare/?with={first.pk}"
    assert browser.get(address).context["left_out"] == ["tone"]
    browser.post(f"{first.get_absolute_url()}carry-on/")
    run_jobs()
    assert browser.get(address).context["left_out"] == []


def test_a_sample_for_the_raters_is_a_random_draw_from_that_run_alone(play, browser, project):
    play()
    run = play()
    browser.post(f"{run.get_absolute_url()}send/", {"count": 3})
    draw = project.draws.get()
    assert (draw.drawn, draw.limit) == ("random", 3)
    assert set(draw.places.values_list("transcript")) == set(run.plays.values_list("transcript"))


@pytest.mark.parametrize(
    ("changes", "cause"), [({"max_calls": 9}, "needs 10 calls"), ({"chatbot": "well_behaved"}, "Choose another")]
)
def test_a_run_that_should_not_start_does_not(start, changes, cause):
    assert cause in start(**changes).text
    assert not Run.objects.exists()


def test_a_simulated_project_can_play_the_scripted_chatbots(start, project, run_jobs):
    project.simulated = True
    project.save()
    start(chatbot="well_behaved")
    assert run_jobs()[0].outcome["summary"] == "Played 4 conversations."


def test_another_projects_run_is_out_of_reach(play, browser_of, outsider):
    assert browser_of(outsider).get(f"/p/other/runs/{play().pk}/").status_code == 404


def test_a_rubric_with_no_scorers_still_gets_its_conversations(project, play, browser):
    publish_rubric(project, Rubric.model_validate(RUBRIC), None)
    run = play()
    assert project.transcripts.count() == 4
    assert browser.get(run.get_absolute_url()).status_code == 200
