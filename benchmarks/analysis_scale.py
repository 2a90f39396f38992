"""Time and memory of a report's mathematics at 100,000 and 1,000,000 ratings, with three metrics.

    python -m benchmarks.analysis_scale

Each size runs in a process of its own, with imports done before the clock starts. Exits 1 if the larger takes over
1 GB, or over 12 times the CPU time.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from calibration.analysis.evidence import Conversations, Evidence, Labels, Ratings, ScoredVersion, Scores
from calibration.analysis.report import analyse
from harness.studies import all_random, panel_levels, print_table, rubric

SHAPES = [(3, 1), (3, 10), (123, 1)]  # Raters of each item, and items a conversation.


def evidence_of(ratings: int, raters: int, turns: int) -> Evidence:
    rng = np.random.default_rng(0)
    count = -(-ratings // (raters * turns))
    conversation = np.repeat(np.arange(count), turns)
    turn = np.tile(2 * np.arange(1, turns + 1), count) if turns > 1 else np.zeros(count, dtype=int)
    severity = rng.normal(size=len(turn))
    levels = panel_levels(severity, raters, 0.1 / turns, rng).ravel()
    rated = Ratings(
        answers=list("12345"),
        conversation=np.repeat(conversation, raters),
        turn=np.repeat(turn, raters),
        rater=np.tile(np.arange(raters), len(turn)),
        answer=levels,
        kind=np.zeros(len(levels), dtype=int),
        time=np.arange(len(levels), dtype=float),
    )
    metadata = {key: Labels(list("abcde"), rng.integers(5, size=count)) for key in ("chatbot", "topic")}
    scores = [Scores(conversation, turn, severity + noise * rng.normal(size=len(turn))) for noise in (0.3, 0.6, 1)]
    return Evidence(
        project="simulated",
        rubric=rubric("turn" if turns > 1 else "conversation"),
        raters=[f"r{number:03}" for number in range(raters)],
        conversations=Conversations([f"c{number}" for number in range(count)], np.full(count, turns), None, metadata),
        ratings={"harm": rated},
        sampling=all_random(count),
        metrics=[ScoredVersion(f"m{number}", {"": each}) for number, each in enumerate(scores)],
    )


def measure(ratings: int, raters: int, turns: int) -> tuple[float, float]:
    """CPU seconds, and the whole process's peak in megabytes."""
    analyse(evidence_of(1000, 3, 1))
    evidence = evidence_of(ratings, raters, turns)
    started = time.process_time()
    analyse(evidence)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.process_time() - started, peak


def main() -> int:
    rows, met = [], True
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        for shape in SHAPES:
            (small, _), (large, peak) = (processes.submit(measure, size, *shape).result() for size in (10**5, 10**6))
            rows.append([*shape, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}", f"{peak:.0f} MB"])
            met &= large <= 12 * small and peak < 1000
    print_table(["Raters", "Items a conversation", "100,000 ratings", "1,000,000", "Ratio", "Peak memory"], rows)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
