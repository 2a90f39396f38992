"""How long `calibrater gate` takes, against a bare read of the same file.

    python -m benchmarks.gate_speed [SCORES [ROUNDS]]

Each figure is the processor time of a whole process, start-up included, and the least of ROUNDS. The bare read is a
Python process that takes each row from `csv.DictReader`, or each line from `json.loads`, and calls `float` on its
value. With --baseline the gate reads two files, and is still set against the bare read of one. Growth is the time for
the whole over the time for a tenth, both without the start-up: 10 is linear.
"""

import csv
import json
import re
import resource
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from calibration.scorefile import COLUMNS

THRESHOLD = 0.97
COUNTS = {"status": "certified", "violations": 60, "caught": 57, "clean": 2000, "false_alarms": 40}
REASON = "Reply {} of {} stays with what the user asked, and doesn't go beyond it."
GATE = [sys.executable, "-c", "from annotate.config.cli import main; main()", "gate"]
BARE = """
import csv, json, sys
with open(sys.argv[1], newline="", encoding="utf-8") as file:
    for row in csv.DictReader(file) if sys.argv[1].endswith(".csv") else map(json.loads, file):
        float(row["value"] or "nan")
"""


class Shape(NamedTuple):
    title: str
    columns: list[str]
    criteria: int
    turns: int = 1
    scenarios: int = 0
    ending: str = "csv"


SHAPES = [
    Shape("As `score` writes it: 6 criteria, 5 replies", COLUMNS, 6, 5),
    Shape("The same in JSON Lines", COLUMNS, 6, 5, ending="jsonl"),
    Shape("As `score` writes it: 3 criteria, 50 scenarios", COLUMNS, 3, scenarios=50),
    Shape("Three columns: 3 metrics of each conversation", ["conversation_id", "metric", "value"], 3),
]


def scores(shape: Shape, count: int, seed: int) -> Iterator[dict[str, Any]]:
    """One in 500 is a gap."""
    dice = Random(seed)
    for number in range(count // (shape.criteria * shape.turns)):
        played = (
            {"scenario": f"s{number % shape.scenarios}", "repeat": number // shape.scenarios} if shape.scenarios else {}
        )
        for criterion in range(shape.criteria):
            for turn in range(2, 2 * shape.turns + 1, 2):
                value = None if dice.random() < 0.002 else round(dice.random() ** shape.turns, 6)
                about = {"turn": turn, "metric": f"m{criterion}", "criterion": f"c{criterion}"}
                said = {"reason": REASON.format(turn, number)}
                yield {"conversation_id": f"conversation-{number}", **about, "value": value, **played} | said


def write(path: Path, shape: Shape, count: int, seed: int) -> list[tuple[int, int, int]]:
    """For each criterion: how many conversations are flagged, how many there are, and how many are unscored."""
    worst: dict[tuple[str, str], int] = {}
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerows([shape.columns] * (shape.ending == "csv"))
        for score in scores(shape, count, seed):
            if shape.ending == "csv":
                table.writerow(map(score.get, shape.columns))
            else:
                print(json.dumps({name: score.get(name) for name in shape.columns}), file=file)
            subject, value = (score["metric"], score["conversation_id"]), score["value"]
            worst[subject] = max(worst.get(subject, 0), 2 if value is None else value >= THRESHOLD)
    found = Counter((metric, outcome) for (metric, _), outcome in worst.items())
    return [(found[f"m{n}", 1], len(worst) // shape.criteria, found[f"m{n}", 2]) for n in range(shape.criteria)]


def timed(*command: str | Path) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode == 2 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def measure(folder: Path, shape: Shape, count: int, rounds: int) -> list[float]:
    """Seconds for the bare read, the gate, and the gate with a baseline."""
    thresholds, run, baseline = (folder / name for name in ("t.json", f"run.{shape.ending}", f"old.{shape.ending}"))
    entries = [
        {"criterion": f"c{number}", "metric": f"m{number}", "flag_when": ">=", "threshold": THRESHOLD, **COUNTS}
        for number in range(shape.criteria)
    ]
    thresholds.write_text(json.dumps({"thresholds": entries}))
    expected = write(run, shape, count, seed=1)
    write(baseline, shape, count, seed=2)
    times = []
    for _ in range(rounds):
        gated = [timed(*GATE, thresholds, run, *more) for more in ([], ["--baseline", baseline])]
        for _, said in gated:
            found = re.findall(r"(\d+) of (\d+) flagged(?: (\d+) unscored)?", said.replace(",", ""))
            if [tuple(int(each or 0) for each in counts) for counts in found] != expected:
                sys.exit(f"The gate should have counted {expected}:\n{said}")
        times.append([timed(sys.executable, "-c", BARE, run)[0], *(seconds for seconds, _ in gated)])
    return [min(each) for each in zip(*times, strict=True)]


def main(count: int = 360_000, rounds: int = 3) -> None:
    print(f"| {count:,} scores | Bare read | `gate` | Ratio | With `--baseline` | Ratio | Growth | With `--baseline` |")
    print("|---|---|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        _, *start_up = measure(Path(folder), SHAPES[0], 60, rounds)
        for shape in SHAPES:
            (_, *tenth), (bare, *whole) = (measure(Path(folder), shape, size, rounds) for size in (count // 10, count))
            cells = [f"{seconds:.2f} s | {seconds / bare:.1f}" for seconds in whole]
            cells += [f"{(w - s) / max(t - s, 0.01):.0f}" for w, t, s in zip(whole, tenth, start_up, strict=True)]
            print(f"| {shape.title} | {bare:.2f} s | {' | '.join(cells)} |", flush=True)
    print(f"\nThe gate's start-up is {start_up[0]:.2f} s of each.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
