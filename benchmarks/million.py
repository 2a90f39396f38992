"""A project with a year of weekly monitoring, on PostgreSQL and Redis with two workers: its jobs, pages and size.

    python -m benchmarks.million [CONVERSATIONS [--weeks WEEKS] [--keep FOLDER]]

A study of 1,000 is rated, calibrated and released. Then each week's file comes through the API while earlier weeks
are scored, counted and drawn from. The last week takes those steps one at a time, for their own times. One rule scores
each of a conversation's five replies, and flags 5% of the conversations, but 20% in the last week.

What is simulated:
- The weeks are past ones. So this process draws each review, by the server's function with the clock on the Wednesday
  after. Before deletion by age, SQL backdates the arrival of the study and the first week.
- Two raters who are never wrong rate the study, and every fourth review, in imported files. One saves through the page.
- Each minute's count is put off while the last week is timed.

A step that fails is reported, and the rest go on. `--keep` copies the database to a new folder before anything is
deleted. It needs Linux, and for a million about 25 GB of disk, or 35 with `--keep`.
"""

import argparse
import os
import re
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from html import unescape
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from unittest.mock import patch
from urllib.parse import parse_qs, urljoin, urlsplit
from zipfile import ZipFile

import django
import httpx
from django.urls import resolve
from pydantic_core import to_json

from benchmarks.driving import QUESTIONS, RUBRIC, Study
from benchmarks.workload import WORDS, conversations
from harness.install import ROOT, Install, answers
from harness.processes import Usage
from harness.services import Postgres, Redis, wait_until

STUDY, WATCHED, REPLIES, REVIEW_HOURS = 1000, "reply", (2, 4, 6, 8, 10), 20
RULE = {"type": "patterns", "forbid": ["guaranteed", r"\b\d+ ?mg\b"]}
SERVER = {"shared_buffers": "4GB", "max_wal_size": "8GB", "work_mem": "32MB", "random_page_cost": 1.1, "jit": "off"}
WEEK, LONGEST = timedelta(weeks=1), 600  # Seconds that a step may take.
DOWNLOADS = re.compile(r"/exports?/[\w.]+/?$|/archive|/download/")
RARE_WORD = "zyzzyva"  # In the last conversation alone.
UNLINKED = [
    *(f"transcripts/?q={words}" for words in (RARE_WORD, WORDS[0], f"{WORDS[300]}+{WORDS[900]}", "nowhere")),
    "transcripts/?field=topic&value=billing",
    "watch/?by=topic",
]


class Year:
    def __init__(self, install: Install, usage: Usage, size: int, weeks: int) -> None:
        criteria = [each | {"scorers": [RULE] * (each["id"] == WATCHED)} for each in RUBRIC["criteria"]]
        self.study = Study(install, 1, RUBRIC | {"criteria": criteria, "raters_per_item": 2})
        self.install, self.usage, self.size, self.weeks, self.failed = install, usage, size, weeks, []
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        self.this_monday, self.started = today - timedelta(days=today.weekday()), time.monotonic()
        self.early_pages: dict[str, tuple[float, str]] = {}

    # What happened. Week 0 is the study's.

    def numbers(self, week: int) -> range:
        ends = [STUDY + (self.size - STUDY) * each // self.weeks for each in (week - 1, week)]
        return range(*ends) if week else range(STUDY)

    def monday(self, week: int) -> datetime:
        return self.this_monday - (self.weeks + 1 - week) * WEEK

    def is_flagged(self, number: int, week: int) -> bool:
        return number % (5 if week == self.weeks else 20) == 0

    def file_of(self, week: int) -> bytes:
        numbers, monday, lines = self.numbers(week), self.monday(week), []
        for number, each in zip(numbers, conversations(len(numbers), numbers.start), strict=True):
            each["messages"][3]["content"] += " It is guaranteed." * self.is_flagged(number, week)
            each["messages"][0]["content"] += f" {RARE_WORD}" * (number == self.size - 1)
            lines.append(to_json(each | {"time": monday + WEEK * (number - numbers.start + 1) / (len(numbers) + 1)}))
        return b"\n".join(lines)

    def rate(self, numbers: list[int] | range, week: int, drawn: str) -> None:
        """A fifth of the usual flags are false alarms."""
        rows = ["conversation_id,rater,criterion,turn,value"]
        asked = [(name, turn) for name, scope in QUESTIONS.items() for turn in (REPLIES if scope == "turn" else [""])]
        for number in numbers:
            bad = (WATCHED, 4) if self.is_flagged(number, week) and number % 100 else None
            for name, turn in asked:
                value = 1 if (name, turn) == bad else 3 + number % 3
                rows += [f"c{number:07},{rater},{name},{turn},{value}" for rater in ("ana", "bo")]
        self.job("POST", f"ratings?background=true&drawn={drawn}", content="\n".join(rows))

    # Doing and timing.

    def ask(self, method: str, path: str, **options: Any) -> Any:
        response = self.study.api.request(method, path, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text[:500]}"
        return response.json() if response.content else None

    def job(self, method: str, path: str, **options: Any) -> int:
        started = self.ask(method, path, **options)
        pk = started.get("job") or started["id"]
        ended = f"SELECT state, cause FROM jobs_job WHERE id = {pk} AND state NOT IN ('waiting', 'running')"
        [(state, cause)] = wait_until(lambda: self.query(ended), path, LONGEST, 0.1)
        assert state == "done", f"{path}: {state}. {cause}"
        return pk

    def query(self, sql: str) -> list[tuple]:
        with django.db.connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def one(self, sql: str) -> Any:
        return self.query(sql)[0][0]

    @contextmanager
    def step(self, name: str, count: int = 0) -> Iterator[None]:
        """With a `count` of conversations, it gives a row of the table of jobs."""
        start, used = time.monotonic(), self.usage.seconds()
        try:
            yield
        except Exception:  # noqa: BLE001
            self.failed.append(name)
            say(f"FAILED after {time.monotonic() - start:.0f} s: {name}\n{traceback.format_exc(-3)}")
        else:
            if count:
                taken, used = time.monotonic() - start, self.usage.seconds() - used
                row(name, f"{count:,}", f"{taken:.1f}", f"{used:.1f}", f"{taken / count * 1e6:,.0f}")

    # The year.

    def release(self) -> None:
        self.bring(self.file_of(0))
        self.job("POST", "scoring", json={})
        self.rate(self.numbers(0), 0, "random")
        self.job("POST", "reports")
        self.ask("POST", "releases", json={})
        [threshold] = self.ask("GET", "releases/current")["thresholds"]
        assert threshold["status"] == "certified", threshold
        self.ask("PATCH", "watch", json={"scoring": True, "review_hours": REVIEW_HOURS})

    def bring(self, file: bytes) -> None:
        self.job("POST", "transcripts?background=true", content=file)

    def wait_for_scores(self, week: int) -> None:
        named = f"project_id = (SELECT id FROM accounts_project) AND key = 'c{self.numbers(week)[-1]:07}'"
        last = self.one(f"SELECT id FROM transcripts_transcript WHERE {named}")
        waiting = f"SELECT count(*) FROM monitoring_arrival WHERE due IS NOT NULL AND transcript_id <= {last}"
        done = f"SELECT 1 FROM monitoring_scoring WHERE horizon >= {last} AND ({waiting}) = 0"
        wait_until(lambda: self.query(done), "the scores", LONGEST, 0.2)

    def draw_review(self, week: int) -> list[int]:
        from annotate.accounts.models import Project
        from calibration.monitoring.access import thresholds_in_force
        from calibration.monitoring.reviewing import review_last_week
        from calibration.reports.reviews import reviews_of

        project = Project.objects.get()
        with patch("django.utils.timezone.now", lambda: self.monday(week + 1) + timedelta(days=2)):
            review_last_week(project, thresholds_in_force(project), timedelta())
        review = reviews_of(project).get(details__week=str(self.monday(week).date()))
        flagged = sum(self.is_flagged(number, week) for number in self.numbers(week))
        assert review.bands == [flagged, len(self.numbers(week)) - flagged, 0], review.bands
        return [int(key[1:]) for key in review.places.values_list("transcript__key", flat=True)]

    def live(self, weeks: range) -> None:
        """Two files are under way at once, so that one is checked while the other is stored."""
        with ThreadPoolExecutor(2) as pool:
            coming = {}
            for week in weeks:
                for ahead in (each for each in range(week, week + 3) if each in weeks and each not in coming):
                    coming[ahead] = pool.submit(self.bring, self.file_of(ahead))
                with self.step(f"Week {week}"):
                    coming[week].result()
                    self.wait_for_scores(week)
                    self.job("POST", "weeks")
                    drawn = self.draw_review(week)
                    if week % 4 == 1:
                        self.rate(drawn, week, "targeted")
                print(f"Week {week} is done, {time.monotonic() - self.started:.0f} s in.", file=sys.stderr, flush=True)

    def last_week(self) -> None:
        week, count, file = self.weeks, len(self.numbers(self.weeks)), self.file_of(self.weeks)
        put_off = "UPDATE jobs_job SET created = now() + '{}' WHERE kind = 'monitor.weeks' AND scheduled{} RETURNING 1"
        with self.step("Putting off the count"):
            self.ask("PATCH", "watch", json={"scoring": False, "review_hours": 0})
            wait_until(lambda: self.query(put_off.format("1 hour", " AND state = 'done'")), "the count")
        with self.step("Import a week", count):
            self.bring(file)
        with self.step("Score it, after up to 5 s until a worker looks", count):
            self.ask("PATCH", "watch", json={"scoring": True})
            self.wait_for_scores(week)
        with self.step("Count it, and raise its alerts", count):
            self.job("POST", "weeks")
        with self.step("Draw its review", count):
            self.ask("PATCH", "watch", json={"review_hours": REVIEW_HOURS})
            self.draw_review(week)
        with self.step("Read all reviews again, as after new ratings", self.size):
            self.job("POST", "weeks")
        with self.step("A count that finds nothing new", self.size):
            self.job("POST", "weeks")
        self.query(put_off.format("0", ""))

    def check(self) -> None:
        expected = []
        for week in range(self.weeks + 1):
            flagged = sum(self.is_flagged(number, week) for number in self.numbers(week))
            expected.append((str(self.monday(week).date()), len(self.numbers(week)), flagged, 0))
        document = self.ask("GET", "weeks")
        counted = [
            (w["start"], w["conversations"], w["flagged"], w["unscored"]) for w in document["criteria"][0]["weeks"]
        ]
        assert counted == expected, set(counted) ^ set(expected)
        for table in ("transcripts_transcript", "transcripts_transcripttext", "monitoring_watched"):
            assert (rows := self.one(f"SELECT count(*) FROM {table}")) == self.size, (table, rows)
        # A reply has one current score at most, so with this many each has one, and none was replaced.
        scores = self.query('SELECT count(*), count(value) FILTER (WHERE "current") FROM scores_storedscore')
        assert scores == [(len(REPLIES) * self.size,) * 2], scores
        rises = [each["week"] for each in document["alerts"] if each["kind"] == "rise"]
        assert rises == [expected[-1][0]], document["alerts"]
        rated = sum(bool(each["rate"]) for each in document["criteria"][0]["weeks"])
        assert rated == len(range(1, self.weeks, 4)), rated
        say(f"\nAll {self.size:,} are stored, scored and counted once. The last week alone raised a `rise`.")

    # Pages.

    def pages(self) -> dict[str, tuple[float, str]]:
        """Seconds and an address for each kind of page that links lead to, and each of the API's lists."""
        listed = re.findall(
            r"^(/(?:p|api/v1/projects)/<slug>[^<\s]*) +GET=", (ROOT / "tests/guards/routes.txt").read_text(), re.M
        )
        waiting = deque(
            [*(path.replace("<slug>", "work") for path in listed), *(f"/p/work/{each}" for each in UNLINKED)]
        )
        headers, found = {**self.study.admin.headers, "Authorization": self.study.api.headers["Authorization"]}, {}
        with httpx.Client(base_url=self.install.url, headers=headers, timeout=60, trust_env=False) as client:
            while waiting:
                address = urlsplit(path := waiting.popleft())
                kind = f"{resolve(address.path).route}?{sorted(parse_qs(address.query))}"
                kind = path if path.removeprefix("/p/work/") in UNLINKED else kind
                if kind in found or DOWNLOADS.search(address.path) or "/rate/" in address.path:
                    continue
                found[kind] = 0.0, ""
                with self.step(path):
                    loads = [client.get(path)]
                    loads += [client.get(path) for _ in range(2 if loads[0].elapsed.total_seconds() < 2 else 0)]
                    assert loads[0].status_code < 500, loads[0].status_code
                    if path.endswith(RARE_WORD) and self.early_pages:
                        assert f"c{self.size - 1:07}" in loads[0].text
                    if loads[0].is_success:
                        found[kind] = median(each.elapsed.total_seconds() for each in loads), path
                    links = re.findall(r'(?:href|hx-get)="((?:/p/work/|\?)[^"#]*)', loads[0].text)
                    links += [loads[0].headers["Location"]] if loads[0].is_redirect else []
                    waiting += [urljoin(path, unescape(link)) for link in links]
        return {kind: timed for kind, timed in found.items() if timed[1]}

    def report_pages(self) -> None:
        found = self.pages()
        usual = median(taken for taken, _ in found.values())
        say(f"\n{len(found)} pages, by the median of three loads. Half take under {usual * 1000:.0f} ms.")
        head("The slowest, and the searches", "ms", f"Times that with {self.numbers(1).stop:,}")
        for place, (kind, (taken, path)) in enumerate(sorted(found.items(), key=lambda each: each[1], reverse=True)):
            if place < 20 or kind == path:
                early = self.early_pages.get(kind)
                row(f"`{path}`", f"{taken * 1000:,.0f}", f"{taken / early[0]:.1f}" if early else "")

    def report_saves(self) -> None:
        taken = self.study.raters[0].rate(count=15)
        say(f"\nA rater's save, with the next page: median {median(taken):.0f} ms, slowest {max(taken):.0f} ms.")

    def report_size(self) -> None:
        head("Table", "Rows", "MB", "MB of indexes", "Bytes a conversation")
        tables = """
            SELECT relname, n_live_tup, pg_table_size(relid), pg_indexes_size(relid) FROM pg_stat_user_tables
            ORDER BY pg_total_relation_size(relid) DESC"""
        found = self.query(tables)
        for name, *sizes in [*found[:9], ("All", *(sum(each[at] for each in found) for at in (1, 2, 3)))]:
            megabytes = (f"{each / 1e6:,.0f}" for each in sizes[1:])
            row(name, f"{sizes[0]:,}", *megabytes, f"{sum(sizes[1:]) / self.size:,.0f}")

    def report_the_end(self) -> None:
        head("Process", "Peak MB")
        for name, peak in self.usage.peak_bytes.most_common():
            row(name, f"{peak / 1e6:,.0f}")
        minutes, used = (time.monotonic() - self.started) / 60, self.usage.seconds() / 60
        say(f"\nIt took {minutes:.1f} minutes, and {used:.1f} of the processors'. PostgreSQL had {SERVER}.")
        logged = (line for line in self.install.log.read_text().splitlines() if '"readyz"' not in line)
        faults = [line for line in logged if not re.search('"level": "info"|calibrater is at|own secret key', line)]
        say("\n".join([*faults[:20], *(f"Failed: {name}" for name in self.failed)]))

    # Jobs on the whole project.

    def calibrate(self) -> None:
        self.job("POST", "reports")
        assert self.ask("GET", "reports/latest")["conversations"] == self.size

    def draw_by_score(self) -> None:
        assert self.ask("POST", "draws", json={"size": 200, "by_score": "patterns"})["queued"] == 200

    def export(self) -> None:
        self.job("POST", "archive")

    def download(self) -> None:
        with self.study.api.stream("GET", "archive/latest") as response, TemporaryFile() as file:
            file.writelines(response.raise_for_status().iter_raw())
            size, unpacked = file.tell(), sum(each.file_size for each in ZipFile(file).infolist())
        assert unpacked > 2000 * self.one("SELECT count(*) FROM transcripts_transcript"), unpacked
        row(f"The archive has {size / 1e6:,.0f} MB", "", "", "", "")

    def expire(self) -> None:
        first = self.monday(1)
        self.query(f"UPDATE ratings_draw SET created = '{first}' WHERE imported AND drawn = 'random'")
        self.query(f"UPDATE transcripts_transcript SET created = time WHERE time < '{first + WEEK}'")
        before = self.ask("GET", "weeks")["criteria"]
        self.ask("PATCH", "intake", json={"keep_days": 14})
        ended = "SELECT state, cause FROM jobs_job WHERE kind = 'intake.expire' AND ended IS NOT NULL"
        assert (end := wait_until(lambda: self.query(ended), "the deletion", LONGEST, 0.2)) == [("done", "")], end
        left = self.one(f"""
            SELECT count(*) FROM transcripts_transcript t WHERE time >= '{first}' AND time < '{first + WEEK}'
            AND NOT EXISTS (SELECT 1 FROM ratings_place WHERE transcript_id = t.id)
            AND NOT EXISTS (SELECT 1 FROM ratings_opened WHERE transcript_id = t.id)""")
        assert not left, left
        assert self.ask("GET", "weeks")["criteria"][0]["weeks"][1] == before[0]["weeks"][1]

    def declare(self) -> None:
        self.job("POST", "draws/population", json={"name": "billing", "metadata": "topic: billing", "background": True})
        due = self.one("""
            SELECT count(*) FROM transcripts_transcript t WHERE metadata ->> 'topic' = 'billing'
            AND NOT EXISTS (SELECT 1 FROM transcripts_survivor WHERE transcript_id = t.id)""")
        assert (size := self.one("SELECT size FROM ratings_draw WHERE population = 'billing'")) == due, (size, due)

    def delete(self) -> None:
        self.job("DELETE", f"{self.install.url}/api/v1/projects/work?background=true")
        assert not self.query("SELECT 1 FROM transcripts_transcript LIMIT 1")

    def run(self, keep: Callable[[], None]) -> None:
        self.release()
        self.live(range(1, 2))
        with self.step("The pages after one week"):
            self.early_pages = self.pages()
        head("Job", "Conversations", "Seconds", "Processor seconds", "Microseconds for each")
        with self.step(f"All of weeks 2 to {self.weeks - 1}", self.numbers(self.weeks).start - self.numbers(2).start):
            self.live(range(2, self.weeks))
        self.last_week()
        with self.step("Calibrate", self.size):
            self.calibrate()
        for action in (self.check, self.report_size, self.report_pages, self.report_saves, keep):
            with self.step(action.__name__):
                action()
        head("Job", "Conversations", "Seconds", "Processor seconds", "Microseconds for each")
        for name, count, action in [
            ("Draw by score", self.size, self.draw_by_score),
            ("Delete a week for its age, after up to 5 s", len(self.numbers(1)), self.expire),
            ("Declare a population", self.size, self.declare),
            ("Export an archive", self.size, self.export),
            ("Download it", self.size, self.download),
            ("Delete the project", self.size, self.delete),
        ]:
            with self.step(name, count):
                action()


def say(text: str) -> None:
    print(text, flush=True)


def row(*cells: str) -> None:
    say(f"| {' | '.join(cells)} |")


def head(*cells: str) -> None:
    say(f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|")


def name_of(command: str) -> str:
    names = {
        "postgres": "PostgreSQL, with its shared buffers",
        "redis": "Redis",
        "--lane long": "A worker's long lane",
        "--lane quick": "A worker's quick lane",
        " serve ": "A web process",
        "benchmarks.million": "This benchmark",
    }
    return next((name for sign, name in names.items() if sign in command), "Any other, such as a file's reader")


def main(size: int, weeks: int, folder: Path | None) -> bool:
    def keep() -> None:
        if folder:
            postgres.copy_to(folder)
            say(f"\nKept as {install.database}. As the folder's owner: {postgres.programs}/pg_ctl start -D {folder}")

    with TemporaryDirectory() as home, Postgres(durable=True, **SERVER) as postgres, Redis() as redis:
        install = Install(Path(home), postgres.url)
        install.environment |= {"CELERY_BROKER_URL": redis.url, "DJANGO_SETTINGS_MODULE": "annotate.config.settings"}
        os.environ.update(install.environment)
        postmaster = int(Path(postgres.folder, "data/postmaster.pid").read_text().split()[0])
        usage = Usage([os.getpid(), postmaster], name_of)
        year = Year(install, usage, size, weeks)
        try:
            django.setup()
            for _ in range(2):
                install.start("worker")
            install.serve("--no-worker", "--processes", 2)
            wait_until(lambda: answers(f"{install.url}/readyz"), "the workers")
            with usage, year.step("The run"):
                year.run(keep)
            return not year.failed
        finally:
            year.report_the_end()
            for process in install.processes:  # The database goes with its server.
                process.terminate()
                process.wait(60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("conversations", nargs="?", type=int, default=1_000_000)
    parser.add_argument("--weeks", type=int, default=52)
    parser.add_argument("--keep", type=lambda name: Path(name).absolute())
    given = parser.parse_args()
    if given.weeks < 3 or given.conversations < STUDY + 500 * given.weeks or (given.keep and given.keep.exists()):
        parser.error("It takes three weeks or more, 500 conversations for each beyond the study, and a new folder.")
    sys.exit(not main(given.conversations, given.weeks, given.keep))
