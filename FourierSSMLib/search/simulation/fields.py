"""Values that vary over a grid: smooth noise, and depths below surfaces."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from ...anatomy.surroundings import Rod
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.resampling import interpolated
from ...geometry.volume import Volume

NOISE_GAIN = 1.8
"""Restores the variance that is lost in interpolation."""
ROD_REACH_MM = 14.0
"""Farther than this outside a rod, the depth is not worked out."""
EXACT_BAND_VOXELS, EXACT_REACH_VOXELS = 2.2, 6
"""A depth is refined this near the surface, and this near one of its points."""
SEARCH_SLACK = 0.5
"""The share by which a match may be farther than the nearest, for speed."""

Range = tuple[float, float]


@dataclass(frozen=True)
class Noise:
    """Random numbers for one grid."""

    grid: Volume
    random: np.random.Generator

    def level(self, bounds: Range) -> float:
        return float(self.random.uniform(*bounds))

    def field(self, grain: ArrayLike) -> np.ndarray:
        """Of about unit variance. It changes over `grain` mm, or over one such length for each array axis."""
        steps = np.asarray(grain) / self.grid.spacing
        affine = self.grid.affine * np.r_[steps, 1]
        affine[:3, 3] -= affine[:3, :3] @ self.random.random(3)
        knots = self.random.standard_normal((self.grid.voxels.shape / steps).astype(int) + 3, np.float32)
        return interpolated(Volume(NOISE_GAIN * knots, affine), self.grid).voxels

    def sheets(self, grain: ArrayLike, width: float) -> np.ndarray:
        """From 0 to 1 on thin, winding sheets about `grain` mm apart. `width` is in standard deviations of a field."""
        return (1 - abs(self.field(grain)) / width).clip(0)


def rod_depth(rods: Iterable[Rod], grid: Volume, places: np.ndarray, pose: Pose) -> np.ndarray:
    """Millimetres within their union. `places` (3, ...) are the grid's voxels in the frame."""
    depth = np.full(grid.voxels.shape, -ROD_REACH_MM, np.float32)
    for rod in rods:
        reach = np.linalg.norm((rod.radii.max() + ROD_REACH_MM) * rod.stretch[:, None] * pose.axes, axis=0)
        ends = pose.to_world(np.array([rod.start, rod.end]))
        window = grid.window(np.r_[ends - reach, ends + reach], 0)
        depth[window] = np.maximum(depth[window], rod.depth(places[:, *window]))
    return depth


def surface_depth(mesh: Mesh, is_flat_end: np.ndarray, inside: Volume) -> np.ndarray:
    """Millimetres below a surface, negative outside; finer than the voxels of its mask where that matters."""
    coarse = Volume(inside.voxels[::2, ::2, ::2], inside.affine * [2, 2, 2, 1])
    within, without = (ndimage.distance_transform_edt(one, coarse.spacing) for one in (coarse.voxels, ~coarse.voxels))
    voxel = float(np.cbrt(inside.voxel_volume))
    depth = interpolated(coarse.with_voxels(within - without - voxel * np.sign(within - without)), inside).voxels
    near = np.argwhere(abs(depth) < EXACT_BAND_VOXELS * voxel)
    places = inside.to_world(near)
    gaps, nearest = KDTree(mesh.points).query(places, eps=SEARCH_SLACK)
    exact = abs(np.einsum("ni,ni->n", mesh.points[nearest] - places, mesh.normals[nearest]))
    usable = ~is_flat_end[nearest] & (gaps < EXACT_REACH_VOXELS * voxel)
    index = tuple(near[usable].T)
    depth[index] = np.where(inside.voxels[index], exact[usable], -exact[usable])
    return depth
