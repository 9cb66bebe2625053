"""The femur's measures from voxels, against real surfaces, and its side: `python -m benchmarks.measures`."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from FourierSSMLib.anatomy.femur.doubts import frame_doubts
from FourierSSMLib.anatomy.femur.frame import find_frame
from FourierSSMLib.anatomy.femur.measures import COLUMNS, femur_measures
from FourierSSMLib.anatomy.femur.plan import SLICE_SPACING, SLICES
from FourierSSMLib.anatomy.femur.surface import bone_surface
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.tidying import bounds
from FourierSSMLib.geometry.volume import Volume

from .common import data_folder
from .stack import FEMUR

SPACINGS = ((1, 1, 1), (2, 0.7, 0.7), (0.62, 0.62, 4.4))
"""Millimetres along the shaft, from front to back, and across."""
LENGTH = SLICES * SLICE_SPACING
TILT = 0.06
"""Radians about each axis, as a standard deviation: no knee lies quite straight in a scanner."""


def voxelised(mesh: Mesh, spacing: tuple[float, ...], random: np.random.Generator) -> Volume:
    """The lower end of a femur that is given in its frame."""
    turn, affine = Rotation.from_rotvec(random.normal(0, TILT, 3)).as_matrix(), np.eye(4)
    affine[:3, :3], affine[:3, 3] = turn @ (np.eye(3)[:, ::-1] * spacing), random.uniform(0, 4, 3) - (65, 55, 40)
    grid = Volume(np.zeros((np.array([150, 110, 130]) / spacing).astype(int), bool), affine)
    mask = grid.with_voxels(mesh.inside(grid))
    return mask.cropped(bounds(mask.voxels))


def values(mesh: Mesh, seen: np.ndarray) -> np.ndarray:
    return np.array(list(femur_measures(mesh, seen, Pose.identity()).values.values()), float)


def errors() -> None:
    """The mean error of each measure, on the last ten surfaces turned into voxels."""
    random, found = np.random.default_rng(0), []
    for case in read_cases(data_folder() / "femur-surfaces/cases.csv")[-10:]:
        reference = read_reference(case.segmentation, FEMUR)
        mesh = reference.surface.in_frame(
            find_frame(reference.labels.with_voxels(reference.labels.voxels > 0), False).pose
        )
        end = mesh.part(mesh.points[:, 2] < mesh.points[:, 2].min() + LENGTH)
        exact, masks = values(end, np.ones(len(end.points), bool)), [voxelised(mesh, each, random) for each in SPACINGS]
        found.append([values(*bone_surface(mask, find_frame(mask, False).pose, LENGTH)) - exact for mask in masks])
    print(f"{'mean error (missing)':28}", *SPACINGS)
    for column, own in zip(COLUMNS, np.transpose(found), strict=True):
        print(f"{column:28}", *(f"{np.nanmean(abs(each)):8.2f} ({np.isnan(each).sum()})" for each in own))


def sides() -> None:
    """How many label maps are doubted with the right side given, and with the wrong one."""
    for name, sources in (("knee-labels", (1, 7)), ("knee-mri", (2,)), ("femur-ct", (1,))):
        doubted = []
        for case in read_cases(data_folder() / name / "cases.csv"):
            labels = read_reference(case.segmentation, [replace(FEMUR[0], sources=sources)]).labels
            mask, left = labels.with_voxels(labels.voxels > 0), case.side == "left"
            doubted.append([bool(frame_doubts(find_frame(mask, given), False)) for given in (left, not left)])
        print(
            "{}: of {}, {} doubted with the right side and {} with the wrong".format(
                name, len(doubted), *np.sum(doubted, 0)
            )
        )


if __name__ == "__main__":
    errors()
    sides()
