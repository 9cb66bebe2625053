"""Small perceptrons: scikit-learn trains them, and numpy alone runs them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.special import expit, softmax

from ...core.errors import InputError
from ...core.parallel import one_ahead

Batch = tuple[np.ndarray, np.ndarray]
"""Features (n, f) and their targets: (n,) class numbers, or (n, c) booleans for several yes-or-no questions."""

ROUND_SAMPLES = 40_000
"""Made and learned from at a time, to bound memory."""
FEWEST_ROUNDS, LEAST_ROUND = 6, 1500
"""So that the learning rate can fall, however little the effort."""
BATCH_SIZES, FEWEST_STEPS = (112, 300), 2000
"""Large batches are quicker, but a short training learns far more from about this many small steps."""
BATCH_GROWTH = (0.7, 2.2)
"""Times that size, in the first round and in the last, when only fine adjustments are left."""
MOMENTUM = 0.7
"""Adam's. In short trainings it gave a lower loss on held-out scans than the usual 0.9."""
KEPT_AXES = 0.7
"""The share of the features' principal axes that is learned from. The others hold little but noise."""
PEAK_RATE = 8e-3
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
        layer, zeros = features.T, np.zeros(len(features), np.float32)  # numpy is slower against a single zero
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layer = weights.T @ layer
            layer += biases[:, None]
            np.maximum(layer, zeros, out=layer)
        return (self.weights[-1].T @ layer + self.biases[-1][:, None]).T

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
    learner = MLPClassifier(hidden, max_iter=1, shuffle=False, warm_start=True, beta_1=MOMENTUM, random_state=seed)
    warnings.filterwarnings("ignore", "Stochastic Optimizer: Maximum iterations")  # one pass a round is the intent
    rounds = max(FEWEST_ROUNDS, round(samples / ROUND_SAMPLES))
    sizes = np.clip(samples // FEWEST_STEPS, *BATCH_SIZES) * np.linspace(*BATCH_GROWTH, rounds)
    draws = (draw(int(source)) for _ in count() for source in random.permutation(sources))
    for done, (whitening, features, targets) in enumerate(one_ahead(_rounds(draws, rounds, samples, random))):
        if classes is not None:  # a warm start needs every class in every round, however rare
            targets[:classes] = np.arange(classes)
        learner.set_params(batch_size=min(int(sizes[done]), len(targets)))
        if start and not done:
            few = max(learner.batch_size, classes or 0)
            learner.fit(features[:few], targets[:few])  # only so that it has weights to replace
            learner.coefs_, learner.intercepts_ = whitening.unfolded(start)
        learner.set_params(learning_rate_init=PEAK_RATE * (1 - done / rounds)).fit(features, targets)
    return Network(*whitening.folded(learner.coefs_, learner.intercepts_), classes is not None)


Layers = Sequence[np.ndarray]


@dataclass(frozen=True)
class Whitening:
    """Partly decorrelates features. Neighbouring grey values are so alike that gradient descent is otherwise slow to
    use their differences. It is folded into the first layer afterwards."""

    mean: np.ndarray
    """(f,)"""
    matrix: np.ndarray
    """(f, k)"""

    @classmethod
    def of(cls, features: np.ndarray, random: np.random.Generator) -> "Whitening":
        centred = features - (mean := features.mean(0))
        variances, axes = np.linalg.eigh((centred.T @ centred / len(centred)).astype(float))
        kept = round(KEPT_AXES * len(mean))
        variances, axes = variances[-kept:], axes[:, -kept:]
        gains = (variances + WHITENING_FLOOR) ** WHITENING_POWER
        gains *= WHITENED_SIZE / np.sqrt((variances * gains**2).mean())
        # Adam steps alike along every input, so each gets a share of the strong axes and of the weak ones.
        mixing = np.linalg.qr(random.standard_normal((kept, kept)))[0]
        return cls(mean, (axes * gains @ mixing).astype(np.float32))

    def applied(self, features: np.ndarray) -> np.ndarray:
        whitened = features @ self.matrix
        whitened -= self.mean @ self.matrix
        return whitened

    def folded(self, weights: Layers, biases: Layers) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        first = self.matrix @ weights[0]
        return (first, *weights[1:]), (biases[0] - self.mean @ first, *biases[1:])

    def unfolded(self, network: Network) -> tuple[list[np.ndarray], list[np.ndarray]]:
        (first, *weights), (bias, *biases) = network.weights, network.biases
        inner = np.linalg.pinv(self.matrix) @ first
        return [inner, *map(np.copy, weights)], [bias + self.mean @ first, *map(np.copy, biases)]


def _rounds(
    draws: Iterator[Batch], rounds: int, samples: int, random: np.random.Generator
) -> Iterator[tuple[Whitening, np.ndarray, np.ndarray]]:
    """Each round's samples, whitened and shuffled. The first round's set the whitening."""
    whitening = None
    for _ in range(rounds):
        batches, size = [], 0
        while size < max(samples / rounds, LEAST_ROUND):
            features, targets = next(draws)
            batches.append((whitening.applied(features) if whitening else features, targets))
            size += max(1, len(targets))
        features, targets = map(np.concatenate, zip(*batches, strict=True))
        if whitening is None:
            whitening = Whitening.of(features, random)
            features = whitening.applied(features)
        order = random.permutation(len(targets))
        yield whitening, features.take(order, 0), targets[order]
