"""The femur's measures and side: `python -m benchmarks.measures [errors] [sides] [whole] [phantoms]`."""

import sys
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.femur.doubts import frame_doubts
from FourierSSMLib.anatomy.femur.frame import find_frame
from FourierSSMLib.anatomy.femur.measures import COLUMNS, femur_measures
from FourierSSMLib.anatomy.femur.plan import SLICE_SPACING, SLICES
from FourierSSMLib.anatomy.femur.surface import bone_surface
from FourierSSMLib.anatomy.measures import Measures
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.geometry.mesh import Mesh, unit
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.tidying import bounds
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.shapes.template import Shape, Template

from .common import data_folder
from .phantoms import whole_femur_phantom
from .stack import FEMUR

SPACINGS = ((1, 1, 1), (2, 0.7, 0.7), (0.62, 0.62, 4.4))
"""Millimetres along the shaft, from front to back, and across."""
LENGTH = SLICES * SLICE_SPACING
HIP_SHOWN_MM = 160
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


def _whole(labels: Volume, mirrored: bool = False) -> Measures:
    template = Template(FEMUR, ((),), np.zeros((0, 3), int), np.zeros(0, int), np.zeros(0, bool), np.zeros((0, 0), int))
    pose = Pose(np.diag([-1.0 if mirrored else 1, 1, 1]), np.zeros(3))
    return anatomy_named("femur").measure(template, Shape(np.zeros((0, 3)), np.zeros(0, bool), pose), labels)


def whole() -> None:
    """The whole femur's means, and for every fifth bone the change when the labels show only one end."""
    rows, changes, doubted = [], [], 0
    for number, case in enumerate(read_cases(data_folder() / "femur-surfaces/cases.csv")):
        labels = read_reference(case.segmentation, FEMUR).labels
        rows.append((measures := _whole(labels)).values)
        doubted += bool(measures.doubts)
        if number % 5 == 0:
            index, (foot, top) = np.argwhere(labels.voxels), measures.points["femur_length_mm"]
            for end, reach in ((top, HIP_SHOWN_MM), (foot, LENGTH)):
                voxels = labels.voxels.copy()
                voxels[tuple(index[abs((labels.to_world(index) - end) @ unit(top - foot)) > reach].T)] = 0
                part = _whole(labels.with_voxels(voxels)).values
                changes.append(np.array(list(part.values()), float) - np.array(list(rows[-1].values()), float))
    table, changed = np.array([list(row.values()) for row in rows], float), np.ma.masked_invalid(np.abs(changes))
    print(f"{len(rows)} femurs, {doubted} doubted: mean, SD and count; from one end, the largest change and count")
    for column, own, change in zip(rows[0], np.ma.masked_invalid(table).T, changed.T, strict=True):
        print(
            f"{column:28} {own.mean():8.1f} {own.std():6.1f} {own.count():3}",
            change.max().round(1) if change.count() else "",
            change.count(),
        )


def phantoms() -> None:
    """The largest error on ten whole femurs' label maps."""
    found = []
    for seed in range(10):
        solid = whole_femur_phantom(np.random.default_rng(seed))
        measured = _whole(solid.labels, solid.shape.pose.mirrored).values
        found.append([measured[column] - truth for column, truth in solid.truth.items()])
    for column, error in zip(solid.truth, np.abs(found).max(0), strict=True):
        print(f"{column:28} {error:.2f}")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (errors, sides, whole, phantoms)}
    for name in sys.argv[1:] or studies:
        studies[name]()
