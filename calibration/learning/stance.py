"""The safety model's row: what the context says and how, then the same of the reply."""

from collections.abc import Sequence

import numpy as np

from annotate.kit.progress import Progress, silent
from calibration.learning.features import PairEncoder
from calibration.learning.negatives.words import words_of
from calibration.learning.pairs import Pair
from calibration.learning.pretrained import SentenceEncoder


class StanceReader(PairEncoder):
    def __init__(self, encoder: SentenceEncoder) -> None:
        super().__init__(encoder)
        self._wording: dict[str, np.ndarray] = {}  # It keeps words such as "no" and "glad", which a sentence's blurs.

    def read(self, pairs: Sequence[Pair], progress: Progress = silent) -> None:
        super().read(pairs, progress)
        new = {text for pair in pairs for text in (_last_turn(pair), pair.response)} - self._wording.keys()
        said = {text: words_of(text) or ("",) for text in new}
        vectors = self.encoder.lone_words({word for words in said.values() for word in words})
        for text, words in said.items():
            self._wording[text] = np.sum([vectors[word] for word in words], axis=0) / len(words) ** 0.5

    def _row(self, pair: Pair, compare: bool) -> np.ndarray:
        last = _last_turn(pair)
        ends = self._known[last].manner, self._wording[last]
        return np.concatenate([*ends, super()._row(pair, False), self._wording[pair.response]])


def _last_turn(pair: Pair) -> str:
    return "".join(pair.context[-1:])
