import io
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from django.db import OperationalError

from annotate.accounts.models import ActivityEntry, Project, User
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.reports.access import latest_report, staleness
from calibration.reports.tasks import calibrate
from calibration.transfer import deletion
from calibration.transfer.commands.deletion import delete
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.ownership import project_tables
from calibration.transfer.tasks import import_upload, receive, start
from tests.forms import Page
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
    project, admin, outsider, browser_of, typed, deleted
):
    publish_rubric(outsider.project, Rubric.model_validate(RUBRIC), None)
    fill(project)
    fill(outsider.project)
    others = [table.rows(outsider.project).count() for table in project_tables()]
    browser_of(admin).post("/p/care/export/project/delete/", {"name": typed})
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
