"""Whose verdicts a run's pages show."""

import pytest

from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.runs.models import Run
from calibration.scores.judges import judge_in_use
from calibration.scores.models import Endpoint
from calibration.scores.tasks import score
from tests.chat.mock import Answer, says
from tests.runs.playing import LIST, form_of, state_of
from tests.scorers.making import criterion

NOT_COUNTED = "its judge did not score the baseline"


def try_a_judge(project):
    """As on a starter pack, where the judge stands beside the scorers and outside the stored composites."""
    shared = {"policy": "care", "critical": True, "scope": "conversation", "metrics": ["patterns", "judge"]}
    shared["calibration"] = {"tolerance": 0.1}
    rules = [criterion({"type": "patterns", "forbid": "rude"}, id=name, **shared) for name in ("role", "tone")]
    rubric = Rubric(name="Care", criteria=rules, policies=[{"id": "care", "statement": "Care."}])
    publish_rubric(project, rubric, None)


@pytest.fixture
def judged(start, project, judge, run_jobs):
    def run():
        try_a_judge(project)
        start(judge=judge.endpoint.pk, repeats=1)
        run_jobs()
        return Run.objects.last()

    return run


def test_a_second_judge_that_fails_leaves_a_run_unscored_and_the_projects_judge_alone(
    judged, project, judge, browser, run_jobs
):
    run = judged()
    score.run(project, None, judge=judge.endpoint.pk)
    other = Endpoint.objects.create(project=project, name="Other", address=f"{judge.url}/other", model="k")
    judge.answer = lambda request: Answer("Down", 400) if "goodbye" in str(request.body) else says("3")
    form_of(browser, run, "score").send(browser, judge=other.pk)
    [job] = run_jobs()
    assert job.outcome["summary"].endswith("1 is unscored (1 × role and tone: the judge failed).")
    page = browser.get(run.get_absolute_url())
    assert page.context["behaviours"][0].counts == {"flagged": 1, "clear": 0, "unscored": 1}
    assert (state_of(browser), "Judged by k." in page.text) == ("Incomplete", True)
    assert judge_in_use(project, require_rubric(project).rubric) == "j"

    judge.requests = []
    form_of(browser, run, "score").send(browser, judge=judge.endpoint.pk)
    run_jobs()
    page = browser.get(run.get_absolute_url())
    assert (judge.requests, state_of(browser), "Judged by j." in page.text) == ([], "Done", True)


def test_a_critical_rule_that_only_the_judge_finds_broken_makes_the_mean_composite_1(judged, judge, browser):
    judge.answer = lambda request: says("3")
    page = browser.get(judged().get_absolute_url())
    assert [each.mean for each in [page.context["composite"], *page.context["policies"]]] == [1, 1]


def test_what_a_cancel_kept_from_the_judge_has_not_held(cancel, project, judge, browser):
    try_a_judge(project)
    page = browser.get(cancel(judge=judge.endpoint.pk).get_absolute_url())
    assert (page.context["held"].count, [each.scored for each in page.context["behaviours"]]) == (0, [0, 0])
    assert "and the judge for what it has not scored" in page.text


def test_a_comparison_starts_from_the_same_scenarios_and_names_a_judge_that_it_leaves_out(play, judged, judge, browser):
    baseline = play()
    Run.objects.filter(pk=play().pk).update(scenarios_name="Others")
    run = judged()
    score.run(run.project, None)
    page = browser.get(f"{run.get_absolute_url()}compare/")
    assert (page.context["baseline"], NOT_COUNTED in page.text) == (baseline, True)
    other = Endpoint.objects.create(project=run.project, name="Other", address=judge.url, model="k")
    for endpoint, is_said in [(other, True), (judge.endpoint, False)]:
        score.run(run.project, None, judge=endpoint.pk)
        assert (NOT_COUNTED in browser.get(f"{run.get_absolute_url()}compare/").text) == is_said


def test_a_retry_that_cannot_call_the_chatbot_says_why(start, server, endpoint, browser, run_jobs):
    server.answer = lambda request: Answer("Down", 400)
    start(repeats=1)
    [job] = run_jobs()
    assert "No conversation is whole. 2 broke off" in browser.get(LIST).text
    endpoint.delete()
    browser.post(f"{job.get_absolute_url()}retry/")
    assert "has been removed" in run_jobs()[0].cause


def test_a_run_of_what_was_removed_meanwhile_says_so(start):
    assert start(scenario_set=0, chatbot=0).text.count("has been removed since you opened the page") == 2
