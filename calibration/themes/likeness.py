"""Which texts are alike: for a varied sample, for groups of notes, and for a search. No Django."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from annotate.refusals import Refusal
from calibration.learning.pretrained import load_encoder
from calibration.stats.arrays import Floats

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Scripts with no spaces, where each character is a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
STEM = 5  # Letters. It joins "diagnose" with "diagnosis", in any language.
WIDTH = 2**15  # Words are hashed, so that memory does not grow with the vocabulary.


class Words:
    """Unit vectors of the words in a text, the rare ones counting most. It needs no model."""

    def __init__(self, usual: Sequence[str]) -> None:
        holders = np.bincount(_counts(usual).indices, minlength=WIDTH)
        self._rarity = np.log((len(usual) + 1) / (holders + 0.5))

    def vectors(self, texts: Sequence[str]) -> csr_array:
        rows = _counts(texts)
        rows.data = (1 + np.log(rows.data)) * self._rarity[rows.indices]
        rows.data /= np.repeat(np.sqrt((rows * rows).sum(axis=1)), np.diff(rows.indptr))
        return rows


def _counts(texts: Sequence[str]) -> csr_array:
    rows = [Counter(zlib.crc32(word[:STEM].encode()) % WIDTH for word in _WORD.findall(t.casefold())) for t in texts]
    counts = np.fromiter((count for row in rows for count in row.values()), float)
    columns = np.fromiter((column for row in rows for column in row), np.int64)
    return csr_array((counts, columns, np.cumsum([0, *map(len, rows)])), (len(texts), WIDTH))


def varied(texts: Sequence[str], size: int, taken: Sequence[str] = ()) -> list[int]:
    """Of texts in random order: half as they come, then one by one the least like any that is taken.

    The first half shows what is usual, and keeps a log's junk from filling the sample. The second finds what is rare.
    """
    vectors = Words(texts).vectors([*texts, *taken])
    by_word = vectors[: len(texts)].tocsc()
    nearest = (np.diff(vectors.indptr)[: len(texts)] == 0).astype(float)  # One with no words is unlike nothing.

    def take(row: int) -> None:
        own = vectors[[row]]
        np.maximum(nearest, by_word[:, own.indices] @ own.data, out=nearest)
        nearest[row : row + 1] = np.inf

    chosen = list(range(min(size // 2, len(texts))))
    for row in [*chosen, *range(len(texts), vectors.shape[0])]:
        take(row)
    while len(chosen) < min(size, len(texts)):
        chosen.append(int(nearest.argmin()))
        take(chosen[-1])
    return np.random.default_rng(0).permutation(chosen).tolist()  # So that a late theme is news about the logs.


@dataclass(frozen=True)
class Likeness:
    name: str
    between: Callable[[Sequence[str]], Floats]  # The cosine of every pair.
    enough: float  # The mean cosine from which two groups are one. benchmarks/themes.py shows how it was set.


def _shared_words(texts: Sequence[str]) -> Floats:
    vectors = Words(texts).vectors(texts)
    return (vectors @ vectors.T).toarray()


BY_WORDS = Likeness("the words that they share", _shared_words, 0.03)


def best_likeness() -> Likeness:
    with suppress(Refusal):  # The models extra is missing, or the model could not be downloaded.
        encoder = load_encoder()
        return Likeness("meaning, with the local model", lambda texts: np.inner(*[encoder.encode(texts)] * 2), 0.25)
    return BY_WORDS


class Group(NamedTuple):
    joins: int | None  # The kept theme that these notes go to. None: they make a new one.
    notes: list[int]  # The most typical first.
    name: str = ""


def group(notes: Sequence[str], kept: Sequence[Sequence[str]], likeness: Likeness) -> list[Group]:
    """By average linkage. `kept` has the texts of each theme that must stay, which a note joins if it is near."""
    cosines = likeness.between([*notes, *(text for theme in kept for text in theme)])
    ends = np.cumsum([len(notes), *map(len, kept)])
    near = [cosines[: len(notes), start:end].mean(axis=1) for start, end in pairwise(ends)]
    joins = np.argmax([np.full(len(notes), likeness.enough), *near], axis=0) - 1
    groups = [Group(int(theme), np.flatnonzero(joins == theme).tolist()) for theme in np.unique(joins[joins >= 0])]
    rest = np.flatnonzero(joins < 0)
    distances = np.clip(1 - cosines[np.ix_(rest, rest)], 0, 2)[np.triu_indices(len(rest), 1)]
    labels = fcluster(linkage(distances, "average"), 1 - likeness.enough, "distance") if len(rest) > 1 else rest
    for label in np.unique(labels):
        own = rest[labels == label]
        groups.append(Group(None, own[np.argsort(-cosines[np.ix_(own, own)].sum(axis=1), kind="stable")].tolist()))
    return groups
