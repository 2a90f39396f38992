"""Rating and the lead's pages at 100,000 conversations and 1,000,000 ratings, against a hundredth of that.

    python -m benchmarks.growth [CONVERSATIONS [FOLDER]]

Loading takes minutes and is not timed; a FOLDER keeps the databases for the next run. The pages are those that links
lead to from the overview, one for each route.
"""

import html
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.driving import QUESTIONS, Browser, Study
from benchmarks.workload import WORDS, lines
from harness.install import Install

TURNS = {"conversation": [""], "turn": [2, 4, 6, 8, 10]}
NOT_PAGES = re.compile(r"/rate/|download|/export/.|\.(json|html|csv|yaml)")


def load(install: Install, conversations: list[bytes], folder: Path) -> None:
    ids = [re.search(rb'"id": "([^"]+)"', line)[1].decode() for line in conversations]
    dice = Random(1)
    quality = {key: dice.gauss(3.9, 0.8) for key in ids}
    scores = (f"{key},judge,{dice.gauss(quality[key], 0.5):.3f}\n" for key in ids)
    (folder / "transcripts").write_bytes(b"".join(conversations))
    (folder / "scores").write_text("conversation_id,metric,value\n" + "".join(scores))
    rated = ids[: -(-len(ids) * 10 // 27)]  # Three raters give nine answers each.
    (folder / "ratings").write_text(
        "conversation_id,turn,rater,criterion,value\n" + "".join(rows(rated, quality, dice))
    )
    for what, *options in [["transcripts"], ["ratings", "--drawn", "random"], ["scores"]]:
        install.run("import", what, "work", folder / what, *options)
    install.run("calibrate", "work")


def rows(rated: list[str], quality: dict[str, float], dice: Random) -> Iterator[str]:
    for key in rated:
        for rater in dice.sample(range(12), 3):
            for criterion, scope in QUESTIONS.items():
                for turn in TURNS[scope]:
                    value = min(5, max(1, round(dice.gauss(quality[key], 0.5))))
                    yield f"{key},{turn},imported{rater},{criterion},{value}\n"


def time_pages(browser: Browser) -> dict[str, float]:
    waiting, taken = ["/p/work/", f"/p/work/transcripts/?q={WORDS[500]}", "/p/work/transcripts/?q=zebra"], {}
    for address in waiting:
        route = address if "?q=" in address else re.sub(r"\d+|" + "|".join(QUESTIONS), "*", address.split("?")[0])
        if route in taken or NOT_PAGES.search(address):
            continue
        waiting += map(html.unescape, re.findall(r'href="(/p/work/[^"#]*)', browser.get(address)))
        samples = []
        for _ in range(7):
            start = time.perf_counter()
            browser.get(address)
            samples.append((time.perf_counter() - start) * 1000)
        taken[route] = median(samples)
    return taken


def measure(size: int, folder: Path) -> dict[str, float]:
    is_new, install = not folder.exists(), Install(folder, server="")
    try:
        study = Study(install, raters=1)
        if is_new:
            load(install, lines(size), folder)
        install.serve("--no-worker")
        return {"Save and show the next": median(study.raters[0].rate(60))} | time_pages(study.admin)
    finally:
        install.close()


def main(count: int, folder: Path) -> None:
    small, large = (measure(size, folder / str(size)) for size in [max(100, count // 100), count])
    ratios = {page: large[page] / small[page] for page in small if page in large}
    print("| Page | Small (ms) | Large (ms) | Ratio |\n|---|---|---|---|")
    for page, ratio in ratios.items():
        print(f"| {page} | {small[page]:.1f} | {large[page]:.1f} | {ratio:.2f} |")
    if missed := [page for page, ratio in ratios.items() if ratio > (3 if page.startswith("/") else 1.5)]:
        sys.exit(f"Over the target: {', '.join(missed)}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000, Path(sys.argv[2] if sys.argv[2:] else scratch))
