import io
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from django.db import OperationalError
from django.utils import timezone

from annotate.accounts.members import create_project, free_slug
from annotate.accounts.models import ActivityEntry, Project, User
from annotate.jobs.actions import DELETIONS_SHOWN_FOR, sweep
from annotate.jobs.models import Job
from annotate.jobs.schedule import Schedule
from annotate.jobs.work import execute
from annotate.kit import erasing
from annotate.refusals import Conflict
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.reports.access import latest_report, staleness
from calibration.reports.tasks import calibrate
from calibration.transfer import deletion
from calibration.transfer.archive import start_export
from calibration.transfer.commands.deletion import delete
from calibration.transfer.deletion import start_deletion
from calibration.transfer.drafts import finish_draft, open_draft
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.ownership import BY_PRODUCTS, project_tables
from calibration.transfer.tasks import import_upload, receive, start
from tests.forms import Page
from tests.guards.test_routes import ROUTES, ask
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts
from tests.transfer.importing import ratings_of, scores_of


def fill(project):
    ids = add_transcripts(project, 2)
    add_ratings(project, [(key, 0, "ana", "advice", 1) for key in ids])
    add_scores(project, [(key, 0, "judge", "", 0.5) for key in ids])
    calibrate.run(project, None)
    return ids


def test_an_admin_deletes_a_transcript_with_its_ratings_and_scores(project, admin, lead, browser_of):
    url = f"/p/care/transcripts/{fill(project)['c0']}/delete/"
    assert browser_of(lead).post(url).status_code == 403
    assert "1 rating " in browser_of(admin).get(url).text
    browser_of(admin).post(url)
    assert (
        {row[0] for row in ratings_of(project) + scores_of(project)}
        == {"c1"}
        == {t.key for t in project.transcripts.all()}
    )
    assert (
        ActivityEntry.objects.get(action="transcript.delete", actor="admin").summary
        == "Deleted the transcript c0 and its 1 rating"
    )
    assert staleness(latest_report(project))


def test_the_command_deletes_nothing_unless_every_id_is_known(project):
    fill(project)
    runner = CliRunner()
    assert "'c9'" in str(runner.invoke(delete, ["transcripts", "care", "c0", "c9", "--yes"]).exception)
    assert runner.invoke(delete, ["transcripts", "care", "c0"], input="n").exit_code == 1
    assert project.transcripts.count() == 2
    assert runner.invoke(delete, ["transcripts", "care", "c0", "--yes"]).stdout == "Deleted 1 transcript.\n"
    assert project.transcripts.count() == 1


@pytest.mark.parametrize(("typed", "deleted"), [("care", True), ("other", False)])
def test_an_admin_deletes_a_project_by_typing_its_name_and_no_other_is_touched(
    project, admin, outsider, browser_of, run_jobs, typed, deleted
):
    publish_rubric(outsider.project, Rubric.model_validate(RUBRIC), None)
    fill(project)
    fill(outsider.project)
    others = [table.rows(outsider.project).count() for table in project_tables()]
    (browser := browser_of(admin)).post("/p/care/export/project/delete/", {"name": typed})
    run_jobs()
    assert ("Deleted the project Care and its 2 transcripts." in browser.get("/").text) == deleted
    browser.post("/p/care/draft/")
    assert Project.objects.filter(slug="care").exists() != deleted
    assert ([table.model.objects.count() for table in project_tables()] == others) == deleted
    assert ActivityEntry.objects.filter(action="project.delete", project_slug="care", actor="admin").exists() == deleted
    assert User.objects.filter(username="admin").exists()


def test_the_second_of_two_who_delete_a_transcript_is_told_that_it_is_gone(project, admin, browser_of):
    browser, url = browser_of(admin), f"/p/care/transcripts/{fill(project)['c0']}/delete/"
    first, second = (Page(browser.get(url)).forms[-1] for _ in range(2))
    assert "Deleted the transcript c0." in first.send(browser, follow=True).text
    assert "had been deleted already" in second.send(browser, follow=True).text
    assert "it has been deleted" in browser.get(url).text
    assert ActivityEntry.objects.filter(action="transcript.delete").count() == 1


def test_the_second_of_two_who_delete_a_project_is_told_that_it_is_gone(admin, browser_of):
    browser = browser_of(admin)
    first, second = (Page(browser.get("/p/care/export/project/delete/")).forms[-1] for _ in range(2))
    first.send(browser, name="care")
    assert "Nothing was changed. What this form was about has been deleted" in second.send(browser, name="care").text


def test_a_deletion_that_the_database_cuts_short_says_what_went(project, calibrater, monkeypatch):
    add_transcripts(project, 2)
    monkeypatch.setattr(deletion, "recount", Mock(side_effect=[None, OperationalError("database or disk is full")]))
    said = calibrater("delete", "transcripts", "care", "c0", "c1", "--yes").stderr
    assert ("Deleted only c0." in said, project.transcripts.get().key) == (True, "c1")


def test_a_deletion_leaves_an_upload_that_is_being_read_and_says_so(project, calibrater):
    add_transcripts(project, 1)
    _, busy = (receive(project, "a", io.BytesIO(b"User: Hi"), ImportOptions(), None) for _ in range(2))
    start(import_upload, busy, ImportOptions(), None)
    said = calibrater("delete", "transcripts", "care", "c0", "--yes").stdout
    assert "Dropped 1 unimported upload that might have held a copy. Left 1 upload being read" in said
    assert project.blobs.get() == busy.blob


@pytest.fixture
def half_deleted(project, rater, lead, admin, monkeypatch):
    """Its job failed after the first batch."""
    add_transcripts(project, 5)
    job, calls, delete_rows = deletion.start_deletion(project, admin.user), [], erasing.delete_rows

    def once(*arguments):
        if calls:
            raise OSError("No space left on device")
        calls.append(delete_rows(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(erasing, "delete_rows", once)
        execute(job.pk)
    job.refresh_from_db()
    assert (job.state, project.transcripts.count()) == ("failed", 3)
    return job


def test_a_half_deleted_project_answers_nobody_on_any_route_but_its_admin_about_the_job(
    half_deleted, rater, admin, browser_of, api_of, calibrater
):
    Job.objects.update(id=1)  # As `ask` names it.
    browser, api = browser_of(admin), api_of(admin)
    answered = {
        f"{method} {route.partition('<slug>')[2]}"
        for route, needs in ROUTES.items()
        for method in needs
        if "<slug>" in route and ask(api if route.startswith("/api/") else browser, method, route).status_code != 404
    }
    assert {each for each in answered if " /jobs/<job_id>" not in each} == {"GET /draft/", "POST /draft/", "DELETE "}
    assert browser_of(rater).get("/p/care/jobs/1/").status_code == 404
    assert "no project named 'care'" in calibrater("calibrate", "care").stderr
    assert Schedule(calibrate, Project.objects.all, 0, False).claim() == []


@pytest.mark.parametrize("door", ["page", "api", "command"])
def test_a_deletion_that_stopped_is_shown_and_any_door_finishes_it(
    half_deleted, project, admin, browser_of, api_of, calibrater, run_jobs, door
):
    browser = browser_of(admin)
    assert "The deletion of Care stopped" in browser.get("/").text
    if door == "page":
        Page(browser.get(half_deleted.get_absolute_url())).forms[-1].send(browser)
        assert "Care is being deleted" in browser.get("/").text
        run_jobs()
    elif door == "api":
        assert api_of(admin).delete("/api/v1/projects/care").status_code == 204
    else:
        assert calibrater("delete", "project", "care", "--yes").stdout == "Deleted the project care.\n"
    left = {table.name for table in project_tables() if table.model._base_manager.exists()}
    assert left == ({"accounts.membership", "jobs.job"} if door == "page" else set())
    assert ActivityEntry.objects.filter(action="project.delete", project=None).count() == 1


def test_a_deletion_cannot_be_cancelled_or_undone_and_no_other_job_runs(project, admin, browser_of, run_jobs):
    browser, earlier = browser_of(admin), calibrate.start(project, None)
    job = deletion.start_deletion(project, admin.user)
    assert deletion.start_deletion(project, None) == job
    assert "Cancel" not in browser.get(job.get_absolute_url()).text
    assert "too far to be cancelled" in browser.post(f"{job.get_absolute_url()}cancel/", follow=True).text
    assert browser.post(f"{earlier.get_absolute_url()}retry/").status_code == 404
    execute((late := calibrate.start(project, None)).pk)
    assert Job.objects.get(pk=late.pk).cause == "The project has been deleted."
    with pytest.raises(Conflict):
        finish_draft(project, None, "Made it")
    assert [each.state for each in run_jobs()] == ["done"]


def test_the_end_of_a_deletion_can_be_seen_for_a_day_and_its_name_is_free(project, admin, api_of, run_jobs):
    api, root = api_of(admin), "/api/v1/projects/care"
    job = f"{root}/jobs/{api.delete(f'{root}?background=true').json()['id']}"
    run_jobs()
    sweep()
    open_draft("another", "Another", None).delete()
    assert (api.get(job).json()["state"], api.delete(root).status_code) == ("done", 404)
    again = create_project(free_slug("Care"), "Care", None)
    Job.objects.update(ended=timezone.now() - DELETIONS_SHOWN_FOR)
    sweep()
    assert (again.slug, Project.objects.get()) == ("care", again)


def test_the_by_products_of_a_conversation_are_tables():
    assert set(BY_PRODUCTS) <= {table.name for table in project_tables()}


def test_a_half_deleted_project_keeps_its_name_and_a_page_that_waits_is_told(project, admin, browser_of):
    waiting = start_export(project, None)
    start_deletion(project, None)
    with pytest.raises(Conflict, match="not wholly deleted"):
        create_project("care", "Care", None)
    assert free_slug("Care") == "care-2"
    polled = browser_of(admin).get(waiting.get_absolute_url(), headers={"HX-Request": "true"})
    assert polled["HX-Redirect"] == "/"
