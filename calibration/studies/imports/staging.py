"""Checked rows wait in a private file until every row has been checked, so memory stays flat and no lock is held."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields
from typing import Any

from annotate.files.writing import batches
from annotate.transcripts.actions import Prepared
from calibration.scorefile.score import Score
from calibration.studies.imports.rating_table import Answer

BATCH_ROWS = 1000
BATCH_CHARACTERS = 4_000_000

SCORE_FIELDS = [field.name for field in fields(Score)]
# `ordinal` is a row's place among its file's ratings or scores, which is how an interrupted import finds its place.
_TABLES = {
    "transcripts": Prepared._fields,
    "ratings": ["ordinal", *Answer._fields],
    "scores": ["ordinal", *SCORE_FIELDS],
}
_SUBJECTS = {
    "ratings": "conversation_id, turn, rater, criterion, kind",
    "scores": "conversation_id, turn, metric, criterion, fingerprint",
}


class Staging:
    def __init__(self, spool: sqlite3.Connection) -> None:
        self._spool = spool
        for table, columns in _TABLES.items():
            spool.execute(f"CREATE TABLE {table} (file, {', '.join(columns)})")
            spool.execute(f"CREATE INDEX {table}_by_file ON {table} (file)")
        spool.execute("CREATE INDEX transcripts_by_key ON transcripts (key)")

    def add(self, table: str, file: int, rows: Iterable[Sequence[Any]]) -> None:
        self._spool.executemany(f"INSERT INTO {table} VALUES ({file}{', ?' * len(_TABLES[table])})", rows)

    def transcripts_among(self, keys: Iterable[str]) -> Iterator[tuple[str, str, str]]:
        """The key, hash and assistant turns of those that are waiting here."""
        for batch in batches(keys, BATCH_ROWS):
            query = f"SELECT key, sha256, assistant_turns FROM transcripts WHERE key IN ({', '.join('?' * len(batch))})"
            yield from self._spool.execute(query, batch)

    def repeats(self, table: str, file: int) -> int:
        """How many of a file's ratings or scores are about the same thing as an earlier one."""
        groups = f"SELECT COUNT(*) AS size FROM {table} WHERE file = ? GROUP BY {_SUBJECTS[table]}"
        return self._spool.execute(f"SELECT COALESCE(SUM(size - 1), 0) FROM ({groups})", [file]).fetchone()[0]

    def batches(self, table: str, file: int) -> Iterator[list[tuple]]:
        """A file's rows in order, as many at a time as one short transaction can write."""
        batch, size = [], 0
        query = f"SELECT {', '.join(_TABLES[table])} FROM {table} WHERE file = ? ORDER BY rowid"
        for row in self._spool.execute(query, [file]):
            batch.append(row)
            size += sum(len(cell) for cell in row if isinstance(cell, str))
            if len(batch) == BATCH_ROWS or size > BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


@contextmanager
def open_staging() -> Iterator[Staging]:
    with closing(sqlite3.connect("")) as spool:  # An empty name is a private file that deletes itself.
        spool.executescript("PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; PRAGMA cache_size = -4000")
        yield Staging(spool)
