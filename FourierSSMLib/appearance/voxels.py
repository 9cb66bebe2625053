"""The last pass: a network decides each voxel near the fitted surfaces.

Surfaces cannot follow every nook of a label, meet their neighbours exactly, or leave a slice out. Voxels can.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from .examples import random_stretch
from .network import Batch, Network, train_network
from .patches import PLAIN_TONES, Patch, lattice, random_tones, surface_axes, upright
from .places import Places
from .view import View, gather, resized

BAND = 2.5
"""How far from a surface voxels are in question, in units of the model's resolution."""
HIDDEN = (128, 64)
DRAW_VOXELS = 500
ORIENTED = True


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

    def features(
        self, patch: Patch, places: Places, rows: np.ndarray | slice, random: np.random.Generator | None = None
    ) -> np.ndarray:
        """For some of the voxels; with `random`, as they might be in another scan."""
        positions, nearest = self.positions[rows], self.nearest[rows]
        axes, shells = self.axes[nearest], places.opposite[nearest]
        step = float(np.linalg.norm(patch.offsets[0], axis=1).max()) / 4
        depths = np.einsum("nsi,nsi->ns", positions[:, None] - self.points[shells], self.axes[shells, 0])
        facts = [2 * np.tanh(depths / (2 * step)), places.codes[nearest], np.full((len(axes), 1), self.view.trimmed)]
        if not ORIENTED:
            facts.append(2 * axes[:, 0])
            up = upright(self.view, self.pose)
            axes = surface_axes(np.eye(3)[[abs(up).argmin()]], self.view, self.pose)[0]
            axes[0] = np.cross(axes[1], up)
            axes[2] = up
        tones = PLAIN_TONES
        if random is not None:
            axes, tones = axes @ random_stretch(random, self.view.separate_slices), random_tones(random)
            if ORIENTED:
                axes[:, 1] *= random.choice([-1, 1])
        origins, axes = self.pose.to_world(positions), axes @ self.pose.axes
        across = abs(patch.offsets[1][:, 2]).max()
        cross = np.vstack([np.zeros((1, 3)), *(sign * np.diag([3 * step, 3 * step, across]) for sign in (1, -1))])
        facts += [gather(share, origins, axes, cross) * np.float32(1 / 128) for share in self.shares]
        return patch.features(self.view, origins, axes, tones, *facts)


@dataclass(frozen=True)
class VoxelPass:
    patch: Patch
    networks: tuple[Network, ...]

    def probabilities(self, band: Band, places: Places) -> np.ndarray:
        """(n, s + 1) for the band's voxels: background, then each structure."""
        parts = [np.empty((0, len(band.shares) + 1), np.float32)]
        for start in range(0, len(band.nearest), 4096):
            features = band.features(self.patch, places, slice(start, start + 4096))
            parts.append(np.mean([network.probabilities(features) for network in self.networks], 0))
        return np.vstack(parts)


def voxel_patch(resolution: float, thickness: float) -> Patch:
    across = max(0.8 * thickness, 1.2 * resolution)
    steps = np.array([-1, 0, 1]) * resolution
    if ORIENTED:
        fine = lattice(np.array([-4, -3, -2, -1.3, -0.6, 0, 0.6, 1.3, 2, 3, 4]) * resolution, 1.2 * steps, [0])
        fine = np.vstack([fine, lattice(np.linspace(-3, 3, 7) * resolution, [0], [-across, across])])
    else:
        near = np.array([-3, -1.8, -0.8, 0, 0.8, 1.8, 3]) * resolution
        fine = np.vstack([lattice(near, near, [0]), lattice(1.2 * steps, 1.2 * steps, [-across, across])])
    wide = np.array([-6, -3, 0, 3, 6]) * resolution
    far = max(across, 3 * resolution)
    middle = np.vstack([lattice(wide, wide, [0]), lattice(3.5 * steps, 3.5 * steps, [-far, far])])
    return Patch((fine, middle, lattice(2.2 * wide, 2.2 * wide, [0])))


def train_voxels(
    bands: Sequence[tuple[Band, np.ndarray]], places: Places, patch: Patch, samples: int, random: np.random.Generator
) -> Network:
    """From bands round fits of the training scans, each with its voxels' true labels."""

    def draw(number: int) -> Batch:
        band, truth = bands[number]
        rows = random.integers(len(truth), size=DRAW_VOXELS)
        return band.features(patch, places, rows, random), truth[rows]

    return train_network(draw, len(bands), samples, HIDDEN, random, len(places.template.structures) + 1)
