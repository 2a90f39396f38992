"""A pair as a row of numbers, from a frozen encoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from annotate.kit.progress import Progress, silent
from calibration.learning.negatives.words import content_words
from calibration.learning.pairs import Context, Pair
from calibration.learning.pretrained import SentenceEncoder, by_length

FADING = 0.6  # Each turn weighs this much of the one after it, so no context is too long.
SIGNALS = 11  # How many plain numbers end a compared row.
_CHUNK = 128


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
        new = {text for pair in pairs for text in (*(pair.context or [""]), pair.response)} - self._known.keys()
        done, total = 0, sum(len(text) + 10 for text in new)  # Time goes by length.
        for chunk in by_length(new, _CHUNK):
            for text, words in zip(chunk, self.encoder.word_vectors(chunk), strict=True):
                manner = np.concatenate([words.max(0), words[1:4].mean(0), words[-1]])
                self._known[text] = _Encoded(units(words.mean(0)), manner, frozenset(content_words(text)), len(words))
                self._keep(text, words)
            done += sum(len(text) + 10 for text in chunk)
            progress(done, total, "Encoding")

    def _keep(self, text: str, vectors: np.ndarray) -> None:
        """A vector for every token takes much memory, so only a reader that needs them keeps them."""

    def features(self, pairs: Sequence[Pair], compare: bool) -> np.ndarray:
        """A row for each pair. With `compare`, it is that of release 0.1.0's coherence models."""
        self.read(pairs)
        return np.array([self._row(pair, compare) for pair in pairs], np.float32)

    def _row(self, pair: Pair, compare: bool) -> np.ndarray:
        reply = self._known[pair.response]
        turns = [self._known[turn] for turn in pair.context]
        turns = turns or [self._known[""]._replace(meaning=np.zeros_like(reply.meaning))]
        meanings = np.array([turn.meaning for turn in turns])
        whole = units(turn_weights(pair.context or ("",)) @ meanings)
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


def turn_weights(context: Context) -> np.ndarray:
    return (FADING ** np.arange(len(context))[::-1]).astype(np.float32)


def units(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
