"""How a scan's slices hang together. Everything that the searches do differently for separate slices is here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from ..geometry.mesh import unit
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.space import Observations
from ..shapes.template import Template
from .ends import spanning

NEAREST = 0.503
"""Added before rounding down. Not quite a half, because a stack's ends lie exactly between two slices."""
SIDE_COSINE = 0.5
"""A point whose direction of search is no nearer than this to upward lies on a slice's contour, not on an end."""
LINK_ACROSS = 0.1
"""How much a neighbour on another separate slice counts, beside one on the same."""


@dataclass(frozen=True)
class Slices:
    """Slices that were taken together: the scan is one block, the same in every direction."""

    scan: Volume

    free_turns: ClassVar[tuple[int, int, int]] = (1, 1, 1)
    """About which of the frame's axes a shape may turn."""
    free_shifts: ClassVar[tuple[int, int, int]] = (1, 1, 1)
    """Along which of them a made-up error may move it."""
    snap_reach: ClassVar[float] = 2
    """In units of the model's resolution, how far points may move to meet the final labels."""
    allows_shortcuts: ClassVar[bool] = True
    """Whether the voxel passes may skip voxels. Separate slices have few, and a pass can be sure of one, and wrong."""

    @property
    def fixed_axis(self) -> np.ndarray | None:
        """The LPS direction that the frame's z must follow, if there is one."""
        return None

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Which LPS points the scan says something about."""
        return self.scan.contains(points)

    def searched(self, finest: Volume) -> Volume:
        """The grid within which points are searched from, given a pyramid's finest level."""
        return self.scan

    def spacing(self, volume: Volume, wanted: float, most_upsampling: float) -> np.ndarray:
        """Per array axis, the voxel size at which to look at the scan, or at labels on its grid."""
        return np.maximum(wanted, volume.spacing / most_upsampling)

    def bordered(self, level: Volume) -> Volume:
        """A pyramid's level, with whatever marks the scan's ends."""
        return level

    def allowed_stretches(self, stretches: np.ndarray) -> np.ndarray:
        """Of matrices (n, 3, 3) that vary training patches."""
        return stretches

    def search_directions(self, normals: np.ndarray, up: np.ndarray, end_cosine: float) -> np.ndarray:
        return normals

    def deciding_points(self, directions: np.ndarray, up: np.ndarray) -> np.ndarray:
        """The indices of the points by whose patch axes nearby voxels are classified."""
        return np.arange(len(directions))

    def realigned(
        self, points: np.ndarray, pose: Pose, observed: Observations, links: sparse.csr_array
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """A fit's points after each slice has moved to meet what was observed, and how much neighbours then count."""
        return points, links

    def planes(self, labels: np.ndarray, probabilities: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """The parts of labels and their probabilities (c, ...) that are cleaned by themselves before the whole is."""
        return ()

    def spanning(self, template: Template, points: np.ndarray, pose: Pose, labels: Volume) -> np.ndarray:
        """A fit's points, with each shell ending where its labels do."""
        return points


class SeparateSlices(Slices):
    """Thick slices that were taken one at a time and may be shifted: nothing is blended or moved across them."""

    free_turns = (0, 0, 1)
    free_shifts = (1, 1, 0)
    snap_reach = 4
    allows_shortcuts = False

    @property
    def _across(self) -> np.ndarray:
        """Which array axis counts the slices, as three booleans."""
        return np.arange(3) == self.scan.thick_axis

    @property
    def fixed_axis(self) -> np.ndarray:
        return self.scan.slice_normal(int(self._across.argmax()))

    def shows(self, points: np.ndarray) -> np.ndarray:
        """A blank slice beyond either end counts: it shows where the stack stops, and flat ends lie on its faces."""
        index, slack = self.scan.to_index(points), self._across + 0.5
        return ((index >= -slack) & (index <= np.array(self.scan.voxels.shape) - 1 + slack)).all(-1)

    def spacing(self, volume: Volume, wanted: float, most_upsampling: float) -> np.ndarray:
        return np.where(
            np.arange(3) == volume.thick_axis, volume.spacing, super().spacing(volume, wanted, most_upsampling)
        )

    def searched(self, finest: Volume) -> Volume:
        return finest

    def bordered(self, level: Volume) -> Volume:
        """A stack ends where the anatomy does, which is worth seeing: add a black slice at either end."""
        return level.padded(np.outer(self._across, [1, 1]))

    def allowed_stretches(self, stretches: np.ndarray) -> np.ndarray:
        stretches[:, 2] = stretches[:, :, 2] = (0, 0, 1)
        return stretches

    def search_directions(self, normals: np.ndarray, up: np.ndarray, end_cosine: float) -> np.ndarray:
        """Within a slice, or else straight across them."""
        rise = normals @ up
        return np.where(
            abs(rise)[:, None] > end_cosine, np.outer(np.sign(rise), up), unit(normals - np.outer(rise, up))
        )

    def deciding_points(self, directions: np.ndarray, up: np.ndarray) -> np.ndarray:
        """A voxel goes by the contour on its own slice, not by the stack's end."""
        return np.flatnonzero(abs(directions @ up) < SIDE_COSINE)

    def realigned(
        self, points: np.ndarray, pose: Pose, observed: Observations, links: sparse.csr_array
    ) -> tuple[np.ndarray, sparse.csr_array]:
        slices = np.floor(self.scan.to_index(pose.to_world(points))[:, self.scan.thick_axis] + NEAREST).astype(int)
        slices -= slices.min()
        weighted = (slices[observed.index] == np.arange(slices.max() + 1)[:, None]) / observed.variance
        flat = observed.direction[:, :2]
        precision = np.einsum("sn,ni,nj->sij", weighted, flat, flat, optimize=True) + np.eye(2)
        shifts = np.linalg.solve(precision, (weighted @ (flat * observed.gaps(points)[:, None]))[..., None])[..., 0]
        rows, columns = links.nonzero()
        weights = np.where(slices[rows] == slices[columns], 1, LINK_ACROSS)
        return points + np.pad(shifts, ((0, 0), (0, 1)))[slices], sparse.csr_array(
            (weights, (rows, columns)), links.shape
        )

    def planes(self, labels: np.ndarray, probabilities: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        axis = int(self._across.argmax())
        return zip(np.moveaxis(labels, axis, 0), np.moveaxis(probabilities, axis + 1, 0), strict=True)

    def spanning(self, template: Template, points: np.ndarray, pose: Pose, labels: Volume) -> np.ndarray:
        return spanning(template, points, pose, labels, int(self._across.argmax()))


def slices_of(scan: Volume, template: Template) -> Slices:
    return SeparateSlices(scan) if template.separate_slices and scan.thick_axis is not None else Slices(scan)


def level_axes(axes: np.ndarray, across: np.ndarray | None) -> np.ndarray:
    """The nearest orientation (3, 3) whose z lies along a direction, if one is given."""
    if across is None:
        return axes
    z = across if axes[2] @ across >= 0 else -across
    x = unit(max((axis - (axis @ z) * z for axis in (axes[0], 0.1 * axes[2])), key=lambda flat: flat @ flat))
    return np.array([x, np.cross(z, x) * np.sign(np.linalg.det(axes)), z])
