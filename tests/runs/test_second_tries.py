"""Cancelling a run, finishing it, scoring it again, and changing its endpoints meanwhile."""

import json

import pytest

from annotate.jobs.models import Job
from annotate.refusals import Refusal
from calibration.gate import Threshold, Thresholds
from calibration.runs import tasks
from calibration.runs.models import Run
from calibration.runs.scenario_sets import save_scenario_set
from calibration.scores.endpoints import delete_endpoint, save_endpoint
from calibration.scores.tasks import score
from tests.chat.mock import Answer
from tests.forms import Page
from tests.runs.playing import LIST, VERDICT, form_of, publish, state_of
from tests.scorers.making import criterion
from tests.scores.conftest import KEY


@pytest.fixture
def half_broken(play, server):
    working = server.answer
    server.answer = lambda request: Answer("Down", 400) if "thanks" in str(request.body) else working(request)
    run = play()
    server.answer, server.requests = working, []
    return run


def edit(endpoint, key=None, **changes):
    vars(endpoint).update(changes)
    save_endpoint(endpoint, None, key)


def test_a_cancelled_run_says_so_is_scored_as_far_as_it_is_whole_and_fails_nothing_unplayed(
    cancel, browser, monkeypatch
):
    run = cancel()
    threshold = Threshold(criterion="tone", metric="patterns", flag_when=">=", threshold=1, status="certified")
    monkeypatch.setattr("calibration.runs.release.gated_thresholds", lambda _: Thresholds(thresholds=[threshold]))
    page = browser.get(run.get_absolute_url())
    assert "was cancelled" in page.text
    assert "2 are whole and 2 are scored" in page.text
    tone = page.context["behaviours"][1]
    assert (tone.counts, tone.held.count, tone.held.of) == ({"flagged": 0, "clear": 2, "unscored": 0}, 1, 1)
    assert (page.context["release"].verdict, page.context["composite"].mean) == ("inconclusive", None)
    assert (state_of(browser), "2 more were not played" in browser.get(LIST).text) == ("Cancelled", True)


def test_a_cancel_calls_no_judge_and_scoring_what_is_missing_calls_no_chatbot(
    cancel, project, judge, server, browser, run_jobs
):
    publish(project, more=[criterion(id="warmth", scope="conversation")])
    run = cancel(judge=judge.endpoint.pk)
    page = browser.get(run.get_absolute_url())
    assert (judge.requests, page.context["gaps"].awaiting, "has a scorer" in page.text) == ([], 2, False)
    assert [each.scored for each in page.context["behaviours"]] == [2, 2, 0]
    asked = len(server.requests)
    form_of(browser, run, "score").send(browser)
    run_jobs()
    assert (len(server.requests), len(judge.requests), project.transcripts.count()) == (asked, 2, 2)
    assert (browser.get(run.get_absolute_url()).context["scored"], state_of(browser)) == (2, "Cancelled")


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_has_one_job_whether_it_is_finished_from_its_page_or_retried_from_the_jobs(
    cancel, browser, project, run_jobs, order
):
    run = cancel()
    [retry] = [form for form in Page(browser.get(run.job.get_absolute_url())).forms if "retry" in form.action]
    first, second = [retry, form_of(browser, run, "carry-on")][::order]
    first.send(browser)
    assert second.send(browser, follow=True).status_code == 200
    assert run_jobs() == [run.job]
    form_of(browser, run, "score").send(browser)
    assert run_jobs() == [run.job]
    assert (Job.objects.count(), project.transcripts.count(), state_of(browser)) == (1, 4, "Done")


def test_an_older_job_of_a_run_does_not_play_beside_its_present_one(start, project, server):
    start()
    with pytest.raises(Refusal, match="still going"):
        tasks.play_run.run(project, None, run=Run.objects.get().pk)
    assert server.requests == []


def test_a_double_click_starts_one_run(start, browser):
    form = Page(browser.get(f"{LIST}new/")).form_with("chatbot")
    assert form.send(browser).url == form.send(browser).url
    assert (Run.objects.count(), Job.objects.count()) == (1, 1)


def test_retries_count_towards_a_runs_cap(start, server, run_jobs):
    server.answer = lambda request: Answer("Busy", 503)
    start(max_calls=10)
    run_jobs()
    assert len(server.requests) == 10


def test_a_run_that_a_judge_failed_gives_the_count_and_the_cause_everywhere_and_no_mean(
    start, project, judge, browser, run_jobs, api_of, lead
):
    publish(project, more=[criterion(id="warmth", scope="conversation")])
    judge.answer = lambda request: Answer("Refused", 400) if "goodbye" in str(request.body) else VERDICT
    for _ in range(2):
        start(judge=judge.endpoint.pk)
        [job] = run_jobs()
    address, said = Run.objects.last().get_absolute_url(), "2 are unscored (2 × warmth: the judge failed)"
    outcome = api_of(lead).get(f"/api/v1/projects/care/jobs/{job.pk}").json()["outcome"]
    assert (outcome["scored"], outcome["unscored"], said in outcome["summary"]) == (2, 2, True)
    assert [browser.get(each).text.count(said) for each in (LIST, f"{address}compare/")] == [2, 2]
    page = browser.get(address)
    assert "2 × warmth: the judge failed: HTTP 400: Refused" in page.text
    assert (page.context["composite"].mean, page.context["composite"].bounds) == (None, (0, 0.5))
    assert state_of(browser) == "Incomplete"


def test_the_list_follows_the_rubric_and_the_scores_and_not_what_the_job_last_said(play, project, browser):
    play()
    publish(project, more=[criterion({"type": "patterns", "forbid": "rude"}, id="manners")])
    assert state_of(browser) == "Unscored"
    score.run(project, None)
    assert state_of(browser) == "Done"


def test_a_run_that_had_no_judge_can_be_given_one(play, project, judge, browser, run_jobs):
    publish(project, more=[criterion(id="warmth", scope="conversation")])
    run = play()
    old_tab = form_of(browser, run, "score")
    form_of(browser, run, "score").send(browser, judge=judge.endpoint.pk)
    run_jobs()
    assert (len(judge.requests), state_of(browser)) == (4, "Done")
    assert (old_tab.send(browser).status_code, Run.objects.get().judge) == (409, judge.endpoint)


@pytest.mark.parametrize(("failing", "models"), [("goodbye", ["j"] * 2), ("", ["another"] * 4)])
def test_what_is_missing_is_scored_by_the_runs_own_judge_unless_that_never_answered(
    start, project, judge, browser, run_jobs, failing, models
):
    publish(project, more=[criterion(id="warmth", scope="conversation")])
    judge.answer = lambda request: Answer("Down", 400) if failing in str(request.body) else VERDICT
    start(judge=judge.endpoint.pk)
    run_jobs()
    edit(judge.endpoint, model="another")
    judge.answer, judge.requests = lambda request: VERDICT, []
    form_of(browser, Run.objects.get(), "score").send(browser)
    run_jobs()
    assert ([request.body["model"] for request in judge.requests], state_of(browser)) == (models, "Done")


def test_a_comparison_counts_the_scenarios_that_it_used(half_broken, play, browser):
    page = browser.get(f"{play().get_absolute_url()}compare/").text
    assert "Over the 1 scenario with scores in both runs" in page
    assert "1 more is unplayed or unscored" in page


def test_a_run_is_finished_by_its_own_model_and_with_the_key_as_it_now_stands(
    half_broken, endpoint, server, browser, run_jobs
):
    edit(endpoint, key="", model="another")
    form_of(browser, half_broken, "carry-on").send(browser)
    run_jobs()
    assert [request.body["model"] for request in server.requests] == ["m", "m"]
    assert KEY not in repr(server.requests) + json.dumps(Run.objects.get().pins)
    assert state_of(browser) == "Done"


def test_a_key_that_is_removed_while_a_run_goes_is_not_sent_with_its_next_share(
    start, endpoint, server, run_jobs, monkeypatch
):
    play = tasks._Player.play
    monkeypatch.setattr(tasks._Player, "play", lambda *given: (play(*given), edit(endpoint, key=""))[0])
    edit(endpoint, concurrency=1)
    start(repeats=3)
    run_jobs()
    assert [KEY in repr(request) for request in server.requests] == [True] * 10 + [False] * 5


@pytest.mark.parametrize("change", ["moved", "removed", "edited before pins"])
def test_a_run_whose_chatbot_is_gone_calls_nothing_can_be_scored_and_has_not_failed(
    half_broken, change, endpoint, server, project, browser, run_jobs
):
    old_tab = form_of(browser, half_broken, "carry-on")
    if change == "removed":
        delete_endpoint(endpoint, None)
    elif change == "moved":
        edit(endpoint, key="another-key", address=f"{server.url}/elsewhere")
    else:
        Run.objects.update(pins={})
        edit(endpoint, model="another")
    assert form_of(browser, half_broken, "carry-on") is None
    assert "since it was started" in old_tab.send(browser, follow=True).text.replace("since this", "since it")
    Job.objects.update(state="cancelled")
    tasks.start_afresh(half_broken.job)
    browser.post(f"{half_broken.job.get_absolute_url()}retry/")
    assert [job.state for job in run_jobs()] == ["done"]
    publish(project, forbid="see")
    form_of(browser, half_broken, "score").send(browser)
    assert [job.state for job in run_jobs()] == ["done"]
    tone = browser.get(half_broken.get_absolute_url()).context["behaviours"][1]
    assert (server.requests, tone.counts["flagged"], state_of(browser)) == ([], 2, "Incomplete")


def test_a_run_from_before_pins_is_finished_if_its_endpoint_is_as_it_was(half_broken, browser, run_jobs):
    Run.objects.update(pins={})
    form_of(browser, half_broken, "carry-on").send(browser)
    run_jobs()
    assert state_of(browser) == "Done"


def test_a_run_that_got_only_errors_takes_the_mended_endpoint(start, endpoint, server, browser, run_jobs):
    working = server.answer
    server.answer = lambda request: working(request) if request.body["model"] == "right" else Answer("Unknown", 404)
    start()
    run_jobs()
    edit(endpoint, model="right", address=f"{server.url}/")
    form_of(browser, Run.objects.get(), "carry-on").send(browser)
    run_jobs()
    assert (state_of(browser), Run.objects.get().pins["chatbot"]["model"]) == ("Done", "right")


def test_a_run_keeps_its_player_of_users(start, project, judge, run_jobs):
    stored = save_scenario_set(project, "Played", "scenarios: [{id: a, user: {persona: P, goal: G, turns: 1}}]", None)
    start(scenario_set=stored.pk, user=judge.endpoint.pk)
    edit(judge.endpoint, model="another")
    run_jobs()
    assert [request.body["model"] for request in judge.requests] == ["j", "j"]


def test_a_removed_judges_scores_stand_when_its_run_is_scored_again(start, project, judge, browser, run_jobs):
    publish(project, more=[criterion({"type": "judge"}, id="warmth", scope="conversation")])
    start(judge=judge.endpoint.pk)
    run_jobs()
    delete_endpoint(judge.endpoint, None)
    form_of(browser, run := Run.objects.get(), "score").send(browser)
    run_jobs()
    assert (state_of(browser), len(judge.requests)) == ("Done", 4)
    assert browser.get(run.get_absolute_url()).context["composite"].mean is not None
