import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from harness.install import ROOT, Install
from tests.flows.load import ANSWERS, Raters, set_up_study
from tests.released.make import HERE, unpack

pytestmark = pytest.mark.flow


def test_a_backup_made_while_people_rate_holds_whole_saves(install, tmp_path):
    clients = set_up_study(install)
    install.serve("--no-worker")
    with Raters(clients) as raters:
        raters.wait_for_saves()
        before = len(raters.acknowledged)
        install.run("backup", "-o", tmp_path / "backup")
    assert raters.failures == []
    with closing(sqlite3.connect(tmp_path / "backup")) as backup:
        saves = backup.execute("SELECT count(*) FROM ratings_rating GROUP BY rater_id, transcript_id").fetchall()
        assert backup.execute("PRAGMA foreign_key_check").fetchall() == []
    assert len(saves) >= before
    assert set(saves) == {(len(ANSWERS),)}


def test_a_restore_replaces_nothing_unasked_and_refuses_what_is_no_backup(sqlite_install, tmp_path):
    set_up_study(sqlite_install, transcripts=3)
    (tmp_path / "notes").write_text("not a database")
    assert "--replace" in sqlite_install.run("restore", tmp_path / "notes", status=2).stderr
    assert "is not a backup" in sqlite_install.run("restore", tmp_path / "notes", "--replace", status=2).stderr
    assert sqlite_install.query("SELECT count(*) FROM transcripts_transcript") == [(3,)]
    assert list(sqlite_install.home.glob("backups/*")) == []


def test_an_upgrade_saves_the_database_first_and_a_newer_database_is_left_alone(install):
    install.python("from django.core.management import call_command; call_command('migrate', 'sessions', 'zero')")
    assert "saved first" in install.run("user", "add", "first", "--project", "care", "--role", "rater").stderr
    [saved] = (install.home / "backups").iterdir()
    with closing(sqlite3.connect(saved)) as backup:
        assert backup.execute("SELECT 1 FROM django_migrations WHERE app = 'sessions'").fetchall() == []
    install.query("INSERT INTO django_migrations (app, name, applied) VALUES ('ratings', '9999_later', '2099-01-01')")
    assert "newer calibrater" in install.run("user", "token", "first", status=2).stderr


SCHEMA = """
from django.db import connection
with connection.cursor() as cursor:
    look = connection.introspection
    # Django's migrations give that table a wider id than its model does. Nothing here uses it.
    for table in sorted(set(look.table_names()) - {"auth_group_permissions"}):
        columns, rules = look.get_table_description(cursor, table), look.get_constraints(cursor, table).values()
        print(table, sorted((each.name, str(each.type_code).lower(), each.null_ok) for each in columns))
        print(table, sorted(str((each["columns"], each["unique"], each["foreign_key"])) for each in rules))
    cursor.execute("SELECT app, name FROM django_migrations")
    print(sorted(cursor.fetchall()))
"""


def test_a_first_start_makes_the_same_tables_as_manage_py(install, tmp_path):
    with closing(Install(tmp_path / "by-hand")) as by_hand:
        subprocess.run([sys.executable, ROOT / "manage.py", "migrate"], env=by_hand.environment, check=True)
        assert install.python(SCHEMA).splitlines() == by_hand.python(SCHEMA).splitlines()


def with_later_app(install, folder):
    """Adds an app with one migration, as a later version might."""
    (package := folder / "later" / "migrations").mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").touch()
    (package / "0001_initial.py").write_text(MIGRATION)
    (folder / "later_settings.py").write_text("from annotate.config.settings import *\nINSTALLED_APPS += ['later']")
    install.environment |= {"DJANGO_SETTINGS_MODULE": "later_settings", "PYTHONPATH": f"{ROOT}:{folder}"}


MIGRATION = """
from django.db import migrations, models

def fill(apps, editor):
    for project in apps.get_model("accounts", "Project").objects.all():
        apps.get_model("later", "Note").objects.create(slug=project.slug)

class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]
    operations = [
        migrations.CreateModel("Note", [("id", models.AutoField(primary_key=True)), ("slug", models.TextField())]),
        migrations.RunPython(fill),
    ]
"""


def test_an_older_backup_is_migrated_by_its_own_rows_and_not_the_live_ones(install, tmp_path):
    install.add_user("first", "live", "rater")
    with_later_app(install, tmp_path)
    install.run("restore", unpack(HERE / "0.1.0" / "database.sqlite3.xz", tmp_path / "older"), "--replace")
    assert install.query("SELECT slug FROM later_note") == [("care",)]


KILLED_AT_ITS_LAST_WRITE = """
import os, django
django.setup()
from django.db.migrations.recorder import MigrationRecorder
from annotate.operations.upgrade import bring_up_to_date
MigrationRecorder.ensure_schema = lambda _: os._exit(9)
bring_up_to_date()
"""


def test_a_first_start_that_is_killed_leaves_nothing_half_made(tmp_path):
    with closing(Install(tmp_path)) as install:
        environment = install.environment | {"DJANGO_SETTINGS_MODULE": "annotate.config.settings"}
        assert subprocess.run([sys.executable, "-c", KILLED_AT_ITS_LAST_WRITE], env=environment).returncode == 9
        assert "Upgrading" not in install.run("backup", "-o", tmp_path / "backup").stderr
        assert install.query("SELECT count(*) FROM accounts_project") == [(0,)]
