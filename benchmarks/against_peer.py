"""Starting, importing, rating and exporting, beside Label Studio and Potato in the same run.

    python -m benchmarks.against_peer [--rounds 3] [--conversations 10000] [--peer NAME] [--environments FOLDER]

The first run installs each peer with pip into a virtual environment of its own, which takes 1.5 GB. It exits 1 if a
target is missed, or if any tool lost a save.
"""

import csv
import io
import sys
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.driving import Study
from benchmarks.peers import label_studio, potato
from benchmarks.peers.rating import ALONE, EACH, RATERS, Figures, check_stored, time_saves, timed
from benchmarks.peers.running import install, wait_for_page
from benchmarks.workload import lines
from harness.install import Install, answers
from harness.services import wait_until

US = "calibrater"
PEERS = {"label-studio": label_studio, "potato": potato}
# How many times faster each must be.
TARGETS = {
    "label-studio": {"alone": 10, "slowest": 10, "import": 2, "export": 20, "start": 10},
    "potato": {"alone": 5, "together": 5, "slowest": 5},
}
TIMES = {
    "alone": "Save and show the next, one rater, median (ms)",
    "together": "The same, eight raters, median (ms)",
    "slowest": "The same, eight raters, 95th percentile (ms)",
    "import": "Import (s)",
    "export": "Export, with ratings (s)",
    "start": "First start to first page (s)",
}
COUNTS = {
    "failures": "Calls that failed and were sent again",
    "lost": "Saves not stored",
    "overrated": "Conversations with over three raters",
}


def measure_ours(scratch: Path, conversations: list[bytes]) -> Figures:
    figures = {"failures": 0.0}  # Any failed call of ours ends the run.
    with closing(Install(Path(mkdtemp(dir=scratch)), server="")) as ours:
        with timed(figures, "start"):
            wait_for_page(ours.start("serve", "--port", ours.port), ours.log, ours.port, "/login/")
        study, body = Study(ours, RATERS), b"".join(conversations)
        wait_until(lambda: answers(f"{ours.url}/readyz"), "the workers")
        with timed(figures, "import"):
            assert study.api.post("transcripts", content=body).json()["transcripts"]["new"] == len(conversations)
        figures |= time_saves([rater.rate for rater in study.raters])
        with timed(figures, "export"):  # Label Studio's one export holds the ratings too.
            transcripts, ratings = (study.api.get(f"exports/{what}").content for what in ["transcripts", "ratings"])
    assert transcripts.count(b"\n") == len(conversations)
    rows = csv.DictReader(io.StringIO(ratings.decode("utf-8-sig")))
    return figures | check_stored(
        (row["rater"], row["conversation_id"], (row["criterion"], row["turn"]), row["value"]) for row in rows
    )


def take_turns(peers: list[str], environments: Path, rounds: int, count: int) -> dict[str, list[Figures]]:
    """So that a slow spell of the machine falls on every tool."""
    tools = {US: measure_ours}
    for name in peers:
        install(environment := (environments / name).resolve(), PEERS[name].REQUIREMENTS)
        tools[name] = partial(PEERS[name].measure, environment)
    conversations, results = lines(count), {name: [] for name in tools}
    with TemporaryDirectory() as scratch:
        for number in range(1, rounds + 1):
            for name, measure in tools.items():
                start, folder = time.monotonic(), Path(scratch, name)
                folder.mkdir(exist_ok=True)
                results[name].append(figures := measure(folder, conversations))
                said = ", ".join(f"{key} {_number(figure)}" for key, figure in figures.items())
                print(f"Round {number} of {name} took {time.monotonic() - start:.0f} s: {said}", file=sys.stderr)
    return results


def report(results: dict[str, list[Figures]]) -> list[str]:
    """Prints the median and range of the rounds, and returns what fell short."""
    peers, short = [name for name in results if name != US], []
    found = {
        (name, key): [each[key] for each in results[name] if key in each] for name in results for key in TIMES | COUNTS
    }
    _row("Measure", US, *(cell for name in peers for cell in [name, "Times faster (target)"]))
    print("|---" * (2 + 2 * len(peers)) + "|")
    for key, title in TIMES.items():
        cells = [_spread(found[US, key])]
        for name in peers:
            if not found[name, key]:
                cells += ["", ""]
                continue
            ratio, target = median(found[name, key]) / median(found[US, key]), TARGETS[name].get(key)
            cells += [_spread(found[name, key]), f"{ratio:.1f}" + (f" ({target})" if target else "")]
            if target and ratio < target:
                short.append(f"{title}: {ratio:.2f} times as fast as {name}, where the target is {target}.")
        _row(title, *cells)
    for key, title in COUNTS.items():
        _row(title, _number(sum(found[US, key])), *(c for name in peers for c in [_number(sum(found[name, key])), ""]))
    print(f"\nThe counts are of all {len(results[US]) * (ALONE + RATERS * EACH):,} saves in each tool.")
    short += [
        f"{name} does not hold exactly the saves that it was sent." for name in results if any(found[name, "lost"])
    ]
    return short + [f"{US} gave a conversation to over three raters."] * any(found[US, "overrated"])


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def _spread(figures: list[float]) -> str:
    return _number(median(figures)) + (f" ({_number(min(figures))} to {_number(max(figures))})" if figures[1:] else "")


def _number(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--conversations", type=int, default=10_000)
    parser.add_argument("--peer", choices=PEERS, help="Only this one.")
    cache = Path.home() / ".cache/calibrater-peers"
    parser.add_argument("--environments", type=Path, default=cache, help="Where the peers are installed: %(default)s")
    asked = parser.parse_args()
    if asked.rounds < 1 or asked.conversations < (least := 2 * (ALONE + EACH) + RATERS):
        parser.error(f"It takes at least one round and {least} conversations.")
    peers = [asked.peer] if asked.peer else list(PEERS)
    if short := report(take_turns(peers, asked.environments, asked.rounds, asked.conversations)):
        sys.exit("\n".join(short))


if __name__ == "__main__":
    main()
