"""Berg's local search: Kass's snakes (eq. 9 to 11), all of a shape's at once, moving along the surface's normals."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.resampling import resized
from ..geometry.volume import Volume
from ..shapes.template import Template

REACHES = (0.26, 0.15, 0.09, 0.055)
"""How far the snakes look, coarse to fine, as shares of a structure's radius."""
OFFSETS = np.linspace(-1, 1, 15)
"""Where the edge energy is sampled along each normal, as shares of the reach."""
ALPHA, BETA = 1.0, 1.0
"""Eq. 10's elasticity and rigidity."""
BLURS = np.linspace(0.7, 0.2, 5)
"""Of the edge energy at each of Algorithm 1's h steps, as shares of the reach."""
SATURATION = 0.4
"""An edge with this share of the usual energy pulls half as hard as the strongest can."""
LEAST_REACH_VOXELS = 2
"""A shorter reach could not span an edge."""
MARGIN_REACHES = 2.5
"""Of scan kept round the start, in the longest reach, to leave the shape room to move."""
SHELL_SCALES, SHELL_STRIDE = [0.5, 0.8, 0.9, 1, 1.1, 1.2], 5
"""Grey is sampled on scaled copies of every nth point: the first is the core, the last two the surroundings."""
GREY_PERCENTILES = [3, 97]
"""Of those samples: the scan is clipped to them, so that extremes do not give the strongest edges."""
VOXELS_PER_REACH = 7
"""Of each level's view: one voxel for each step of `OFFSETS`."""
OWN_WEIGHT = 2
"""A point's weight in the local mean, where each neighbour has one."""
FIRST_EDGE_DECAY = 4
"""The slope passed on the way out, in usual edges, that weakens a later edge by a factor of e."""
STEP_DAMPING = 0.1
"""In units of pull: it keeps a point still where no edge is near."""


@dataclass(frozen=True)
class Rest:
    """Where snakes came to rest. Each array has a row per point of the shape."""

    points: np.ndarray
    normals: np.ndarray
    trust: np.ndarray
    """0 with no edge there, or outside the scan; towards 1 on a strong edge that has no rival."""
    slope: np.ndarray
    """The edge's strength in grey levels."""


@dataclass(frozen=True)
class Snakes:
    """A template's snakes on one scan."""

    template: Template
    scan: Volume
    reaches: np.ndarray
    """Millimetres, for each level of the search."""
    views: tuple[Volume, ...]
    """The scan round the shape, as coarse as suits each level."""
    brightness: float
    """-1 to 1: how much brighter the shape's core is than its surroundings."""
    average: sparse.csr_array
    """(p, p): a weighted mean of each point and its neighbours."""

    @classmethod
    def on(cls, scan: Volume, template: Template, mean: np.ndarray, pose: Pose) -> "Snakes":
        radius = np.sqrt(np.mean([mean[template.owner == one].var(0).sum() for one in np.unique(template.owner)]))
        reaches = np.maximum(np.multiply(REACHES, radius), LEAST_REACH_VOXELS * scan.spacing.min())
        points = pose.to_world(mean)
        part = scan.cropped(scan.window(points, MARGIN_REACHES * reaches[0]))
        part = part if part.voxels.size else scan
        centre = points.mean(0)
        shells = part.sample(centre + np.multiply.outer(SHELL_SCALES, points[::SHELL_STRIDE] - centre), 0)
        dark, bright = np.percentile(shells.astype(float), GREY_PERCENTILES).tolist()
        brightness = (np.median(shells[0].astype(float)) - np.median(shells[-2:])) / max(bright - dark, 1e-20)
        # Air, metal and bright fluid would otherwise give the strongest edges.
        part = part.with_voxels(part.voxels.astype(np.float32).clip(dark, bright))
        views = tuple(resized(part, np.maximum(reach / VOXELS_PER_REACH, part.spacing)) for reach in reaches)
        links = template.neighbours + OWN_WEIGHT * sparse.eye_array(len(mean))
        average = (sparse.diags_array(1 / links.sum(1)) @ links).tocsr()
        return cls(template, scan, reaches, views, float(np.clip(brightness, -1, 1)), average)

    def shown(self, points: np.ndarray, pose: Pose) -> np.ndarray:
        return self.scan.contains(pose.to_world(points)) & ~self.template.cut_cap

    def deformed(self, points: np.ndarray, pose: Pose, level: int, polarity: np.ndarray) -> Rest:
        """Algorithm 1's step 2, from `points` (p, 3) in the frame.

        `polarity` has 1 for each structure whose edge brightens outwards and -1 for each whose edge darkens.
        """
        normals, shown = Mesh(points, self.template.faces).normals, self.shown(points, pose)
        slope = self._sobel(points, normals, pose, level) * (polarity[self.template.owner] * shown)[:, None]
        slope = slope.clip(0)
        energy = slope**2  # eq. 11, negated
        usual = np.median(energy[shown].max(1)) + 1e-20 if shown.any() else 1.0
        if level == 0:  # from so far, the next bone is in sight: prefer the first edge met on the way out
            energy *= np.exp((slope - slope.cumsum(1)) / (FIRST_EDGE_DECAY * np.sqrt(usual)))
        pull = energy / (energy.max(1, keepdims=True) + SATURATION * usual)
        moves = np.zeros(len(points))
        for blur in BLURS:
            # The gradient of the blurred energy, over that energy: a step that needs no tuning to the scan's contrast.
            near = pull * np.exp(-0.5 * ((OFFSETS - moves[:, None]) / blur) ** 2)
            moves = self._stiffened(moves + (near @ OFFSETS - near.sum(1) * moves) / (near.sum(1) + STEP_DAMPING))
        rest = np.arange(len(points)), np.abs(OFFSETS - moves[:, None]).argmin(1)
        return Rest(points + (moves * self.reaches[level])[:, None] * normals, normals, pull[rest], slope[rest])

    def _sobel(self, points: np.ndarray, normals: np.ndarray, pose: Pose, level: int) -> np.ndarray:
        """(p, offsets): Sobel's operator turned to face the surface: a difference across it, smoothed along it."""
        step = OFFSETS[1] - OFFSETS[0]
        places = np.r_[-1 - step, OFFSETS, 1 + step] * self.reaches[level]
        lines = pose.to_world(points)[:, None] + places[:, None] * (normals @ pose.axes)[:, None]
        grey = self.average @ self.views[level].sample(lines)
        return grey[:, 2:] - grey[:, :-2]

    def _stiffened(self, moves: np.ndarray) -> np.ndarray:
        """Kass's implicit step for eq. 10. It acts on the moves, so that a snake at rest does not shrink.

        On closed contours it is diagonal in the Fourier basis. A registered mesh has none, and uses its Laplacian.
        """
        contours, stiff = self.template.contours, self.average @ moves
        if not len(contours):
            return self.average @ stiff
        bend = 2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(contours.shape[1]))
        spectrum = np.fft.rfft(moves[contours]) / (1 + ALPHA * bend + BETA * bend**2)
        stiff[contours] = np.fft.irfft(spectrum, contours.shape[1])
        return stiff
