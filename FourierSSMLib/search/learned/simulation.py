"""CT as it would show a bone of a given shape, so that a model built without scans can still learn a search."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ...geometry.mesh import Mesh
from ...geometry.resampling import along_axis, resized
from ...geometry.volume import Volume
from ...shapes.template import Shape, Template

AIR, FAT, MUSCLE = -1000, -100, 50
"""Hounsfield units (HU) of what surrounds the bones."""
VOXELS_ACROSS = 130
"""Along the shape's size, its longest extent, so that a simulation costs the same for any bone."""

# The tissues. A pair is the range of a uniform draw; a grain is the length over which a smooth noise changes.
# Dense shell
SHELL_MM, SHAFT_SHELL_MM = (0.5, 1.3), (3, 8)  # thickness at the joint, and added at a cut shaft
SHELL_POWER = 1.5  # of nearness to the cut, so that the shell stays thin near the joint
SHELL_LOG_SPREAD, SHELL_GRAIN_MM = 0.3, 14  # the thickness varies from place to place
DENSE_HU, SHAFT_DENSE_HU = (250, 800), (900, 1600)  # at the joint, and added at a cut shaft
DENSE_LOG_SPREAD, DENSE_GRAIN_MM = 0.45, 16  # and so does the density
DENSEST_HU = 1900  # the cap on both together

# Spongy bone
SPONGY_HU, LEAST_SPONGY_HU = (10, 280), -90  # its mean, and a floor near fat
PATCH_HU, PATCH_GRAIN_MM = (40, 150), 22  # broad variation
MOTTLE_HU, MOTTLE_GRAIN_MM = 50, 8  # finer variation
MARROW_HU, MARROW_GAIN = (-80, 60), 1.8  # marrow takes over at this multiple of nearness to the cut
TRABECULA_HU = (15, 70)  # the finest texture
TRABECULA_LENGTH_MM, TRABECULA_WIDTH_MM = (2, 12), 1.5  # its grain along z, and across
SUBCORTICAL_HU, SUBCORTICAL_DEPTH_MM = (0, 200), (2, 7)  # denser bone that fades away below the surface
SUBCORTICAL_SPREAD_HU, SUBCORTICAL_GRAIN_MM = 120, 20  # its variation

# Soft tissue
MUSCLE_BIAS = (-0.3, 0.9)  # in the noise's standard deviations: more gives more muscle and less fat
MUSCLE_SHARPNESS, MUSCLE_GRAIN_MM = 2, 11  # how abruptly and how often the two alternate
CARTILAGE_HU, CARTILAGE_MM, CARTILAGE_GRAIN_MM = (40, 110), (0, 3), 15  # the coat on every bone
LEAST_COVER_MM = 7  # between any bone and the air
JOINT_GAP_MM, JOINT_GAP_GRAIN_MM = (2, 6), 25  # between the shape and other bones

# The layout, in shares of the shape's size
MARGIN, SHAFT_EXTENSION = 0.22, 0.4  # of scan round the shape, and of shaft drawn out to leave the scan
SHAFT_REACH = (0.65, 0.9)  # from a cut end, over which shaft turns into joint
LIMB_RADIUS, LIMB_SPREAD, LIMB_BEHIND = (0.42, 0.62), 0.04, 0.08  # its axis strays, and lies towards +y
CONTACT_RADII, CONTACT_OFFSET = (0.06, 0.2), 0.05  # small neighbouring bones, centred just outside the shape
NEXT_BONE_RADIUS, NEXT_BONE_OFFSET = (0.25, 0.33), 0.1  # the long bone across the joint
PLATEAU_OFFSET = (0.03, 0.08)  # from the joint's middle to that bone's flat face

# The neighbouring bones' places
CONTACTS, CONTACT_POWER = 3, 4  # how many, drawn by this power of the distance from a cut end
JOINT_QUANTILE = 0.85  # of that distance: the points beyond it are the joint

# The scanner
SLICE_BLUR_MM, PIXEL_BLUR_MM = (0.3, 1.1), (0.3, 0.8)  # standard deviations along z, and across
BLUR_REACH = 2.5  # standard deviations of the kernel that are kept, for speed
OUTLINE_BLURS = (1, 2)  # how far a drawn outline lies outside the shell, in pixel blurs
SLICE_VOXELS = [1, 1.6, 2.7]  # the slice thicknesses to choose from
NOISE_HU = (4, 25)  # standard deviation in each voxel

# The numerics
EXACT_BAND_VOXELS, EXACT_REACH_VOXELS = 2.5, 5  # depth is refined this near the surface and one of its points
SEARCH_SLACK = 0.5  # the share by which a match may be farther than the nearest, for speed
NOISE_GAIN = 1.8  # a factor that restores the variance lost in interpolation


def simulate_ct(template: Template, shape: Shape, random: np.random.Generator) -> tuple[Volume, Volume]:
    """A scan in Hounsfield units and its labels, in the shape's own frame.

    Each structure becomes a bone: a dense shell, thick near a cut shaft and thin at the joint, round spongy bone. It
    lies in a limb of muscle and fat, and faces other bones across narrow gaps.
    """
    size = float(np.ptp(shape.points, axis=0).max())
    spacing = size / VOXELS_ACROSS
    grid = Volume.around(shape.points, spacing, MARGIN * size)
    points = _cut_caps_drawn_out(template, shape.points, SHAFT_EXTENSION * size)
    labels = template.labels(points, grid)
    depth = _depth(template, points, labels)
    axes = [grid.affine[2 - axis, 3] + spacing * np.arange(n, dtype=np.float32) for axis, n in enumerate(depth.shape)]
    where = list(np.meshgrid(*axes, indexing="ij", sparse=True))[::-1]

    def noise(length: float | np.ndarray) -> np.ndarray:
        return _smooth_noise(depth.shape, length / spacing, random)

    shaft = np.zeros_like(depth)
    for structure in np.unique(template.owner[template.cut_cap]):
        end = shape.points[template.cut_cap & (template.owner == structure)].mean(0)
        away = np.sqrt(sum((part - np.float32(centre)) ** 2 for part, centre in zip(where, end, strict=True)))
        shaft = np.maximum(shaft, (1 - away / np.float32(size * random.uniform(*SHAFT_REACH))).clip(0))
    blur = np.array([random.uniform(*SLICE_BLUR_MM), *[random.uniform(*PIXEL_BLUR_MM)] * 2])
    # Outlines of bone are drawn at a low threshold, which the scanner's blur puts a little outside the dense shell.
    depth -= random.uniform(*OUTLINE_BLURS) * blur[1]
    neighbours = np.minimum(
        _neighbours(template, shape, where, size, random),
        -depth - random.uniform(*JOINT_GAP_MM) - noise(JOINT_GAP_GRAIN_MM),
    )
    bone = np.maximum(depth, neighbours)
    shell = (random.uniform(*SHELL_MM) + random.uniform(*SHAFT_SHELL_MM) * shaft**SHELL_POWER) * np.exp(
        SHELL_LOG_SPREAD * noise(SHELL_GRAIN_MM)
    )
    dense = random.uniform(*DENSE_HU) * np.exp(DENSE_LOG_SPREAD * noise(DENSE_GRAIN_MM)) + random.uniform(
        *SHAFT_DENSE_HU
    ) * np.sqrt(shaft)
    spongy = (
        random.uniform(*SPONGY_HU)
        + random.uniform(*PATCH_HU) * noise(PATCH_GRAIN_MM)
        + MOTTLE_HU * noise(MOTTLE_GRAIN_MM)
    ).clip(LEAST_SPONGY_HU)
    spongy += (random.uniform(*MARROW_HU) - spongy) * (MARROW_GAIN * shaft).clip(0, 1)
    spongy += random.uniform(*TRABECULA_HU) * noise(
        np.array([random.uniform(*TRABECULA_LENGTH_MM), TRABECULA_WIDTH_MM, TRABECULA_WIDTH_MM])
    )  # trabeculae run lengthways
    spongy += (random.uniform(*SUBCORTICAL_HU) + SUBCORTICAL_SPREAD_HU * noise(SUBCORTICAL_GRAIN_MM)).clip(0) * np.exp(
        -bone.clip(0) / random.uniform(*SUBCORTICAL_DEPTH_MM)
    )
    dense = np.maximum(dense, spongy)
    soft = FAT + (MUSCLE - FAT) * (
        0.5 + MUSCLE_SHARPNESS * (noise(MUSCLE_GRAIN_MM) + random.uniform(*MUSCLE_BIAS))
    ).clip(0, 1)
    soft += (random.uniform(*CARTILAGE_HU) - soft) * (
        random.uniform(*CARTILAGE_MM) + bone + noise(CARTILAGE_GRAIN_MM)
    ).clip(0, 1)  # cartilage
    middle = shape.points.mean(0) + random.normal(0, LIMB_SPREAD * size, 3) + [0, LIMB_BEHIND * size, 0]
    off_axis = np.hypot(where[0] - np.float32(middle[0]), where[1] - np.float32(middle[1]))
    limb = np.maximum(size * random.uniform(*LIMB_RADIUS) - off_axis, bone + LEAST_COVER_MM).clip(0, 1)

    def share(below: np.ndarray) -> np.ndarray:
        return (0.5 + below / spacing).clip(0, 1)

    voxels = AIR + (soft - AIR) * limb
    voxels += (np.minimum(dense, DENSEST_HU) - voxels) * share(bone)
    voxels += (spongy - dense.clip(None, DENSEST_HU)) * share(bone - shell)
    scan = grid.with_voxels(ndimage.gaussian_filter(voxels.astype(np.float32), blur / spacing, truncate=BLUR_REACH))
    scan = resized(scan, spacing * np.array([random.choice(SLICE_VOXELS), 1, 1]))
    grain = random.uniform(*NOISE_HU) * random.standard_normal(scan.voxels.shape, np.float32)
    return scan.with_voxels((scan.voxels + grain).astype(np.int16)), labels


def _cut_caps_drawn_out(template: Template, points: np.ndarray, length: float) -> np.ndarray:
    """A cut bone goes on beyond its cut cap."""
    normals, points = Mesh(points, template.faces).normals, points.copy()
    for structure in np.unique(template.owner[template.cut_cap]):
        cut_cap = template.cut_cap & (template.owner == structure)
        points[cut_cap] += length * normals[cut_cap].mean(0)
    return points


def _depth(template: Template, points: np.ndarray, labels: Volume) -> np.ndarray:
    """Millimetres below the nearest surface, negative outside; finer than the voxels where it matters."""
    inside, spacing = labels.voxels > 0, labels.spacing[0]
    coarse = inside[::2, ::2, ::2]
    depth = 2 * spacing * (ndimage.distance_transform_edt(coarse) - ndimage.distance_transform_edt(~coarse))
    depth = (depth - spacing * np.sign(depth)).astype(np.float32)
    for axis, size in enumerate(inside.shape):
        depth = along_axis(_interpolation(np.arange(size) / 2, depth.shape[axis]), depth, axis)
    near = np.argwhere(abs(depth) < EXACT_BAND_VOXELS * spacing)
    places = labels.to_world(near)
    nearest = KDTree(points).query(places, eps=SEARCH_SLACK)[1]
    exact = abs(np.einsum("ni,ni->n", points[nearest] - places, Mesh(points, template.faces).normals[nearest]))
    flat = ~template.cut_cap[nearest] & (
        np.linalg.norm(points[nearest] - places, axis=1) < EXACT_REACH_VOXELS * spacing
    )
    index = tuple(near[flat].T)
    depth[index] = np.where(inside[index], exact[flat], -exact[flat])
    return depth


def _neighbours(
    template: Template, shape: Shape, where: list[np.ndarray], size: float, random: np.random.Generator
) -> np.ndarray:
    """The depth within a few rounded bones that press against the shape, most of them far from any cut end."""
    ends = shape.points[template.cut_cap]
    weights = KDTree(ends).query(shape.points)[0] ** CONTACT_POWER if len(ends) else np.ones(len(shape.points))
    normals = Mesh(shape.points, template.faces).normals
    contacts = [
        (point, random.uniform(*CONTACT_RADII, 3))
        for point in random.choice(len(weights), CONTACTS, p=weights / weights.sum())
    ]
    depth = np.float32(-size)
    for point, radii in contacts:
        axes = Rotation.random(rng=random).as_matrix() / (size * radii[:, None])
        depth = np.maximum(depth, _ellipsoid(where, shape.points[point] + CONTACT_OFFSET * size * normals[point], axes))
    if len(ends):  # the next long bone, across the joint
        far = shape.points[weights > np.quantile(weights, JOINT_QUANTILE)].mean(0)
        away = (far - ends.mean(0)) / np.linalg.norm(far - ends.mean(0))
        radii = size * random.uniform(*NEXT_BONE_RADIUS) * np.eye(3)
        along = sum((part - np.float32(at)) * np.float32(by) for part, at, by in zip(where, far, away, strict=True))
        plateau = along - size * random.uniform(*PLATEAU_OFFSET)
        depth = np.maximum(
            depth, np.minimum(_ellipsoid(where, far + NEXT_BONE_OFFSET * size * away, np.linalg.inv(radii)), plateau)
        )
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
    voxels = random.standard_normal((shape / lengths).astype(int) + 2, np.float32) * np.float32(NOISE_GAIN)
    for axis, size in enumerate(shape):
        voxels = along_axis(_interpolation(np.arange(size) / lengths[axis], voxels.shape[axis]), voxels, axis)
    return voxels
