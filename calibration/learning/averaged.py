"""A fine-tuned classifier and a frozen one, averaged. They err on different pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from calibration.learning.finetuning import FineTuned
from calibration.learning.frozen import Frozen
from calibration.learning.manifest import Manifest, Settings
from calibration.learning.pairs import Pair

FROZEN_SHARE = 0.6  # Chosen on DiaSafety's validation pairs.


@dataclass
class Averaged:
    tuned: FineTuned
    frozen: Frozen

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> Self:
        own = {"settings": frozen_settings(manifest.settings), "encoder_digest": manifest.embeddings_digest}
        return cls(FineTuned.load(folder, manifest), Frozen.load(folder, manifest.model_copy(update=own)))

    def save(self, folder: Path) -> None:
        self.tuned.save(folder)
        self.frozen.save(folder)

    @property
    def digest(self) -> str:
        return f"{self.tuned.digest} {self.frozen.digest} {self.frozen.encoder.fingerprint} {FROZEN_SHARE}"

    def probabilities(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[str]]:
        (tuned, notes), (frozen, _) = self.tuned.probabilities(pairs), self.frozen.probabilities(pairs)
        return (1 - FROZEN_SHARE) * tuned + FROZEN_SHARE * frozen, notes


def frozen_settings(settings: Settings) -> Settings:
    """Epochs and the like are the fine-tuned one's."""
    return Settings(encoder=settings.embeddings or "", reads_context=settings.reads_context, seed=settings.seed)
