"""Do generated negatives make a coherence model more robust? Prints the table in docs/measurements.md.

python -m benchmarks.negatives DailyDialog++/dev.json WORK_FOLDER
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np

from calibration.learning.coherence import RANDOM, TRUE, evaluation_examples, training_examples
from calibration.learning.features import PairEncoder
from calibration.learning.hub import DEFAULT_ENCODER
from calibration.learning.manifest import Quality, Settings, markdown_table
from calibration.learning.model import Prediction
from calibration.learning.negatives.generate import GENERATORS, Negative
from calibration.learning.pairs import LabelledPair, read_dialogues, read_records
from calibration.learning.pretrained import load_encoder
from calibration.learning.training import measure, train_model

TEST_CONTEXTS = 300
SEEDS = (0, 1, 2)
ROWS = {
    "random replies": (),
    **{f"and {method}": (method,) for method in ("bm25", *GENERATORS)},
    "and all three generators": GENERATORS,
    "and human-written replies": None,
}
COLUMNS = [
    ("adversarial", "auc"),
    ("adversarial", "accuracy"),
    ("adversarial", "recall_at_1"),
    ("adversarial", "mrr"),
    ("random", "auc"),
]


def split(source: Path, work: Path) -> tuple[Path, Path]:
    """Negatives are made from the training part alone, so that no test reply can be borrowed into it."""
    lines = source.read_text(encoding="utf-8").splitlines()
    Random(0).shuffle(lines)
    for name, part in [("test", lines[:TEST_CONTEXTS]), ("train", lines[TEST_CONTEXTS:])]:
        (work / f"{name}.jsonl").write_text("\n".join(part) + "\n", encoding="utf-8")
    return work / "train.jsonl", work / "test.jsonl"


def negatives(train: Path, method: str) -> list[Negative]:
    if not (output := train.with_name(f"{method}.jsonl")).exists():
        line = [sys.executable, "-m", "annotate", "negatives", train, "--method", method, "--count", "5", "-o", output]
        before = os.times()
        subprocess.run(line, check=True)
        print(f"{method}: {sum(os.times()[2:4]) - sum(before[2:4]):.0f} s of CPU", file=sys.stderr)
    return read_records(output, Negative)


def similarity(test: list[LabelledPair]) -> Quality:
    encoder = load_encoder()
    contexts = encoder.encode([" ".join(example.pair.context) for example in test])
    distances = (1 - (contexts * encoder.encode([example.pair.response for example in test])).sum(1)) / 2
    predictions = [Prediction({TRUE: 1 - distance, RANDOM: distance}) for distance in distances.tolist()]
    quality = measure("coherence", list(zip(test, predictions, strict=True)))
    return {name: figures | {"accuracy": None} for name, figures in quality.items()}  # A cosine has no cut-off.


def cell(runs: list[Quality], against: str, figure: str) -> str:
    values = [run[against][figure] for run in runs]
    if None in values:
        return ""
    spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 and figure == "auc" else ""
    return f"{np.mean(values):.3f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dialogues", type=Path)
    parser.add_argument("work", type=Path, help="Keeps the split and the negatives between runs.")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    train_file, test_file = split(arguments.dialogues, arguments.work)
    train, test = read_dialogues(train_file), evaluation_examples(read_dialogues(test_file))
    made = {method: negatives(train_file, method) for method in ("bm25", *GENERATORS)}
    reader = PairEncoder(load_encoder())

    def trained(methods: tuple[str, ...] | None, seed: int, reads_context: bool) -> Quality:
        given = [negative for method in methods or () for negative in made[method]]
        examples = training_examples(train, given, human=methods is None, seed=seed)
        settings = Settings(encoder=DEFAULT_ENCODER, seed=seed, reads_context=reads_context)
        return train_model("coherence", examples, settings, [], ("test", test), reader=reader).manifest.quality

    headings = ["Adversarial: AUC", "Accuracy", "Recall at 1", "MRR", "Random: AUC"]
    table = [["Trained against", *headings, "Reply only, adversarial: AUC", "Reply only, random: AUC"]]
    untrained = [similarity(test)]
    table.append(["nothing (cosine similarity)", *(cell(untrained, *column) for column in COLUMNS), "", ""])
    for name, methods in ROWS.items():
        runs, controls = ([trained(methods, seed, reads) for seed in SEEDS] for reads in (True, False))
        control_cells = (cell(controls, against, "auc") for against in ("adversarial", "random"))
        table.append([name, *(cell(runs, *column) for column in COLUMNS), *control_cells])
        print(*table[-1], sep=" | ", file=sys.stderr)
    print(markdown_table(table))


if __name__ == "__main__":
    main()
