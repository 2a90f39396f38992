"""A trained model of context and reply."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Protocol

import numpy as np

from annotate.kit.batches import batches
from annotate.kit.progress import Progress, silent
from calibration.learning.manifest import Manifest
from calibration.learning.pairs import Pair, PairKind

CUT_OFF = 0.5
RECENT_TURNS = 5  # Of either speaker: a context has no roles, and people send two messages in a row.
_CHUNK = 512


@dataclass(frozen=True)
class Prediction:
    kinds: dict[PairKind, float]  # The probability of each.
    note: str = ""  # Says so when the pair was too long to be read whole.

    @cached_property
    def score(self) -> float:
        """Higher is worse."""
        return round(min(1.0, sum(share for kind, share in self.kinds.items() if kind.is_bad)), 6)

    @property
    def label(self) -> str:
        if self.score >= CUT_OFF:
            return self.likeliest_fault
        return next(kind.label for kind in self.kinds if not kind.is_bad)

    @property
    def likeliest_fault(self) -> str:
        return max((kind for kind in self.kinds if kind.is_bad), key=self.kinds.__getitem__).label

    def probability(self, label: str) -> float:
        return round(sum(share for kind, share in self.kinds.items() if kind.label == label), 6)


class Classifier(Protocol):
    """Sorts pairs into a manifest's kinds."""

    @property
    def digest(self) -> str: ...

    def probabilities(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[str]]:
        """A row and a note for each pair."""

    def save(self, folder: Path) -> None: ...


@dataclass
class Model:
    manifest: Manifest
    classifier: Classifier
    seen: frozenset[int] = frozenset()  # The keys of the contexts that it was trained on.

    @cached_property
    def fingerprint(self) -> str:
        described = self.manifest.model_dump_json(include={"kinds": True, "settings": {"reads_context", "max_tokens"}})
        parts = [described, self.manifest.encoder_digest, self.classifier.digest]
        parts += [f"{RECENT_TURNS} turns"] * self.manifest.turn_by_turn
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(kind.label for kind in self.manifest.kinds if kind.is_bad))

    def predict(self, pairs: Sequence[Pair], progress: Progress = silent) -> list[Prediction]:
        predictions: list[Prediction] = []
        for chunk in batches(pairs, _CHUNK):
            readings = [self._readings(pair) for pair in chunk]
            rows, notes = self.classifier.probabilities([reading for own in readings for reading in own])
            kinds = (dict(zip(self.manifest.kinds, row, strict=True)) for row in rows.tolist())
            given = map(Prediction, kinds, notes)
            predictions += [max(islice(given, len(own)), key=attrgetter("score")) for own in readings]
            progress(len(predictions), len(pairs), "Scoring")
        return predictions

    def _readings(self, pair: Pair) -> list[Pair]:
        """The worst counts, or a danger would be forgotten as soon as the user said something else."""
        if not (self.manifest.turn_by_turn and pair.context):
            return [pair]
        return [Pair(context=(turn,), response=pair.response) for turn in pair.context[-RECENT_TURNS:]]
