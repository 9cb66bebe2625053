"""The point distribution model, and the one projection that fitting, completion and correction share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from ..geometry.pose import Pose

LOOSE_VARIANCE = 1e8
"""Square millimetres: as good as no prior, yet it keeps the equations solvable."""


@dataclass(frozen=True)
class Observations:
    """Each row says: along this direction, this point of the shape lies level with this position."""

    index: np.ndarray
    """(n,) which point."""
    position: np.ndarray
    """(n, 3) millimetres in the canonical frame."""
    direction: np.ndarray
    """(n, 3) unit vectors."""
    variance: np.ndarray
    """(n,) square millimetres."""

    @classmethod
    def of_points(cls, index: np.ndarray, position: np.ndarray, variance: float | np.ndarray) -> "Observations":
        """Points (n, d) known in all directions."""
        d = position.shape[1]
        spread = np.repeat(np.broadcast_to(variance, len(index)), d)
        return cls(np.repeat(index, d), np.repeat(position, d, 0), np.tile(np.eye(d), (len(index), 1)), spread)

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """(n,) millimetres from a shape's points (p, d) to what was observed, along each direction."""
        return np.einsum("ni,ni->n", self.position - points[self.index], self.direction)

    def __add__(self, other: "Observations") -> "Observations":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Observations(*(np.concatenate(pair) for pair in pairs))


@dataclass(frozen=True)
class Posterior:
    """The likeliest shape given some observations, and how sure it is."""

    space: "ShapeSpace"
    coefficients: np.ndarray
    motion: Pose
    """The small rigid move that was fitted with the modes; the identity unless asked for."""
    precision: np.ndarray
    """Of the coefficients, then of the six rigid parameters if they were fitted."""

    @property
    def points(self) -> np.ndarray:
        """(p, 3) in the observations' frame."""
        return self.motion.to_world(self.space.instance(self.coefficients))

    def truncated(self, count: int) -> np.ndarray:
        """The coefficients that the same observations give with only `count` leading modes, and no rigid move."""
        evidence = self.precision[:count] @ self.coefficients
        return np.pad(np.linalg.solve(self.precision[:count, :count], evidence), (0, self.space.rank - count))

    def deviation(self, directions: np.ndarray) -> np.ndarray:
        """(p,) each point's standard deviation in millimetres along its row of `directions`."""
        design = self.space.design(np.arange(len(directions)), directions, len(self.precision) > self.space.rank)
        whitened = linalg.solve_triangular(linalg.cholesky(self.precision, lower=True), design.T, lower=True)
        return np.linalg.norm(whitened, axis=0)


@dataclass(frozen=True)
class ShapeSpace:
    """x = mean + modes b: Berg's eq. 7 and Lötjönen's eq. 1. Coefficients b are in millimetres."""

    mean: np.ndarray
    """(p, d) with d = 3, or 2 for contours in a plane."""
    modes: np.ndarray
    """(p, d, m), orthonormal over their first two axes."""
    variances: np.ndarray
    """(m,), descending."""

    @classmethod
    def from_shapes(cls, shapes: np.ndarray) -> "ShapeSpace":
        """Standard PCA of shapes (n, p, d)."""
        mean = shapes.mean(0)
        _, spread, modes = np.linalg.svd((shapes - mean).reshape(len(shapes), -1), full_matrices=False)
        rank = int((spread > 1e-9 * np.linalg.norm(mean)).sum())
        return cls(mean, modes[:rank].T.reshape(*mean.shape, rank), spread[:rank] ** 2 / max(len(shapes) - 1, 1))

    @property
    def rank(self) -> int:
        return len(self.variances)

    def truncate(self, count: int) -> "ShapeSpace":
        return ShapeSpace(self.mean, np.ascontiguousarray(self.modes[..., :count]), self.variances[:count])

    def instance(self, coefficients: np.ndarray) -> np.ndarray:
        flat = self.modes.reshape(self.mean.size, self.rank)
        return self.mean + (flat @ coefficients.astype(flat.dtype)).reshape(self.mean.shape)

    def coefficients(self, points: np.ndarray) -> np.ndarray:
        """Lötjönen's eq. 5: the posterior's limit for equal variances and no prior."""
        return (points - self.mean).ravel() @ self.modes.reshape(self.mean.size, self.rank)

    def project(self, points: np.ndarray) -> np.ndarray:
        return self.instance(self.coefficients(points))

    def sample(self, random: np.random.Generator) -> np.ndarray:
        return self.instance(random.standard_normal(self.rank) * np.sqrt(self.variances))

    def design(self, index: np.ndarray, directions: np.ndarray, rigid: bool) -> np.ndarray:
        """(n, m): how far each mode moves each point along its direction; then rotations and shifts if `rigid`."""
        design = (directions.astype(self.modes.dtype)[:, None] @ self.modes[index])[:, 0]
        if not rigid:
            return design
        arms = self.mean[index] - self.mean.mean(0)
        return np.hstack([design, np.cross(arms, directions), directions], dtype=design.dtype)

    def posterior(self, observed: Observations, pose_spread: ArrayLike | None = None, prior: bool = True) -> Posterior:
        """Condition the model on observations.

        With `pose_spread`, the standard deviations of a turn in radians and a shift in millimetres (or three of each,
        by axis), a rigid move is fitted too. It is linearised, so repeat the fit from the new pose where it is large.
        Without `prior` this is the papers' plain least-squares projection.
        """
        variances = self.variances if prior else np.full(self.rank, LOOSE_VARIANCE)
        if pose_spread is not None:
            variances = np.r_[variances, np.repeat(np.square(pose_spread), 6 // np.size(pose_spread))]
        weights = observed.variance**-0.5
        design = self.design(observed.index, observed.direction, pose_spread is not None) * weights[:, None]
        gaps = observed.gaps(self.mean) * weights
        precision = design.T @ design + np.diag(1 / variances)
        solution = np.linalg.solve(precision, gaps @ design)
        motion = Pose.identity()
        if pose_spread is not None:
            motion = Pose.about(self.mean.mean(0), solution[-6:-3], solution[-3:])
        return Posterior(self, solution[: self.rank], motion, precision)
