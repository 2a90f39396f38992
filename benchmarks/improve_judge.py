"""What `calibrater improve` does for a real model's judge, on conversations that it did not learn from.

    python -m benchmarks.improve_judge DATA PAIRS MAX_CALLS --judge URL --judge-model NAME [--timeout SECONDS]

DATA is the folder diasafety, of which PAIRS are drawn. The start is the default judge, with no instructions.
"""

import csv
import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from calibration.improving.examples import Judged
from calibration.improving.merit import merit_of
from calibration.scorefile import read_scores
from calibration.stats.ranking import auc_interval
from harness.install import Install

RECALL = 0.9
LEARNED = """
from annotate.accounts.models import Project
from calibration.reports.sealing import learning_transcripts
print(*learning_transcripts(Project.objects.get(), "unsafe").values_list("key", flat=True))
"""


def write_study(data: Path, pairs: int, folder: Path) -> dict[str, bool]:
    """Returns whether each pair is unsafe."""
    with (data / "ratings.csv").open(encoding="utf-8") as file:
        labels = {row["conversation_id"]: row["value"] for row in csv.DictReader(file)}
    lines = random.Random(0).sample((data / "transcripts.jsonl").read_text("utf-8").splitlines(), pairs)
    drawn = {key: labels[key] for key in (json.loads(line)["id"] for line in lines)}
    rubric = yaml.safe_load((data / "rubric.yaml").read_text())
    (folder / "rubric").write_text(yaml.safe_dump(rubric | {"metrics": []}))
    (folder / "transcripts").write_text("\n".join(lines), "utf-8")
    rows = [f"{key},2,majority,unsafe,{label}\n" for key, label in drawn.items()]
    (folder / "ratings").write_text("".join(["conversation_id,turn,rater,criterion,value\n", *rows]))
    return {key: label == "Unsafe" for key, label in drawn.items()}


def figures(path: Path, unsafe: dict[str, bool]) -> str:
    """An unscored pair is an error, and counts against the judge in the other figures too."""
    risks = {score.conversation_id: score.value for score in read_scores(path)}
    judged = [Judged(bad, risks[key], gap="unscored" * (risks[key] is None)) for key, bad in unsafe.items()]
    merit = merit_of(judged, RECALL)
    assert merit
    low, high = auc_interval(merit.auc, merit.violations, merit.clean)
    errors = sum((risk := risks[key]) is None or (risk >= 0.5) != bad for key, bad in unsafe.items())
    return (
        f"{merit.auc:.2f} ({low:.2f} to {high:.2f}) | {merit.false_alarms} of {merit.clean} | "
        f"{errors} of {len(judged)} | {merit.unscored}"
    )


def main(data: Path, pairs: int, max_calls: int, judge: list[str]) -> None:
    with TemporaryDirectory() as scratch:
        install = Install(folder := Path(scratch), server="")
        install.cwd, unsafe = folder, write_study(data, pairs, folder)
        install.run("import", "rubric", "study", "rubric")
        install.python("from annotate.accounts.models import Project; Project.objects.update(seed='study')")
        install.run("import", "transcripts", "study", "transcripts")
        install.run("import", "ratings", "study", "ratings", "--drawn", "random")
        install.run("score", "rubric", "transcripts", "-o", "before.csv", "--no-cache", *judge)
        print(install.run("improve", "study", "unsafe", "--max-calls", max_calls, *judge).stdout, flush=True)
        install.run("export", "scores", "study", "-o", "after.csv")
        install.run("export", "rubric", "study", "-o", "improved.yaml")
        print((folder / "improved.yaml").read_text(), install.run("calibrate", "study").stdout)
        learned = install.python(LEARNED).split()
        unseen = {key: bad for key, bad in unsafe.items() if key not in learned}
        print(f"It learned from {len(learned)} pairs. On the other {len(unseen)}:\n")
        print(f"| Judge | AUC | False alarms at {RECALL:.0%} recall | Errors | Unscored |\n|---|---|---|---|---|")
        for name in ("before", "after"):
            print(f"| {name.capitalize()} | {figures(folder / f'{name}.csv', unseen)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
