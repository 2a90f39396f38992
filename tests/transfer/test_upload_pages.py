import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotate.jobs.models import Blob
from annotate.ratings.models import Draw
from calibration.transfer.models import Upload
from calibration.transfer.views import imports
from tests.study import RUBRIC, add_transcripts
from tests.transfer.importing import HEADER, ratings_of


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


def upload(browser, kind, content):
    return browser.post(
        "/p/care/import/", {"kind": kind, "file": SimpleUploadedFile("a.csv", content.encode())}, follow=True
    )


def test_a_preview_stores_nothing_and_shows_text_as_text(browser, project):
    page = upload(browser, "transcripts", "User: <script>alert(1)</script>\nBot: Hello").text
    assert "Text with speakers" in page
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page
    assert not project.transcripts.exists()


def test_a_lead_corrects_columns_and_speakers_then_imports_and_the_file_is_dropped(browser, project, run_jobs):
    page = upload(browser, "transcripts", "nr,wer,was\n1,Ana,Hi\n1,Max,Hello\n").text
    assert "no conversation was found" in page
    assert "--column" not in page
    url, columns = Upload.objects.get().get_absolute_url(), {"column_0": "nr", "column_2": "wer", "column_3": "was"}
    assert 'name="assistants" value="Max"' in browser.post(url, columns, follow=True).text
    assert "Hello" in browser.post(url, columns | {"assistants": "Max"}, follow=True).text
    browser.post(url, columns | {"assistants": "Max", "import": ""})
    assert [job.state for job in run_jobs()] == ["done"]
    assert project.transcripts.get().assistant_turns == [2]
    assert not Blob.objects.exists()
    assert "Hello" not in json.dumps(Upload.objects.get().findings)
    assert "Imported" in browser.get(url).text


def test_ratings_are_imported_only_once_the_lead_says_how_they_were_drawn(browser, project, run_jobs):
    add_transcripts(project, 1)
    assert "Line 3:" in upload(browser, "ratings", f"{HEADER}c0,,ana,advice,1\nc9,,ana,advice,1").text
    url = Upload.objects.get().get_absolute_url()
    assert "Say how they were chosen" in browser.post(url, {"import": ""}).text
    browser.post(url, {"import": "", "drawn": "random"})
    assert not run_jobs()
    browser.post(url, {"import": "", "drawn": "random", "skip_invalid": "on"})
    run_jobs()
    assert ratings_of(project) == [("c0", 0, "ana", "advice", "1")]
    assert Draw.objects.get().drawn == "random"


def test_a_large_file_is_checked_by_a_job(browser, run_jobs, monkeypatch):
    monkeypatch.setattr(imports, "CHECKED_AT_ONCE_BYTES", 5)
    assert "<progress" in upload(browser, "transcripts", "User: Hi\nBot: Hello").text
    (job,) = run_jobs()
    assert "Hello" in browser.get(job.outcome["url"]).text


def test_an_uploaded_rubric_is_reviewed_before_it_is_published(browser, project):
    assert "Publish version 2?" in upload(browser, "rubric", json.dumps(RUBRIC | {"name": "New"})).text
    assert "criteria is missing" in upload(browser, "rubric", "name: New").text
    assert project.rubric_versions.count() == 1


def test_an_upload_is_dropped_when_discarded_or_abandoned(browser):
    upload(browser, "transcripts", "User: Hi")
    Upload.objects.update(created=timezone.now() - timedelta(days=2))
    upload(browser, "transcripts", "User: Hi")
    browser.post(f"{Upload.objects.get().get_absolute_url()}discard/")
    assert not Blob.objects.exists()


def test_another_projects_admin_cannot_reach_an_upload(browser, outsider, browser_of):
    upload(browser, "transcripts", "User: Hi")
    assert browser_of(outsider).get(f"/p/other/import/{Upload.objects.get().pk}/").status_code == 404
