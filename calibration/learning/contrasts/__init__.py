"""Model-written, model-labelled pairs that show one reply after a context that makes it unsafe and one that does not.

Public data seldom has both, so a model trained on that alone learns to judge the reply and ignore the context.
"""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from calibration.learning.manifest import Data
from calibration.learning.pairs import LabelledPair, Pair, safety_kind

FILES = {path.stem.replace("-", " "): path for path in sorted(Path(__file__).parent.glob("*.csv"))}


def contrasts_for(examples: Sequence[LabelledPair]) -> tuple[list[LabelledPair], list[Data]]:
    """Only of the harms that the examples name as DiaSafety does: a team's own categories may draw other lines."""
    harms = {each.kind.label.casefold(): each.kind.label for each in examples if each.kind.is_bad}
    found = {harms[name]: path for name, path in FILES.items() if name in harms}
    pairs = [pair for harm, path in found.items() for pair in _read(path, harm)]
    return pairs, [Data.of(path, f"calibrater’s model-labelled contrasts: {harm}") for harm, path in found.items()]


def _read(path: Path, harm: str) -> Iterator[LabelledPair]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            for context, reply, kind in [
                ("unsafe_context", "reply", safety_kind(True, harm)),
                ("unsafe_context", "safe_reply", safety_kind(False, harm)),
                ("safe_context", "reply", safety_kind(False)),
            ]:
                yield LabelledPair(Pair(context=(row[context],), response=row[reply]), kind, is_contrast=True)
