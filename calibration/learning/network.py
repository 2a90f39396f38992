"""A small network, trained without torch."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

BATCH = 128
LEARNING_RATE, WEIGHT_DECAY, HIDDEN_DROPOUT = 1e-3, 0.05, 0.3
_MOMENTUM, _MEMORY = 0.9, 0.999


class Network(NamedTuple):
    """One hidden layer. scikit-learn's has no dropout, and without it these few pairs are memorised."""

    inner: np.ndarray
    inner_bias: np.ndarray
    outer: np.ndarray
    outer_bias: np.ndarray

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(np.maximum(features @ self.inner + self.inner_bias, 0) @ self.outer + self.outer_bias, axis=1)


def fit_network(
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
