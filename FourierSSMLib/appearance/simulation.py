"""CT as it would show a bone of a given shape, so that a model built without scans can still learn a search."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..geometry.mesh import Mesh
from ..geometry.volume import Volume
from ..shapes.template import Shape, Template
from .view import along_axis, resized

AIR, FAT, MUSCLE = -1000, -100, 50
VOXELS_ACROSS = 130


def simulate_ct(template: Template, shape: Shape, random: np.random.Generator) -> tuple[Volume, Volume]:
    """A scan in Hounsfield units and its labels, in the shape's own frame.

    Each structure becomes a bone: a dense shell, thick near a cut shaft and thin at the joint, round spongy bone. It
    lies in a limb of muscle and fat, and faces other bones across narrow gaps.
    """
    size = float(np.ptp(shape.points, axis=0).max())
    spacing = size / VOXELS_ACROSS
    grid = Volume.around(shape.points, spacing, 0.22 * size)
    points = _lids_drawn_out(template, shape.points, 0.4 * size)
    labels = template.labels(points, grid)
    depth = _depth(template, points, labels)
    axes = [grid.affine[2 - axis, 3] + spacing * np.arange(n, dtype=np.float32) for axis, n in enumerate(depth.shape)]
    where = list(np.meshgrid(*axes, indexing="ij", sparse=True))[::-1]

    def noise(length: float | np.ndarray) -> np.ndarray:
        return _smooth_noise(depth.shape, length / spacing, random)

    shaft = np.zeros_like(depth)
    for structure in np.unique(template.owner[template.lid]):
        end = shape.points[template.lid & (template.owner == structure)].mean(0)
        away = np.sqrt(sum((part - np.float32(centre)) ** 2 for part, centre in zip(where, end, strict=True)))
        shaft = np.maximum(shaft, (1 - away / np.float32(size * random.uniform(0.65, 0.9))).clip(0))
    blur = np.array([random.uniform(0.3, 1.1), *[random.uniform(0.3, 0.8)] * 2])
    # Outlines of bone are drawn at a low threshold, which the scanner's blur puts a little outside the dense shell.
    depth -= random.uniform(1, 2) * blur[1]
    neighbours = np.minimum(
        _neighbours(template, shape, where, size, random), -depth - random.uniform(2, 6) - noise(25)
    )
    bone = np.maximum(depth, neighbours)
    shell = (random.uniform(0.5, 1.3) + random.uniform(3, 8) * shaft**1.5) * np.exp(0.3 * noise(14))
    dense = random.uniform(250, 800) * np.exp(0.45 * noise(16)) + random.uniform(900, 1600) * np.sqrt(shaft)
    spongy = (random.uniform(10, 280) + random.uniform(40, 150) * noise(22) + 50 * noise(8)).clip(-90)
    spongy += (random.uniform(-80, 60) - spongy) * (1.8 * shaft).clip(0, 1)
    spongy += random.uniform(15, 70) * noise(np.array([random.uniform(2, 12), 1.5, 1.5]))  # trabeculae run lengthways
    spongy += (random.uniform(0, 200) + 120 * noise(20)).clip(0) * np.exp(-bone.clip(0) / random.uniform(2, 7))
    dense = np.maximum(dense, spongy)
    soft = FAT + (MUSCLE - FAT) * (0.5 + 2 * (noise(11) + random.uniform(-0.3, 0.9))).clip(0, 1)
    soft += (random.uniform(40, 110) - soft) * (random.uniform(0, 3) + bone + noise(15)).clip(0, 1)  # cartilage
    middle = shape.points.mean(0) + random.normal(0, 0.04 * size, 3) + [0, 0.08 * size, 0]
    off_axis = np.hypot(where[0] - np.float32(middle[0]), where[1] - np.float32(middle[1]))
    limb = np.maximum(size * random.uniform(0.42, 0.62) - off_axis, bone + 7).clip(0, 1)

    def share(below: np.ndarray) -> np.ndarray:
        return (0.5 + below / spacing).clip(0, 1)

    voxels = AIR + (soft - AIR) * limb
    voxels += (np.minimum(dense, 1900) - voxels) * share(bone)
    voxels += (spongy - dense.clip(None, 1900)) * share(bone - shell)
    scan = grid.with_voxels(ndimage.gaussian_filter(voxels.astype(np.float32), blur / spacing, truncate=2.5))
    scan = resized(scan, spacing * np.array([random.choice([1, 1.6, 2.7]), 1, 1]))
    grain = random.uniform(4, 25) * random.standard_normal(scan.voxels.shape, np.float32)
    return scan.with_voxels((scan.voxels + grain).astype(np.int16)), labels


def _lids_drawn_out(template: Template, points: np.ndarray, length: float) -> np.ndarray:
    """A cut bone goes on beyond its lid."""
    normals, points = Mesh(points, template.faces).normals, points.copy()
    for structure in np.unique(template.owner[template.lid]):
        lid = template.lid & (template.owner == structure)
        points[lid] += length * normals[lid].mean(0)
    return points


def _depth(template: Template, points: np.ndarray, labels: Volume) -> np.ndarray:
    """Millimetres below the nearest surface, negative outside; finer than the voxels where it matters."""
    inside, spacing = labels.voxels > 0, labels.spacing[0]
    coarse = inside[::2, ::2, ::2]
    depth = 2 * spacing * (ndimage.distance_transform_edt(coarse) - ndimage.distance_transform_edt(~coarse))
    depth = (depth - spacing * np.sign(depth)).astype(np.float32)
    for axis, size in enumerate(inside.shape):
        depth = along_axis(_interpolation(np.arange(size) / 2, depth.shape[axis]), depth, axis)
    near = np.argwhere(abs(depth) < 2.5 * spacing)
    places = labels.to_world(near)
    nearest = KDTree(points).query(places, eps=0.5)[1]
    exact = abs(np.einsum("ni,ni->n", points[nearest] - places, Mesh(points, template.faces).normals[nearest]))
    flat = ~template.lid[nearest] & (np.linalg.norm(points[nearest] - places, axis=1) < 5 * spacing)
    index = tuple(near[flat].T)
    depth[index] = np.where(inside[index], exact[flat], -exact[flat])
    return depth


def _neighbours(
    template: Template, shape: Shape, where: list[np.ndarray], size: float, random: np.random.Generator
) -> np.ndarray:
    """The depth within a few rounded bones that press against the shape, most of them far from any cut end."""
    ends = shape.points[template.lid]
    weights = KDTree(ends).query(shape.points)[0] ** 4 if len(ends) else np.ones(len(shape.points))
    normals = Mesh(shape.points, template.faces).normals
    contacts = [
        (point, random.uniform(0.06, 0.2, 3)) for point in random.choice(len(weights), 3, p=weights / weights.sum())
    ]
    depth = np.float32(-size)
    for point, radii in contacts:
        axes = Rotation.random(rng=random).as_matrix() / (size * radii[:, None])
        depth = np.maximum(depth, _ellipsoid(where, shape.points[point] + 0.05 * size * normals[point], axes))
    if len(ends):  # the next long bone, across the joint
        far = shape.points[weights > np.quantile(weights, 0.85)].mean(0)
        away = (far - ends.mean(0)) / np.linalg.norm(far - ends.mean(0))
        radii = size * random.uniform(0.25, 0.33) * np.eye(3)
        along = sum((part - np.float32(at)) * np.float32(by) for part, at, by in zip(where, far, away, strict=True))
        plateau = along - size * random.uniform(0.03, 0.08)
        depth = np.maximum(depth, np.minimum(_ellipsoid(where, far + 0.1 * size * away, np.linalg.inv(radii)), plateau))
    return np.asarray(depth)


def _ellipsoid(where: list[np.ndarray], centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    offsets = [part - np.float32(at) for part, at in zip(where, centre, strict=True)]
    squares = sum(sum(part * by for part, by in zip(offsets, row, strict=True)) ** 2 for row in axes.astype(np.float32))
    return (1 - np.sqrt(squares)) / np.float32(np.linalg.norm(axes, axis=1).mean())


def _interpolation(positions: np.ndarray, size: int) -> np.ndarray:
    return np.maximum(1 - abs(positions.clip(0, size - 1)[:, None] - np.arange(size)), 0)


def _smooth_noise(shape: tuple[int, ...], length: float | np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Of about unit variance, changing over `length` voxels."""
    lengths = np.broadcast_to(length, 3)
    voxels = random.standard_normal((shape / lengths).astype(int) + 2, np.float32) * np.float32(1.8)
    for axis, size in enumerate(shape):
        voxels = along_axis(_interpolation(np.arange(size) / lengths[axis], voxels.shape[axis]), voxels, axis)
    return voxels
