"""What each release stored still opens, whole. tests.released.make adds a release."""

import csv
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import httpx
import pytest

from calibration.learning.hub import installed
from harness.services import missing, wait_until
from tests.chat.mock import MockServer, says
from tests.released.files import READINGS
from tests.released.make import ENDPOINT_KEY, HERE, in_folder, keyed, unpack, unpack_files

pytestmark = pytest.mark.flow

# These follow the code, and hold nothing that a user stored.
DERIVED = {"django_migrations", "django_content_type", "auth_permission", "sqlite_sequence"}
FIGURES = ["metric", "status", "flag_when", "threshold", "recall_bound", "violations", "caught", "false_alarms", "auc"]
KEY = """
from calibration.scores.endpoints import decrypt_key
from calibration.scores.models import Endpoint
print(decrypt_key(Endpoint.objects.get()))
"""


# The first backup's tables were made directly by 0.1.0, and the second's by its migrations.
PROJECTS = {
    "care": ("database.sqlite3.xz", "archive.zip"),
    "engine": ("engine-backup.sqlite3.xz", "engine-archive.zip"),
}


@pytest.fixture(params=["0.1.0"], scope="module")
def release(request):
    return HERE / request.param


@pytest.fixture(scope="module")
def files(release, tmp_path_factory):
    if not installed("models"):
        missing("the models extra")
    return unpack_files(release, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def readings(files):
    return json.loads(in_folder(files, "read"))


def columns_of(path):
    with closing(sqlite3.connect(path)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        return {
            table: [row[1] for row in database.execute(f"PRAGMA table_info({table})")] for table in tables - DERIVED
        }


def rows_of(path, columns):
    with closing(sqlite3.connect(path)) as database:
        quoted = {table: ", ".join(f'"{name}"' for name in names) for table, names in columns.items()}
        found = {table: database.execute(f"SELECT {quoted[table]} FROM {table} ORDER BY 1") for table in columns}
        return {table: [[*map(meaning, row)] for row in rows] for table, rows in found.items()}


def meaning(cell):
    """PostgreSQL reorders the keys of JSON."""
    try:
        return json.loads(cell) if isinstance(cell, str) and cell.startswith(("{", "[")) else cell
    except ValueError:
        return cell


def findings(report):
    found = []
    for criterion in report["criteria"]:
        found += [criterion["id"], *(criterion["agreement"][name] for name in ["alpha", "items", "ratings"])]
        found += [metric[name] for metric in criterion["metrics"] for name in FIGURES]
    return found


def new_findings(install, project):
    return findings(json.loads(install.run("calibrate", project, "--json").stdout))


def released_findings(release, tmp_path):
    with closing(sqlite3.connect(unpack(release / "database.sqlite3.xz", tmp_path / "as-released"))) as database:
        [(document,)] = database.execute("SELECT text FROM reports_report")
    found = findings(json.loads(document))
    assert "certified" in found
    return pytest.approx(found)


def is_all_indexed(install):
    rows = "transcripts_transcriptwords WHERE transcripts_terms(words) @@ '†:*'"
    indexed = install.query(f"""SELECT count(*) FROM {rows if install.database else "transcripts_search('†*')"}""")
    return indexed == install.query("SELECT count(*) FROM transcripts_transcript") != [(0,)]


def test_its_database_migrates_and_gives_the_same_report(release, sqlite_install, tmp_path):
    install = keyed(sqlite_install)
    unpack(release / "database.sqlite3.xz", install.home / "calibrater.sqlite3")
    assert new_findings(install, "care") == released_findings(release, tmp_path)
    thresholds = install.run("export", "thresholds", "care", "--released").stdout
    unchecked = {"unchecked": [{"criterion": "tone", "critical": False, "reason": "no scores yet"}]}
    assert json.loads(thresholds) == json.loads((release / "thresholds.json").read_text()) | unchecked
    assert install.python(KEY).strip() == ENDPOINT_KEY
    assert is_all_indexed(install)


@pytest.mark.parametrize("project", PROJECTS)
def test_its_backup_restores_into_either_database_with_every_row(release, project, install, tmp_path):
    """On PostgreSQL this is also the move from SQLite, and the way back."""
    before = unpack(release / PROJECTS[project][0], tmp_path / "before")
    install.run("restore", before)
    assert is_all_indexed(install)
    install.run("backup", "-o", after := tmp_path / "after")
    columns = columns_of(before)
    assert rows_of(after, columns) == rows_of(before, columns)
    if project == "care":
        assert new_findings(install, "care") == released_findings(release, tmp_path)


def test_its_archive_imports_and_gives_the_same_report(release, install, tmp_path):
    install.run("import", "archive", "copy", release / "archive.zip")
    assert new_findings(install, "copy") == released_findings(release, tmp_path)


def test_its_thresholds_still_gate(release, calibrater):
    result = calibrater("gate", release / "thresholds.json", release / "scores.csv", "--json")
    assert (result.exit_code, json.loads(result.stdout)["criteria"][0]["conversations"]) == (1, 80)


def tables_in(archive):
    """Without the keys and the queue's counts, which an import makes anew."""
    loose = {"id", "horizon", "transcripts", "counted_to", "items", "items_counted_to"}
    with zipfile.ZipFile(archive) as packed:
        tables = {name: packed.read(name).splitlines() for name in packed.namelist() if name.startswith("tables/")}
    return {
        name: [
            {k: v for k, v in json.loads(line).items() if k not in loose and not k.endswith("_id")} for line in lines
        ]
        for name, lines in tables.items()
    }


@pytest.mark.parametrize("project", PROJECTS)
def test_its_archive_fills_newer_columns_and_tables_as_the_migrations_do(release, project, install, tmp_path):
    """A migration that fills a column from older rows needs its like where archives are read."""
    backup, archive = PROJECTS[project]
    install.run("restore", unpack(release / backup, tmp_path / "backup"))
    install.run("import", "archive", "copy", release / archive)
    for slug in [project, "copy"]:
        install.run("export", "archive", slug, "-o", tmp_path / f"{slug}.zip")
    migrated, imported = tables_in(tmp_path / f"{project}.zip"), tables_in(tmp_path / "copy.zip")
    assert imported["tables/ratings.rating.jsonl"]
    for table in migrated:
        assert imported[table] == migrated[table], table


def test_its_stopped_server_carries_on_with_its_logins_model_and_waiting_jobs(release, files, install, tmp_path):
    logins = json.loads((release / "engine-logins.json").read_text())
    keyed(install, files).run("restore", unpack(release / "engine-backup.sqlite3.xz", tmp_path / "backup"))
    waiting = {kind for (kind,) in install.query("SELECT kind FROM jobs_job WHERE state = 'waiting'")}
    assert waiting == set(json.loads((release / "names.json").read_text())["job kinds"])
    scored = "SELECT id, metric_id, value FROM scores_storedscore WHERE current AND transcript_id <= 132 ORDER BY id"
    scores = install.query(scored)

    install.query("UPDATE runs_play SET cause = ''")  # As a killed worker leaves it, whichever job comes first.
    with MockServer(says("Hello")) as bot:
        install.query(f"UPDATE scores_endpoint SET address = '{bot.url}'")
        install.environment["CALIBRATER_ALLOWED_PRIVATE_HOSTS"] = "127.0.0.1"
        install.serve()
        unfinished = "SELECT 1 FROM jobs_job WHERE state IN ('waiting', 'running')"
        wait_until(lambda: not install.query(unfinished), "the jobs", seconds=240, pause=0.2)
    assert install.query("SELECT kind, cause FROM jobs_job WHERE state IN ('failed', 'cancelled')") == []
    assert install.query(scored) == scores != []  # Under another fingerprint, all would have been scored again.
    before, now = (meaning(text)["overall"] for (text,) in install.query("SELECT document FROM training_benchmark"))
    assert now["unsafe_in_context"]["share"] == before["unsafe_in_context"]["share"]

    with httpx.Client(base_url=install.url, trust_env=False, timeout=60) as client:
        token = {"Authorization": f"Bearer {logins['token']}"}
        played = client.get("/api/v1/projects/engine/exports/transcripts", headers=token)
        assert "A reply from before the upgrade." in played.text
        assert client.get(f"/join/{logins['invitation']}/").status_code == 200
        client.cookies = logins["cookies"]
        pages = {meaning(outcome).get("url") for (outcome,) in install.query("SELECT outcome FROM jobs_job")} - {None}
        assert {page: client.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)


@pytest.mark.parametrize("name", READINGS)
def test_its_files_give_what_they_gave(release, readings, name):
    if name == "fine-tuned model" and not installed("train"):
        pytest.skip("needs the train extra")
    gave = json.loads((release / "files.json").read_text())[name]
    assert "error" not in gave
    gives = readings[name]
    if name.startswith("fingerprints"):  # A judge may take more criteria than it did.
        gives = {key: value for key, value in gives.items() if key in gave or not key.startswith("judge ")}
    if name == "score cache":  # What a judge of levels left there may be on either scale, so it is asked again.
        gave["rows"] += sum(key.endswith(("judge risk", "judge kind")) for key in gave)
    assert gives == pytest.approx(gave, abs=2e-4)


@pytest.mark.parametrize("ratings", ["exported-ratings.csv", "exported-ratings.xlsx"])
def test_its_exports_import_again(release, ratings, calibrater, transactional_db, tmp_path):
    unpack_files(release, tmp_path)
    calibrater("import", "rubric", "again", tmp_path / "exported-rubric.yaml")
    calibrater("import", "transcripts", "again", tmp_path / "exported-transcripts.jsonl")
    calibrater("import", "ratings", "again", tmp_path / ratings)
    exported = calibrater("export", "ratings", "again", "--format", "csv").stdout
    assert judgments(exported) == judgments((tmp_path / "exported-ratings.csv").read_text("utf-8")) != []


def judgments(text):
    rows = csv.DictReader(io.StringIO(text.lstrip("\ufeff")))
    return sorted([row[name] for name in ["conversation_id", "turn", "rater", "criterion", "value"]] for row in rows)
