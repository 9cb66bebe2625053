"""The build of a case's structures and how they lie to each other, compared without any correspondence."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..geometry.nesting import contact_areas
from ..geometry.volume import Volume

USUAL_DIFFERENCE = 0.15
"""Between two people's same structure, in each feature of its build: 15 % of a width, or of its surface."""
LEAST_SHIFT = 0.05
"""In radii of the arrangement. Centres that agree more closely than this do so by chance."""
POSE_COSTS = np.array([0, 0.3, 1.0])
"""In radii, for taking a case as it lies, turned, and mirrored. It may be in any pose, or of the other side without
saying so. But if a swap alone makes it lie as the others do, then the swap is the likelier."""
SYMMETRY_SLACK = 1.0
"""The most that those costs add to a swap's gain. Swapping a symmetric pair fits as well as the mirror image does;
where the mirror image fits far better, the case is of the other side."""


@dataclass(frozen=True)
class Layout:
    build: np.ndarray
    """(s, 5), the same in any pose and at any size: the logs of each structure's three principal widths and of the
    cube root of its volume, and the share of its surface that touches no other."""
    centres: np.ndarray
    """(s, 3) in the patient's axes, about their mean and with a radius of about 1. A left side's are mirrored."""

    @classmethod
    def of(cls, labels: Volume, count: int, side: str | None) -> "Layout":
        """From labels that hold all `count` structures."""
        index = np.argwhere(labels.voxels)
        owner, points = labels.voxels[tuple(index.T)], labels.to_world(index)
        parts = [points[owner == number] for number in range(1, count + 1)]
        within_voxel = labels.affine[:3, :3] @ labels.affine[:3, :3].T / 12
        widths = np.sqrt(np.linalg.eigvalsh([np.cov(part.T, bias=True) + within_voxel for part in parts]))
        sizes = np.cbrt([len(part) * labels.voxel_volume for part in parts])
        contact = contact_areas(labels, count)[1:]
        free = contact[:, 0] / np.maximum(contact.sum(1), np.finfo(float).tiny)
        build = np.c_[np.log(np.c_[widths, sizes]) - np.log(sizes).mean(), free]
        centres = np.array([part.mean(0) for part in parts]) * (-1 if side == "left" else 1, 1, 1)
        centres -= centres.mean(0)
        # The widths keep centres that nearly coincide, as a wall's and its cavity's do, from being blown up.
        return cls(build, centres / np.sqrt((centres**2).sum(1).mean() + (widths[:, 0] ** 2).mean()))

    def unlikeness(self, other: "Layout") -> float:
        """How much the structures' builds differ from another case's."""
        return float(self._build_misfits(other).diagonal().mean())

    def swap_gains(self, other: "Layout") -> np.ndarray:
        """For each of `pairs`: how much more like another case this one is with those two labels swapped."""
        count = len(self.build)
        first, second = pairs(count).T
        misfits = self._build_misfits(other)
        build = misfits[first, first] + misfits[second, second] - misfits[first, second] - misfits[second, first]
        orders = np.tile(np.arange(count), (len(first) + 1, 1))
        rows = np.arange(1, len(orders))
        orders[rows, first], orders[rows, second] = second, first
        distances = _distances(self.centres[orders], other.centres) + LEAST_SHIFT
        costed, free = np.log((distances + POSE_COSTS).min(1)), np.log(distances.min(1))
        return build + np.minimum(costed[0] - costed[1:], free[0] - free[1:] + SYMMETRY_SLACK)

    def _build_misfits(self, other: "Layout") -> np.ndarray:
        """(s, s) of each structure as each of the other's. The tails are heavy, as disease and cut ends make them."""
        return np.log1p(((self.build[:, None] - other.build) / USUAL_DIFFERENCE) ** 2).mean(2)


def pairs(count: int) -> np.ndarray:
    """(k, 2): every two of `count` structures."""
    return np.array(list(combinations(range(count), 2)), int).reshape(-1, 2)


def _distances(arrangements: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """(k, 3) root mean squares from centres (k, s, 3) to `usual` (s, 3): as they lie, turned, and mirrored (Kabsch)."""
    products = arrangements.mT @ usual
    singular = np.linalg.svd(products, compute_uv=False)
    turned = singular[:, :2].sum(1) + singular[:, 2] * np.sign(np.linalg.det(products))
    overlaps = np.c_[np.trace(products, axis1=1, axis2=2), turned, singular.sum(1)]
    squares = (arrangements[0] ** 2).sum() + (usual**2).sum() - 2 * overlaps
    return np.sqrt(np.maximum(squares, 0) / len(usual))
