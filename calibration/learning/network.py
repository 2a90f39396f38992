"""A small network, trained without torch."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

BATCH = 128
LEARNING_RATE, WEIGHT_DECAY, HIDDEN_DROPOUT = 1e-3, 0.05, 0.3
_MOMENTUM, _MEMORY = 0.9, 0.999
_NONE = np.zeros(0, np.float32)


class Network(NamedTuple):
    """scikit-learn's has no dropout, and without it these few pairs are memorised."""

    inner: np.ndarray
    inner_bias: np.ndarray
    outer: np.ndarray
    outer_bias: np.ndarray
    # If there is one, a first layer sums up each half of a row, the context and the reply, on its own.
    halves: np.ndarray = _NONE
    halves_bias: np.ndarray = _NONE

    @classmethod
    def untrained(cls, inputs: int, hidden: int, outputs: int, halves: bool, random: np.random.Generator) -> Self:
        if not halves:
            return cls(*_layer(inputs, hidden, random), *_layer(hidden, outputs, random))
        first, bias = _layer(inputs // 2, hidden, random)
        later = *_layer(hidden, hidden, random), *_layer(hidden, outputs, random)
        return cls(*later, np.stack(np.hsplit(first, 2)), bias)

    def summaries(self, features: np.ndarray) -> np.ndarray:
        if not self.halves.size:
            return features
        sums = [half @ weights for half, weights in zip(np.hsplit(features, 2), self.halves, strict=True)]
        return np.maximum(np.hstack(sums) + self.halves_bias, 0)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        hidden = np.maximum(self.summaries(features) @ self.inner + self.inner_bias, 0)
        return softmax(hidden @ self.outer + self.outer_bias, axis=1)


def fit_network(
    network: Network,
    features: np.ndarray,
    targets: np.ndarray,
    epochs: int,
    dropout: float,
    random: np.random.Generator,
    after_epoch: Callable[[], None],
) -> None:
    """AdamW on cross-entropy, with a step that shrinks to nothing. A row of `targets` sums to that pair's weight."""
    means, squares = ([np.zeros_like(part) for part in network] for _ in range(2))
    batches = math.ceil(len(features) / BATCH)
    for epoch in range(epochs):
        for step, rows in enumerate(np.array_split(random.permutation(len(features)), batches), epoch * batches + 1):
            shown = features[rows] * _kept((len(rows), features.shape[1]), dropout, random)
            kept = _kept((2, len(rows), len(network.outer)), HIDDEN_DROPOUT, random)
            slopes = gradients(network, shown, targets[rows], kept)
            size = LEARNING_RATE * (1 - step / (epochs * batches + 1)) * (1 - _MEMORY**step) ** 0.5
            for part, mean, square, slope in zip(network, means, squares, slopes, strict=True):
                mean += (1 - _MOMENTUM) * (slope - mean)
                square += (1 - _MEMORY) * (slope * slope - square)
                part -= size / (1 - _MOMENTUM**step) * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * part)
        after_epoch()


def gradients(network: Network, features: np.ndarray, targets: np.ndarray, kept: np.ndarray) -> Network:
    """`kept` is the dropout of the hidden layer, then of the halves' summaries."""
    summaries = network.summaries(features) * (kept[1] if network.halves.size else 1)
    hidden = np.maximum(summaries @ network.inner + network.inner_bias, 0) * kept[0]
    predicted = softmax(hidden @ network.outer + network.outer_bias, axis=1)
    error = (predicted * targets.sum(1, keepdims=True) - targets) / len(features)
    blame = (error @ network.outer.T) * (hidden > 0) * kept[0]
    slopes = Network(summaries.T @ blame, blame.sum(0), hidden.T @ error, error.sum(0))
    if not network.halves.size:
        return slopes
    blame = (blame @ network.inner.T) * (summaries > 0) * kept[1]
    halves = [half.T @ own for half, own in zip(np.hsplit(features, 2), np.hsplit(blame, 2), strict=True)]
    return slopes._replace(halves=np.stack(halves), halves_bias=blame.sum(0))


def _layer(inputs: int, outputs: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return random.standard_normal((inputs, outputs), np.float32) * (0.5 / inputs**0.5), np.zeros(outputs, np.float32)


def _kept(shape: tuple[int, ...], dropout: float, random: np.random.Generator) -> np.ndarray:
    return (random.random(shape, np.float32) > dropout) / np.float32(1 - dropout)
