"""Small files that stand for gigabytes, at every door."""

import gzip
import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.files import capped
from annotate.files.source import MB
from annotate.jobs.blobs import store_upload
from calibration.experiments.tasks import train
from tests.files.saving import save, workbook
from tests.study import RUBRIC

REFUSED = "reading it takes over 50 MB of memory"
REPEATED_CELL = """<office:document-content><office:body><office:spreadsheet><table:table table:name="a">
<table:table-row table:number-rows-repeated="90000">
<table:table-cell table:number-columns-repeated="1000" office:value-type="string"><text:p>a</text:p></table:table-cell>
</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>""".replace("\n", "")


def one_cell_repeated():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as sheet:
        sheet.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        sheet.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet.writestr("content.xml", REPEATED_CELL)
    return content.getvalue()


def one_string_shared():
    return workbook(a=[["id", "context", "response"], *[["a" * 32_000] * 3] * 1000])


def empty_lists():
    return gzip.compress(b'{"id": "a", "messages": [%b[]]}' % (b"[]," * 2_000_000))


@pytest.fixture(autouse=True)
def _a_low_cap(monkeypatch):
    monkeypatch.setattr(capped, "MEMORY", 50 * MB)


def test_the_page_refuses_one_and_the_worker_goes_on_to_the_next_job(lead, browser_of, run_jobs):
    browser = browser_of(lead)
    sent = [
        browser.post("/p/care/import/", {"kind": "transcripts", "file": SimpleUploadedFile("a", content)})
        for content in (one_cell_repeated(), b"User: Hi\nBot: Hello")
    ]
    run_jobs()
    assert REFUSED.capitalize().replace("mb", "MB") in browser.get(sent[0].url).text
    assert "Hello" in browser.get(sent[1].url).text


def test_the_api_refuses_one_and_keeps_no_file(lead, api_of):
    answer = api_of(lead).post("/api/v1/projects/care/scores", one_string_shared(), content_type="text/csv")
    assert (answer.status_code, REFUSED in answer.json()["problems"][0], lead.project.blobs.count()) == (400, True, 0)


def test_training_refuses_one(project, run_jobs):
    upload = store_upload(project, SimpleUploadedFile("a", empty_lists()))
    train.start(project, None, name="ours", criterion="", percent=50, upload=upload)
    assert REFUSED in run_jobs()[0].cause


def test_the_import_command_refuses_one_among_good_files(project, calibrater, tmp_path):
    result = calibrater("import", "transcripts", "care", save(tmp_path, "User: Hi"), save(tmp_path, empty_lists()))
    assert (result.exit_code, REFUSED in result.stderr, project.transcripts.count()) == (2, True, 0)


@pytest.mark.parametrize("bomb", [one_cell_repeated, one_string_shared])
def test_a_command_on_files_alone_refuses_a_workbook(bomb, calibrater, tmp_path):
    rubric = RUBRIC | {"criteria": [RUBRIC["criteria"][0] | {"scorers": [{"type": "patterns", "forbid": "a"}]}]}
    result = calibrater("score", save(tmp_path, rubric), save(tmp_path, bomb()), "-o", tmp_path / "out")
    assert (result.exit_code, REFUSED in result.stderr) == (2, True)
