"""A run of two scenarios, twice each, against a mock chatbot."""

import pytest

from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.runs.models import Run
from calibration.runs.scenario_sets import save_scenario_set
from tests.chat.mock import says
from tests.scorers.making import criterion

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
