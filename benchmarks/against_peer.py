"""Starting, importing, rating and exporting, beside Label Studio in the same run.

    python -m benchmarks.against_peer [COMMAND...]

COMMAND times Label Studio on the same conversations, and prints its
figures as JSON under the keys of TARGETS. Without it, only calibrater is timed.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.driving import Study
from benchmarks.workload import lines
from harness.install import Install, answers
from harness.services import wait_until

# How many times faster each must be.
TARGETS = {"one_rater_median_ms": 10, "eight_raters_p95_ms": 10, "import_s": 2, "export_s": 20, "first_start_s": 10}
ROUNDS = 3


def measure(install: Install, conversations: list[bytes]) -> dict[str, float]:
    figures, start = {}, time.perf_counter()
    install.start("serve", "--port", install.port)
    wait_until(lambda: answers(f"{install.url}/login/"), "the first page")
    figures["first_start_s"] = time.perf_counter() - start

    study, body = Study(install, raters=8), b"".join(conversations)
    wait_until(lambda: answers(f"{install.url}/readyz"), "the workers")
    start = time.perf_counter()
    assert study.api.post("transcripts", content=body).json()["transcripts"]["new"] == len(conversations)
    figures["import_s"] = time.perf_counter() - start

    figures["one_rater_median_ms"] = median(study.raters[0].rate(40))
    with ThreadPoolExecutor(8) as pool:
        taken = [each for run in pool.map(lambda rater: rater.rate(20), study.raters) for each in run]
    figures["eight_raters_p95_ms"] = quantiles(taken, n=20)[-1]

    start = time.perf_counter()  # The peer's one export holds the ratings too.
    transcripts, ratings = (study.api.get(f"exports/{what}").content for what in ["transcripts", "ratings"])
    figures["export_s"] = time.perf_counter() - start
    assert (transcripts.count(b"\n"), ratings.count(b"\n")) == (len(conversations), 200 * 9 + 1)
    return figures


def our_round() -> dict[str, float]:
    with TemporaryDirectory() as folder:
        install = Install(Path(folder), server="")
        try:
            return measure(install, lines(10_000))
        finally:
            install.close()


def summary(rounds: list[dict[str, float]], name: str) -> tuple[float, str]:
    figures = [each[name] for each in rounds]
    return median(figures), f"{median(figures):.4g} ({min(figures):.4g} to {max(figures):.4g})"


def main(peer_command: list[str]) -> None:
    if not peer_command:
        print(json.dumps({name: round(figure, 2) for name, figure in our_round().items()}))
        return
    ours, theirs, missed = [], [], []
    for _ in range(ROUNDS):  # Taking turns, so that a slow spell of the machine falls on both.
        ours.append(our_round())
        theirs.append(json.loads(subprocess.check_output(peer_command)))
    print("| Measure | calibrater | Label Studio | Times faster | Target |\n|---|---|---|---|---|")
    for name, target in TARGETS.items():
        (our_median, our_cell), (their_median, their_cell) = summary(ours, name), summary(theirs, name)
        print(f"| {name} | {our_cell} | {their_cell} | {their_median / our_median:.1f} | {target} |")
        if their_median / our_median < target:
            missed.append(name)
    if missed:
        sys.exit(f"Short of the target: {', '.join(missed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
