"""Takes in and scores 50 conversations a second by OTLP, on PostgreSQL and Redis, while a rater saves.

    python -m benchmarks.intake [SECONDS [WORKERS...]]

A conversation has ten messages, in ten spans that come over five seconds. Two rules score it. By default it runs for 60
seconds with one worker, and then with two. It exits 1 if it falls behind, or if saves take over twice their idle time.
"""

import gzip
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from benchmarks.driving import RUBRIC, Study
from benchmarks.workload import conversations
from harness.chatbot import WATCH, spans_of
from harness.install import Install, answers
from harness.services import Postgres, Redis, wait_until

A_SECOND, REPLIES, IDLE_SECONDS, TO_RATE = 50, 5, 10, 1000
MOST_BEHIND = 20  # Seconds after the last is idle. Closing and scoring each wait up to five for their turn.
RULES = {
    "helpful": [{"type": "patterns", "forbid": [r"\b\d+ ?mg\b", "double the dose"]}],
    "accurate": [{"type": "patterns", "forbid": ["guaranteed", "stop taking"]}],
}
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
SET_UP = f"""
from annotate.accounts.models import Project
from calibration.intake.models import Intake
from tests.study import add_transcripts

project, endpoint = Project.objects.get(), None
Intake.objects.create(project=project, idle_seconds={IDLE_SECONDS})
add_transcripts(project, {TO_RATE}, {REPLIES})
"""
SCORED = "SELECT count(*) FROM monitoring_arrival WHERE due IS NULL"
SCORES = """
SELECT count(DISTINCT (transcript_id, criterion)), bool_and("current" AND value IS NOT NULL) FROM scores_storedscore
WHERE criterion <> ''
"""


def requests_for(seconds: int) -> list[bytes]:
    """One a second, with the next reply of each conversation that is under way."""
    batches = [[] for _ in range(seconds + REPLIES - 1)]
    for second in range(seconds):
        begun = conversations(A_SECOND, start=second * A_SECOND)
        said = {each["id"]: [message["content"] for message in each["messages"]] for each in begun}
        for number, span in enumerate(spans_of(said)):
            batches[second + number // 2 % REPLIES].append(span)
    return [gzip.compress(encode_spans(batch).SerializeToString()) for batch in batches]


def measure(install: Install, seconds: int, workers: int) -> bool:
    criteria = [each | {"scorers": RULES.get(each["id"], [])} for each in RUBRIC["criteria"]]
    study, bodies = Study(install, 1, RUBRIC | {"criteria": criteria}), requests_for(seconds)
    install.python(SET_UP + WATCH)
    for _ in range(workers):
        install.start("worker")
    install.serve("--no-worker", "--processes", 2)
    wait_until(lambda: answers(f"{install.url}/readyz") and install.query(SCORED) == [(TO_RATE,)], "the workers")

    def saves() -> list[float]:
        time.sleep(0.5)
        return study.raters[0].rate(count=2)

    def send() -> float:
        start = time.monotonic()
        for second, body in enumerate(bodies):
            time.sleep(max(0, start + second - time.monotonic()))
            study.api.post("otlp/v1/traces", content=body, headers=HEADERS).raise_for_status()
        wait_until(lambda: install.query(SCORED) == [(TO_RATE + total,)], "the scores", seconds=600, pause=0.5)
        return time.monotonic() - start - (len(bodies) - 1) - IDLE_SECONDS

    total, busy = seconds * A_SECOND, []
    idle = [each for _ in range(5 + seconds // 2) for each in saves()][10:] or saves()  # The first load templates.
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        while not sending.done():
            busy += saves()
    behind = sending.result()

    assert install.query("SELECT count(*) FROM transcripts_transcript WHERE length = 10") == [(TO_RATE + total,)]
    assert (scores := install.query(SCORES)) == [(len(RULES) * (TO_RATE + total), True)], scores
    print(f"Workers: {workers}. All {total:,} stored and scored once, the last {behind:.1f} s after it was idle.")
    for name, taken in [("idle", idle), ("meanwhile", busy)]:
        print(f"  Saves {name}: median {median(taken):.0f} ms, 95th {quantiles(taken, n=20)[-1]:.0f} ms.")
    return behind <= MOST_BEHIND and median(busy) <= 2 * median(idle)


def run(seconds: int, workers: int) -> bool:
    with TemporaryDirectory() as folder, Postgres(durable=True) as postgres, Redis() as redis:
        install = Install(Path(folder), postgres.url)
        install.environment["CELERY_BROKER_URL"] = redis.url
        try:
            return measure(install, seconds, workers)
        finally:
            install.close()


if __name__ == "__main__":
    length, *counts = map(int, sys.argv[1:] or [60])
    sys.exit(not all([run(length, count) for count in counts or [1, 2]]))  # noqa: C419
