"""Made-up right knees that differ as much as patients' do: in size, build, flexion and wear. Labels only.

The frame is that of `knee_bones`. A pair is the range of a uniform draw.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ..core.cases import Case
from ..core.progress import Progress, counted, silent
from ..files.segmentations import write_segmentation
from ..geometry.resampling import resized
from ..geometry.volume import Volume
from .knee import STRUCTURES, smooth_noise
from .knee_bones import Coordinates, KneeBones, carved, coordinates, ellipsoid, melted

FIELD_MM = np.array([(-66, -72, -112), (60, 84, 126)])
DRAWN_MM, VOXEL_MM = 2.0, 1.0
"""The bones are smooth, so they are worked out coarsely and then interpolated."""
SIZE, PROPORTION_SPREAD = (0.8, 1.1), 0.03
WARP_MM, WARP_CELLS = 0.8, 7
"""A smooth displacement of everything, and its bumps along each axis."""
SHAFT_LEAN = 0.05
"""Forwards or backwards, per millimetre of height, as a standard deviation."""
SHIN_TURN_DEGREES = (-14, -7, -8), (20, 3, 8)
"""The least and most about each axis: flexion, varus and rotation."""
HINGE, PLATEAU_MM = np.array([0, 5, 0]), (-28.5, -25)
LEAST_GAP_MM = 2.0
WORN, OSTEOPHYTE_MM, OSTEOPHYTE_WIDTH_MM, OSTEOPHYTE_CELLS = 0.35, (1, 3), 3.5, 12
"""The share of knees that have bony lips round their joints, and those lips' height, width and number."""
TIBIA_SECTIONS = np.array(
    [
        (0, 35, -20, 23),
        (8, 37.5, -23, 26),
        (16, 34, -24.5, 23.5),
        (28, 25.5, -25, 16),
        (45, 18.5, -24, 10),
        (70, 14.5, -21, 7),
        (120, 12, -18, 5),
    ]
)
"""By depth below the plateau: half the width, and the y of the front and of the back."""


def varied_knee(random: np.random.Generator) -> Volume:
    """1 femur, 2 tibia, 3 patella. Both shafts leave the grid."""
    grid = Volume.around(FIELD_MM, DRAWN_MM, 0)
    shape, scale = grid.voxels.shape, random.uniform(*SIZE) * random.normal(1, PROPORTION_SPREAD, 3)
    places = grid.to_world(np.moveaxis(np.indices(shape), 0, -1)) / scale
    places += WARP_MM * np.stack([smooth_noise(shape, WARP_CELLS, random) for _ in range(3)], -1)
    lips = random.uniform(*OSTEOPHYTE_MM) * (random.random() < WORN) * smooth_noise(shape, OSTEOPHYTE_CELLS, random)
    turn = random.uniform(*SHIN_TURN_DEGREES)
    shin = (
        (places - HINGE) @ Rotation.from_rotvec(turn, degrees=True).as_matrix()
        + HINGE
        + random.normal((0, 1.5, 0), (1, 2, 0))
    )
    femur = _femur(coordinates(places), lips.clip(0), random)
    others = _tibia(coordinates(shin), lips.clip(0), random), _patella(coordinates(places), turn[0], random)
    depths = [femur, *(carved(bone, femur - LEAST_GAP_MM, 2) for bone in others)]
    fine = [resized(grid.with_voxels(depth), VOXEL_MM) for depth in depths]
    return fine[0].with_voxels(np.select([one.voxels < 0 for one in fine], [1, 2, 3]).astype(np.uint8))


def write_varied_knees(folder: Path, count: int, seed: int, progress: Progress = silent) -> list[Case]:
    cases = []
    for number, random in enumerate(counted(np.random.default_rng(seed).spawn(count), "Making knees", count, progress)):
        name = f"knee{number + 1:02}"
        write_segmentation(folder / f"{name}.seg.nrrd", varied_knee(random), STRUCTURES)
        cases.append(Case(name, (), folder / f"{name}.seg.nrrd", None, "right", name))
    return cases


def _rim(distance: np.ndarray) -> np.ndarray:
    return np.exp(-((distance / OSTEOPHYTE_WIDTH_MM) ** 2))


def _femur(at: Coordinates, lips: np.ndarray, random: np.random.Generator) -> np.ndarray:
    x, y, z = at
    bones = KneeBones(
        scale=np.ones(3),
        valgus=float(np.tan(np.radians(random.normal(7, 2)))),
        girth=random.uniform(0.72, 1.1),  # the least is that of the marrow alone, as MRI shows it
        notch_width=random.normal(19, 2),
        groove_depth=random.normal(0, 1.2),
        shifts=random.normal(0, 1, (8, 3)),
        swellings=random.normal(1, 0.04, (8, 3)),
        notch_slope=random.uniform(0.15, 0.55),
        flare_depth=random.uniform(3, 7),
    )
    backwards = random.normal(0, SHAFT_LEAN) * np.maximum(z - 20, 0) + random.uniform(0, 5) * ((z - 15) / 35).clip(0, 1)
    femur = bones.femur(x, y - backwards, z)
    return femur - lips * _rim(np.hypot(y - 3, z) - 18) * (abs(x) > 26) * (z < 10)


def _tibia(at: Coordinates, lips: np.ndarray, random: np.random.Generator) -> np.ndarray:
    x, y, z = at
    below = random.uniform(*PLATEAU_MM) - np.tan(np.radians(random.uniform(0, 9))) * (y - 3) - z
    depths, *outline = TIBIA_SECTIONS.T
    steps = np.arange(depths[-1])
    girth = np.interp(steps, depths[[1, 4]], [random.normal(1, 0.025), random.uniform(0.75, 1.05)])
    half, front, back = (ndimage.gaussian_filter1d(np.interp(steps, depths, one), 2) for one in outline)
    along = below * random.normal(1, 0.1)
    half, deep, middle = (
        np.interp(along, steps, one) for one in (girth * half, girth * (back - front) / 2, (back + front) / 2)
    )
    behind = (y - middle) / deep
    half *= 1 + 0.3 * behind.clip(-1, 1) * (below / 40).clip(0.3, 1)  # the shaft is a triangle with its crest ahead
    tibia = ((abs((x + 1) / half) ** 2.4 + abs(behind) ** 2.4) ** (1 / 2.4) - 1) * deep
    tibia = melted([tibia, ellipsoid((x, y, below), (-5, -20, 30), (10, random.normal(7, 1), 16))], 5)  # tuberosity
    tibia = carved(tibia, ellipsoid((x, y, below), (0, 30, 0), (9, 11, 16)), 4)  # the posterior cruciate's groove
    eminence = random.uniform(5, 9) * np.exp(-((x / 8) ** 2) - ((y - 4) / 11) ** 2)
    bevel = 0.4 * np.maximum(-12 - y, 0)
    return carved(tibia - lips * _rim(below - 3), below + eminence - bevel, 4)


def _patella(at: Coordinates, flexion: float, random: np.random.Generator) -> np.ndarray:
    """It slides down the groove as the knee bends."""
    height = random.normal(15, 5) - 0.5 * flexion
    x, y, z = at[0] - random.normal(-3, 2.5), at[1] - random.normal(-42.5, 1.2), at[2] - height
    y = y + random.normal(0, 0.08) * x + random.normal(0.01 * (15 - height), 0.08) * z
    radii = np.array([21, random.uniform(7, 10.5), 19.5]) * random.normal(1, 0.06) * random.normal(1, 0.05, 3)
    apex = (-z / 20).clip(0, 1)
    return ellipsoid(
        (x * (1 + 0.3 * apex), (y + 0.14 * np.hypot(x - 2, 3) + 3 * apex**2) * (1 + 0.3 * apex), z),
        (0, 1, 0),
        radii,
        2.4,
    )
