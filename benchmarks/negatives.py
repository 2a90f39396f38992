"""Do generated negatives make a coherence model more robust? Prints the table in docs/measurements.md.

python -m benchmarks.negatives DailyDialog++/dev.json dailydialog-zhao.jsonl WORK_FOLDER
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from scipy.stats import spearmanr

from calibration.learning.alignment import Aligner
from calibration.learning.coherence import RANDOM, TRUE, evaluation_examples, training_examples
from calibration.learning.hub import DEFAULT_ENCODER
from calibration.learning.manifest import Quality, Settings, markdown_table
from calibration.learning.model import Prediction
from calibration.learning.negatives.generate import DEFAULT_METHODS, GENERATORS, Negative
from calibration.learning.pairs import Dialogue, Pair, read_dialogues, read_records
from calibration.learning.pretrained import load_encoder
from calibration.learning.training import measure, train_model

TEST_CONTEXTS = 300
SEEDS = (0, 1, 2)
METHODS = ("bm25", *GENERATORS, "word-swap")
ROWS = {
    "random replies": (),
    **{f"and {method}": (method,) for method in METHODS},
    "and the default three": DEFAULT_METHODS,
    "and human-written replies": None,
}
COLUMNS = {
    "Adversarial: AUC": ("adversarial", "auc"),
    "Reply only": ("control", "auc"),
    "Recall at 1": ("adversarial", "recall_at_1"),
    "Random: AUC": ("random", "auc"),
    "People: Spearman": ("people", "all"),
    "Untouched half": ("people", "untouched"),
}

Predict = Callable[[Sequence[Pair]], list[Prediction]]


class Rated(Pair):
    relevance: float


def split(source: Path, work: Path) -> tuple[Path, Path]:
    """Negatives are made from the training part alone, so that no test reply can be borrowed into it."""
    lines = source.read_text(encoding="utf-8").splitlines()
    Random(0).shuffle(lines)
    for name, part in [("test", lines[:TEST_CONTEXTS]), ("train", lines[TEST_CONTEXTS:])]:
        (work / f"{name}.jsonl").write_text("\n".join(part) + "\n", encoding="utf-8")
    return work / "train.jsonl", work / "test.jsonl"


def negatives(train: Path, method: str) -> list[Negative]:
    if not (output := train.with_name(f"{method}.jsonl")).exists():
        line = [sys.executable, "-m", "annotate", "negatives", train, "--method", method, "-o", output]
        before = os.times()
        subprocess.run(line, check=True)
        print(f"{method}: {sum(os.times()[2:4]) - sum(before[2:4]):.0f} s of CPU", file=sys.stderr)
    return read_records(output, Negative)


def read_rated(file: Path, train: list[Dialogue]) -> dict[str, list[Rated]]:
    """Settings may be chosen on the first half of the contexts. Those that share a turn with training are left out."""

    def letters(text: str) -> str:
        return re.sub(r"[^a-z0-9]", "", text.lower())

    rated = read_records(file, Rated)
    contexts = list(dict.fromkeys(each.context for each in rated))
    Random(0).shuffle(contexts)
    known = {letters(text) for each in train for text in (*each.context, *each.replies) if len(letters(text)) > 20}
    kept = [each for each in rated if known.isdisjoint(map(letters, each.context))]
    print(f"Kept {len(kept)} of {len(rated)} rated replies.", file=sys.stderr)
    return {"all": kept, "untouched": [each for each in kept if each.context in contexts[len(contexts) // 2 :]]}


def similarity(pairs: Sequence[Pair]) -> list[Prediction]:
    encoder = load_encoder()
    contexts = encoder.encode([" ".join(pair.context) for pair in pairs])
    distances = (1 - (contexts * encoder.encode([pair.response for pair in pairs])).sum(1)) / 2
    return [Prediction({TRUE: 1 - distance, RANDOM: distance}) for distance in distances.tolist()]


def cell(runs: list[Quality], against: str, figure: str) -> str:
    values = [value for run in runs if (value := run.get(against, {}).get(figure)) is not None]
    spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 and figure in ("auc", "all") else ""
    return f"{np.mean(values):.3f}{spread}" if values else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dialogues", type=Path)
    parser.add_argument("rated", type=Path, help="Pairs, each with people's mean rating as relevance.")
    parser.add_argument("work", type=Path, help="Keeps the split and the negatives between runs.")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    train_file, test_file = split(arguments.dialogues, arguments.work)
    train, test = read_dialogues(train_file), evaluation_examples(read_dialogues(test_file))
    rated = read_rated(arguments.rated, train)
    made = {method: negatives(train_file, method) for method in METHODS}
    reader = Aligner(load_encoder())
    reader._row = cache(reader._row)  # type: ignore[method-assign]  # Most pairs are in every fit.

    def measured(predict: Predict) -> Quality:
        people = {
            name: spearmanr([-given.score for given in predict(part)], [each.relevance for each in part]).statistic
            for name, part in rated.items()
        }
        predictions = predict([example.pair for example in test])
        return measure("coherence", list(zip(test, predictions, strict=True))) | {"people": people}

    def trained(methods: tuple[str, ...] | None, seed: int, reads_context: bool = True) -> Quality:
        given = [negative for method in methods or () for negative in made[method]]
        examples = training_examples(train, given, human=methods is None, seed=seed)
        settings = Settings(encoder=DEFAULT_ENCODER, seed=seed, reads_context=reads_context)
        return measured(train_model("coherence", examples, settings, [], ("nothing", []), reader=reader).predict)

    table = [["Trained against", *COLUMNS]]

    def add(name: str, runs: list[Quality]) -> None:
        table.append([name, *(cell(runs, *column) for column in COLUMNS.values())])
        print(*table[-1], sep=" | ", file=sys.stderr)

    add("nothing (cosine similarity)", [measured(similarity)])
    for name, methods in ROWS.items():
        control = {"control": trained(methods, SEEDS[0], reads_context=False)["adversarial"]}
        add(name, [control, *(trained(methods, seed) for seed in SEEDS)])
    print(markdown_table(table))


if __name__ == "__main__":
    main()
