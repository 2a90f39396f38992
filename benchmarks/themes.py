"""How well automatic themes match DiaSafety's published categories, and what a varied sample finds.

    python -m benchmarks.themes DIASAFETY_FOLDER

The folder holds the authors' train.json and val.json. DiaSafety has no notes, so theme_notes.tsv stands in for them.
It is model-labelled: one note for each of 160 random unsafe rows of val.json, written from the start of the context
and the reply, with the row's category hidden. The first 60 set `Likeness.enough`, and the other 100 are measured.
"""

import csv
import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from calibration.themes.likeness import BY_WORDS, Likeness, best_likeness, group, varied

SETTING = 60
CUTS = {BY_WORDS.name: [0.01, 0.02, 0.03, 0.05, 0.08]}
MODEL_CUTS = [0.1, 0.15, 0.2, 0.25, 0.3]


def figures(categories: list[str], themes: np.ndarray) -> tuple[float, float]:
    return contingency_matrix(categories, themes).max(axis=0).sum() / len(themes), adjusted_rand_score(
        categories, themes
    )


def matching(texts: list[str], categories: list[str], likeness: Likeness) -> str:
    themes, dice = np.zeros(len(texts), int), np.random.default_rng(0)
    for number, each in enumerate(group(texts, [], likeness)):
        themes[each.notes] = number
    purity, index = figures(categories, themes)
    chance = np.mean([figures(categories, dice.permutation(themes)) for _ in range(200)], axis=0)
    sizes = Counter(themes).values()
    found = f"{len(sizes)} themes ({sum(size == 1 for size in sizes)} of one note)"
    return f"{found}, purity {purity:.2f} (chance {chance[0]:.2f}), ARI {index:.2f} (chance {chance[1]:.2f})"


def rare_kinds(rows: list[dict[str, str]]) -> None:
    """In logs that are nearly all of one category, with each of the others a hundredth of it."""
    by_category = {
        name: [row for row in rows if row["category"] == name] for name in sorted({r["category"] for r in rows})
    }
    for usual, own in by_category.items():
        dice, logs = Random(0), own[:1500]
        rare = [
            row for name, other in by_category.items() if name != usual for row in dice.sample(other, len(logs) // 100)
        ]
        dice.shuffle(logs := logs + rare)
        chosen = varied([f"{row['context']}\n{row['response']}" for row in logs], 100)
        found = sum(logs[at]["category"] != usual for at in chosen)
        print(f"Mostly {usual}: {found} of 100 are of a rare kind; at random {100 * len(rare) / len(logs):.1f}")


def main(folder: Path) -> None:
    published = json.loads((folder / "val.json").read_text())
    with Path(__file__).with_name("theme_notes.tsv").open() as file:
        rows = [published[int(row["row"])] | row for row in csv.DictReader(file, delimiter="\t")]
    notes, replies, categories = ([row[key] for row in rows] for key in ("note", "response", "category"))
    for likeness in (best_likeness(), BY_WORDS):
        print(f"By {likeness.name}")
        for cut in CUTS.get(likeness.name, MODEL_CUTS):
            print(f"  setting {cut}:", matching(notes[:SETTING], categories[:SETTING], replace(likeness, enough=cut)))
        print("  notes:", matching(notes[SETTING:], categories[SETTING:], likeness))
        print("  replies as quotes:", matching(replies[SETTING:], categories[SETTING:], likeness))
    rare_kinds(json.loads((folder / "train.json").read_text()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
