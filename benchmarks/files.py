"""Time and peak memory of imports and exports, at 10,000 and at 100,000 ten-message conversations.

    python -m benchmarks.files [SMALL LARGE]

Each command runs in a process of its own, on a new SQLite database. Exits 1 if a peak grows by more than half.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workload import conversations

MOST_GROWTH = 1.5
RUBRIC = "{name: Load, criteria: [{id: tone, question: How cold, levels: [1, 2, 3], violation: {at_or_above: 3}}]}"
COMMANDS = [
    "import transcripts p in.jsonl",
    "import ratings p ratings.csv --drawn random",
    "import scores p scores.csv",
    "export transcripts p -o out.jsonl",
    "export transcripts p -o out.csv",
    "export ratings p -o out.csv",
    "export ratings p -o out.xlsx",
    "export verdicts p -o out.csv",
    "export scores p -o out.csv",
    "export archive p -o out.zip",
    "import archive copy out.zip",
]


def write_study(folder: Path, count: int) -> None:
    """Three ratings and one score for each conversation."""
    chance = random.Random(1)
    (folder / "rubric.yaml").write_text(RUBRIC)
    with (
        (folder / "in.jsonl").open("w") as transcripts,
        (folder / "ratings.csv").open("w") as ratings,
        (folder / "scores.csv").open("w") as scores,
    ):
        ratings.write("conversation_id,rater,criterion,value\n")
        scores.write("conversation_id,metric,value\n")
        for each in conversations(count):
            transcripts.write(json.dumps(each) + "\n")
            ratings.writelines(f"{each['id']},{rater},tone,{chance.randint(1, 3)}\n" for rater in "abc")
            scores.write(f"{each['id']},judge,{chance.random():.4f}\n")


def run(command: str, folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and peak megabytes."""
    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    environment |= {"CALIBRATER_HOME": str(folder / "home"), "PYTHONPATH": str(Path(__file__).resolve().parents[1])}
    started = time.perf_counter()
    line = [sys.executable, "-m", "annotate", *command.split()]
    process = subprocess.Popen(line, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes


def measure(count: int) -> list[tuple[float, float, float]]:
    with tempfile.TemporaryDirectory() as name:
        write_study(folder := Path(name), count)
        run("import rubric p rubric.yaml", folder)
        return [run(command, folder) for command in COMMANDS]


def main(small: int = 10_000, large: int = 100_000) -> int:
    print(f"{'seconds, of which CPU, peak MB':45}{small:>24,}{large:>24,}  growth")
    growths = []
    for command, *figures in zip(COMMANDS, measure(small), measure(large), strict=True):
        growths.append(figures[1][2] / figures[0][2])
        cells = "".join(f"{clock:10.1f}{cpu:7.1f}{peak:7.0f}" for clock, cpu, peak in figures)
        print(f"{command:45}{cells}{growths[-1]:8.2f}")
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
