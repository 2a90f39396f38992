"""Importing scores and ratings, beside a bare insert of the same file, on SQLite and on PostgreSQL.

    python -m benchmarks.imports [ROWS [sqlite|postgresql]]

Ours is the whole `calibrater import` command, from the start of its process. Each conversation has nine scores. A third
of them have nine ratings from each of three raters, who often disagree.

The bare side loads the file into a new table of its own columns, in one durable transaction. The table has a serial
key, a unique index on what a row is about, and an index for each of the file's columns that our table indexes. It has
no foreign keys, and nothing is checked or looked up. On SQLite that is `csv.reader` into `executemany`, with our
settings. On PostgreSQL the file's bytes go to `COPY`. The median of three counts.
"""

import csv
import json
import sqlite3
import sys
import time
from contextlib import closing, nullcontext
from itertools import product
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import psycopg

from benchmarks.driving import QUESTIONS, RUBRIC
from benchmarks.workload import conversations
from harness.install import Install
from harness.services import Postgres

TARGET = 5
RATERS = ["ana", "bo", "cy"]
ASKED = [(name, turn) for name, scope in QUESTIONS.items() for turn in ([2, 4, 6, 8, 10] if scope == "turn" else [0])]
WHOSE = {"scores": "metric", "ratings": "rater"}
INDEXED = {"scores": ["conversation_id", "metric"], "ratings": ["conversation_id", "rater", "criterion"]}
STORED = {
    "scores": """SELECT t.key, s.turn, m.name, s.criterion, s.value FROM scores_storedscore s
        JOIN scores_metricversion m ON m.id = s.metric_id JOIN transcripts_transcript t ON t.id = s.transcript_id""",
    "ratings": """SELECT t.key, s.turn, r.name, c.key, s.value FROM ratings_rating s
        JOIN ratings_rater r ON r.id = s.rater_id JOIN rubrics_criterionversion c ON c.id = s.criterion_id
        JOIN transcripts_transcript t ON t.id = s.transcript_id""",
}


def write_files(folder: Path, count: int) -> dict[str, list[tuple]]:
    """Returns the rows of each table."""
    dice, ids = Random(1), []
    (folder / "rubric.json").write_text(json.dumps(RUBRIC))
    with (folder / "transcripts.jsonl").open("w") as file:
        for each in conversations(-(-count // len(ASKED))):
            file.write(json.dumps(each) + "\n")
            ids.append(each["id"])
    scores = [(key, turn, "judge", name, round(dice.random(), 4)) for key, (name, turn) in product(ids, ASKED)]
    rated = product(ids[: len(ids) // len(RATERS) + 1], RATERS, ASKED)
    ratings = [(key, turn, rater, name, dice.choice("12334444455555")) for key, rater, (name, turn) in rated]
    tables = {"scores": scores[:count], "ratings": ratings[:count]}
    for kind, rows in tables.items():
        with (folder / f"{kind}.csv").open("w", newline="") as file:
            csv.writer(file).writerow(["conversation_id", "turn", WHOSE[kind], "criterion", "value"])
            csv.writer(file).writerows((key, turn or "", *rest) for key, turn, *rest in rows)
    return tables


def bare_table(kind: str, key: str) -> str:
    value = "double precision" if kind == "scores" else "text"
    return f"""
        DROP TABLE IF EXISTS bare;
        CREATE TABLE bare (
            id {key} PRIMARY KEY, conversation_id text, turn integer, {WHOSE[kind]} text, criterion text, value {value}
        );
        CREATE UNIQUE INDEX subject ON bare (conversation_id, {WHOSE[kind]}, criterion, turn);
        {"".join(f"CREATE INDEX by_{name} ON bare ({name});" for name in INDEXED[kind])}
    """


def bare_insert(kind: str, path: Path) -> float:
    with TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "bare"))) as database:
        settings = ["page_size=8192", "journal_mode=WAL", "synchronous=FULL", "cache_size=-16000"]
        database.executescript("".join(f"PRAGMA {each};" for each in settings) + bare_table(kind, "integer"))
        start = time.perf_counter()
        with database, path.open(newline="") as file:
            rows = csv.reader(file)
            database.executemany(f"INSERT INTO bare ({', '.join(next(rows))}) VALUES (?, ?, ?, ?, ?)", rows)
        return time.perf_counter() - start


def bare_copy(kind: str, path: Path, server: str) -> float:
    with psycopg.connect(server, autocommit=True) as database:
        database.execute(bare_table(kind, "bigserial"))
        start = time.perf_counter()
        with path.open("rb") as file:
            statement = f"COPY bare ({file.readline().decode()}) FROM STDIN (FORMAT csv)"
            with database.cursor().copy(statement) as copy:
                while chunk := file.read(1 << 20):
                    copy.write(chunk)
        return time.perf_counter() - start


def timed(install: Install, kind: str, path: Path, *options: str) -> float:
    start = time.perf_counter()
    install.run("import", kind, "work", path, *options)
    return time.perf_counter() - start


def measure(database: str, server: str, folder: Path, tables: dict[str, list[tuple]]) -> list[float]:
    """Prints its rows of the table, and returns their ratios."""
    ratios = []
    with closing(Install(folder / database, server)) as install:
        timed(install, "rubric", folder / "rubric.json")
        seconds = timed(install, "transcripts", folder / "transcripts.jsonl")
        [(count,)] = install.query("SELECT COUNT(*) FROM transcripts_transcripttext")
        print(f"| {database} | {count:,} transcripts | {seconds:.1f} | | | |", flush=True)
        for kind, rows in tables.items():
            path = folder / f"{kind}.csv"
            bare = median(bare_copy(kind, path, server) if server else bare_insert(kind, path) for _ in range(3))
            seconds = timed(install, kind, path, *["--drawn", "random"] * (kind == "ratings"))
            assert install.query(f'{STORED[kind]} WHERE s."current" ORDER BY s.id') == rows, f"other {kind} were stored"
            ratios.append(seconds / bare)
            cells = f"{len(rows):,} {kind} | {seconds:.1f} | {bare:.2f} | {ratios[-1]:.1f} | {TARGET}"
            print(f"| {database} | {cells} |", flush=True)
        rated = len({row[0] for row in tables["ratings"]})
        assert install.query("SELECT COUNT(*) FROM ratings_item WHERE state = 'finished'") == [(rated,)]
    return ratios


def main(count: int = 360_000, only: str = "") -> None:
    ratios = []
    print("| Database | Import | Seconds | Bare | Ratio | Target |\n|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        tables = write_files(Path(folder), count)
        for database in (name for name in ("SQLite", "PostgreSQL") if only in ("", name.lower())):
            with Postgres(durable=True) if database == "PostgreSQL" else nullcontext() as server:
                ratios += measure(database, server.url if server else "", Path(folder), tables)
    if max(ratios) > TARGET:
        sys.exit("Short of the target.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:3])  # type: ignore[arg-type]
