"""Scoring and endpoints after a crash, twice over, and as two people."""

import pytest

from annotate.accounts.models import ActivityEntry
from annotate.jobs.models import Job
from annotate.jobs.work import LeaseLost, execute
from calibration.scores import tasks
from calibration.scores.endpoints import decrypt_key, save_endpoint
from calibration.scores.models import Endpoint, MetricVersion, StoredScore
from calibration.scores.store import store_scores
from tests.chat.mock import says
from tests.forms import Page
from tests.scorers.making import criterion
from tests.scores.conftest import KEY
from tests.scores.test_scoring import use
from tests.study import add_scores, add_transcripts

PAGE = "/p/care/metrics/"


@pytest.fixture
def judged(project, endpoint):
    use(project, criterion("judge"))
    return add_transcripts(project, 6)


def test_calls_whose_answers_a_crash_lost_count_against_the_cap(project, judged, endpoint, server, monkeypatch):
    def die(*given):
        raise LeaseLost

    job = tasks.start_scoring(project, None, endpoint, max_calls=8)
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "store_scores", die)
        patch.setattr("calibration.scores.fan_out.SECONDS_A_TICK", 60)  # So that all six are answered first.
        execute(job.pk)
    Job.objects.update(state="waiting")
    execute(job.pk)
    job.refresh_from_db()
    assert len(server.requests) <= job.calls == 8
    assert "the cap of 8 calls was reached" in job.outcome["summary"]


def test_a_second_lead_is_told_that_scoring_is_under_way(judged, browser_of, lead, admin):
    first, second = browser_of(lead), browser_of(admin)
    form = Page(second.get(PAGE)).form_with("judge")
    Page(first.get(PAGE)).form_with("judge").send(first)
    assert ("already under way" in form.send(second).text, Job.objects.count()) == (True, 1)


def test_a_waiting_job_calls_the_model_that_was_chosen(project, judged, endpoint, server, run_jobs):
    tasks.start_scoring(project, None, endpoint)
    endpoint.model = "bigger"
    save_endpoint(endpoint, None)
    run_jobs()
    assert {request.body["model"] for request in server.requests} == {"m"}


def test_a_conversation_deleted_while_it_is_judged_does_not_stop_the_rest(project, judged, endpoint, monkeypatch):
    def store_after_a_deletion(*given):
        project.transcripts.filter(key="c0").delete()
        return store_scores(*given)

    monkeypatch.setattr(tasks, "store_scores", store_after_a_deletion)
    summary = tasks.score.run(project, None, judge=endpoint.pk).outcome["summary"]
    assert (summary.startswith("Scored 5 of 6"), StoredScore.objects.count()) == (True, 5)


def test_a_jobs_summary_quotes_nothing_that_the_judge_said(project, judged, endpoint, server):
    server.answer = lambda request: says("I would rather not rate Question 1")
    summary = tasks.score.run(project, None, judge=endpoint.pk).outcome["summary"]
    assert summary.endswith("6 could not be scored in full (6 × the judge gave no verdict on the scale).")


def test_an_older_endpoint_form_is_noticed_without_showing_a_secret(endpoint, browser_of, admin):
    browser = browser_of(admin)
    old_tab = Page(browser.get(f"{PAGE}endpoints/{endpoint.pk}/")).form_with("address")
    endpoint.address += "?token=in-the-query"
    save_endpoint(endpoint, None, f"{KEY}-2")
    noticed = old_tab.send(browser, model="mine", key=f"{KEY}-3")
    assert (noticed.status_code, Endpoint.objects.get().model) == (409, "m")
    assert not any(secret in noticed.text for secret in [KEY, "in-the-query", endpoint.encrypted_key])
    assert "Saved Mock" in Page(noticed).form_with("key").send(browser, follow=True, key="typed-again").text
    assert (Endpoint.objects.get().model, decrypt_key(Endpoint.objects.get())) == ("mine", "typed-again")


def test_every_form_of_a_removed_endpoint_says_so_and_an_edit_can_add_it_again(endpoint, browser_of, admin):
    browser, address = browser_of(admin), f"{PAGE}endpoints/{endpoint.pk}/"
    old_tab = Page(browser.get(address)).form_with("address")
    assert "Removed Mock" in browser.post(f"{address}remove/", follow=True).text
    assert all("has been removed" in browser.post(address + each, follow=True).text for each in ["remove/", "try/"])
    told = Page(old_tab.send(browser)).form_with("seen").send(browser)
    assert ("has been removed" in told.text, Endpoint.objects.count()) == (True, 0)
    assert "Added Mock" in Page(told).form_with("address").send(browser, follow=True).text


def test_a_statement_made_or_withdrawn_by_two_leads_is_logged_once(project, browser_of, lead, admin):
    add_transcripts(project, 1)
    add_scores(project, [("c0", 0, "m", "tone", 1)])
    address = f"{PAGE}{MetricVersion.objects.get().pk}/independent/"
    for fields, said in [
        ({"last_score": StoredScore.objects.get().pk}, "nothing was logged"),
        ({"withdraw": ""}, "any more"),
    ]:
        assert [said in browser_of(who).post(address, fields, follow=True).text for who in (lead, admin)] == [0, 1]
    assert ActivityEntry.objects.filter(action__startswith="metric.").count() == 2


@pytest.mark.parametrize("judge_works", [True, False])
def test_a_job_that_left_something_unscored_is_not_shown_as_done(
    judged, endpoint, server, browser_of, lead, judge_works
):
    if not judge_works:
        server.answer = lambda request: says("I would rather not")
    job = tasks.score.run(lead.project, None, judge=endpoint.pk)
    for address in [job.get_absolute_url(), "/p/care/jobs/"]:
        page = browser_of(lead).get(address).text
        assert (">Done<" in page, ">Incomplete<" in page) == (judge_works, not judge_works)
