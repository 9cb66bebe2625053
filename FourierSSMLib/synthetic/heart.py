"""Made-up hearts like Lötjönen's: four chambers in an epicardium, in short-axis and long-axis scans."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.cases import Case, Landmarks, Structure
from ..files.cases import write_cases
from ..files.landmarks import write_landmarks
from ..files.scans import write_scan
from ..files.segmentations import write_segmentation
from ..geometry.pose import Pose
from ..geometry.volume import Volume

STRUCTURES = (
    Structure("left_ventricle", 1, (0.85, 0.25, 0.25)),
    Structure("right_ventricle", 2, (0.25, 0.45, 0.85)),
    Structure("left_atrium", 3, (0.95, 0.6, 0.45)),
    Structure("right_atrium", 4, (0.45, 0.75, 0.9)),
    Structure("epicardium", 5, (0.55, 0.8, 0.45)),
)
# The heart's own frame has z from apex to base, with the valves at 0, and x towards the right ventricle.
CENTRES = np.array([(0, 0, -12), (26, 0, -10), (-2, 0, 22), (42, 0, 21)], float)
RADII = np.array([(24, 24, 56), (44, 36, 50), (20, 22, 21), (19, 22, 21)], float)
LEFT_WALL, THIN_WALL, VALVE = 9.0, 4.0, 1.5
LUNG, LIVER, FAT, MUSCLE, BLOOD, NOISE = 40, 330, 520, 190, 800, 25
PIXEL, SHORT_AXIS_SLICE, LONG_AXIS_SLICE = 1.8, 6.0, 9.0
CLICK_ERROR = 1.5


@dataclass(frozen=True)
class ScannedHeart:
    short_axis: Volume
    long_axis: Volume
    labels: Volume
    """On the short-axis grid: n is the nth of `STRUCTURES`. The epicardium's label is the muscle within it."""
    landmarks: Landmarks


@dataclass(frozen=True)
class _Build:
    """What varies between people."""

    centres: np.ndarray
    radii: np.ndarray
    left_wall: float
    bend: np.ndarray
    """(3, 3) millimetres: how far a wave along each axis moves points along each other."""

    def depths(self, points: np.ndarray) -> np.ndarray:
        """(5, ...): roughly how many millimetres points (..., 3) lie inside each structure's outer surface."""
        points = points + np.sin(points / 35) @ self.bend
        left, right, left_atrium, right_atrium = map(ellipsoid_depth, [points] * 4, self.centres, self.radii)
        below, above = -points[..., 2] - VALVE, points[..., 2] - VALVE
        muscle = np.minimum(left + self.left_wall, below + THIN_WALL)
        chambers = np.minimum(
            [left, np.minimum(right, -left - self.left_wall), left_atrium, np.minimum(right_atrium, -left_atrium - 3)],
            [below, below, above, above],
        )
        return np.array([*chambers, np.maximum(muscle, chambers.max(0) + THIN_WALL)])


def make_heart(random: np.random.Generator) -> ScannedHeart:
    """One heart, lying obliquely in the chest, with both scans planned a little off its true axes."""
    size = random.normal(1, 0.06)
    build = _Build(
        size * CENTRES + random.normal(0, 1, (4, 3)),
        size * RADII * random.normal(1, 0.05, (4, 3)),
        LEFT_WALL * random.uniform(0.8, 1.25),
        random.normal(0, 1.5, (3, 3)),
    )
    pose = oblique_pose(random)
    scans, depths = [], []
    for shape, steps in (
        ((27, 76, 92), [(0, 0, SHORT_AXIS_SLICE), (0, PIXEL, 0), (PIXEL, 0, 0)]),
        ((7, 92, 92), [(0, -LONG_AXIS_SLICE, 0), (0, 0, PIXEL), (PIXEL, 0, 0)]),
    ):
        tilt = Rotation.from_rotvec(random.normal(0, 0.03, 3)).as_matrix()
        grid, points = planned_grid(shape, steps @ tilt, random.normal((19, 0, -16), 2), pose)
        depths.append(build.depths(points))
        scans.append(grid.with_voxels(grey_values(depths[-1], points, random, random)))
    labels = np.select(list(depths[0] > 0), range(1, 6)).astype(np.uint8)
    tip = build.centres[0, 2] - build.radii[0, 2]
    clicks = {"base": (0, 0, -5), "apex": (0, 0, tip + 4), "rv": (50 * size, 0, tip / 3)}
    landmarks = {name: pose.to_world(random.normal(point, CLICK_ERROR)) for name, point in clicks.items()}
    return ScannedHeart(scans[0], scans[1], scans[0].with_voxels(labels), landmarks)


def write_hearts(folder: str | Path, count: int, seed: int = 0) -> Path:
    """Write hearts and return their case table: `image` is the short axis and `image_2` the long axis."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    cases = []
    for number, random in enumerate(np.random.default_rng(seed).spawn(count), 1):
        name, heart = f"heart{number:02}", make_heart(random)
        endings = "_short.nrrd", "_long.nrrd", "_labels.seg.nrrd", ".mrk.json"
        short_axis, long_axis, labels, clicks = (folder / f"{name}{ending}" for ending in endings)
        write_scan(short_axis, heart.short_axis)
        write_scan(long_axis, heart.long_axis)
        write_segmentation(labels, heart.labels, STRUCTURES)
        write_landmarks(clicks, heart.landmarks)
        cases.append(Case(name, (short_axis, long_axis), labels, clicks, subject=name))
    write_cases(folder / "cases.csv", cases)
    return folder / "cases.csv"


def oblique_pose(random: np.random.Generator) -> Pose:
    """How a heart's own frame lies in the chest."""
    axes = Rotation.from_euler("zxz", random.normal((200, -55, 40), 8), degrees=True).as_matrix().T
    return Pose(axes, random.normal((25, -20, 0), 10))


def planned_grid(
    shape: tuple[int, ...], steps: np.ndarray, centre: np.ndarray, pose: Pose
) -> tuple[Volume, np.ndarray]:
    """A scan's grid, and its voxels' places (..., 3) in the heart's frame, as `steps` (3, 3) and `centre` are given."""
    affine = np.eye(4)
    affine[:3, :3] = (steps @ pose.axes).T
    affine[:3, 3] = pose.to_world(centre) - affine[:3, :3] @ np.subtract(shape, 1) / 2
    grid = Volume(np.zeros(shape), affine)
    return grid, pose.to_frame(grid.to_world(np.moveaxis(np.indices(shape), 0, -1)))


def ellipsoid_depth(points: np.ndarray, centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The first-order distance inside an ellipsoid."""
    scaled = (points - centre) / radii
    reach = np.linalg.norm(scaled, axis=-1)
    return (1 - reach) * reach / np.linalg.norm(scaled / radii, axis=-1).clip(1e-9)


def grey_values(
    depths: np.ndarray, points: np.ndarray, random: np.random.Generator, noise: np.random.Generator
) -> np.ndarray:
    """Bright blood in dark muscle, with patchy fat, lung on one side and liver on the other."""
    patches = np.sin(points @ random.normal(0, 0.06, (3, 3)) + random.uniform(0, 7, 3)).sum(-1)
    layers = [
        (points[..., 1] + 8 * patches - 15, LIVER),
        (depths[4] + 3 + 1.5 * patches, FAT),
        (depths[4], MUSCLE),
        (depths[:4].max(0), BLOOD),
    ]
    grey = np.full(patches.shape, LUNG, float)
    for depth, brightness in layers:
        grey += np.clip(0.5 + depth / PIXEL, 0, 1) * (brightness - grey)
    grey *= random.uniform(0.7, 1.4) * (1 + points @ random.normal(0, 0.001, 3))
    return np.abs(noise.normal(grey, NOISE)).astype(np.int16)
