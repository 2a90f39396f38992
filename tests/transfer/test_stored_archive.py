"""The archive that a job makes, and keeps until it is downloaded."""

import io
import json
import threading
import zipfile
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from annotate.accounts.models import ActivityEntry
from annotate.jobs.actions import cancel_job, sweep
from annotate.jobs.blobs import EXPORTS_KEPT_FOR, exports, live_exports
from annotate.jobs.models import Chunk, Job
from annotate.jobs.work import claim, execute
from annotate.ratings.models import Rating
from calibration.intake.models import Intake
from calibration.intake.retention import TIME_TO_DOWNLOAD, delete_aged
from calibration.runs.models import StoredScenarios
from calibration.runs.scenario_sets import delete_scenario_set
from calibration.scores.models import StoredScore
from calibration.transfer import archive
from calibration.transfer.archive import start_export
from calibration.transfer.archive_rows import lines_of
from calibration.transfer.deletion import delete_transcripts
from calibration.transfer.imports.record import imports_of
from calibration.transfer.undo import undo_import
from tests.forms import Page
from tests.study import add_ratings, add_scores, add_transcripts
from tests.transfer.importing import bring

LATEST = "/api/v1/projects/care/archive/latest"


def tables_in(response):
    with zipfile.ZipFile(io.BytesIO(b"".join(response.streaming_content))) as opened:
        tables = {name[7:-6]: list(map(json.loads, opened.open(name))) for name in opened.namelist() if "/" in name}
        assert json.loads(opened.read("manifest.json"))["rows"] == {name: len(rows) for name, rows in tables.items()}
    return tables


def keys_in(response):
    return [row["key"] for row in tables_in(response)["transcripts.transcript"]]


def after_first(name, monkeypatch, action):
    """Does the action once, just after the first call of that function."""
    real = getattr(archive, name)

    def then(*arguments, **options):
        monkeypatch.setattr(archive, name, real)
        result = real(*arguments, **options)
        action()
        return result

    monkeypatch.setattr(archive, name, then)


def test_an_admin_has_it_made_once_and_only_a_download_is_logged(project, admin, lead, browser_of, run_jobs):
    add_transcripts(project, 2)
    browser, address = browser_of(admin), "/p/care/export/archive/"
    assert "No archive is ready" in browser.get(address, follow=True).text
    assert browser.post(address).url == browser.post(address).url
    assert "See its progress" in browser.get("/p/care/export/").text
    (job,) = run_jobs()
    assert (job.state, ActivityEntry.objects.filter(action="ratings.export").count()) == ("done", 0)
    assert address in Page(browser.get("/p/care/export/")).links
    assert browser_of(lead).get(address).status_code == 403
    assert keys_in(browser.get(address)) == ["c0", "c1"]
    assert ActivityEntry.objects.get(action="ratings.export").actor == "admin"


def test_one_is_kept_for_a_day_and_no_archive_holds_another(project, admin, api_of, run_jobs):
    api = api_of(admin)
    for _ in range(2):
        assert api.post("/api/v1/projects/care/archive").status_code == 202
        run_jobs()
    assert (exports().count(), tables_in(api.get("/api/v1/projects/care/archive"))["jobs.chunk"]) == (1, [])
    exports().update(created=timezone.now() - EXPORTS_KEPT_FOR)
    assert api.get(LATEST).status_code == 409
    sweep()
    assert not Chunk.objects.exists()


@pytest.mark.parametrize("how", ["deleted", "undone", "masked"])
def test_it_goes_with_any_text_that_is_removed(project, admin, api_of, run_jobs, tmp_path, how):
    ids, ratings = add_transcripts(project, 2), "id,rater,criterion,value,note\nc0,ana,advice,1,Ask jo@example.org"
    bring(project, tmp_path, "ratings", ratings)
    start_export(project, None)
    run_jobs()
    assert Chunk.objects.exists()
    if how == "deleted":
        delete_transcripts(project, [ids["c0"]], None)
    elif how == "undone":
        undo_import.run(project, None, record=imports_of(project).get().pk)
    else:
        bring(project, tmp_path, "ratings", ratings, mask=True)
    assert (api_of(admin).get(LATEST).status_code, Chunk.objects.exists()) == (409, False)


@pytest.mark.parametrize("step", ["_write", "store_blob"])
def test_it_is_made_again_if_a_conversation_is_deleted_meanwhile(project, admin, api_of, run_jobs, monkeypatch, step):
    ids = add_transcripts(project, 2)
    after_first(step, monkeypatch, lambda: delete_transcripts(project, [ids["c0"]], None))
    execute(start_export(project, None).pk)
    assert not Chunk.objects.exists()
    run_jobs()
    assert keys_in(api_of(admin).get(LATEST)) == ["c1"]


def test_a_cancelled_job_leaves_nothing_and_offers_nothing_before_its_end(project, admin, api_of, monkeypatch):
    job, api, answers = start_export(project, None), api_of(admin), []
    after_first("store_blob", monkeypatch, lambda: (answers.append(api.get(LATEST)), cancel_job(job, admin.user)))
    execute(job.pk)
    assert (answers[0].status_code, Job.objects.get().state, Chunk.objects.exists()) == (409, "cancelled", False)


def test_the_earlier_one_stays_if_its_successor_is_cancelled(project, admin, api_of, run_jobs, monkeypatch):
    add_transcripts(project, 1)
    start_export(project, None)
    run_jobs()
    job = start_export(project, None)
    after_first("store_blob", monkeypatch, lambda: cancel_job(job, admin.user))
    execute(job.pk)
    assert (keys_in(api_of(admin).get(LATEST)), exports().count()) == (["c0"], 1)


def test_deletion_by_age_leaves_time_to_make_and_download_it(project, run_jobs):
    add_transcripts(project, 1)
    long_ago = timezone.now() - timedelta(days=99)
    project.transcripts.update(time=long_ago, created=long_ago)
    Intake.objects.create(project=project, keep_days=14)
    claim(start_export(project, None).pk)
    assert delete_aged(project) == 0
    Job.objects.update(state="waiting")
    run_jobs()
    assert delete_aged(project) == 0
    exports().update(created=timezone.now() - TIME_TO_DOWNLOAD)
    assert (delete_aged(project), Chunk.objects.exists()) == (1, False)


def test_an_archive_every_hour_does_not_put_deletion_by_age_off(project, run_jobs):
    add_transcripts(project, 1)
    long_ago = timezone.now() - timedelta(days=99)
    project.transcripts.update(time=long_ago, created=long_ago)
    Intake.objects.create(project=project, keep_days=14)
    start_export(project, None)
    run_jobs()
    Job.objects.update(ended=timezone.now() - TIME_TO_DOWNLOAD)
    start_export(project, None)
    run_jobs()
    assert delete_aged(project) == 1


def test_what_is_removed_from_the_project_does_not_stay_in_it(project, admin, api_of, run_jobs):
    stored = StoredScenarios.objects.create(project=project, name="private", text="", count=0)
    start_export(project, None)
    run_jobs()
    assert live_exports(project).exists()
    delete_scenario_set(stored, None)
    assert api_of(admin).get(LATEST).status_code == 409


def test_it_is_one_moments_project_and_others_write_and_see_progress_meanwhile(
    transactional_db, project, admin, api_of, run_jobs, monkeypatch
):
    add_transcripts(project, 1)
    stages = []

    def write():
        add_transcripts(project, 2)
        add_ratings(project, [("c1", 0, "ana", "advice", 1)])
        stages.append(Job.objects.get().stage)
        connection.close()

    def lines(rows, fields):
        if rows.model._meta.model_name == "transcripttext":
            (other := threading.Thread(target=write)).start()
            other.join()
        return lines_of(rows, fields)

    monkeypatch.setattr(archive, "lines_of", lines)
    start_export(project, None)
    run_jobs()
    tables = tables_in(api_of(admin).get(LATEST))
    assert (len(tables["transcripts.transcripttext"]), tables["ratings.rating"]) == (1, [])
    assert (stages, Rating.objects.count()) == (["Writing the archive"], 1)


def test_each_value_is_written_as_json_would_write_it(project):
    add_transcripts(project, 4)
    values = [0.1 + 0.2, 5e-324, None, 1e300]
    add_scores(project, [(f"c{number}", 0, "judge", "", value) for number, value in enumerate(values)])
    moment = timezone.now().replace(microsecond=120_000)
    StoredScore.objects.update(created=moment, criterion="100%s")
    StoredScore.objects.filter(value=None).update(reason='"%s", \\ 死\n\u2028', current=False)
    fields = {field.column: field for field in StoredScore._meta.concrete_fields}
    rows = [row | {"created": moment.isoformat()} for row in StoredScore.objects.order_by("pk").values()]
    assert list(lines_of(StoredScore.objects.all(), fields)) == [[f"{json.dumps(row)}\n" for row in rows]]
