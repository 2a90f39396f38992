from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from annotate.accounts.models import ActivityEntry, Project
from annotate.jobs.actions import sweep
from annotate.jobs.models import Job
from annotate.jobs.schedule import SCHEDULES, run_now, scheduled, start_due
from annotate.jobs.work import claim, take_overdue
from annotate.refusals import Refusal
from tests.schedule import run_due


@pytest.fixture
def rounds(project):
    done = []

    @scheduled("test.round", "A round", lambda: Project.objects.filter(slug="care"), every=60)
    def do(work):
        if done == ["fail"]:
            raise Refusal("It went wrong.")
        done.append(work.project.slug)

    yield done
    del SCHEDULES["test.round"]


def ask():
    return len(SCHEDULES["test.round"].claim())


def test_it_runs_once_an_interval_however_many_ask_and_leaves_no_trail(rounds, lead, outsider, run_jobs, browser_of):
    logged = ActivityEntry.objects.count()
    for _ in range(2):
        assert [ask(), ask()] == [1, 0]
        run_jobs()
        assert ask() == 0
        Job.objects.update(created=F("created") - timedelta(seconds=61))
    assert rounds == ["care", "care"]
    assert (Job.objects.count(), ActivityEntry.objects.count()) == (1, logged)
    assert "No jobs yet" in browser_of(lead).get("/p/care/jobs/").text


def test_a_dead_workers_round_is_taken_over(rounds, run_jobs):
    ask()
    claim(Job.objects.get().pk)
    Job.objects.update(due=timezone.now(), created=F("created") - timedelta(hours=1))
    assert ask() == 0
    sweep()
    run_jobs()
    assert rounds == ["care"]


def test_a_round_waits_in_no_lane_behind_other_jobs_even_when_its_worker_has_died(rounds, monkeypatch):
    started = []
    monkeypatch.setattr(SCHEDULES["test.round"].threads, "submit", lambda run, job: started.append(job.attempt))
    start_due("quick")
    claim(Job.objects.get().pk)
    start_due("quick")
    Job.objects.update(due=timezone.now())
    take_overdue()
    start_due("quick")
    assert started == [0, 1]


def test_a_failure_shows_until_a_later_round_succeeds(rounds, lead, browser_of):
    rounds.append("fail")
    run_now("test.round", lead.project)
    assert "It went wrong." in browser_of(lead).get("/p/care/jobs/").text
    assert ask() == 0
    rounds.clear()
    run_due("test.round")
    assert "No jobs yet" in browser_of(lead).get("/p/care/jobs/").text


def test_an_idle_install_starts_nothing(project):
    assert run_due() == []
