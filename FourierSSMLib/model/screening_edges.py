"""How well labels follow the edges of a scan, whatever its contrast."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from ..geometry.mesh import radius_of
from ..geometry.volume import Volume

PROBES = 600
"""Points on the labels' borders: enough to give the fit to about 0.02."""
STEPS_PER_RADIUS = 40
"""A scan with finer voxels than this is read in longer steps, since nobody draws so exactly."""
REACH = 5
"""Steps to each side of a border over which its edge is compared with others."""
OFFSETS = np.arange(-2, 3)
"""Steps from the borders at which the edges may lie: some draw inside a wall, or always a little wide."""
OFFSET_COST = 0.05
"""Of the fit, for each such step, since the best of several tries is better by chance too."""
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
        return float((self._alignments(scan) + PEAK_WEIGHT * self._peaks(scan) - OFFSET_COST * abs(OFFSETS)).max())

    def _alignments(self, scan: Volume) -> np.ndarray:
        """At each offset, the squared cosine between gradient and normal (normalised gradient fields), over chance."""
        points = self._across(OFFSETS)[:, :, None]
        gradients = scan.sample(points + self.steps).astype(float) - scan.sample(points - self.steps)
        directions = gradients / (np.linalg.norm(gradients, axis=2, keepdims=True) + TINY)
        chance = 1 / len(self.steps)
        excess = (directions * self.normals[:, None]).sum(2) ** 2 - chance * (directions**2).sum(2)
        return excess.mean(0) / (1 - chance)

    def _peaks(self, scan: Volume) -> np.ndarray:
        """At each offset, by what share the grey value changes faster there than nearby."""
        offsets = np.arange(OFFSETS[0] - REACH, OFFSETS[-1] + REACH + 1)
        profiles = scan.sample(self._across(offsets))[self.patches].mean(1, dtype=float)
        slopes = sliding_window_view(np.abs(profiles[:, 2:] - profiles[:, :-2]), 2 * REACH - 1, axis=1)
        nearby = slopes.mean(2)
        return ((slopes[..., REACH - 1] - nearby) / (nearby + TINY)).mean(0)

    def _across(self, offsets: np.ndarray) -> np.ndarray:
        """(n, k, 3): the points so many steps along each normal."""
        return self.points[:, None] + offsets[:, None] * (self.normals @ self.steps)[:, None]
