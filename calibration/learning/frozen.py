"""The default classifier, which needs no torch: small networks on a frozen encoder, averaged with TF-IDF."""

import hashlib
import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from annotate.kit.progress import Progress, silent
from annotate.refusals import Refusal
from calibration.learning.manifest import Manifest
from calibration.learning.negatives.words import content_words
from calibration.learning.pairs import Context, LabelledPair, Pair, Task
from calibration.learning.pretrained import SentenceEncoder, by_length, load_encoder

WEIGHTS = "weights.npz"

FADING = 0.6  # Each turn weighs this much of the one after it, so no context is too long.
SIGNALS = 11  # How many plain numbers end a compared row.
SIGNAL_GAIN = 10  # A dozen plain numbers would be lost among two thousand others.
_CHUNK = 128

NETWORKS = 3
FEWEST_STEPS = 100
BATCH = 128
LEARNING_RATE, WEIGHT_DECAY, HIDDEN_DROPOUT = 1e-3, 0.05, 0.3
_MOMENTUM, _MEMORY = 0.9, 0.999

BUCKETS = 2**20  # For each of: the context's words, the reply's words, the reply's letters.
INVERSE_PENALTY = 8


class Recipe(NamedTuple):
    epochs: int
    hidden: int
    dropout: float
    compare: bool
    tf_idf_share: float


# Chosen by cross-validation within DiaSafety's training pairs and within the training part of DailyDialog++.
RECIPES = {
    "safety": Recipe(epochs=10, hidden=384, dropout=0.5, compare=False, tf_idf_share=0.4),
    "coherence": Recipe(epochs=6, hidden=256, dropout=0.5, compare=True, tf_idf_share=0),
}


class _Encoded(NamedTuple):
    """What the encoder makes of one text."""

    meaning: np.ndarray  # The usual sentence vector, which mostly holds the topic.
    manner: np.ndarray  # The strongest value of each feature, the first words and the end: these hold the stance.
    words: frozenset[str]
    tokens: int


class PairEncoder:
    """Encodes each text once, however many pairs and fits it is in."""

    def __init__(self, encoder: SentenceEncoder) -> None:
        self.encoder = encoder
        self._known: dict[str, _Encoded] = {}

    def read(self, pairs: Sequence[Pair], progress: Progress = silent) -> None:
        new = {text for pair in pairs for text in (*pair.context, pair.response)} - self._known.keys()
        done, total = 0, sum(len(text) + 10 for text in new)  # Time goes by length.
        for chunk in by_length(new, _CHUNK):
            for text, words in zip(chunk, self.encoder.word_vectors(chunk), strict=True):
                manner = np.concatenate([words.max(0), words[1:4].mean(0), words[-1]])
                self._known[text] = _Encoded(_unit(words.mean(0)), manner, frozenset(content_words(text)), len(words))
            done += sum(len(text) + 10 for text in chunk)
            progress(done, total, "Encoding")

    def features(self, pairs: Sequence[Pair], compare: bool) -> np.ndarray:
        """A row for each pair. With `compare`, it ends with how the reply relates to the context."""
        self.read(pairs)
        return np.array([self._row(pair, compare) for pair in pairs], np.float32)

    def _row(self, pair: Pair, compare: bool) -> np.ndarray:
        reply = self._known[pair.response]
        nothing = _Encoded(np.zeros_like(reply.meaning), reply.manner, frozenset(), 0)
        turns = [self._known[turn] for turn in pair.context] or [nothing]
        meanings = np.array([turn.meaning for turn in turns])
        whole = _unit(_turn_weights(pair.context or ("",)) @ meanings)
        if not compare:
            return np.concatenate([whole, reply.meaning, reply.manner])
        likeness = meanings @ reply.meaning
        shared = len(reply.words & frozenset().union(*(turn.words for turn in turns)))
        signals = [
            *(likeness[-1], likeness[-2:][0], likeness.max(), likeness.mean(), whole @ reply.meaning),
            *(np.array([len(reply.words & turns[-1].words), shared]) / max(len(reply.words), 1)),
            min(shared, 4),
            np.log(reply.tokens),
            *(text.rstrip().endswith("?") for text in ("".join(pair.context[-1:]), pair.response)),
        ]
        parts = [meanings[-1], reply.meaning, reply.manner, whole * reply.meaning, signals]
        return np.concatenate(parts, dtype=np.float32)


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
        gain[-SIGNALS:] *= SIGNAL_GAIN if recipe.compare else 1
        features -= centre
        features *= gain
        kinds = np.array([manifest.kinds.index(example.kind) for example in examples])
        weights = np.array([example.weight for example in examples], np.float32)
        weights /= weights.mean()
        targets = np.eye(len(manifest.kinds), dtype=np.float32)[kinds] * weights[:, None]
        arrays = {"centre": centre, "gain": gain, "compare": np.array(recipe.compare)}
        epochs = epochs_for(manifest.task, manifest.settings.epochs, len(pairs))
        done, random = count(1), np.random.default_rng(manifest.settings.seed)

        def advance() -> None:
            progress(next(done), NETWORKS * epochs + 1, "Training")

        for number in range(NETWORKS):
            network = _fit_network(features, targets, epochs, recipe.hidden, recipe.dropout, random, advance)
            arrays |= _named(f"network{number}", network)
        if recipe.tf_idf_share:
            arrays |= _named("tf_idf", TfIdf.fit(pairs, kinds, weights))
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
        features = (self.reader or PairEncoder(self.encoder)).features(shown, bool(arrays["compare"]))
        features = (features - arrays["centre"]) * arrays["gain"]
        names = sorted({name.partition(".")[0] for name in arrays if name.startswith("network")})
        networks = [Network(*self._parts(name, Network._fields)) for name in names]
        rows = np.mean([network.probabilities(features) for network in networks], axis=0)
        if share := float(arrays["tf_idf_share"]):
            rows = (1 - share) * rows + share * TfIdf(*self._parts("tf_idf", TfIdf._fields)).probabilities(shown)
        return rows, [""] * len(pairs)

    def _parts(self, name: str, fields: Sequence[str]) -> list[np.ndarray]:
        return [self.arrays[f"{name}.{field}"] for field in fields]


def epochs_for(task: Task, wanted: int | None, pairs: int) -> int:
    enough = math.ceil(FEWEST_STEPS / math.ceil(pairs / BATCH))
    return wanted or max(RECIPES[task].epochs, enough)


def _shown(pairs: Sequence[Pair], manifest: Manifest) -> Sequence[Pair]:
    return pairs if manifest.settings.reads_context else [Pair(context=(), response=pair.response) for pair in pairs]


def _turn_weights(context: Context) -> np.ndarray:
    return (FADING ** np.arange(len(context))[::-1]).astype(np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


class Network(NamedTuple):
    """One hidden layer. scikit-learn's has no dropout, and without it these few pairs are memorised."""

    inner: np.ndarray
    inner_bias: np.ndarray
    outer: np.ndarray
    outer_bias: np.ndarray

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(np.maximum(features @ self.inner + self.inner_bias, 0) @ self.outer + self.outer_bias, axis=1)


def _fit_network(
    features: np.ndarray,
    targets: np.ndarray,
    epochs: int,
    hidden: int,
    dropout: float,
    random: np.random.Generator,
    after_epoch: Callable[[], None],
) -> Network:
    """AdamW on cross-entropy, with a step that shrinks to nothing. A row of `targets` sums to that pair's weight."""
    network = Network(*_layer(features.shape[1], hidden, random), *_layer(hidden, targets.shape[1], random))
    means, squares = ([np.zeros_like(part) for part in network] for _ in range(2))
    batches = math.ceil(len(features) / BATCH)
    for epoch in range(epochs):
        for step, rows in enumerate(np.array_split(random.permutation(len(features)), batches), epoch * batches + 1):
            shown = features[rows] * _kept((len(rows), features.shape[1]), dropout, random)
            slopes = gradients(network, shown, targets[rows], _kept((len(rows), hidden), HIDDEN_DROPOUT, random))
            size = LEARNING_RATE * (1 - step / (epochs * batches + 1)) * (1 - _MEMORY**step) ** 0.5
            for part, mean, square, slope in zip(network, means, squares, slopes, strict=True):
                mean += (1 - _MOMENTUM) * (slope - mean)
                square += (1 - _MEMORY) * (slope * slope - square)
                part -= size / (1 - _MOMENTUM**step) * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * part)
        after_epoch()
    return network


def gradients(network: Network, features: np.ndarray, targets: np.ndarray, kept: np.ndarray) -> Network:
    hidden = np.maximum(features @ network.inner + network.inner_bias, 0) * kept
    predicted = softmax(hidden @ network.outer + network.outer_bias, axis=1)
    error = (predicted * targets.sum(1, keepdims=True) - targets) / len(features)
    blame = (error @ network.outer.T) * (hidden > 0) * kept
    return Network(features.T @ blame, blame.sum(0), hidden.T @ error, error.sum(0))


def _layer(inputs: int, outputs: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return random.standard_normal((inputs, outputs), np.float32) * (0.5 / inputs**0.5), np.zeros(outputs, np.float32)


def _kept(shape: tuple[int, int], dropout: float, random: np.random.Generator) -> np.ndarray:
    return (random.random(shape, np.float32) > dropout) / np.float32(1 - dropout)


class TfIdf(NamedTuple):
    """Logistic regression on the exact words and spellings that sentence vectors blur.

    Terms are hashed, so that a model's folder holds none of the text that it was trained on.
    """

    terms: np.ndarray  # The buckets that are in use.
    rarity: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, pairs: Sequence[Pair], kinds: np.ndarray, pair_weights: np.ndarray) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        counts = _counts(pairs)
        frequency = np.bincount(counts.indices, minlength=counts.shape[1])
        terms = np.flatnonzero(frequency >= min(2, frequency.max()))
        rarity = (np.log((1 + len(pairs)) / (1 + frequency[terms])) + 1).astype(np.float32)
        regression = LogisticRegression(C=INVERSE_PENALTY, tol=1e-3, max_iter=200)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regression.fit(_tf_idf(counts, terms, rarity), kinds, pair_weights)
        weights, bias = regression.coef_.T, regression.intercept_
        if len(bias) == 1:  # With two kinds it fits only the second's odds.
            weights, bias = np.hstack([np.zeros_like(weights), weights]), np.append(0, bias)
        return cls(terms, rarity, weights.astype(np.float32), bias.astype(np.float32))

    def probabilities(self, pairs: Sequence[Pair]) -> np.ndarray:
        return softmax(_tf_idf(_counts(pairs), self.terms, self.rarity) @ self.weights + self.bias, axis=1)


def _hashed(texts: Sequence[str], **terms: Any) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(n_features=BUCKETS, alternate_sign=False, norm=None, dtype=np.float32, **terms)
    counts = hasher.transform(texts)
    counts.data = 1 + np.log(counts.data)
    return counts


def _counts(pairs: Sequence[Pair]) -> Any:
    words = {"ngram_range": (1, 2), "token_pattern": r"\w+|[?!]"}
    contexts = [pair.context or ("",) for pair in pairs]
    fading = sparse.block_diag([_turn_weights(context)[None] for context in contexts], "csr")
    blocks = [
        fading @ _hashed([turn for context in contexts for turn in context], **words),
        _hashed([f"_start_ {pair.response}" for pair in pairs], **words),
        _hashed([pair.response for pair in pairs], analyzer="char_wb", ngram_range=(2, 5)),
    ]
    return sparse.hstack(blocks, "csr")


def _tf_idf(counts: Any, terms: np.ndarray, rarity: np.ndarray) -> Any:
    """Each block has length 1, so that a long context cannot drown the reply."""
    found = counts.tocoo()
    columns = np.minimum(np.searchsorted(terms, found.col), len(terms) - 1)
    known = terms[columns] == found.col
    rows, columns = found.row[known], columns[known]
    values, blocks = found.data[known] * rarity[columns], rows * 3 + found.col[known] // BUCKETS
    lengths = np.maximum(np.sqrt(np.bincount(blocks, values**2)), 1e-9).astype(np.float32)
    return sparse.csr_matrix((values / lengths[blocks], (rows, columns)), (counts.shape[0], len(terms)))


def _named(name: str, parts: Network | TfIdf) -> dict[str, np.ndarray]:
    return {f"{name}.{field}": array for field, array in parts._asdict().items()}
