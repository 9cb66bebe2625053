"""How well labels follow the edges of a scan, whatever its contrast."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import radius_of
from ..geometry.volume import Volume

PROBES = 600
"""Points on the labels' borders: enough to give the fit to about 0.02."""
STEPS_PER_RADIUS = 40
"""A scan with finer voxels than this is read in longer steps, since nobody draws so exactly."""
REACH = 5
"""Steps to each side of a border over which its edge is compared with others."""
PATCH = 8
"""Neighbouring probes whose profiles are averaged, so that noise cancels and an edge stays."""
FACING_RADII = 0.3
"""How far a unit of difference in their normals sets two probes apart: a thin wall's sides are no neighbours."""
NORMAL_WINDOW = (-1.5, -0.5, 0.5, 1.5)
"""Steps along each axis at which the labels are read to find a border's normal."""
PEAK_WEIGHT = 0.5
"""Beside the gradient's direction, which varies half as much between well labelled scans."""
TINY = 1e-12


@dataclass(frozen=True)
class Borders:
    """Probes on the borders of a label map. Those of thick slices lie and look within the slices."""

    points: np.ndarray
    """(n, 3) LPS."""
    steps: np.ndarray
    """(2 or 3, 3): one step along each axis that is used, in LPS millimetres."""
    normals: np.ndarray
    """(n, 2 or 3) unit vectors, in `steps`."""
    patches: np.ndarray
    """(n, PATCH) each probe's neighbours."""

    @classmethod
    def of(cls, labels: Volume) -> "Borders | None":
        """None if the labels have too little border to judge."""
        axes = [axis for axis in range(3) if axis != labels.thick_axis]
        faces = np.concatenate([np.argwhere(np.diff(labels.voxels, axis=axis)) + np.eye(3)[axis] / 2 for axis in axes])
        if len(faces) < PROBES / 2:
            return None
        faces = np.random.default_rng(0).choice(faces, min(PROBES, len(faces)), replace=False)
        owner = np.maximum(*(labels.voxels[tuple(side(faces).astype(int).T)] for side in (np.floor, np.ceil)))
        points = labels.to_world(faces)
        radius = radius_of(points)
        step = max(labels.spacing[axes].prod() ** (1 / len(axes)), radius / STEPS_PER_RADIUS)
        steps = step * (np.eye(3)[axes] / labels.spacing) @ labels.affine[:3, :3].T
        window = np.stack(np.meshgrid(*[NORMAL_WINDOW] * len(axes)), -1).reshape(-1, len(axes))
        normals = (labels.sample(points[:, None] + window @ steps, order=0) == owner[:, None]) @ window
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + TINY
        places = np.c_[points / radius, FACING_RADII * normals, owner]
        return cls(points, steps, normals, KDTree(places).query(places, PATCH)[1])

    def fit(self, scan: Volume) -> float:
        """About 0 for labels laid on a scan at random, and 0.5 or more for ones that were drawn on it."""
        return self._alignment(scan) + PEAK_WEIGHT * self._peak(scan)

    def _alignment(self, scan: Volume) -> float:
        """The squared cosine between the scan's gradient and the normal (normalised gradient fields), over chance."""
        gradients = scan.sample(self.points[:, None] + self.steps) - scan.sample(self.points[:, None] - self.steps)
        directions = gradients / (np.linalg.norm(gradients.astype(float), axis=1, keepdims=True) + TINY)
        chance = 1 / len(self.steps)
        excess = (directions * self.normals).sum(1) ** 2 - chance * (directions**2).sum(1)
        return float(excess.mean() / (1 - chance))

    def _peak(self, scan: Volume) -> float:
        """By what share the grey value changes faster at the borders than near them."""
        offsets = np.arange(-REACH, REACH + 1)[:, None] * (self.normals @ self.steps)[:, None]
        profiles = scan.sample(self.points[:, None] + offsets)[self.patches].mean(1, dtype=float)
        slopes = np.abs(profiles[:, 2:] - profiles[:, :-2])
        return float(((slopes[:, REACH - 1] - slopes.mean(1)) / (slopes.mean(1) + TINY)).mean())
