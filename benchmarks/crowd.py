"""Fifty raters who never pause, for two minutes, on PostgreSQL and Redis, during an import and a calibration.

    python -m benchmarks.crowd WORKLOAD

WORKLOAD holds 20,000 or more ten-message conversations. It starts its own PostgreSQL, with durable commits, and Redis.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.driving import Study, lines_of
from harness.install import Install, answers
from harness.services import Postgres, Redis, wait_until

RATERS, SECONDS, OVERLAP = 50, 120, 3
RATERS_BY_CONVERSATION = """
SELECT raters, count(*) FROM (SELECT count(DISTINCT rater_id) raters FROM ratings_rating GROUP BY transcript_id) AS each
GROUP BY raters
"""


def measure(install: Install, workload: Path) -> None:
    study = Study(install, RATERS)
    install.start("worker")
    install.serve("--no-worker", "--processes", 3)
    wait_until(lambda: answers(f"{install.url}/readyz"), "the workers")
    study.api.post("transcripts", content=b"".join(lines_of(workload, 0, 10_000))).raise_for_status()

    end = time.monotonic() + SECONDS
    with ThreadPoolExecutor(RATERS) as pool:
        runs = [pool.submit(rater.rate, until=end) for rater in study.raters]
        time.sleep(SECONDS / 6)
        more = b"".join(lines_of(workload, 10_000, 10_000))
        study.api.post("transcripts?background=true", content=more).raise_for_status()
        study.api.post("reports").raise_for_status()
        taken = [each for run in runs for each in run.result()]  # Raises on any answer but 200.

    jobs = install.query("SELECT kind, state FROM jobs_job")
    overlap = dict(install.query(RATERS_BY_CONVERSATION))
    print(f"{len(taken):,} saves, no error. Median {median(taken):.0f} ms, 95th {quantiles(taken, n=20)[-1]:.0f} ms.")
    print(f"Conversations by number of raters: {overlap}. Jobs: {jobs}.")
    assert [state for _, state in jobs] == ["done", "done"]
    assert install.query("SELECT count(*) FROM ratings_rating") == [(len(taken) * 9,)]
    # Only those that raters had open when time ran out may be short.
    assert max(overlap) == OVERLAP
    assert sum(count for raters, count in overlap.items() if raters < OVERLAP) <= RATERS + 1


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Postgres(durable=True) as postgres, Redis() as redis:
        installation = Install(Path(folder), postgres.url)
        installation.environment["CELERY_BROKER_URL"] = redis.url
        try:
            measure(installation, Path(sys.argv[1]))
        finally:
            installation.close()
