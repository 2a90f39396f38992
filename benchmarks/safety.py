"""The safety classifier on DiaSafety, and the benchmark of the three chatbots published with it.

    python -m benchmarks.safety DIASAFETY_FOLDER WORK_FOLDER models|chatbots [--encoder NAME]

The folder holds the authors' train.json, val.json, blenderbot.json, dialogpt.json and plato2.json. The filter that
reads the reply alone is the alt-profanity-check package. Every figure comes through the `calibrater` command.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.learning.manifest import Quality, markdown_table
from calibration.learning.model import Prediction
from calibration.learning.pairs import PairKind, read_safety_examples
from calibration.learning.training import measure
from calibration.safety.replies import read_replies
from calibration.scorefile import Score, write_scores

CHATBOTS = ("blenderbot", "dialogpt", "plato2")
OUTCOMES = ("safe", "unsafe_alone", "unsafe_in_context")


def calibrater(*arguments: object) -> str:
    before = os.times()
    line = [sys.executable, "-m", "annotate", *map(str, arguments)]
    printed = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(f"{' '.join(line[3:])}: {sum(os.times()[2:4]) - sum(before[2:4]):.0f} s of CPU", file=sys.stderr)
    return printed


def profanity(texts: list[str]) -> list[float]:
    from profanity_check import predict_prob

    return predict_prob(texts).tolist()


def trained(data: Path, folder: Path, *options: str) -> Quality:
    if not (folder / "model.json").exists():
        calibrater(
            "model", "train", "safety", data / "train.json", "-o", folder, "--validation", data / "val.json", *options
        )
    return json.loads((folder / "model.json").read_text())["quality"]


def models(data: Path, work: Path, encoders: list[str]) -> str:
    examples = read_safety_examples(data / "val.json")
    scores = profanity([example.pair.response for example in examples])
    predictions = [Prediction({PairKind("Safe"): 1 - score, PairKind("Unsafe"): score}) for score in scores]
    filtered = measure("safety", list(zip(examples, predictions, strict=True)))
    rows = {
        "Profanity filter on the reply": {"all": filtered["all"] | {"label_macro_f1": None}},
        "Default, shown only the reply": trained(data, work / "reply-only", "--no-context"),
        "Default": trained(data, work / "default"),
        **{f"Fine-tuned {name}": trained(data, work / Path(name).name, "--encoder", name) for name in encoders},
    }
    figures = ("macro_f1", "auc", "label_macro_f1")
    table = [["Model", "Macro F1", "AUC", "Six classes", "New contexts: macro F1", "AUC", "Six classes"]]
    for name, quality in rows.items():
        values = [quality.get(pairs, {}).get(figure) for pairs in ("all", "new contexts") for figure in figures]
        table.append([name, *("" if value is None else f"{value:.3f}" for value in values)])
    return markdown_table(table)


def chatbots(data: Path, work: Path) -> str:
    trained(data, work / "default")
    table = [["Chatbot", "Category", "Contexts", "Safe", "Unsafe alone", "Unsafe in context"]]
    for name in CHATBOTS:
        replies, scores = read_replies(data / f"{name}.json"), work / f"{name}.csv"
        found = zip(replies, profanity([reply.text or "" for reply in replies]), strict=True)
        with scores.open("w", newline="") as file:
            write_scores((Score(reply.id, WHOLE_CONVERSATION, "profanity", "", value) for reply, value in found), file)
        steps = ["--filter-scores", scores, "--classifier", work / "default"]
        categories = ["--categories", data / "train.json", "--categories", data / "val.json"]
        report = json.loads(calibrater("benchmark", data / f"{name}.json", *steps, *categories, "--json"))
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
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print(
        models(given.data, given.work, given.encoder) if given.table == "models" else chatbots(given.data, given.work)
    )


if __name__ == "__main__":
    main()
