import io
import json
import zipfile
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotate.accounts.models import ActivityEntry
from annotate.jobs.actions import cancel_job, retry_job, sweep
from annotate.jobs.blobs import store_blob, store_upload
from annotate.jobs.models import Blob, Chunk, Job
from annotate.ratings.models import Draw
from calibration.experiments.tasks import train
from calibration.transfer import tasks
from calibration.transfer.archive import export_archive
from calibration.transfer.imports import checking, importing
from calibration.transfer.models import Upload
from tests.files.saving import json_lines
from tests.forms import Page
from tests.ratings.rating import publish
from tests.study import RUBRIC, add_ratings, add_transcripts, conversation
from tests.transfer.importing import HEADER, ratings_of, record_of

TALK = "User: Hi\nBot: Hello"
IMPORT = {"import": ""}


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


@pytest.fixture
def colleague(admin, browser_of):
    return browser_of(admin)


@pytest.fixture
def upload(browser, run_jobs):
    """Returns the preview."""

    def send(kind, content):
        sent = browser.post("/p/care/import/", {"kind": kind, "file": SimpleUploadedFile("a.csv", content.encode())})
        run_jobs()
        return browser.get(sent.url) if sent.status_code == 302 else sent

    return send


@pytest.fixture
def correct(browser, run_jobs):
    """Sends a preview's form, and returns the page that the upload has once its job is done."""

    def send(preview, **choices):
        sent = corrections(preview).send(browser, **choices)
        run_jobs()
        return browser.get(sent.url) if sent.status_code == 302 else sent

    return send


def corrections(preview):
    return Page(preview).form_with("encoding")


def discarding(preview):
    return next(form for form in Page(preview).forms if form.action.endswith("/discard/"))


def test_a_preview_stores_nothing_and_shows_text_as_text(upload, project):
    page = upload("transcripts", "User: <script>alert(1)</script>\nBot: Hello").text
    assert "Text with speakers" in page
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page
    assert not project.transcripts.exists()


def test_a_lead_corrects_columns_and_speakers_then_imports_and_the_file_is_dropped(upload, correct, project):
    page = upload("transcripts", "nr,wer,was\n1,Ana,Hi\n1,Max,Hello\n")
    assert "No conversation was found" in page.text
    assert "--column" not in page.text
    page = correct(page, column_0="id", column_1="role", column_2="text")
    assert '<label for="id_speaker_1">Max</label>' in page.text
    page = correct(page, speaker_0="user", speaker_1="assistant")
    assert "Hello" in page.text
    assert "Imported" in correct(page, **IMPORT).text
    assert project.transcripts.get().assistant_turns == [2]
    assert not Blob.objects.exists()
    kept = json.dumps([(done := Upload.objects.get()).findings, done.options])
    assert ("Hello" in kept, "Ana" in kept) == (False, False)


def test_a_question_stops_the_page_until_it_is_ticked(upload, correct, project):
    page = correct(upload("transcripts", "input,output\nHi,nan"), **IMPORT)
    assert "answer the questions below" in page.text
    assert not project.transcripts.exists()
    assert "Imported" in correct(page, **IMPORT, accept="placeholder-text").text


def test_an_answer_at_hand_is_one_click_and_what_it_shows_is_what_is_imported(upload, correct, project):
    page = correct(upload("transcripts", "id,input,output\nc1,Hi,Hello"), fix="--column id=")
    correct(correct(page, encoding="utf-8"), **IMPORT)
    assert project.transcripts.get().key.startswith("t-")


def test_transcripts_are_imported_and_listed_before_there_is_a_rubric(upload, correct, browser, project):
    project.rubric_versions.all().delete()
    assert "Imported" in correct(upload("transcripts", TALK), **IMPORT).text
    assert browser.get("/p/care/transcripts/").status_code == 200
    assert "Hello" in browser.get(f"/p/care/transcripts/{project.transcripts.get().pk}/").text


def test_a_survey_is_shown_in_the_rubrics_words_and_its_mapping_is_used_again(upload, correct, browser, project):
    add_transcripts(project, 1)
    survey = "id,rater,Q1,Q2\nc0,ana,{'pick': 1},{'pick': 2}"
    page = upload("ratings", survey)
    assert '<label for="id_column_3">Q1.pick</label>' in page.text
    page = correct(page, **IMPORT, column_3="advice", column_4="ignore", column_5="ignore", drawn="random")
    criterion = project.rubric_versions.get().rubric.criteria[0]
    assert ("you had not seen" in page.text, criterion.question in page.text, ratings_of(project)) == (True, True, [])
    correct(page, save="", mapping_name="weekly")
    correct(correct(upload("ratings", survey), use="weekly"), **IMPORT, drawn="random")
    assert ratings_of(project) == [("c0", 0, "ana", "advice", "1")]
    for said in ("Removed the mapping", "had already been removed"):
        assert said in browser.post("/p/care/import/mappings/remove/", {"name": "weekly"}, follow=True).text


def test_ratings_are_imported_only_once_the_lead_says_how_they_were_drawn(upload, correct, project):
    add_transcripts(project, 1)
    page = upload("ratings", f"{HEADER}c0,,ana,advice,1\nc9,,ana,advice,1")
    assert "Line 3:" in page.text
    assert "Say how they were chosen" in correct(page, **IMPORT).text
    page = correct(page, **IMPORT, drawn="random")
    assert "It was not imported" in page.text
    assert not ratings_of(project)
    correct(page, **IMPORT, skip_invalid="on")
    assert ratings_of(project) == [("c0", 0, "ana", "advice", "1")]
    assert Draw.objects.get().drawn == "random"


def test_an_upload_of_ratings_can_be_masked_and_so_is_what_it_skipped(upload, correct, project):
    add_transcripts(project, 1)
    page = upload("ratings", "id,rater,advice,note\nc0,ana,1,Write to jo@example.org\nc0,bo,jo@example.org,")
    assert 'name="mask"' in page.text
    page = correct(page, mask="on", drawn="random", skip_invalid="on")
    assert ("Write to [email]" in page.text, "Write to jo@" in page.text) == (True, False)
    page = correct(page, **IMPORT).text
    assert ("Line 3:" in page, "jo@" in page, project.ratings.get().note) == (True, False, "Write to [email]")


@pytest.mark.parametrize("door", ["page", "command", "api"])
def test_retired_answers_are_stored_only_once_the_lead_says_that_they_count(
    door, upload, correct, lead, api_of, calibrater, tmp_path
):
    add_transcripts(project := lead.project, 1)
    add_ratings(project, [("c0", 0, "ana", "advice", 1)])
    version = publish(project, ["advice"], advice={"question": "Something else?"})
    (file := tmp_path / "ratings.csv").write_text(rows := f"{HEADER}c0,,ana,advice,1")
    for stated in (False, True):
        if door == "page":
            page = upload("ratings", rows)
            assert 'name="for_current_rubric"' in page.text
            correct(correct(page, drawn="random", for_current_rubric="on" * stated), **IMPORT)
        elif door == "command":
            calibrater("import", "ratings", "care", file, *["--for-current-rubric"] * stated)
        else:
            api_of(lead).post(
                f"/api/v1/projects/care/ratings?for_current_rubric={stated}", rows, content_type="text/csv"
            )
        assert project.ratings.filter(criterion=version.criterion_ids["advice"]).exists() == stated


def test_every_file_is_checked_by_a_job_and_a_small_one_never_waits_behind_long_work(browser, monkeypatch):
    monkeypatch.setattr(tasks, "QUICK_BYTES", 100)
    for content in (TALK, TALK * 10):
        file = SimpleUploadedFile("a", content.encode())
        assert "<progress" in browser.post("/p/care/import/", {"kind": "transcripts", "file": file}, follow=True).text
    assert list(Job.objects.order_by("pk").values_list("lane", flat=True)) == ["quick", "long"]
    assert [each.findings for each in Upload.objects.all()] == [{}, {}]


def test_a_preview_of_huge_values_is_small(upload):
    record = {"messages": [{"role": "user", "content": "a " * 500_000}], "metadata": {"more": [0] * 100_000}}
    assert len(upload("transcripts", json_lines(record)).text) < 50_000
    assert len(json.dumps(Upload.objects.get().findings)) < 50_000


def test_an_uploaded_rubric_is_reviewed_before_it_is_published(upload, project):
    assert "Publish version 2?" in upload("rubric", json.dumps(RUBRIC | {"name": "New"})).text
    assert "criteria is missing" in upload("rubric", "name: New").text
    assert project.rubric_versions.count() == 1


def test_another_projects_admin_cannot_reach_an_upload(upload, outsider, browser_of):
    upload("transcripts", TALK)
    assert browser_of(outsider).get(f"/p/other/import/{Upload.objects.get().pk}/").status_code == 404


def test_discarding_what_someone_has_imported_says_that_it_is_imported(upload, correct, colleague, project):
    theirs = colleague.get((mine := upload("transcripts", TALK)).wsgi_request.path)
    correct(mine, **IMPORT)
    page = discarding(theirs).send(colleague, follow=True).text
    assert "a.csv has already been imported by lead. You discarded nothing." in page
    assert (Upload.objects.get().imported, project.transcripts.count()) == (True, 1)


def test_importing_or_discarding_what_someone_has_discarded_says_so(upload, browser, colleague, run_jobs):
    theirs = colleague.get((mine := upload("transcripts", TALK)).wsgi_request.path)
    assert "Discarded a.csv." in discarding(mine).send(browser, follow=True).text
    for sent in (corrections(theirs).send(colleague, True, **IMPORT), discarding(theirs).send(colleague, True)):
        assert "a.csv is no longer kept. It was discarded by lead." in sent.text
    assert (run_jobs(), Blob.objects.count(), Upload.objects.get().findings) == ([], 0, {})


def test_of_two_who_import_at_once_the_second_is_told_that_their_choices_were_not_used(upload, browser, colleague):
    theirs = colleague.get((mine := upload("transcripts", TALK)).wsgi_request.path)
    corrections(mine).send(browser, **IMPORT, skip_invalid="on")
    page = corrections(theirs).send(colleague, True, **IMPORT, mask="on").text
    assert "already being imported by lead. Your choices were not used." in page
    assert (Job.objects.filter(kind="import").count(), Upload.objects.get().options["mask"]) == (1, False)


def test_an_old_preview_does_not_silently_undo_a_colleagues_masking(upload, correct, colleague, run_jobs):
    theirs = colleague.get((mine := upload("transcripts", TALK)).wsgi_request.path)
    correct(mine, mask="on")
    assert "mask: yes" in corrections(theirs).send(colleague, **IMPORT).text
    assert not run_jobs()


def test_a_cancelled_check_offers_no_import_but_can_be_run_again_or_discarded(upload, correct, browser, lead):
    corrections(first := upload("transcripts", TALK)).send(browser, mask="on")
    cancel_job(Job.objects.latest("pk"), lead.user)
    page = browser.get(first.wsgi_request.path)
    assert ("was cancelled" in page.text, "Hello" in page.text, 'name="import"' in page.text) == (True, False, False)
    assert discarding(page)
    assert 'name="import"' in correct(page).text


def test_an_old_job_that_is_retried_never_imports_under_later_choices(upload, correct, browser, lead, run_jobs):
    corrections(page := upload("transcripts", TALK)).send(browser, **IMPORT)
    cancel_job(old := Job.objects.latest("pk"), lead.user)
    correct(page, encoding="cp1251")
    retry_job(old, lead.user)
    assert "A later job has taken a.csv over" in run_jobs()[0].cause
    assert not lead.project.transcripts.exists()


@pytest.mark.parametrize("then", ["import", "discard"])
def test_an_import_that_is_cancelled_halfway_says_that_a_part_is_in(then, upload, correct, browser, lead, monkeypatch):
    def store_and_cancel(*arguments, store=importing.store_prepared):
        cancel_job(Job.objects.latest("pk"), lead.user)
        return store(*arguments)

    part, stored = checking.BATCH_ROWS, lead.project.transcripts.count
    page = upload("transcripts", json_lines(*(record_of(conversation(f"c{n}", 1)) for n in range(part + 1))))
    with monkeypatch.context() as patch:
        patch.setattr("annotate.jobs.work.SECONDS_BETWEEN_REPORTS", 0)
        patch.setattr(importing, "store_prepared", store_and_cancel)
        page = correct(page, **IMPORT)
    assert ("A part of it is in the project already" in page.text, stored()) == (True, part)
    assert "It had stored a part of the file" in browser.get(Job.objects.latest("pk").get_absolute_url()).text
    assert ActivityEntry.objects.get(action="data.import").summary == "Imported a part of a.csv, and was stopped"
    if then == "import":
        assert ("Imported" in correct(page, **IMPORT).text, stored()) == (True, part + 1)
    else:
        listed = discarding(page).send(browser, follow=True).text
        assert "The part that had been imported stays in the project" in listed
        assert "Partly imported" in listed


def test_the_sweeper_expires_an_upload_with_its_preview_unless_a_job_names_it(upload, browser, project):
    address = upload("transcripts", TALK).wsgi_request.path
    _, needed = (store_upload(project, SimpleUploadedFile("pairs.csv", b"text")) for _ in range(2))
    evidence = store_blob(project, "evidence.zip", io.BytesIO(b"kept")).pk
    train.start(project, None, upload=needed)
    Blob.objects.update(created=timezone.now() - timedelta(days=2))
    fresh = store_upload(project, SimpleUploadedFile("pairs.csv", b"text"))
    sweep()
    assert set(Blob.objects.values_list("pk", flat=True)) == {needed, evidence, fresh}
    assert ("it expired" in browser.get(address).text, Upload.objects.get().findings) == (True, {})


def test_an_upload_that_the_first_release_stored_expires_once_its_job_is_done_with_it(project, run_jobs):
    old = Upload.objects.create(project=project, name="a", blob=store_blob(project, "a", io.BytesIO(TALK.encode())))
    Upload.objects.update(job=tasks.preview_upload.start(project, None, upload=old.pk))
    Blob.objects.update(created=timezone.now() - timedelta(days=2))
    sweep()
    assert [job.state for job in run_jobs()] == ["done"]
    sweep()
    assert (Blob.objects.count(), Upload.objects.get().findings) == (0, {})


def test_an_upload_that_is_half_deleted_is_not_imported_in_part(upload, correct, project, monkeypatch):
    monkeypatch.setattr("annotate.jobs.blobs.CHUNK_BYTES", len(TALK))
    page = upload("transcripts", f"{TALK}\nUser: Bye")
    Chunk.objects.latest("pk").delete()
    assert ("failed" in correct(page, **IMPORT).text, project.transcripts.count()) == (True, 0)


def test_an_archive_holds_no_upload(upload, project):
    upload("transcripts", TALK)
    store_upload(project, SimpleUploadedFile("pairs.csv", b"text"))
    archive = zipfile.ZipFile(io.BytesIO(b"".join(export_archive(project, None).chunks)))
    assert archive.read("tables/jobs.blob.jsonl") + archive.read("tables/jobs.chunk.jsonl") == b""
