"""The coherence model's row: how well each word of a reply is grounded in the context.

It holds no sentence vector. From one, a model learns how the generator sounds, and agrees less with people.
"""

from collections.abc import Sequence

import numpy as np

from annotate.kit.progress import Progress, silent
from calibration.learning.features import SIGNALS, PairEncoder, turn_weights, units
from calibration.learning.pairs import Pair
from calibration.learning.pretrained import SentenceEncoder

RECENT_TURNS, RECENT_TOKENS = 6, 1024  # Matched word by word. Earlier turns count through their sentence vectors.
_TOKEN_LEVELS, _TOPIC_LEVELS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.85), (-0.1, 0, 0.1, 0.2, 0.3, 0.45)
_LEVEL_WIDTH = 0.1


class Aligner(PairEncoder):
    def __init__(self, encoder: SentenceEncoder) -> None:
        super().__init__(encoder)
        self._tokens: dict[str, np.ndarray] = {}
        self._focus: dict[str, float] = {}  # Short when a text's tokens point many ways.
        self._words: dict[str, np.ndarray] = {}

    def read(self, pairs: Sequence[Pair], progress: Progress = silent) -> None:
        super().read(pairs, progress)
        texts = {text for pair in pairs for text in (*pair.context[-RECENT_TURNS:], pair.response)}
        self._words |= self.encoder.lone_words({word for text in texts for word in self._known[text].words})

    def _keep(self, text: str, vectors: np.ndarray) -> None:
        self._tokens[text] = units(vectors[1:-1] if len(vectors) > 2 else vectors).astype(np.float16)
        self._focus[text] = float(np.linalg.norm(vectors.mean(0)))

    def _row(self, pair: Pair, compare: bool) -> np.ndarray:
        reply, tokens = self._known[pair.response], self._tokens[pair.response].astype(np.float32)
        recent, nothing = pair.context[-RECENT_TURNS:], [np.zeros_like(reply.meaning)]
        meanings = np.array([self._known[turn].meaning for turn in recent] or nothing)
        topic = units(turn_weights(recent or ("",)) @ meanings)
        turns = [self._tokens[turn] for turn in recent] or [np.array(nothing)]
        matches = tokens @ np.concatenate(turns, dtype=np.float32)[-RECENT_TOKENS:].T
        best, on_topic, on_own = matches.max(1), tokens @ topic, tokens @ reply.meaning
        row = [
            *super()._row(pair, True)[-SIGNALS:],
            *_summary(matches[:, -len(turns[-1]) :]),
            *_summary(matches),
            *_tally(best, _TOKEN_LEVELS),
            *_tally(on_topic, _TOPIC_LEVELS),
            *(best.std(), np.sort(best)[:3].mean(), on_topic.min(), on_topic.max(), on_topic.std()),
            *(self._focus[pair.response], on_own.min(), on_own.mean()),
            # A longer or more scattered context matches more by chance.
            *(np.log(matches.shape[1] + 2), np.log(len(turns[-1]) + 2), np.linalg.norm(meanings.mean(0))),
            *self._by_word(pair, meanings, topic),
        ]
        return np.array(row, np.float32)

    def _by_word(self, pair: Pair, meanings: np.ndarray, topic: np.ndarray) -> list[float]:
        """Words copied from the context prove nothing. What tells is where the others point, and what is left."""
        reply, words = self._known[pair.response].meaning, self._known[pair.response].words
        said = frozenset().union(*(self._known[turn].words for turn in pair.context[-RECENT_TURNS:]))
        new, copied, own, old = (
            np.array([self._words[word] for word in sorted(each)] or [np.zeros_like(topic)])
            for each in (words - said, words & said, words, said)
        )
        to_word, to_turn, astray = (new @ old.T).max(1), (new @ meanings.T).max(1), new @ (reply - topic)
        counts = [len(new), (to_word < 0.35).sum(), (to_word < 0.45).sum(), (to_turn < 0.15).sum()]
        new_gist, copied_gist, own_gist, old_gist = (units(each.mean(0)) for each in (new, copied, own, old))
        manner = _without(reply, own_gist)
        return [
            words <= said,
            *np.log1p(counts) * bool(words - said),
            *(figure for each in (to_word, to_turn) for figure in (each.min(), each.mean(), each.max())),
            *(figure for each in (new @ reply, old @ reply) for figure in (each.mean(), each.max())),
            *((copied @ topic).max(), (copied @ reply).max(), (new @ copied.T).mean(), (new @ new.T).mean()),
            *(astray.max(), astray.clip(0).sum()),
            *(new_gist @ topic, own_gist @ topic, own_gist @ reply, own_gist @ old_gist, old_gist @ reply),
            *(manner @ topic, manner @ meanings[-1], (meanings @ manner).max()),
            _without(reply, copied_gist) @ _without(topic, copied_gist),
        ]


def _summary(matches: np.ndarray) -> list[float]:
    best = matches.max(1)
    return [best.mean(), best.max(), best.min(), np.median(best), matches.max(0).mean(), matches.mean()]


def _tally(cosines: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """About how many tokens lie at each level."""
    return np.log1p(np.exp(-(((cosines[:, None] - levels) / _LEVEL_WIDTH) ** 2)).sum(0))


def _without(vector: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return units(vector - (vector @ direction) * direction)
