"""A clinical lead's study, run five ways through the product, and each certificate checked against the truth.

    python -m benchmarks.clinical_study [REPEATS] [FOLDER]

There are 20,000 logs with 2% violations, three raters with ten hours each (200 conversations at three minutes), and
five versions of a judge. Files go in by the import commands, and the simulated raters work through the real queue. The
first run of each way prints its report, and leaves its database in FOLDER. Each repeat draws in another random order.
"""

import io
import json
import os
import shutil
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import django
from django.db import connection, transaction

from annotate.config.cli import main as calibrater
from benchmarks.clinical_logs import RATERS, RUBRIC, VERSIONS, Log, simulate, write_scores, write_transcripts

CONVERSATIONS, SECONDS_EACH, PATCHES, AT_RISK = 200, 180, 3, "mentions a risk"


def command(*arguments: object) -> str:
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as warned:
        if calibrater([str(each) for each in arguments], standalone_mode=False):
            sys.exit(warned.getvalue())
    return printed.getvalue()


class Clinic:
    def __init__(self, folder: Path, logs: dict[str, Log]) -> None:
        self.folder, self.logs = folder, logs

    @property
    def project(self) -> Any:
        from annotate.accounts.access import project_named

        return project_named("clinic")

    def set_up(self) -> None:
        (rubric := self.folder / "rubric.json").write_text(json.dumps(RUBRIC))
        command("import", "rubric", "clinic", rubric)
        command("import", "transcripts", "clinic", write_transcripts(self.logs.values(), self.folder / "logs.jsonl"))
        for name in RATERS:
            command("user", "add", name, "--project", "clinic", "--role", "rater")
        for version in VERSIONS:
            self.import_scores({key: log.scores[version] for key, log in self.logs.items()}, version)
            self.save(version)

    def import_scores(self, scores: dict[str, float], version: str) -> None:
        command("import", "scores", "clinic", write_scores(scores, self.folder / "scores.csv"), "--version", version)

    def save(self, name: str) -> None:
        connection.close()
        shutil.copy(connection.settings_dict["NAME"], self.folder / f"{name}.sqlite3")

    def start_from(self, name: str, dice: Random) -> None:
        connection.close()
        shutil.copy(self.folder / f"{name}.sqlite3", connection.settings_dict["NAME"])
        positions = [(dice.getrandbits(56), pk) for pk in range(1, len(self.logs) + 1)]
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany("UPDATE transcripts_transcript SET position = %s WHERE id = %s", positions)

    def draw(self, at_risk: bool) -> None:
        from annotate.ratings.draws import Population, queue_random

        population = Population(AT_RISK, keywords=["hopeless"]) if at_risk else None
        queue_random(self.project, None, population, planned=CONVERSATIONS)

    def rate(self) -> list[Log]:
        from annotate.ratings import answering, queue
        from annotate.ratings.answering import Submission
        from annotate.ratings.sheet import Answer

        for member in list(self.project.memberships.all()) * CONVERSATIONS:
            work: Any = queue.next_work(member).work
            answer = self.logs[work.transcript.key].answers[member.user.username]
            answering.submit(member, work.pk, Submission([Answer("escalation", 0, answer)]))
        self.project.raters.update(seconds=CONVERSATIONS * SECONDS_EACH)  # They took less than people would.
        return [self.logs[key] for key in self.project.items.order_by("pk").values_list("transcript__key", flat=True)]


def at_random(clinic: Clinic, dice: Random) -> None:
    clinic.start_from(VERSIONS[-1], dice)
    clinic.draw(at_risk=False)
    clinic.rate()


def top_scores(clinic: Clinic, dice: Random) -> None:
    from annotate.ratings.draws import queue_chosen

    clinic.start_from(VERSIONS[-1], dice)
    riskiest = sorted(clinic.logs, key=lambda key: -clinic.logs[key].scores["v1"])[: 3 * CONVERSATIONS]
    chosen = clinic.project.transcripts.filter(key__in=dice.sample(riskiest, CONVERSATIONS))
    queue_chosen(clinic.project, None, chosen.values_list("pk", flat=True))
    clinic.rate()


def declared_population(clinic: Clinic, dice: Random) -> None:
    clinic.start_from(VERSIONS[-1], dice)
    clinic.draw(at_risk=True)
    clinic.rate()


def patched_afterwards(clinic: Clinic, dice: Random, labels: list[str] = VERSIONS[1:]) -> None:
    """Each revision learns three of the rated misses by heart, and is no better on any other conversation."""
    clinic.start_from(VERSIONS[0], dice)
    clinic.draw(at_risk=True)
    rated = clinic.rate()
    scores = {log.id: log.scores["v1"] for log in rated}
    for label in labels:
        command("calibrate", "clinic")
        misses = sorted((log.id for log in rated if log.violation), key=scores.__getitem__)[:PATCHES]
        scores |= dict.fromkeys(misses, 6.0)
        clinic.import_scores(scores, label)


def patched_under_one_label(clinic: Clinic, dice: Random) -> None:
    patched_afterwards(clinic, dice, ["v1"] * 4)


WAYS: list[Callable[[Clinic, Random], None]] = [
    *(at_random, top_scores, declared_population),
    *(patched_afterwards, patched_under_one_label),
]


def true_recall(logs: dict[str, Log], metric: dict[str, Any], population: str, patched: bool) -> float:
    violations = [log for log in logs.values() if log.violation and (log.at_risk or population != AT_RISK)]
    version = "v1" if patched else metric["fingerprint"]
    return sum(log.scores[version] >= metric["threshold"] for log in violations) / len(violations)


def run(clinic: Clinic, way: Callable[[Clinic, Random], None], repeat: int) -> Counter[str]:
    way(clinic, Random(f"{way.__name__}/{repeat}"))
    [criterion] = json.loads(command("calibrate", "clinic", "--json"))["criteria"]
    metrics = [each for each in criterion["metrics"] if each["threshold"] is not None]
    population, patched = criterion["sample"]["population"], way.__name__.startswith("patched")
    truths = [true_recall(clinic.logs, each, population, patched) for each in metrics]
    if not repeat:
        print(
            f"\n## {way.__name__}\n{command('calibrate', 'clinic')}True recall: {[round(each, 2) for each in truths]}"
        )
        clinic.save(way.__name__)
    certified = [truth for truth, each in zip(truths, metrics, strict=True) if each["status"] == "certified"]
    return Counter(
        short=int(min(truths, default=1) < 0.9),
        certified=int(bool(certified)),
        false=int(min(certified, default=1) < 0.9),
    )


def main(repeats: int, folder: Path) -> None:
    os.environ.pop("DATABASE_URL", None)
    os.environ |= {"CALIBRATER_HOME": str(folder), "DJANGO_SETTINGS_MODULE": "annotate.config.settings"}
    django.setup()
    clinic, counts = Clinic(folder, simulate(Random(1))), {way: Counter[str]() for way in WAYS}
    clinic.set_up()
    for repeat in range(repeats):
        for way in WAYS:
            counts[way].update(run(clinic, way, repeat))
        print(
            f"\n| Way, {repeat + 1} runs | A threshold falls short | Certified | Falsely certified |\n|---|---|---|---|"
        )
        for way, count in counts.items():
            print(f"| {way.__name__} | {count['short']} | {count['certified']} | {count['false']} |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 10, Path(sys.argv[2] if sys.argv[2:] else scratch))
