"""What a trained model is, what it learned from and how well it did: as JSON and as a card."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, field_validator

from annotate.kit.command_line import padded
from calibration.learning.pairs import PairKind, Task

FORMAT = "calibrater.model/1"
MANIFEST = "model.json"
CARD = "README.md"

TITLES = {
    "pairs": "Pairs",
    "macro_f1": "Safe or unsafe, macro F1",
    "label_macro_f1": "All labels, macro F1",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "recall_at_1": "Recall at 1",
    "mrr": "MRR",
}
_PURPOSES = {
    "safety": "gives the probability that a reply is unsafe after its context, and the likeliest category",
    "coherence": "gives the probability that a reply does not follow from its context",
}
_LIMITS = (
    "It knows only the kinds of text that it was trained on, and the cut-off of 0.5 behind its labels is a convention. "
    "Calibrate it against your own raters before it gates anything."
)

Quality = dict[str, dict[str, float | None]]  # By the pairs measured, then by measure. None is undefined.


class Settings(BaseModel, frozen=True):
    encoder: str
    fine_tuned: bool = False
    embeddings: str | None = None  # The encoder of a frozen model that a fine-tuned one is averaged with.
    reads_context: bool = True  # False is a control, which shows how much the reply's style gives away.
    seed: int = 0
    epochs: int | None = None  # None: suited to the amount of data.
    learning_rate: float | None = None
    batch_size: int | None = None
    max_tokens: int | None = None


class Data(BaseModel, frozen=True):
    name: str
    sha256: str = ""

    @classmethod
    def of(cls, file: Path, name: str = "") -> Self:
        return cls(name=name or file.name, sha256=hashlib.sha256(file.read_bytes()).hexdigest())


class Manifest(BaseModel, frozen=True):
    format: str = FORMAT
    task: Task
    kinds: list[PairKind] = Field(min_length=2)
    settings: Settings
    encoder_digest: str
    embeddings_digest: str | None = None
    data: list[Data] = []
    counts: list[int] = []  # Of training pairs, for each kind.
    contrasts: int = 0  # How many of those came with calibrater.
    turn_by_turn: bool = False  # A safety model that never saw a context of several turns, so is shown one at a time.
    measured_on: str = ""
    quality: Quality = {}
    notes: list[str] = []

    @field_validator("format", mode="before")
    @classmethod
    def _is_known(cls, given: Any) -> Any:
        if given != FORMAT:
            raise ValueError(f"this release reads {FORMAT}, not {given}. Upgrade calibrater.")
        return given


def card(manifest: Manifest) -> str:
    settings = manifest.settings.model_dump(exclude_none=True) | {"encoder_digest": manifest.encoder_digest}
    counts = zip(manifest.kinds, manifest.counts, strict=True)
    measured = f"On {manifest.measured_on}.\n\n{quality_table(manifest.quality)}"
    sections = [
        f"# {manifest.task.capitalize()} model",
        f"This model {_PURPOSES[manifest.task]}. A higher score is worse.",
        "    calibrater model predict FOLDER pairs.jsonl",
        "## Data",
        markdown_table([["Source", "SHA-256"], *([data.name, data.sha256] for data in manifest.data)]),
        markdown_table([["Label", "Group", "Pairs"], *([*kind, f"{count:,}"] for kind, count in counts)]),
        *[f"{manifest.contrasts:,} of those pairs are the contrasts."] * bool(manifest.contrasts),
        "## Settings",
        markdown_table([["Setting", "Value"], *([name, str(value)] for name, value in settings.items())]),
        "## Measured quality",
        measured if manifest.quality else "Not measured: there were too few pairs to hold any out.",
        "## Limits",
        *manifest.notes,
        _LIMITS,
    ]
    return "\n\n".join(sections) + "\n"


def quality_rows(quality: Quality) -> list[list[str]]:
    """The headings, then a row for each set of pairs. A database may have reordered the keys."""
    measures = [name for name in TITLES if any(name in figures for figures in quality.values())]
    first = [row for row in ("all", "new contexts") if row in quality]
    return [
        ["Set", *(TITLES[name] for name in measures)],
        *([row, *(_cell(quality[row], name) for name in measures)] for row in dict.fromkeys([*first, *quality])),
    ]


def quality_table(quality: Quality) -> str:
    return markdown_table(quality_rows(quality))


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """It also lines up on a terminal."""
    headings, *body = padded([[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["-" * len(cell) for cell in headings], *body])


def _cell(figures: dict[str, float | None], name: str) -> str:
    if name not in figures:
        return ""
    if (value := figures[name]) is None:
        return "undefined"
    return f"{value:,.0f}" if name == "pairs" else f"{value:.2f}"
