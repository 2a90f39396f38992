"""Deleted words leave the bytes of SQLite's index, whatever shape it is in."""

from random import Random

import pytest
from django.db import connection

from annotate.jobs.blobs import empty_the_log
from annotate.kit import sweeping
from annotate.kit.database import fetch
from annotate.transcripts.store import store_transcripts
from tests.dashboard.test_browsing import said
from tests.transfer.test_nothing_left import files_that_hold

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL has VACUUM")


def secret(number):
    """No other term starts like it, so the index spells out all but its first letter."""
    return f"ж{number:03}quokka{number:03}"


def is_indexed(number):
    return any(secret(number)[4:].encode() in block for (block,) in fetch("SELECT block FROM transcripts_search_data"))


def store(project, number, filler):
    words = " ".join(f"w{number}x{each}" for each in range(filler))
    store_transcripts(project, [said(f"c{number}", f"{secret(number)} {words}")])


def test_the_file_loses_a_deleted_word_once_the_log_is_emptied(transactional_db, project, monkeypatch):
    monkeypatch.setattr(sweeping, "PAGES_A_STEP", 2)
    store(project, 0, 5000)
    store(project, 1, 10)
    project.transcripts.filter(key="c1").delete()
    assert is_indexed(1)
    empty_the_log()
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
