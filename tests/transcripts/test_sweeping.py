"""Deleted words leave the bytes of SQLite's index, whatever shape it is in."""

from datetime import timedelta
from random import Random

import pytest
from django.db import connection
from django.utils import timezone

from annotate.kit import sweeping
from annotate.kit.database import fetch
from annotate.transcripts.store import store_transcripts
from calibration.intake.models import Intake
from calibration.intake.retention import delete_aged
from calibration.transfer.deletion import delete_project, delete_transcripts
from calibration.transfer.imports.record import imports_of
from calibration.transfer.undo import undo_import
from tests.dashboard.test_browsing import said
from tests.transfer.importing import bring, record_of
from tests.transfer.test_nothing_left import files_that_hold

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL has VACUUM")


def secret(number):
    """The index leaves out what a term shares with the one before it, which is never the end."""
    return f"ж{number:03}quokka{number:03}"


def is_indexed(number):
    return any(secret(number)[4:].encode() in block for (block,) in fetch("SELECT block FROM transcripts_search_data"))


def store(project, number, filler):
    words = " ".join(f"w{number}x{each}" for each in range(filler))
    store_transcripts(project, [said(f"c{number}", f"{secret(number)} {words}")])


def by_age(project):
    Intake.objects.create(project=project, keep_days=30)
    project.transcripts.update(time=(then := timezone.now() - timedelta(days=40)), created=then)
    delete_aged(project)


ROADS = {
    "transcript": lambda project: delete_transcripts(project, [project.transcripts.get().pk], None),
    "project": lambda project: delete_project(project, None),
    "undo": lambda project: undo_import.run(project, None, record=imports_of(project).get().pk),
    "age": by_age,
}


@pytest.mark.parametrize("road", ROADS)
def test_every_deletion_takes_the_words_from_the_file(transactional_db, project, outsider, tmp_path, monkeypatch, road):
    monkeypatch.setattr(sweeping, "PAGES_A_STEP", 2)
    store(outsider.project, 0, 5000)
    bring(project, tmp_path, "transcripts", [record_of(said("c1", secret(1)))])
    assert is_indexed(1)
    ROADS[road](project)
    assert (files_that_hold("quokka001"), is_indexed(0)) == (set(), True)


def test_any_run_of_additions_and_deletions_leaves_no_word_and_few_levels(transactional_db, project, monkeypatch):
    monkeypatch.setattr(sweeping, "MOST_LEVELS", 12)
    dice, stored = Random(3), []
    for number in range(40):
        store(project, number, dice.choice([0, 300, 3000]))
        stored.append(number)
        while stored and dice.random() < 0.4:
            project.transcripts.filter(key=f"c{stored.pop(dice.randrange(len(stored)))}").delete()
            sweeping.sweep_search_index()
            assert [each for each in range(number + 1) if is_indexed(each)] == stored
            assert len(sweeping._merging_by_level()) < 12
    connection.cursor().execute(
        "INSERT INTO transcripts_search (transcripts_search, rank) VALUES ('integrity-check', 1)"
    )
