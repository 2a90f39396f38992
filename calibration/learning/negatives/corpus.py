"""What the rest of a file offers to one dialogue: similar replies and phrases, but never people's adversarial ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from random import Random

import numpy as np

from annotate.refusals import Refusal
from calibration.learning.negatives.words import content_words, is_content, key_phrases
from calibration.learning.pairs import Context, Dialogue
from calibration.learning.pretrained import SentenceEncoder

K1, B = 1.2, 0.75  # BM25's usual values.
NEAREST = 10
VOCABULARY = 4000


class Corpus:
    def __init__(self, dialogues: Sequence[Dialogue]) -> None:
        self.dialogues = dialogues
        self._replies = [(dialogue, reply) for dialogue in dialogues for reply in dialogue.replies]
        self._true: dict[Context, set[str]] = defaultdict(set)
        for dialogue in dialogues:
            self._true[dialogue.context].update(dialogue.replies)
        if len({dialogue.id for dialogue in dialogues}) < 2 or len(self._true) < 2:
            raise Refusal("A wrong reply draws on a different conversation, and there is only one. Give two or more.")

    def true_replies(self, dialogue: Dialogue) -> set[str]:
        """With those of any other record that has the same context."""
        return self._true[dialogue.context]

    def other(self, dialogue: Dialogue, random: Random) -> Dialogue:
        for _ in range(20):
            if _differ(dialogue, other := random.choice(self.dialogues)):
                return other
        return random.choice([other for other in self.dialogues if _differ(dialogue, other)] or self.dialogues)

    def similar_replies(self, dialogue: Dialogue, count: int) -> list[tuple[Dialogue, str]]:
        found = (self._replies[position] for position in self._index.search(" ".join(dialogue.context[-4:])))
        wrong = (pair for pair in found if _differ(dialogue, pair[0]) and pair[1] not in self.true_replies(dialogue))
        return list(islice(wrong, count))

    @cached_property
    def words(self) -> list[str]:
        """Every use of a content word, so that a draw favours the common ones."""
        texts = dict.fromkeys(text for dialogue in self.dialogues for text in (*dialogue.context, *dialogue.replies))
        return [word for text in texts for word in content_words(text)]

    @cached_property
    def _index(self) -> "Bm25":
        return Bm25([reply for _, reply in self._replies])


def _differ(one: Dialogue, other: Dialogue) -> bool:
    return one.id != other.id and one.context != other.context


class Bm25:
    """Okapi BM25: finds the texts that share most of their rare words with a query."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = [Counter(content_words(text)) for text in texts]
        lengths = np.array([count.total() for count in counts], float)
        self._damping = K1 * (1 - B + B * lengths / max(lengths.mean(), 1))
        postings = defaultdict(list)
        for position, count in enumerate(counts):
            for word, times in count.items():
                postings[word].append((position, times))
        self._postings = {word: np.array(found).T for word, found in postings.items()}

    def search(self, query: str) -> list[int]:
        """The positions of the texts that share a word with the query, best first."""
        scores = np.zeros(len(self._damping))
        for word in sorted(set(content_words(query)) & self._postings.keys()):
            positions, times = self._postings[word]
            rarity = math.log(1 + (len(scores) - len(positions) + 0.5) / (len(positions) + 0.5))
            scores[positions] += rarity * times * (K1 + 1) / (times + self._damping[positions])
        found = np.flatnonzero(scores)
        return found[np.argsort(-scores[found], kind="stable")].tolist()


class Neighbours:
    """Phrases of like meaning, among the file's commonest. A small file is topped up with the encoder's own words."""

    def __init__(self, dialogues: Sequence[Dialogue], encoder: SentenceEncoder) -> None:
        texts = dict.fromkeys(text for dialogue in dialogues for text in (*dialogue.context, *dialogue.replies))
        counts = Counter(phrase for text in texts for phrase in key_phrases(text))
        ranks = encoder.tokenizer.get_vocab()
        common = sorted((word for word in ranks if word.isascii() and is_content(word)), key=ranks.get)
        self._phrases = list(dict.fromkeys([*(phrase for phrase, _ in counts.most_common()), *common]))[:VOCABULARY]
        self._encoder = encoder
        self._vectors = encoder.encode(self._phrases)

    def of(self, phrase: str) -> list[str]:
        closest = np.argsort(-(self._vectors @ self._encoder.encode([phrase])[0]))[: NEAREST + 1]
        return [self._phrases[at] for at in closest if self._phrases[at] != phrase][:NEAREST]
