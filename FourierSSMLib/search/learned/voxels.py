"""The last pass: a network decides each voxel near the fitted surfaces.

Surfaces cannot follow every nook of a label, meet their neighbours exactly, or leave a slice out. Voxels can.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...core.parallel import MOST_THREADS, on_spare_cores
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.resampling import coarser_grid, resized
from ...geometry.volume import Volume
from .examples import varied_axes
from .network import Batch, Network, train_network
from .patches import Patch, lattice, surface_axes, upright
from .point_features import PointFeatures
from .pyramid import Pyramid, as_bytes, gather, placed

HIDDEN = (160, 48)
DRAW_VOXELS = 1000
"""Samples from each band at a time: few enough that a batch mixes many scans."""
SIZE_DISCOUNT = 0.3
"""A voxel's chance of being drawn falls as this power of the number round its body."""
VOXELS_AT_ONCE = 1500
FINEST_VOXEL = 0.5
"""In cubes of the resolution. Voxels any smaller are decided on a coarser grid, since they add only time."""


def band_grid(pyramid: Pyramid, places: np.ndarray, resolution: float) -> Volume:
    """The grid on which voxels are decided, with room for a band round some LPS places."""
    grid = pyramid.scan.cropped(pyramid.scan.window(places, (pyramid.encoding.band + 1) * resolution))
    return (
        resized(grid, np.maximum(grid.spacing, resolution))
        if grid.voxel_volume < FINEST_VOXEL * resolution**3
        else grid
    )


def first_grid(pyramid: Pyramid, grid: Volume, resolution: float) -> Volume:
    """Where the first pass looks, within a `band_grid`."""
    step = pyramid.encoding.first_step
    return coarser_grid(grid, step * resolution) if step and pyramid.slices.allows_shortcuts else grid


def _differs_within(labels: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Whether a window of this size round each voxel holds two labels."""
    low, high = labels.copy(), labels.copy()
    for axis, width in enumerate(size.tolist()):
        for extreme, own in ((np.minimum, low), (np.maximum, high)):
            lines = np.moveaxis(own, axis, 0)
            was = lines.copy("K")
            for shift in range(1, width // 2 + 1):
                extreme(lines[shift:], was[:-shift], out=lines[shift:])
                extreme(lines[:-shift], was[shift:], out=lines[:-shift])
    return low != high


@dataclass(frozen=True)
class Band:
    """The voxels near a fit's surfaces, and what the fit says about them."""

    pyramid: Pyramid
    pose: Pose
    grid: Volume
    painted: Volume
    """The labels so far, on the grid or a coarser one: its voxels are the ones in question."""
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
    planes: np.ndarray
    """(p, 4, s): for each point, the tangent plane of each shell where it is nearest, as a normal and a distance."""

    @classmethod
    def round(
        cls,
        pyramid: Pyramid,
        point_features: PointFeatures,
        points: np.ndarray,
        pose: Pose,
        resolution: float,
        grid: Volume,
        painted: Volume,
        among: np.ndarray | bool = True,
    ) -> "Band":
        """Round the edges of `painted`, and only `among` some of its voxels."""
        template, width, labels = point_features.template, pyramid.encoding.band, painted.voxels
        size = 2 * np.maximum(1, np.round(width * resolution / painted.spacing).astype(int)) + 1
        near = _differs_within(labels, np.where(np.arange(3) == grid.thick_axis, 1, size))
        if grid.thick_axis is not None:
            near |= _differs_within(labels, np.where(np.arange(3) == grid.thick_axis, 3, 1))
        near &= among
        flat_index = np.flatnonzero(near)
        positions = pose.to_frame(painted.to_world(np.stack(np.unravel_index(flat_index, near.shape), 1)))
        axes = surface_axes(Mesh(points, template.faces).normals, pyramid, pose)
        candidates = pyramid.slices.deciding_points(axes[:, 0], upright(pyramid, pose))
        tree, parts = KDTree(points[candidates], balanced_tree=False), np.array_split(positions, MOST_THREADS)
        nearest = candidates[np.concatenate(on_spare_cores(lambda part: tree.query(part, eps=0.5)[1], parts))]
        kept = ~template.cut_cap[nearest]
        for structure in np.unique(template.owner[template.cut_cap]) if pyramid.encoding.stops_at_caps else ():
            kept &= (template.owner[nearest] != structure) | template.short_of_cut_caps(
                points, structure, positions[:, 2]
            )
        tangents = np.c_[axes[:, 0], np.einsum("pi,pi->p", points, axes[:, 0])].astype(np.float32)
        planes = np.ascontiguousarray(tangents[point_features.opposite].swapaxes(1, 2))
        return cls(
            pyramid, pose, grid, painted, (), flat_index[kept], positions[kept], nearest[kept], points, axes, planes
        )

    @property
    def is_coarse(self) -> bool:
        return self.painted.voxels.shape != self.grid.voxels.shape

    @cached_property
    def mask(self) -> Volume:
        mask = np.zeros(self.painted.voxels.shape, np.uint8)
        mask.reshape(-1)[self.flat_index] = 1
        return self.painted.with_voxels(mask)

    def first(self, structures: int) -> "Band":
        """This band, told only where the fit is."""
        masks = ((self.painted.voxels == label + 1) * np.uint8(255) for label in range(structures))
        smooth = np.where(np.arange(3) == self.grid.thick_axis, 1, self.pyramid.encoding.label_window)
        shares = (self.painted.with_voxels(ndimage.uniform_filter(mask, smooth)) for mask in masks)
        return replace(self, shares=tuple(shares))

    def only(self, kept: np.ndarray) -> "Band":
        """The voxels whose nearest point is among those `kept`, (p,) booleans."""
        rows = kept[self.nearest]
        return replace(
            self, flat_index=self.flat_index[rows], positions=self.positions[rows], nearest=self.nearest[rows]
        )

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
        """The numbers draw the pattern, which the model keeps: dense along the normal, and sparser further out."""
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
        self,
        band: Band,
        point_features: PointFeatures,
        rows: np.ndarray | slice,
        random: np.random.Generator | None = None,
    ) -> np.ndarray:
        """For some of a band's voxels; with `random`, as they might be in another scan."""
        positions, nearest, pyramid = band.positions[rows], band.nearest[rows], band.pyramid
        axes, planes = band.axes.take(nearest, 0), band.planes.take(nearest, 0)
        depths = sum(planes[:, axis] * positions[:, [axis]] for axis in range(3)) - planes[:, 3]
        origins, codes = band.pose.to_world(positions), point_features.codes_of(nearest, random)
        facts = [pyramid.encoding.codes.depths(depths, self.resolution), codes]
        facts.append(pyramid.click_features(origins, band.pose.turned(axes[:, 0]), random))
        places = placed(
            origins, band.pose.turned(axes if random is None else varied_axes(axes, pyramid.slices, random))
        )
        facts.append(gather(band.shares, places, self.cross) * np.float32(1 / pyramid.encoding.codes.label_unit))
        return self.patch.features(pyramid, places, random, *facts)


@dataclass(frozen=True)
class VoxelClassifier:
    window: Window
    network: Network

    def probabilities(self, band: Band, point_features: PointFeatures) -> np.ndarray:
        """(n, s + 1) for the band's voxels: background, then each structure."""
        chunks = (slice(start, start + VOXELS_AT_ONCE) for start in range(0, len(band.nearest), VOXELS_AT_ONCE))
        parts = on_spare_cores(
            lambda rows: self.network.probabilities(self.window.features(band, point_features, rows)), chunks
        )
        return np.vstack([np.empty((0, len(band.shares) + 1), np.float32), *parts])


@dataclass(frozen=True)
class Lesson:
    """A band round a fit of a training scan, with its voxels' true labels and the window to see them through."""

    band: Band
    truth: np.ndarray
    window: Window


def train_classifier(
    lessons: Sequence[Lesson],
    point_features: PointFeatures,
    samples: int,
    random: np.random.Generator,
    start: Network | None = None,
) -> Network:
    body_of = np.take(point_features.template.bodies, point_features.template.owner)
    owners = [body_of[lesson.band.nearest] for lesson in lessons]
    # A small body gets more than its share of the samples.
    odds = [np.cumsum(np.bincount(owner).clip(1)[owner] ** -SIZE_DISCOUNT) for owner in owners]

    def draw(number: int) -> Batch:
        lesson, own = lessons[number], odds[number]
        rows = own.searchsorted(random.uniform(0, own[-1], DRAW_VOXELS)) if len(own) else np.zeros(0, int)
        return lesson.window.features(lesson.band, point_features, rows, random), lesson.truth[rows]

    classes = len(point_features.template.structures) + 1
    return train_network(draw, len(lessons), samples, HIDDEN, random, classes, start)
