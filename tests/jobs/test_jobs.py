import io
from contextlib import nullcontext
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs import blobs
from annotate.jobs.actions import cancel_job, job_kind, sweep
from annotate.jobs.models import Job
from annotate.jobs.work import LeaseLost, Work, claim, execute, hand_back
from annotate.refusals import Refusal
from tests.study import add_transcripts


@job_kind("test-rename", "Rename")
def rename(work):
    if problem := work.arguments.get("problem"):
        raise {"refusal": Refusal("Not today."), "bug": KeyError("a secret")}[problem]
    with work.finishing() as outcome:
        Project.objects.update(name=work.project.name + "!")
        outcome["url"] = "/there/"


def let_the_lease_end():
    Job.objects.update(due=timezone.now() - timedelta(seconds=1))
    sweep()


def test_a_message_delivered_twice_takes_effect_once(project):
    job = rename.start(project, None)
    execute(job.pk)
    execute(job.pk)
    assert Project.objects.get().name == "Care!"


def test_with_no_worker_up_the_caller_does_the_job(project):
    assert rename.run(project, None).outcome == {"url": "/there/"}


def test_a_worker_that_lost_its_lease_cannot_finish(project, run_jobs):
    stalled = Work(claim(rename.start(project, None).pk))
    let_the_lease_end()
    assert [job.state for job in run_jobs()] == ["done"]
    with pytest.raises(LeaseLost), stalled.finishing():
        pass


def test_a_job_that_keeps_killing_its_worker_fails_and_can_be_retried(lead, browser_of, run_jobs):
    job = rename.start(lead.project, None)
    for _ in range(3):
        assert claim(job.pk)
        let_the_lease_end()
    assert "Its worker stopped 3 times" in browser_of(lead).get(job.get_absolute_url()).text
    browser_of(lead).post(job.get_absolute_url() + "retry/")
    assert [job.state for job in run_jobs()] == ["done"]


def test_a_clean_stop_costs_no_attempt(project):
    hand_back(claim(rename.start(project, None).pk))
    assert Job.objects.values_list("state", "attempts_left").get() == ("waiting", 3)


def test_a_cancelled_job_stops_at_its_next_report(lead):
    work = Work(claim(rename.start(lead.project, None).pk))
    cancel_job(work.job, lead.user)
    with pytest.raises(LeaseLost):
        work.progress(1, 2, "Halfway")


@pytest.mark.parametrize(
    ("problem", "cause"), [("refusal", "^Not today.$"), ("bug", r"^An unexpected error \(KeyError")]
)
def test_a_failure_gives_its_cause(project, problem, cause):
    with pytest.raises(Refusal, match=cause):
        rename.run(project, None, problem=problem)


def test_the_progress_page_goes_on_to_the_result(lead, browser_of, run_jobs):
    address = rename.start(lead.project, None).get_absolute_url()
    assert "No worker is running" in browser_of(lead).get(address).text
    run_jobs()
    assert browser_of(lead).get(address, headers={"HX-Request": "true"})["HX-Redirect"] == "/there/"


def test_a_blob_comes_back_whole(project, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 100)
    content = bytes(range(256)) * 3
    with blobs.blob_as_file(blobs.store_blob(project, "upload", io.BytesIO(content))) as path:
        assert path.read_bytes() == content


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only there does a cursor hold its whole connection back.")
@pytest.mark.parametrize("in_a_snapshot", [True, False])
def test_a_job_that_stops_amid_its_rows_leaves_no_reading_open(transactional_db, project, in_a_snapshot):
    add_transcripts(project, 5)
    rows = project.transcripts.iterator(1)

    def stop(work):
        with pytest.raises(LeaseLost), work.reading() if in_a_snapshot else nullcontext():  # noqa: PT012
            next(rows)
            raise LeaseLost
        if in_a_snapshot:  # The job may have to tidy up.
            connection.cursor().execute("VACUUM")

    job = project.jobs.create(kind="calibrate")
    execute(job.pk, stop)
    connection.cursor().execute("VACUUM")  # It refuses while any statement is under way.
    assert project.jobs.get().state == "done"
    rows.close()
