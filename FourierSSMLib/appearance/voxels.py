"""The last pass: a network decides each voxel near the fitted surfaces.

Surfaces cannot follow every nook of a label, meet their neighbours exactly, or leave a slice out. Voxels can.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from .examples import varied_axes
from .network import Batch, Network, train_network
from .patches import Patch, lattice, surface_axes, upright
from .places import Places
from .view import View, as_bytes, gather, resized

BAND = 2.5
"""How far from a surface voxels are in question, in units of the model's resolution."""
HIDDEN = (160, 48)
DRAW_VOXELS = 800


@dataclass(frozen=True)
class Band:
    """The voxels near a fit's surfaces, and what the fit says about them."""

    view: View
    pose: Pose
    painted: Volume
    """The fit's own labels, on the grid where voxels are decided."""
    shares: tuple[Volume, ...]
    """For each structure, how much of each voxel's neighbourhood it holds, as bytes."""
    flat_index: np.ndarray
    positions: np.ndarray
    """(n, 3) in the frame."""
    nearest: np.ndarray
    """(n,) the nearest point of the fit."""
    points: np.ndarray
    axes: np.ndarray
    """(p, 3, 3) at the fit's points."""

    @classmethod
    def round(cls, view: View, places: Places, points: np.ndarray, pose: Pose, resolution: float) -> "Band":
        template, world = places.template, pose.to_world(points)
        grid = view.scan.cropped(view.scan.window(world, (BAND + 1) * resolution))
        if grid.voxel_volume < 0.5 * resolution**3:
            grid = resized(grid, np.maximum(grid.spacing, resolution))
        painted = template.labels(world, grid)
        size = 2 * np.maximum(1, np.round(BAND * resolution / grid.spacing).astype(int)) + 1
        in_plane = np.where(np.arange(3) == grid.thick_axis, 1, size)
        near = ndimage.maximum_filter(painted.voxels, in_plane) != ndimage.minimum_filter(painted.voxels, in_plane)
        if grid.thick_axis is not None:
            across = np.where(np.arange(3) == grid.thick_axis, 3, 1)
            near |= ndimage.maximum_filter(painted.voxels, across) != ndimage.minimum_filter(painted.voxels, across)
        flat_index = np.flatnonzero(near)
        positions = pose.to_frame(grid.to_world(np.stack(np.unravel_index(flat_index, near.shape), 1)))
        axes = surface_axes(Mesh(points, template.faces).normals, view, pose)
        candidates = np.arange(len(points))
        if view.separate_slices:  # a voxel is judged by the contour on its own slice, not by the stack's end
            candidates = np.flatnonzero(abs(axes[:, 0] @ upright(view, pose)) < 0.5)
        nearest = candidates[KDTree(points[candidates], balanced_tree=False).query(positions, eps=0.5)[1]]
        kept = ~template.lid[nearest]
        masks = ((painted.voxels == label + 1) * np.uint8(255) for label in range(len(template.structures)))
        smooth = np.where(np.arange(3) == grid.thick_axis, 1, 3)
        shares = tuple(grid.with_voxels(ndimage.uniform_filter(mask, smooth)) for mask in masks)
        return cls(view, pose, painted, shares, flat_index[kept], positions[kept], nearest[kept], points, axes)

    def after(self, maps: Sequence[Volume]) -> "Band":
        """This band, told what an earlier pass thought: the probability of background, then of each structure."""
        return replace(self, shares=tuple(as_bytes(one.with_voxels(255 * one.voxels + 0.4)) for one in maps[1:]))


@dataclass(frozen=True)
class Window:
    """What one network sees round a voxel, along axes that turn with the nearest surface."""

    resolution: float
    patch: Patch
    cross: np.ndarray
    """(k, 3) the offsets at which it sees the labels so far."""

    @classmethod
    def sized(cls, resolution: float, thickness: float) -> "Window":
        across = max(0.8 * thickness / resolution, 1.2)
        far, three, wide = max(across, 3), np.array([-1, 0, 1]), np.array([-6, -3, 0, 3, 6])
        fine = lattice([-4, -3, -2, -1.3, -0.6, 0, 0.6, 1.3, 2, 3, 4], 1.2 * three, [0])
        fine = np.vstack([fine, lattice(np.linspace(-3, 3, 7), [0], [-across, across])])
        beside = lattice(np.linspace(-4, 4, 5), [-5, -2.8, 2.8, 5], [0])
        fine = np.vstack([fine, beside, lattice([-8, -6.5, -5, 5, 6.5, 8], [-1, 1], [0])])
        middle = np.vstack([lattice(wide, wide, [0]), lattice(3.5 * three, 3.5 * three, [-far, far])])
        patch = Patch(tuple(part * resolution for part in (fine, middle, lattice(2.2 * wide, 2.2 * wide, [0]))))
        arms = np.vstack([np.diag([2, 2, across]), np.diag([6, 6, 0])[:2]])
        return cls(resolution, patch, np.vstack([np.zeros((1, 3)), arms, -arms]) * resolution)

    def features(
        self, band: Band, places: Places, rows: np.ndarray | slice, random: np.random.Generator | None = None
    ) -> np.ndarray:
        """For some of a band's voxels; with `random`, as they might be in another scan."""
        positions, nearest, view = band.positions[rows], band.nearest[rows], band.view
        axes, shells = band.axes[nearest], places.opposite[nearest]
        depths = np.einsum("nsi,nsi->ns", positions[:, None] - band.points[shells], band.axes[shells, 0])
        origins, codes = band.pose.to_world(positions), places.codes_of(nearest, random)
        facts = [2 * np.tanh(depths / (2 * self.resolution)), codes]
        facts.append(view.click_features(origins, axes[:, 0] @ band.pose.axes, random))
        axes = (axes if random is None else varied_axes(axes, view.separate_slices, random)) @ band.pose.axes
        facts += [gather(share, origins, axes, self.cross) * np.float32(1 / 128) for share in band.shares]
        return self.patch.features(view, origins, axes, random, *facts)


@dataclass(frozen=True)
class VoxelJudge:
    window: Window
    network: Network

    def probabilities(self, band: Band, places: Places) -> np.ndarray:
        """(n, s + 1) for the band's voxels: background, then each structure."""
        chunks = (slice(start, start + 4096) for start in range(0, len(band.nearest), 4096))
        parts = [self.network.probabilities(self.window.features(band, places, rows)) for rows in chunks]
        return np.vstack([np.empty((0, len(band.shares) + 1), np.float32), *parts])


def train_judge(
    bands: Sequence[tuple[Band, np.ndarray]], places: Places, window: Window, samples: int, random: np.random.Generator
) -> VoxelJudge:
    """From bands round fits of the training scans, each with its voxels' true labels."""

    def draw(number: int) -> Batch:
        band, truth = bands[number]
        rows = random.integers(max(len(truth), 1), size=DRAW_VOXELS if len(truth) else 0)
        return window.features(band, places, rows, random), truth[rows]

    classes = len(places.template.structures) + 1
    return VoxelJudge(window, train_network(draw, len(bands), samples, HIDDEN, random, classes))
