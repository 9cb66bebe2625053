"""Where a canonical frame lies in a scan."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Pose:
    """A rigid placement, mirrored for a left-sided structure. It never scales: size stays in the shape."""

    axes: np.ndarray
    """(3, 3), orthonormal. The rows are the frame's x, y and z in LPS; the determinant is -1 if mirrored."""
    origin: np.ndarray

    @classmethod
    def identity(cls) -> "Pose":
        return cls(np.eye(3), np.zeros(3))

    @classmethod
    def about(cls, centre: np.ndarray, turn: np.ndarray, shift: np.ndarray) -> "Pose":
        """A turn about `centre` by a rotation vector in radians, then a shift."""
        axes = Rotation.from_rotvec(turn).as_matrix().T
        return cls(axes, centre - centre @ axes + shift)

    @classmethod
    def fit(
        cls, in_frame: np.ndarray, in_world: np.ndarray, weights: np.ndarray | None = None, mirrored: bool = False
    ) -> "Pose":
        """The least-squares placement of one (n, 3) point set on another (Kabsch)."""
        weights = np.ones(len(in_frame)) if weights is None else weights
        ours, theirs = (np.average(points, 0, weights) for points in (in_frame, in_world))
        left, _, right = np.linalg.svd(((in_frame - ours) * weights[:, None]).T @ (in_world - theirs))
        if (np.linalg.det(left @ right) < 0) != mirrored:
            left[:, -1] *= -1
        axes = left @ right
        return cls(axes, theirs - ours @ axes)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.axes) < 0)

    @property
    def side(self) -> str:
        """left or right. It means something only for a structure that comes in pairs."""
        return "left" if self.mirrored else "right"

    def to_world(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes + self.origin

    def turned(self, directions: np.ndarray) -> np.ndarray:
        """From the frame to LPS, (..., 3). As one product, it is far quicker than a stack of small ones."""
        return (directions.reshape(-1, 3) @ self.axes).reshape(directions.shape)

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.axes.T

    def inverse(self) -> "Pose":
        """Where the world lies in the frame."""
        return Pose(self.axes.T, -self.origin @ self.axes.T)

    def after(self, inner: "Pose") -> "Pose":
        """The pose that applies `inner` first, then this one."""
        return Pose(inner.axes @ self.axes, self.to_world(inner.origin))
