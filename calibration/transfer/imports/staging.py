"""Checked rows wait in a private file until all are checked, so memory stays flat and no lock is held."""

import json
import math
import pickle
import sqlite3
from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

from annotate.transcripts.store import PreparedTranscript
from calibration.transfer.imports.answers import REMARK, Answers

BATCH_CHARACTERS = 4_000_000
# What one short transaction can write. A conversation's first rating gives it a place and an item, which weigh more.
BATCH_ANSWERS = 5000
_RATINGS_A_CONVERSATION = 3
_SHARES = range(-(2**63), 2**63 + 1, 2**56)  # Of all hashes. One share at a time is held in memory.
_SUBJECTS = {
    "ratings": ("conversation_id", "turn", "rater", "criterion", "kind"),
    "scores": ("conversation_id", "turn", "metric", "criterion", "fingerprint"),
}
_SCHEMA = """
    PRAGMA page_size = 32768; PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA cache_size = -4000;
    CREATE TABLE IF NOT EXISTS batches (kind, file, content);
    CREATE INDEX IF NOT EXISTS batches_of_file ON batches (kind, file);
    CREATE TABLE IF NOT EXISTS subjects (kind, file, share, hashes);
    CREATE INDEX IF NOT EXISTS subjects_by_share ON subjects (kind, file, share);
    CREATE TABLE IF NOT EXISTS transcripts (key TEXT PRIMARY KEY, sha256, assistant_turns) WITHOUT ROWID;
"""


class Staging:
    def __init__(self, path: Path) -> None:
        self._path, self._spool = path, sqlite3.connect(path)
        self._spool.executescript(_SCHEMA)

    def __reduce__(self) -> tuple[type["Staging"], tuple[Path]]:
        return Staging, (self._path,)

    def close(self) -> None:
        self._spool.commit()
        self._spool.close()

    def add_transcripts(self, file: int, prepared: Sequence[PreparedTranscript]) -> None:
        """As many as one short transaction can write."""
        if prepared:
            waiting = ((each.key, each.sha256, each.assistant_turns) for each in prepared)
            self._spool.executemany("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?)", waiting)
            self._add("transcripts", file, list(map(tuple, prepared)))

    def add_answers(self, table: str, file: int, answers: Answers) -> None:
        self._add(table, file, list(answers.items()))
        hashes = array("q", sorted(map(hash, answers.rows(*_SUBJECTS[table]))))
        shares = enumerate(pairwise(bisect_left(hashes, start) for start in _SHARES))
        rows = ((table, file, share, hashes[start:end].tobytes()) for share, (start, end) in shares if start < end)
        self._spool.executemany("INSERT INTO subjects VALUES (?, ?, ?, ?)", rows)

    def transcripts_among(self, keys: Collection[str]) -> Iterator[tuple[str, str, str]]:
        """The key, hash and assistant turns of those that are waiting here."""
        if not self._spool.execute("SELECT 1 FROM transcripts").fetchone():
            return iter(())
        query = "SELECT * FROM transcripts WHERE key IN (SELECT value FROM json_each(?))"
        return self._spool.execute(query, [json.dumps(list(keys))])

    def repeats(self, table: str, file: int) -> int:
        """How many of a file's ratings or scores are about the same thing as an earlier one, by hashes of 64 bits."""
        query, found = "SELECT share, hashes FROM subjects WHERE kind = ? AND file = ? ORDER BY share", 0
        for _, rows in groupby(self._spool.execute(query, [table, file]), itemgetter(0)):
            hashes = array("q", b"".join(map(itemgetter(1), rows)))
            found += len(hashes) - len(set(hashes))
        return found

    def transcripts(self, file: int) -> Iterator[list[PreparedTranscript]]:
        return (list(map(PreparedTranscript._make, rows)) for rows in self._batches("transcripts", file))

    def answers(self, table: str, file: int) -> Iterator[Answers]:
        """A file's ratings or scores in order, as many at a time as one short transaction can write."""
        for answers in map(Answers, self._batches(table, file)):
            weight = answers.size
            if table == "ratings":
                weight += _RATINGS_A_CONVERSATION * len(set(answers["conversation_id"]))
            characters = sum(map(len, answers[REMARK[table]]))
            yield from answers.parts(math.ceil(max(weight / BATCH_ANSWERS, characters / BATCH_CHARACTERS, 1)))

    def _add(self, kind: str, file: int, content: list[Any]) -> None:
        self._spool.execute("INSERT INTO batches VALUES (?, ?, ?)", [kind, file, pickle.dumps(content)])

    def _batches(self, kind: str, file: int) -> Iterator[list[Any]]:
        query = "SELECT content FROM batches WHERE kind = ? AND file = ? ORDER BY rowid"
        return (pickle.loads(content) for (content,) in self._spool.execute(query, [kind, file]))
