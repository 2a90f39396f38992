"""A classifier of a pair's exact words."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from calibration.learning.features import turn_weights
from calibration.learning.pairs import Pair

BUCKETS = 2**20  # For each of: the context's words, the reply's words, the reply's letters.
INVERSE_PENALTY = 8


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
    fading = sparse.block_diag([turn_weights(context)[None] for context in contexts], "csr")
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
