import json
import signal
import sqlite3
from contextlib import closing

import pytest

from harness.services import wait_until
from tests.files.saving import json_lines, save
from tests.flows.browsing import assert_accessible, log_in
from tests.study import RUBRIC, conversation
from tests.transfer.importing import HEADER, record_of

pytestmark = pytest.mark.flow


def test_a_lead_uploads_corrects_imports_and_downloads(install, new_page, tmp_path):
    install.run("import", "rubric", "care", save(tmp_path, RUBRIC))
    install.add_user("lee", "care", "lead")
    install.serve()
    page = log_in(new_page(), install.url, "lee")
    page.goto(f"{install.url}/p/care/import/")
    page.get_by_label("File", exact=True).set_input_files(
        save(tmp_path, "chat;speaker;text\nc1;Ana;I can’t sleep\nc1;Max;Since when?")
    )
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("Ana").select_option("The user")
    page.get_by_label("Max").select_option("The chatbot")
    page.get_by_role("button", name="Update preview").first.click()
    assert "Since when?" in page.locator(".message.assistant").inner_text()
    assert_accessible(page)
    page.get_by_role("button", name="Import").click()
    page.get_by_role("link", name="Import another file").wait_for()
    page.get_by_role("link", name="Project", exact=True).click()
    page.get_by_role("link", name="Export").click()
    with page.expect_download() as started:
        page.get_by_role("button", name="Download the transcripts as JSON Lines").click()
    assert json.loads(started.value.path().read_bytes())["messages"][0] == {"role": "user", "content": "I can’t sleep"}


def test_an_import_that_is_killed_halfway_is_completed_and_deleted_text_leaves_the_disk(install, tmp_path):
    if install.database:
        pytest.skip("looks inside the SQLite file")
    database = install.home / "calibrater.sqlite3"

    def stored():
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("SELECT COUNT(*) FROM ratings_rating").fetchone()[0]

    install.run("import", "rubric", "care", save(tmp_path, RUBRIC))
    install.run(
        "import",
        "transcripts",
        "care",
        save(tmp_path, json_lines(*(record_of(conversation(f"c{n}")) for n in range(50)))),
    )
    rows = [f"c{n},,r{rater},advice,{value}\n" for value in (1, 2) for rater in range(60) for n in range(50)]
    ratings = save(tmp_path, HEADER + "".join(rows))
    importing = install.start("import", "ratings", "care", ratings)
    wait_until(stored, "the first rows")
    importing.send_signal(signal.SIGKILL)
    importing.wait()
    install.run("import", "ratings", "care", ratings)
    assert stored() == len(rows)

    def on_disk(text):
        return any(text in path.read_bytes() for path in install.home.glob("calibrater.sqlite3*"))

    assert on_disk(b"Reply 2 of c17")
    install.python(
        "from annotate.transcripts.models import Transcript\n"
        "from calibration.transfer.deletion import delete_transcripts\n"
        "doomed = Transcript.objects.get(key='c17')\n"
        "delete_transcripts(doomed.project, [doomed.pk], None)"
    )
    assert not on_disk(b" of c17")
