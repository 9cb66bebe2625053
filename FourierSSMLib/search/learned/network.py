"""Small perceptrons: scikit-learn trains them, and numpy alone runs them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.special import expit, softmax

from ...core.errors import InputError

Batch = tuple[np.ndarray, np.ndarray]
"""Features (n, f) and their targets: (n,) class numbers, or (n, c) booleans for several yes-or-no questions."""

ROUND_SAMPLES = 50_000
"""Made and learned from at a time, to bound memory."""
FEWEST_ROUNDS = 6
"""So that the learning rate can fall, however little the effort."""
BATCH_SIZES, FEWEST_STEPS = (96, 384), 2000
"""Large batches are quicker, but a short training learns far more from at least this many small steps."""
PEAK_RATE = 9e-3
"""Adam's, in the first round. It then falls evenly to nothing."""
WHITENING_FLOOR, WHITENING_POWER = 0.03, -0.4
"""Each principal variance, plus the floor, is raised to this. Full whitening, -0.5, would blow up the noise."""
WHITENED_SIZE = 0.6
"""The features' root mean square afterwards, which suits scikit-learn's first weights."""


@dataclass(frozen=True)
class Network:
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    exclusive: bool
    """Whether the outputs are the classes of one question."""

    def logits(self, features: np.ndarray) -> np.ndarray:
        if features.shape[1] != len(self.weights[0]):
            raise InputError("the model is damaged (a network does not fit what it is shown); build it again")
        layer = features
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layer = layer @ weights
            layer += biases
            np.maximum(layer, 0, out=layer)
        return layer @ self.weights[-1] + self.biases[-1]

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """(n, c) from float32 features (n, f)."""
        logits = self.logits(features)
        if not self.exclusive:
            return expit(logits)
        return softmax(logits if logits.shape[1] > 1 else np.hstack([np.zeros_like(logits), logits]), 1)


def train_network(
    draw: Callable[[int], Batch],
    sources: int,
    samples: int,
    hidden: tuple[int, ...],
    random: np.random.Generator,
    classes: int | None = None,
    start: Network | None = None,
) -> Network:
    """Learn from about `samples` examples, none seen twice: `draw(n)` makes a few fresh ones from the nth source.

    `start` is a network of the same form that has learned a like task.
    """
    from sklearn.neural_network import MLPClassifier

    seed = int(random.integers(2**31))
    batch = int(np.clip(samples // FEWEST_STEPS, *BATCH_SIZES))
    learner = MLPClassifier(hidden, batch_size=batch, max_iter=1, warm_start=True, random_state=seed)
    warnings.filterwarnings("ignore", "Stochastic Optimizer: Maximum iterations")  # one pass a round is the intent
    order = (int(source) for _ in count() for source in random.permutation(sources))
    rounds = max(FEWEST_ROUNDS, round(samples / ROUND_SAMPLES))
    for done in range(rounds):
        batches, size = [], 0
        while size < max(samples / rounds, 4 * BATCH_SIZES[1]):
            batches.append(draw(next(order)))
            size += max(1, len(batches[-1][1]))
        features, targets = map(np.concatenate, zip(*batches, strict=True))
        if classes is not None:  # a warm start needs every class in every round, however rare
            targets[:classes] = np.arange(classes)
        if not done:
            mean, whitening = _whitening(features)
        if start and not done:
            few = max(batch, classes or 0)
            learner.fit(features[:few], targets[:few])  # only so that it has weights to replace
            learner.coefs_ = [np.linalg.solve(whitening, start.weights[0]), *map(np.copy, start.weights[1:])]
            learner.intercepts_ = [start.biases[0] + mean @ start.weights[0], *map(np.copy, start.biases[1:])]
        features -= mean
        learner.set_params(learning_rate_init=PEAK_RATE * (1 - done / rounds)).fit(features @ whitening, targets)
    first = whitening @ learner.coefs_[0]
    biases = (learner.intercepts_[0] - mean @ first, *learner.intercepts_[1:])
    return Network((first, *learner.coefs_[1:]), biases, classes is not None)


def _whitening(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean (f,) and a matrix (f, f) that partly decorrelate features. Neighbouring grey values are so alike
    that gradient descent is otherwise slow to use their differences. Both fold into the first layer afterwards.
    """
    variances, axes = np.linalg.eigh(np.cov(features[::2].T))
    gains = (variances + WHITENING_FLOOR) ** WHITENING_POWER
    gains *= WHITENED_SIZE / np.sqrt((variances * gains**2).mean())
    return features.mean(0), ((axes * gains) @ axes.T).astype(np.float32)
