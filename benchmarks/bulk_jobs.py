"""Declaring a population, an archive's export and import, and deleting a project, beside another checkout's.

    python -m benchmarks.bulk_jobs CHECKOUT [CONVERSATIONS]

CHECKOUT is a folder with an earlier commit (`git worktree add`). It loads the project, and this one upgrades a copy of
its database. Each conversation has 18 ratings and 18 scores. Set DATABASE_URL for PostgreSQL.

Both are asked through the API, with no worker, so the time is the whole job's. Meanwhile a thread takes the queue's
lock twenty times a second, as a rater would, and notes its longest wait.
"""

import json
import sys
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.driving import QUESTIONS, Study
from benchmarks.workload import WORDS, conversations
from harness.install import Install

TARGET = 5
KEYWORDS = [WORDS[700], WORDS[2000], WORDS[5000]]
TURNS = {"conversation": [""], "turn": [2, 4, 6, 8, 10]}
NO_TARGET = "Import the archive"


def load(install: Install, count: int, folder: Path) -> dict[str, int]:
    """Returns how many conversations each population should have."""
    Study(install, raters=1)
    dice, sizes = Random(1), {"words": 0, "label": 0}
    subjects = [(criterion, turn) for criterion, scope in QUESTIONS.items() for turn in TURNS[scope]]
    files = {what: (folder / what).open("w") for what in ("transcripts", "ratings", "scores")}
    print("conversation_id,turn,rater,criterion,value", file=files["ratings"])
    print("conversation_id,turn,metric,criterion,value", file=files["scores"])
    for each in conversations(count):
        words = " ".join(message["content"] for message in each["messages"]).lower().split()
        sizes["words"] += any(word.startswith(tuple(KEYWORDS)) for word in words)
        sizes["label"] += each["metadata"]["topic"] == "sleep"
        print(json.dumps(each), file=files["transcripts"])
        for rater, metric in zip(dice.sample(range(12), 2), ["judge", "model"], strict=True):
            for criterion, turn in subjects:
                print(f"{each['id']},{turn},r{rater},{criterion},{dice.randint(1, 5)}", file=files["ratings"])
                print(f"{each['id']},{turn},{metric},{criterion},{dice.random():.4f}", file=files["scores"])
    for what, file in files.items():
        file.close()
        install.run("import", what, "work", folder / what, *["--drawn", "random"] * (what == "ratings"))
    return sizes


def timed(action: Callable[[], None], project: Any) -> list[float]:
    """Seconds in all, and of the longest wait for that project's queue."""
    from django.db import connection, transaction

    from annotate.ratings.items import lock

    ended, waits = threading.Event(), [0.0]

    def rate() -> None:
        while not ended.wait(0.05):
            asked = time.perf_counter()
            with transaction.atomic():
                lock(project)
                waits.append(time.perf_counter() - asked)
        connection.close()

    (rater := threading.Thread(target=rate)).start()
    start = time.perf_counter()
    try:
        action()
        return [time.perf_counter() - start, max(waits)]
    finally:
        ended.set()
        rater.join()


def measure(archive: Path) -> None:
    """Runs in each checkout's own process, and so uses only what both have."""
    from django.db import connection
    from rest_framework.test import APIClient

    from annotate.accounts.logins import issue_token
    from annotate.accounts.members import ensure_project
    from annotate.jobs.actions import wait_for
    from calibration.transfer.archive import import_archive
    from calibration.transfer.ownership import project_tables

    project, other, api = ensure_project("work"), ensure_project("other"), APIClient(HTTP_HOST="localhost")
    api.credentials(HTTP_AUTHORIZATION=f"Bearer {issue_token(project.memberships.get(role='admin').user, 'bulk')}")
    root = "/api/v1/projects/work"
    api.get(root)  # Loads the routes.
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")

    def declare(name: str, **parts: str) -> None:
        assert api.post(f"{root}/draws/population", parts | {"name": name}, "json").status_code == 200

    def export() -> None:
        if is_job := (started := api.post(f"{root}/archive")).status_code == 202:
            wait_for(project.jobs.get(pk=started.json()["id"]))
        with archive.open("wb") as file:
            file.writelines(api.get(f"{root}/archive{'/latest' * is_job}").streaming_content)

    def delete() -> None:
        assert api.delete(root).status_code == 204

    def rows() -> int:
        return sum(table.model._base_manager.count() for table in project_tables() if table.name != "ratings.queue")

    taken = {"Export an archive": timed(export, project)}
    taken["Declare a population by words"] = timed(lambda: declare("words", keywords=",".join(KEYWORDS)), project)
    taken["Declare a population by a label"] = timed(lambda: declare("label", metadata="topic: sleep"), project)
    sizes = {draw.population: draw.places.count() for draw in project.draws.filter(imported=False)}
    taken["Delete the project"] = timed(delete, other)
    assert rows() == 0
    taken[NO_TARGET] = timed(lambda: import_archive("copy", archive, None), other)
    print(json.dumps([taken, sizes, ensure_project("copy").ratings.count()]))


def rows_in(archive: Path, table: str) -> Iterator[dict[str, Any]]:
    with zipfile.ZipFile(archive) as opened, opened.open(f"tables/{table}.jsonl") as lines:
        yield from map(json.loads, lines)


def main(checkout: Path, count: int, folder: Path) -> None:
    with closing(Install(folder / "earlier")) as earlier:
        earlier.cwd = checkout  # Python looks there first.
        expected = load(earlier, count, folder)
        with closing(Install(folder / "this", like=earlier)) as this:
            results = []
            for install in (earlier, this):
                script = f"import runpy, pathlib; measure = runpy.run_path({__file__!r})['measure']"
                taken, *found = json.loads(install.python(f"{script}; measure(pathlib.Path('{install.home}.zip'))"))
                assert found == [expected, 18 * count], found
                results.append(taken)
    print(
        f"| {count:,} conversations | Earlier (s) | Now (s) | Times faster | A rater's longest wait, earlier and now |"
    )
    print("|---|---|---|---|---|")
    missed = []
    for work, (before, waited) in results[0].items():
        now, waits = results[1][work]
        print(f"| {work} | {before:.2f} | {now:.2f} | {before / now:.1f} | {waited:.2f} s, {waits:.2f} s |")
        missed += [work] * (before / now < TARGET and work != NO_TARGET)
    for table in ["transcripts.transcript", "transcripts.transcripttext", "ratings.rating", "scores.storedscore"]:
        both = (rows_in(Path(f"{install.home}.zip"), table) for install in (earlier, this))
        assert all(old.items() <= new.items() for old, new in zip(*both, strict=True)), table
    if missed:
        sys.exit(f"Under the target: {', '.join(missed)}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 20_000, Path(scratch))
