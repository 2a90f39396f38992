"""Fifty raters against a lone one, on PostgreSQL and Redis, and whether every conversation gets just its three.

    python -m benchmarks.crowd [CONVERSATIONS [SECONDS]]

The fifty rate for SECONDS, pausing 2.5 to 7.5 s between saves. Then they stop pausing, while as many conversations
again are imported and a calibration runs. It starts its own PostgreSQL, with durable commits, and Redis.
"""

import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.driving import Browser, Study
from benchmarks.workload import lines
from harness.install import Install, answers
from harness.services import Postgres, Redis, wait_until

RATERS, OVERLAP, PAUSE, ANSWERS = 50, 3, 5, 9
PLACES = """
SELECT DISTINCT free
    + (SELECT count(DISTINCT rater_id) FROM ratings_rating WHERE transcript_id = item.transcript_id)
    + (SELECT count(*) FROM ratings_assignment WHERE transcript_id = item.transcript_id AND state = 'held')
FROM ratings_item AS item
"""
UNFINISHED_JOBS = "SELECT kind FROM jobs_job WHERE state IN ('waiting', 'running')"


def alone(study: Study, saves: int) -> list[float]:
    """One rater at a time. Three take turns, so that a third of the saves draw a conversation, as in a crowd."""
    return [each for rater in study.raters[:OVERLAP] for each in rater.rate(saves // OVERLAP, pause=lambda: 0.1)]


def crowd(study: Study, seconds: float, pause: float, meanwhile: Callable[[], object] = lambda: None) -> list[float]:
    def rate(rater: Browser) -> list[float]:
        time.sleep(random.uniform(0, pause))
        return rater.rate(until=end, pause=lambda: random.uniform(pause / 2, pause * 3 / 2))

    end = time.monotonic() + seconds
    with ThreadPoolExecutor(RATERS) as pool:
        runs = [pool.submit(rate, rater) for rater in study.raters]
        meanwhile()
        return [each for run in runs for each in run.result()]  # Raises on any answer but 200.


def check(install: Install, saves: int) -> None:
    assert install.query(PLACES) == [(OVERLAP,)], "a conversation has a rater too many or too few"
    assert install.query("SELECT count(*) FROM ratings_rating") == [(saves * ANSWERS,)]
    numbers = install.query("SELECT number FROM ratings_place ORDER BY number")
    assert numbers == install.query("SELECT row_number() OVER () FROM ratings_item"), "the draw's numbers have a gap"
    assert install.query("SELECT sum(deadlocks) FROM pg_stat_database") == [(0,)]


def measure(install: Install, conversations: int = 10_000, seconds: int = 100) -> None:
    study, more = Study(install, RATERS), b"".join(lines(conversations, conversations))
    install.start("worker")
    install.serve("--no-worker", "--processes", 3)
    wait_until(lambda: answers(f"{install.url}/readyz"), "the workers")
    study.api.post("transcripts", content=b"".join(lines(conversations))).raise_for_status()

    def import_and_calibrate() -> None:
        study.api.post("transcripts?background=true", content=more).raise_for_status()
        study.api.post("reports").raise_for_status()

    with ThreadPoolExecutor(RATERS) as pool:  # Or first requests would count for more among the lone rater's few.
        saves = sum(map(len, pool.map(lambda rater: rater.rate(OVERLAP), study.raters)))
    lone = alone(study, seconds * 3 // 2)
    paced = crowd(study, seconds, PAUSE)
    lone += alone(study, seconds * 3 // 2)
    check(install, saves := saves + len(lone) + len(paced))
    drawn = install.query("SELECT transcript_id FROM ratings_place ORDER BY number")
    assert drawn == install.query(f"SELECT id FROM transcripts_transcript ORDER BY position LIMIT {len(drawn)}")

    rushed = crowd(study, seconds / 5, 0, import_and_calibrate)
    wait_until(lambda: not install.query(UNFINISHED_JOBS), "the jobs", pause=0.5)
    jobs = install.query("SELECT state, kind, cause FROM jobs_job")
    assert {state for state, *_ in jobs} == {"done"}, jobs
    assert install.query("SELECT count(*) FROM transcripts_transcript") == [(2 * conversations,)]
    check(install, saves + len(rushed))

    print("| Raters | Saves | Median, ms | 95th percentile, ms | Times a lone rater's |\n|---|---|---|---|---|")
    for name, taken in [
        ("One", lone),
        (f"{RATERS}, pausing {PAUSE} s", paced),
        (f"{RATERS}, never pausing, during an import and a calibration", rushed),
    ]:
        slow, usual = quantiles(taken, n=20)[-1], quantiles(lone, n=20)[-1]
        print(f"| {name} | {len(taken):,} | {median(taken):.0f} | {slow:.0f} | {slow / usual:.1f} |")
    print(f"\nNo error or deadlock, and each conversation has {OVERLAP} places: rated, held or free.")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Postgres(durable=True) as postgres, Redis() as redis:
        installation = Install(Path(folder), postgres.url)
        installation.environment["CELERY_BROKER_URL"] = redis.url
        try:
            measure(installation, *map(int, sys.argv[1:]))
        finally:
            installation.close()
