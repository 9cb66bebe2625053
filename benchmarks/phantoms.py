"""Geometric solids whose measures are known exactly."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from FourierSSMLib.anatomy.heart.measures import WALL_COLUMNS
from FourierSSMLib.core.cases import Structure
from FourierSSMLib.geometry.mesh import Mesh, unit
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.shapes.template import Shape, Template


@dataclass(frozen=True)
class Phantom:
    template: Template
    shape: Shape
    labels: Volume
    truth: dict[str, float]


def _shell(depth: np.ndarray, grid: Volume) -> Mesh:
    """The surface on which a field, positive inside, is zero."""
    index, faces, *_ = marching_cubes(depth, 0)
    mesh = Mesh(grid.to_world(index.astype(float)), faces.astype(np.int64))
    return mesh if mesh.volume > 0 else mesh.flipped()


def _coordinates(grid: Volume) -> np.ndarray:
    return np.moveaxis(grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1)), -1, 0).astype(np.float32)


def _phantom(shells: dict[str, Mesh], encloses: tuple, labels: Volume, pose: Pose, truth: dict[str, float]) -> Phantom:
    counts = [len(mesh.points) for mesh in shells.values()]
    starts = np.cumsum([0, *counts[:-1]])
    template = Template(
        tuple(Structure(name, value, (0.8, 0.8, 0.8)) for value, name in enumerate(shells, 1)),
        encloses,
        np.vstack([mesh.faces + start for mesh, start in zip(shells.values(), starts, strict=True)]),
        np.repeat(np.arange(len(counts)), counts),
        np.zeros(sum(counts), bool),
        np.zeros((0, 0), int),
    )
    placement = np.eye(4)
    placement[:3, :3], placement[:3, 3] = pose.axes.T, pose.origin
    shape = Shape(np.vstack([mesh.points for mesh in shells.values()]), np.ones(sum(counts), bool), pose)
    return Phantom(template, shape, Volume(labels.voxels, placement @ labels.affine), truth)


def random_pose(random: np.random.Generator) -> Pose:
    """Any turn and shift, mirrored half of the time."""
    return Pose(Rotation.random(rng=random).as_matrix() * random.choice([-1, 1]), random.uniform(-100, 100, 3))


def femur_phantom(random: np.random.Generator, spacing: float = 0.6) -> Phantom:
    """Two balls for condyles, a rod between the epicondyles, a V-groove, a slot and a leaning shaft."""
    width, notch, twist, sulcus, lean, depth = random.uniform([80, 16, 1, 125, 5, 52], [88, 22, 8, 145, 11, 58])
    lateral, medial = random.uniform(19, 22, 2)
    grid = Volume.around(np.array([[-48, -72, -2], [48, 2, 112]]), spacing, 1.3)
    x, y, z = _coordinates(grid)
    balls = np.maximum(
        *(r - np.sqrt((x - at) ** 2 + (y + r) ** 2 + (z - r) ** 2) for at, r in ((-24, lateral), (24, medial)))
    )
    cos, sin = np.cos(np.radians(twist)), np.sin(np.radians(twist))
    along, aside = x * cos - (y + 33) * sin, x * sin + (y + 33) * cos
    rod = 7 - np.sqrt((abs(along) - (width / 2 - 7)).clip(0) ** 2 + aside**2 + (z - 28) ** 2)
    slope = 1 / np.tan(np.radians(sulcus / 2))
    facets = np.minimum(abs(x), np.where(x < 0, 2 * 18 - abs(x), 2 * 15 - abs(x))) * slope
    # The trochlea curves back above and below, so that its depth does not hang on the frame's tilt.
    block = np.minimum.reduce([y + depth + facets - (z - 21) ** 2 / 70, -25 - y, 30 - abs(x), z - 8, 42 - z])
    cos, sin = np.cos(np.radians(lean)), np.sin(np.radians(lean))
    height = (z - 30) * cos - x * sin
    shaft = np.minimum(14 - np.hypot(x * cos + (z - 30) * sin, y + 39), np.minimum(height, 78 - height))
    condyles = np.minimum.reduce([balls, 36 - abs(x), abs(x) - notch / 2])
    solid = np.maximum.reduce([condyles, rod, block, shaft])
    upright = np.eye(4)
    upright[:3, :3] = Rotation.from_euler("y", lean, degrees=True).as_matrix()
    labels = Volume((solid > 0).astype(np.uint8), upright @ grid.affine)
    truth = {
        "epicondylar_width_mm": width,
        "medial_condyle_depth_mm": depth + 15 * slope,
        "lateral_condyle_depth_mm": depth + 18 * slope,
        "notch_width_mm": notch,
        "posterior_condylar_axis_mm": np.hypot(48, medial - lateral),
        "condylar_twist_angle_deg": np.degrees(np.arctan(np.tan(np.radians(twist)) / cos)),
        "sulcus_angle_deg": sulcus,
        "medial_condyle_radius_mm": medial,
        "lateral_condyle_radius_mm": lateral,
        "joint_line_angle_deg": 90 - lean,
    }
    return _phantom({"femur": _shell(solid, labels)}, ((),), labels, random_pose(random), truth)


def whole_femur_phantom(random: np.random.Generator, spacing: float = 0.6) -> Phantom:
    """`femur_phantom` whose labels go on to a hip: rods for shaft and neck, and balls for head and trochanters."""
    knee = femur_phantom(random, spacing)
    radius, angle, version, offset, height = random.uniform([20, 118, 0, 38, 330], [26, 134, 28, 48, 380])
    truth, pose = knee.truth, knee.shape.pose
    # In the knee's frame the shaft runs along z, and the joint line leans.
    lean, tilt, turn = np.radians([90 - truth["joint_line_angle_deg"], angle, version])
    leaning = Rotation.from_euler("y", lean).as_matrix()
    start, up = leaning @ [0, -39, 30], np.array([0, 0, 1.0])
    neck = np.array([np.sin(tilt) * np.cos(turn), -np.sin(tilt) * np.sin(turn), -np.cos(tilt)])
    base = start + height * up
    head = base + offset / np.sin(tilt) * neck
    rods = [
        (start + 40 * up, base, 14),
        (base, head, 0.65 * radius),
        (head, head, radius),
        (np.add(base, [-8, 10, 0]), np.add(base, [-8, 10, 12]), 13),
        (np.add(base, [8, 12, -32]), np.add(base, [8, 12, -32]), 8),
    ]
    extent = knee.labels.to_index(
        pose.to_world(np.array([end + way * (r + 2) for _, end, r in rods for way in np.r_[np.eye(3), -np.eye(3)] * 2]))
    )
    margins = np.c_[-extent.min(0), extent.max(0) - knee.labels.voxels.shape].clip(0).astype(int)
    labels = knee.labels.padded(margins)
    for first, last, thickness in rods:
        ends = pose.to_world(np.array([first, last]))
        part = labels.cropped(labels.window(ends, thickness + 1))
        arms, run = np.moveaxis(_coordinates(part), 0, -1) - ends[0], ends[1] - ends[0]
        along = (arms @ run / max(run @ run, 1e-9)).clip(0, 1)
        part.voxels[np.linalg.norm(arms - along[..., None] * run, axis=-1) < thickness] = 1
    lateral, medial = (
        leaning @ [x, -truth[f"{name}_condyle_radius_mm"], 0] for x, name in ((-24, "lateral"), (24, "medial"))
    )
    added = {
        "head_diameter_mm": 2 * radius,
        "neck_shaft_angle_deg": angle,
        "anteversion_deg": version,
        "femoral_offset_mm": offset,
        "femur_length_mm": np.linalg.norm(np.cross(head - lateral, unit(medial - lateral))) + radius,
    }
    return replace(knee, labels=labels, truth=truth | added)


def heart_phantom(random: np.random.Generator, slice_spacing: float = 8.0) -> Phantom:
    """A cylinder of blood in a wall whose thickness varies round it, beside another, on thick, shifted slices."""
    radius, wall, bulge, towards = random.uniform([18, 7, 1, 0], [30, 11, 3, 2 * np.pi])
    affine = np.array([[0, 0, 1.25, -60], [0, 1.25, 0, -60], [slice_spacing, 0, 0, -6.5 * slice_spacing], [0, 0, 0, 1]])
    grid = Volume(np.zeros((13, 97, 125), np.uint8), affine)
    x, y, z = _coordinates(grid)
    x, y = np.array([x, y]) + random.normal(0, 1.5, (2, 13, 1, 1))
    length = 10 * slice_spacing
    ends, from_axis = length / 2 - abs(z), np.hypot(x, y)
    depths = {
        "lv": radius - from_axis,
        "myocardium": radius + wall + bulge * np.cos(np.arctan2(x, y) - towards) - from_axis,
        "rv": 20 - np.hypot(x - 66, y - z / 4),
    }
    # One more slice of muscle closes the apex, which tells it from the base.
    capped = np.minimum(length / 2 - z, z + length / 2 + slice_spacing)
    depths = {name: np.minimum(depth, capped if name == "myocardium" else ends) for name, depth in depths.items()}
    labels = grid.with_voxels(np.select([depth > 0 for depth in depths.values()], [1, 2, 3]).astype(np.uint8))
    sectors = np.repeat([6, 6, 4], [6, 6, 4])
    middles = np.r_[0:6, 0:6, 0:4] * 2 * np.pi / sectors
    truth = dict(zip(WALL_COLUMNS, wall + bulge * np.cos(middles - towards) * np.sinc(1 / sectors), strict=True))
    truth["lv_cavity_volume_ml"] = np.pi * radius**2 * length / 1000
    truth["rv_cavity_volume_ml"] = np.pi * 20**2 * length / 1000
    outer = np.pi * ((radius + wall) ** 2 + bulge**2 / 2)
    truth["myocardial_mass_g"] = 1.05 * (outer * (length + slice_spacing) - np.pi * radius**2 * length) / 1000
    shells = {name: _shell(depth, grid) for name, depth in depths.items()}
    return _phantom(shells, ((), (0,), ()), labels, random_pose(random), truth)
