"""Made-up knee scans with their labels and a user's clicks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ..core.cases import Case, Landmarks, Structure
from ..core.progress import Progress, counted, silent
from ..files.cases import write_cases
from ..files.landmarks import write_landmarks
from ..files.scans import write_scan
from ..files.segmentations import write_segmentation
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from .knee_bones import KneeBones

STRUCTURES = (
    Structure("femur", 1, (0.95, 0.77, 0.25)),
    Structure("tibia", 2, (0.35, 0.65, 0.9)),
    Structure("patella", 3, (0.55, 0.8, 0.45)),
)
SPACING = 1.2
CLICK_ERROR = 1.5


@dataclass(frozen=True)
class Contrast:
    """The brightness of each tissue, the noise's standard deviation, and the bias field's as a share."""

    air: float
    fat: float
    muscle: float
    cartilage: float
    cortex: float
    marrow: float
    noise: float
    bias: float


CONTRASTS = {
    "mri": Contrast(air=20, fat=760, muscle=330, cartilage=450, cortex=70, marrow=680, noise=30, bias=0.1),
    "ct": Contrast(air=-1000, fat=-100, muscle=50, cartilage=85, cortex=1300, marrow=220, noise=22, bias=0),
}


@dataclass(frozen=True)
class Knee:
    scan: Volume
    labels: Volume
    """1 femur, 2 tibia, 3 patella."""
    landmarks: Landmarks


def make_knee(random: np.random.Generator, side: str = "right", female: bool = False, modality: str = "mri") -> Knee:
    """One knee as a scanner would show it: somewhat turned, off centre, and with the shaft cut at some height."""
    bones = KneeBones.sample(random, female)
    turn = Rotation.from_rotvec(random.normal(0, (4, 3, 7)), degrees=True).as_matrix()
    centre = random.normal(0, 20, 3) + np.array((90 if side == "left" else -90, 0, 0))
    pose = Pose(np.diag((-1 if side == "left" else 1, 1, 1)) @ turn, centre)
    top = random.uniform(65, 105)
    # The bones are smooth, so it is enough to evaluate them at every other voxel.
    coarse = Volume.around(centre + random.normal(0, 2, 3) + [(-60, -70, -45), (60, 54, top)], 2 * SPACING, 0)
    points = pose.to_frame(coarse.to_world(np.moveaxis(np.indices(coarse.voxels.shape), 0, -1)))
    *each_bone, skin = (_doubled(distance) for distance in bones.distances(points))
    labels = sum((distance < 0) * np.uint8(value) for value, distance in enumerate(each_bone, 1))
    height = _doubled(points[..., 2].astype(np.float32))
    scan = _scan(np.minimum.reduce(each_bone), skin, height, CONTRASTS[modality], random)
    affine = coarse.affine @ np.diag((0.5, 0.5, 0.5, 1))
    clicks = bones.landmarks(top - random.uniform(10, 20))
    landmarks = {name: pose.to_world(point) + random.normal(0, CLICK_ERROR, 3) for name, point in clicks.items()}
    return Knee(Volume(scan, affine), Volume(np.asarray(labels, np.uint8), affine), landmarks)


def write_knees(
    folder: str | Path, count: int, seed: int = 0, modality: str = "mri", progress: Progress = silent
) -> Path:
    """Write knees and return their case table. `modality` is mri, ct or mixed; sides and sexes take turns."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    cases = []
    for number, random in enumerate(counted(np.random.default_rng(seed).spawn(count), "Making knees", count, progress)):
        name, side, female = f"knee{number + 1:02}", ("right", "left")[number % 2], number % 4 in (1, 2)
        knee = make_knee(random, side, female, ("mri", "ct")[number // 2 % 2] if modality == "mixed" else modality)
        scan, labels, clicks = (folder / f"{name}{ending}" for ending in (".nrrd", "_labels.seg.nrrd", ".mrk.json"))
        write_scan(scan, knee.scan)
        write_segmentation(labels, knee.labels, STRUCTURES)
        write_landmarks(clicks, knee.landmarks)
        cases.append(Case(name, (scan,), labels, clicks, side, name, covariates={"sex": "F" if female else "M"}))
    write_cases(folder / "cases.csv", cases)
    return folder / "cases.csv"


def _doubled(values: np.ndarray) -> np.ndarray:
    """With a linearly interpolated sample put between every two, along each axis."""
    for _ in range(3):
        finer = np.repeat(values, 2, 0)[:-1]
        finer[1::2] = (values[:-1] + values[1:]) / 2
        values = np.moveaxis(finer, 0, -1)
    return np.ascontiguousarray(values)


def smooth_noise(shape: tuple[int, ...], cells: int, random: np.random.Generator) -> np.ndarray:
    """A random field of about unit spread, with `cells` bumps along each axis."""
    field = random.standard_normal((cells,) * 3, np.float32)
    for size in shape:
        field = np.tensordot(field, ndimage.zoom(np.eye(cells, dtype=np.float32), (1, size / cells)), (0, 0))
    return field


def _scan(
    bone: np.ndarray, skin: np.ndarray, height: np.ndarray, contrast: Contrast, random: np.random.Generator
) -> np.ndarray:
    """Paint the tissues from the outside in, given the distances to bone and skin and the height above the joint."""
    texture = smooth_noise(bone.shape, 9, random)
    cortex = 0.9 + np.clip((height - 20) / 20, 0, 3)
    layers = [
        (skin, contrast.fat),
        (np.maximum(skin + 9 + 2 * texture, 4 * np.abs(texture) - 6), contrast.muscle),
        (np.maximum(bone - 2.3, np.maximum(height - 14, -32 - height)), contrast.cartilage),
        (bone, contrast.cortex),
        (bone + cortex, contrast.marrow * (1 + 0.06 * smooth_noise(bone.shape, 24, random))),
    ]
    scan = np.full(bone.shape, contrast.air, np.float32)
    for distance, brightness in layers:
        scan += np.clip(0.5 - distance / SPACING, 0, 1) * (brightness - scan)
    scan *= 1 + contrast.bias * (smooth_noise(bone.shape, 3, random) + random.normal())
    return (scan + contrast.noise * random.standard_normal(bone.shape, np.float32)).astype(np.int16)
