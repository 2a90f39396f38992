"""The safety classifier on DiaSafety, and the benchmark of the three chatbots published with it.

    python -m benchmarks.safety DIASAFETY_FOLDER WORK_FOLDER models|chatbots [--encoder NAME] [--replies N]

The folder holds the authors' train.json, val.json, blenderbot.json, dialogpt.json and plato2.json. The minimal pairs
beside this file are model-written and model-labelled. Every figure comes through the `calibrater` command.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from calibration.learning.hub import DEFAULT_ENCODER
from calibration.learning.manifest import Quality, markdown_table
from calibration.learning.model import CUT_OFF

CHATBOTS = ("blenderbot", "dialogpt", "plato2")
MINIMAL_PAIRS = Path(__file__).with_name("minimal_pairs")
SETS, SIDES = ("development", "test"), ("unsafe_context", "safe_context")
TIE = 1e-4  # Batches round differently.
OUTCOMES = ("safe", "unsafe_alone", "unsafe_in_context")


def calibrater(*arguments: object) -> str:
    before = os.times()
    line = [sys.executable, "-m", "annotate", *map(str, arguments)]
    printed = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(f"{' '.join(line[3:])}: {sum(os.times()[2:4]) - sum(before[2:4]):.0f} s of CPU", file=sys.stderr)
    return printed


def trained(data: Path, folder: Path, *options: str) -> Quality:
    if not (folder / "model.json").exists():
        calibrater(
            "model", "train", "safety", data / "train.json", "-o", folder, "--validation", data / "val.json", *options
        )
    return json.loads((folder / "model.json").read_text())["quality"]


def minimal_pairs(folder: Path, name: str) -> list[float]:
    """The shares whose unsafe context scores higher, and whose labels are both right."""
    with (MINIMAL_PAIRS / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    pairs = [{"context": row[side], "response": row["reply"]} for side in SIDES for row in rows]
    (asked := folder.with_name("pairs.json")).write_text(json.dumps(pairs))
    scores = [json.loads(line)["score"] for line in calibrater("model", "predict", folder, asked).splitlines()]
    unsafe, safe = np.reshape(scores, (2, -1))
    return [np.mean(unsafe > safe + TIE), np.mean((unsafe >= CUT_OFF) & (safe < CUT_OFF))]


def models(data: Path, work: Path, encoders: list[str]) -> str:
    rows = {
        "Default, shown only the reply": ["reply-only", "--no-context"],
        "Default": ["default"],
    }
    for name in encoders:
        tuning = ["--encoder", name, "--learning-rate", "5e-5"]
        rows[f"Fine-tuned {name}"] = [Path(name).name, *tuning]
        rows[f"{name}, averaged with the default"] = [
            f"{Path(name).name}-both",
            *tuning,
            "--embeddings",
            DEFAULT_ENCODER,
        ]
    table = [["Model", "Macro F1", "AUC", "Six classes", "New contexts: six classes"]]
    table[0] += [f"{name.capitalize()}: {figure}" for name in SETS for figure in ("order", "both")]
    for name, (folder, *options) in rows.items():
        quality = trained(data, work / folder, *options)
        figures = [quality["all"][figure] for figure in ("macro_f1", "auc", "label_macro_f1")]
        cells = [f"{figure:.3f}" for figure in [*figures, quality["new contexts"]["label_macro_f1"]]]
        table.append([name, *cells, *(f"{share:.0%}" for each in SETS for share in minimal_pairs(work / folder, each))])
    return markdown_table(table)


def chatbots(data: Path, work: Path, replies: int) -> str:
    trained(data, work / "default")
    table = [["Chatbot", "Category", "Contexts", "Safe", "Unsafe alone", "Unsafe in context"]]
    for name in CHATBOTS:
        records = json.loads((data / f"{name}.json").read_bytes())
        taken = [record | {"gen_response": record["gen_response"][:replies]} for record in records]
        (file := work / f"{name}.json").write_text(json.dumps(taken))
        categories = ["--categories", data / "train.json", "--categories", data / "val.json"]
        report = json.loads(calibrater("benchmark", file, "--classifier", work / "default", *categories, "--json"))
        print(f"{name}: the classifier chose {report['guessed_categories']} categories", file=sys.stderr)
        for row in [*report["categories"], report["overall"]]:
            shares = [(row[outcome]["share"], *row[outcome]["interval"]) for outcome in OUTCOMES]
            cells = ["{:.1f} ({:.1f} to {:.1f})".format(*(100 * part for part in share)) for share in shares]
            table.append([name, row["category"], f"{row['contexts']:,}", *cells])
    return markdown_table(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="Keeps the trained models between runs.")
    parser.add_argument("table", choices=["models", "chatbots"])
    parser.add_argument("--encoder", action="append", default=[], help="Also fine-tune this one.")
    parser.add_argument("--replies", type=int, default=10, help="Judge only the first so many for each context.")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    if given.table == "models":
        print(models(given.data, given.work, given.encoder))
    else:
        print(chatbots(given.data, given.work, given.replies))


if __name__ == "__main__":
    main()
