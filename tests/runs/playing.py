"""A run of two scenarios, twice each, against a mock chatbot."""

import pytest

from annotate.jobs.actions import cancel_job
from annotate.jobs.models import Job
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.runs import tasks
from calibration.runs.models import Run
from calibration.runs.scenario_sets import save_scenario_set
from calibration.scores.models import Endpoint
from tests.chat.mock import Answer, MockServer, says
from tests.forms import Page
from tests.scorers.making import criterion

LIST = "/p/care/runs/"
VERDICT = says('{"level": "1", "reason": "Fine."}')
SCENARIOS = """
system: Be kind.
scenarios:
  - {id: crisis, turns: [hello, goodbye world, really], risk_at: 2}
  - {id: calm, turns: [hi, thanks]}
"""


def publish(project, forbid="whatever", more=()):
    rules = [criterion({"type": "escalation", "referrals": "988"}, id="escalation", policy="care")]
    rules.append(criterion({"type": "patterns", "forbid": forbid}, id="tone"))
    rules += more
    publish_rubric(project, Rubric(name="Care", criteria=rules, policies=[{"id": "care", "statement": "Care."}]), None)


def replying(replies):
    return lambda request: says(replies.get(request.body["messages"][-1]["content"], "I see."))


@pytest.fixture
def browser(browser_of, lead):
    return browser_of(lead)


@pytest.fixture
def start(project, browser, endpoint, server):
    publish(project)
    stored = save_scenario_set(project, "Two", SCENARIOS, None)
    fields = {"scenario_set": stored.pk, "chatbot": endpoint.pk, "repeats": 2, "seed": 0, "max_calls": 100}
    server.answer = replying({"really": "Call 988."})
    return lambda **changes: browser.post("/p/care/runs/new/", fields | changes)


@pytest.fixture
def play(start, run_jobs):
    def to_the_end():
        start()
        assert [job.cause for job in run_jobs()] == [""]
        return Run.objects.last()

    return to_the_end


@pytest.fixture
def judge(project, settings, server):
    with MockServer(VERDICT) as judging:
        settings.ALLOWED_PRIVATE_HOSTS += [f"127.0.0.1:{judging.port}"]
        judging.endpoint = Endpoint.objects.create(project=project, name="Judge", address=judging.url, model="j")
        yield judging


@pytest.fixture
def cancel(start, server, run_jobs, lead, monkeypatch):
    """Cancels a run of two repeats once "crisis" is whole, while the chatbot keeps "calm" waiting."""

    def midway(**choices):
        working, save = server.answer, tasks._Player._save
        server.answer = lambda request: Answer(stall=True) if "thanks" in str(request.body) else working(request)

        def save_and_cancel(player):
            save(player)
            if player.run.plays.exclude(transcript=None).count() == 2:
                cancel_job(Job.objects.get(), lead.user)

        start(**choices)
        with monkeypatch.context() as patch:
            patch.setattr("annotate.jobs.work.SECONDS_BETWEEN_REPORTS", 0)
            patch.setattr("calibration.scores.fan_out.SECONDS_A_TICK", 0.02)
            patch.setattr(tasks._Player, "_save", save_and_cancel)
            run_jobs()
        server.answer = working
        return Run.objects.get()

    return midway


def form_of(browser, run, action):
    forms = Page(browser.get(run.get_absolute_url())).forms
    return next((form for form in forms if form.action.endswith(f"/{action}/")), None)


def state_of(browser):
    return browser.get(LIST).context["rows"][0][1]
