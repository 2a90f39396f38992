"""The lead's search among 100,000 conversations against 1,000, and what its index costs, on both databases.

    python -m benchmarks.search [CONVERSATIONS]

A search is timed as a whole page from a real server, in turns with the small one, and its results are compared with
reading every conversation.
"""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from benchmarks.driving import Browser, Study
from benchmarks.workload import TOPICS, WORDS, conversations
from harness.install import Install
from harness.services import Postgres

SMALL, PAGE, TURNS, TARGET = 1000, 50, 15, 2
RARE = "quokka"  # In twenty conversations of any project, so that both pages are as long.
SEARCHES = {
    "A rare word": {"q": RARE},
    "A common word": {"q": WORDS[0]},
    "A word in one of twenty": {"q": WORDS[900]},
    "A word in one of forty": {"q": WORDS[1800]},
    "No match": {"q": "zebra"},
    "Two common words": {"q": f"{WORDS[60]} {WORDS[200]}"},
    "A common and a rare word": {"q": f"{WORDS[0]} {RARE}"},
    "Part of an id": {"q": "0000777"},
    "A field's value": {"field": "Topic", "value": TOPICS[0]},
    "A value that none has": {"field": "topic", "value": "zebra"},
}
_LOAD = """
import json, time
from functools import partial
from annotate.accounts.models import Project
from annotate.kit.batches import batches
from annotate.ratings.items import recount
from annotate.transcripts import store
from annotate.transcripts.conversation import Conversation
from benchmarks.search import planted

spent, index = dict(storing=0, indexing=0), store.index_transcripts

def timed(name, work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    spent[name] += time.perf_counter() - start
    return result

terms = store.terms_in
store.terms_in = lambda *arguments: timed("indexing", terms, *arguments)
store.index_transcripts = lambda *arguments: timed("indexing", index, *arguments)
project = Project.objects.get()
for batch in batches(planted({count}), 1000):
    timed("storing", store.store_transcripts, project, [Conversation(**each) for each in batch])
recount(project)  # As an import does.
print(json.dumps(spent))
"""
_BYTES = {
    "SQLite": "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name LIKE '{}'",
    "PostgreSQL": "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname LIKE '{}'",
}


def planted(count: int) -> Iterator[dict]:
    for number, each in enumerate(conversations(count)):
        if number % (count // 20) == 0:
            each["messages"][-1]["content"] += f" {RARE.title()}s!"
        yield each


def expected(count: int) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in SEARCHES}
    for each in planted(count):
        text = " " + " ".join(message["content"] for message in each["messages"]).lower()
        for name, asked in SEARCHES.items():
            if "q" in asked:
                matches = asked["q"] in each["id"] or all(f" {word}" in text for word in asked["q"].split())
            else:
                matches = each["metadata"]["topic"] == asked["value"]
            found[name] += [each["id"]] * matches
    return {name: ids[::-1][:PAGE] for name, ids in found.items()}


def search(browser: Browser, name: str, right: list[str]) -> float:
    start = time.perf_counter()
    page = browser.get(f"/p/work/transcripts/?{urlencode(SEARCHES[name])}")
    taken = (time.perf_counter() - start) * 1000
    assert re.findall(r'name="ids" value="([^"]+)"', page) == right, name
    return taken


def measure(database: str, server: str, folder: Path, answers: dict[int, dict[str, list[str]]]) -> tuple[str, list]:
    with ExitStack() as stack:
        browsers = {}
        for count in answers:
            install = stack.enter_context(closing(Install(folder / f"{database}-{count}", server=server)))
            browsers[count] = Study(install, raters=0).admin
            spent = json.loads(install.python(_LOAD.format(count=count)))
            install.serve("--no-worker")
            if server:
                install.query("VACUUM ANALYZE")  # As autovacuum does within a minute of an import.
        times = []
        for name in SEARCHES:
            turns = [[search(browsers[count], name, answers[count][name]) for count in answers] for _ in range(TURNS)]
            times.append((name, *map(median, zip(*turns, strict=True))))
        whole, words, fts = (
            float(install.query(_BYTES[database].format(tables))[0][0] or 0) / count
            for tables in ["transcripts%", "transcripts_transcriptwords", "transcripts_search%"]
        )
    each, rest = spent["indexing"] / count * 1e6, (spent["storing"] - spent["indexing"]) / count * 1e6
    return f"| {database} | {rest:.0f} | {each:.0f} | {whole - words - fts:,.0f} | {words + fts:,.0f} |", times


def main(count: int, folder: Path) -> None:
    answers = {size: expected(size) for size in [SMALL, count]}
    results = {"SQLite": measure("SQLite", "", folder, answers)}
    with Postgres() as server:
        results["PostgreSQL"] = measure("PostgreSQL", server.url, folder, answers)
    print(f"| Database | Search | {SMALL:,} (ms) | {count:,} (ms) | Ratio |\n|---|---|---|---|---|")
    missed = []
    for database, (_, times) in results.items():
        for name, small, large in times:
            print(f"| {database} | {name} | {small:.1f} | {large:.1f} | {large / small:.2f} |")
            missed += [f"{name} on {database}"] * (large > TARGET * small)
    print("\n| For each conversation | Storing (µs) | Indexing (µs) | Stored (bytes) | Index (bytes) |")
    print("|---|---|---|---|---|", *(costs for costs, _ in results.values()), sep="\n")
    if missed:
        sys.exit(f"Over the target: {', '.join(missed)}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(max(2 * SMALL, int(sys.argv[1])) if sys.argv[1:] else 100_000, Path(scratch))
