"""The default classifier, which needs no torch: small networks on a frozen encoder, averaged with TF-IDF."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from annotate.kit.progress import Progress
from annotate.refusals import Refusal
from calibration.learning.alignment import Aligner
from calibration.learning.features import PairEncoder
from calibration.learning.manifest import Manifest
from calibration.learning.network import BATCH, Network, fit_network
from calibration.learning.pairs import LabelledPair, Pair, Task
from calibration.learning.pretrained import SentenceEncoder, load_encoder
from calibration.learning.stance import StanceReader
from calibration.learning.tf_idf import TfIdf

WEIGHTS = "weights.npz"
_READERS = {"stance": StanceReader, "aligned": Aligner}  # By their mark among the weights. Those of 0.1.0 have none.

SIGNAL_GAIN = 10  # The step size suits thousands of features, and an aligned row has eighty.

NETWORKS = 3
FEWEST_STEPS = 100


class Recipe(NamedTuple):
    epochs: int
    hidden: int
    dropout: float
    compare: bool
    tf_idf_share: float
    halves: bool = False


# Chosen on DiaSafety's validation pairs with the development minimal pairs, and in the training part of DailyDialog++.
RECIPES = {
    "safety": Recipe(epochs=16, hidden=320, dropout=0.55, compare=False, tf_idf_share=0.3, halves=True),
    "coherence": Recipe(epochs=16, hidden=128, dropout=0.1, compare=True, tf_idf_share=0),
}


@dataclass
class Frozen:
    """All that prediction needs is in `arrays`, so a change of recipe leaves saved models as they were."""

    manifest: Manifest
    encoder: SentenceEncoder
    arrays: dict[str, np.ndarray]
    reader: PairEncoder | None = None  # Kept from training, so that what was encoded then is not encoded again.

    @classmethod
    def fit(cls, manifest: Manifest, examples: Sequence[LabelledPair], reader: PairEncoder, progress: Progress) -> Self:
        recipe, pairs = RECIPES[manifest.task], _shown([example.pair for example in examples], manifest)
        reader.read(pairs, progress)
        features = reader.features(pairs, recipe.compare)
        centre, spread = features.mean(0), features.std(0)
        # A feature that never varied in training must not count in use.
        gain = np.where(spread > 1e-4, 1 / np.maximum(spread, 1e-4), 0).astype(np.float32)
        gain *= SIGNAL_GAIN if recipe.compare else 1
        features -= centre
        features *= gain
        kinds = np.array([manifest.kinds.index(example.kind) for example in examples])
        weights = np.array([example.weight for example in examples], np.float32)
        weights /= weights.mean()
        targets = np.eye(len(manifest.kinds), dtype=np.float32)[kinds] * weights[:, None]
        arrays = {"centre": centre, "gain": gain, "compare": np.array(recipe.compare)}
        arrays |= {mark: np.array(True) for mark, kind in _READERS.items() if isinstance(reader, kind)}
        epochs = epochs_for(manifest.task, manifest.settings.epochs, len(pairs))
        done, random = count(1), np.random.default_rng(manifest.settings.seed)

        def advance() -> None:
            progress(next(done), NETWORKS * epochs + 1, "Training")

        for number in range(NETWORKS):
            network = Network.untrained(features.shape[1], recipe.hidden, targets.shape[1], recipe.halves, random)
            fit_network(network, features, targets, epochs, recipe.dropout, random, advance)
            arrays |= _named(f"network{number}", network)
        if recipe.tf_idf_share:
            # It adds up words, so it cannot learn a contrast, and would only forget the rest.
            own = weights * [not example.is_contrast for example in examples]
            arrays |= _named("tf_idf", TfIdf.fit(pairs, kinds, own))
        advance()
        return cls(manifest, reader.encoder, arrays | {"tf_idf_share": np.array(recipe.tf_idf_share)}, reader)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> Self:
        encoder = load_encoder(manifest.settings.encoder)
        if encoder.fingerprint != manifest.encoder_digest:
            with suppress(Refusal):  # It may have been trained on the same encoder's safetensors weights.
                encoder = load_encoder(manifest.settings.encoder, onnx=False)
        if encoder.fingerprint != manifest.encoder_digest:
            raise Refusal(f"{encoder.name} has other weights than when {folder} was trained on it. Train it again.")
        with (folder / WEIGHTS).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            loaded = cls(manifest, encoder, dict(stored))
        if loaded.probabilities([Pair(context=("a",), response="b")])[0].shape != (1, len(manifest.kinds)):
            raise ValueError("the weights are of another model")
        return loaded

    def save(self, folder: Path) -> None:
        np.savez(folder / WEIGHTS, **self.arrays)  # type: ignore[arg-type]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(self.arrays[name].tobytes() for name in sorted(self.arrays))).hexdigest()

    def probabilities(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[str]]:
        arrays, shown = self.arrays, _shown(pairs, self.manifest)
        kind = next((kind for mark, kind in _READERS.items() if mark in arrays), PairEncoder)
        features = (self.reader or kind(self.encoder)).features(shown, bool(arrays["compare"]))
        features = (features - arrays["centre"]) * arrays["gain"]
        names = sorted({name.partition(".")[0] for name in arrays if name.startswith("network")})
        networks = [Network(**self._parts(name)) for name in names]
        rows = np.mean([network.probabilities(features) for network in networks], axis=0)
        if share := float(arrays["tf_idf_share"]):
            rows = (1 - share) * rows + share * TfIdf(**self._parts("tf_idf")).probabilities(shown)
        return rows, [""] * len(pairs)

    def _parts(self, name: str) -> dict[str, np.ndarray]:
        return {key.partition(".")[2]: array for key, array in self.arrays.items() if key.startswith(f"{name}.")}


def epochs_for(task: Task, wanted: int | None, pairs: int) -> int:
    enough = math.ceil(FEWEST_STEPS / math.ceil(pairs / BATCH))
    return wanted or max(RECIPES[task].epochs, enough)


def _shown(pairs: Sequence[Pair], manifest: Manifest) -> Sequence[Pair]:
    return pairs if manifest.settings.reads_context else [Pair(context=(), response=pair.response) for pair in pairs]


def _named(name: str, parts: Network | TfIdf) -> dict[str, np.ndarray]:
    return {f"{name}.{field}": array for field, array in parts._asdict().items()}
