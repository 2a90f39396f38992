import os
import secrets
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from django.conf import settings

from annotate.accounts.models import User
from annotate.config import environment
from annotate.jobs.broker import app
from harness.install import ROOT
from tests.study import PASSWORD, add_transcripts


def test_djangos_deployment_check_is_clean_behind_tls():
    deployed = {
        "DJANGO_SETTINGS_MODULE": "annotate.config.settings",
        "CALIBRATER_URL": "https://calibrater.example.org",
        "CALIBRATER_SECRET_KEY": secrets.token_hex(32),
    }
    line = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    result = subprocess.run(line, env=os.environ | deployed, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_each_installation_makes_a_private_secret_of_its_own_and_has_no_account(db, tmp_path, monkeypatch):
    monkeypatch.delenv("CALIBRATER_SECRET_KEY", raising=False)
    assert environment.secret_key(tmp_path) == environment.secret_key(tmp_path) != settings.SECRET_KEY
    assert (tmp_path / "secret-key").stat().st_mode & 0o077 == 0
    assert not User.objects.exists()


@pytest.mark.parametrize("was_there", [False, True])
def test_in_a_home_folder_that_is_open_to_all_the_data_are_not(tmp_path, monkeypatch, was_there):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    tmp_path.chmod(0o755)
    for name in ["calibrater.sqlite3", "calibrater.sqlite3-wal"] * was_there:
        (tmp_path / name).touch(0o644)
    environment.broker(tmp_path)
    with closing(sqlite3.connect(environment.database(tmp_path)["NAME"])) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE secrets (text)")
        assert [path.stat().st_mode & 0o077 for path in tmp_path.iterdir()] == [0] * 4


def test_guessing_a_password_is_throttled(rater, client):
    for _ in range(settings.AXES_FAILURE_LIMIT):
        client.post("/login/", {"username": "rater", "password": "a guess"})
    assert client.post("/login/", {"username": "rater", "password": PASSWORD}).status_code == 429


def test_celery_reads_nothing_but_json():
    assert app.conf.accept_content == ["json"]


def test_a_transcript_page_runs_no_foreign_script_and_is_not_left_in_the_browser(rater, browser_of):
    add_transcripts(rater.project, 1)
    page = browser_of(rater).get("/p/care/rate/")
    assert "Reply 1 of c0" in page.text
    assert page["Cache-Control"] == "no-store"
    assert "default-src 'self'" in page["Content-Security-Policy"]
    assert "unsafe" not in page["Content-Security-Policy"]
    assert all(setting in page.text for setting in ['"allowEval": false', '"historyEnabled": false'])
