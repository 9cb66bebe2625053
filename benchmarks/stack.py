"""How faithfully the femur's stack holds a bone, and how little its frame depends on pose and length."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from FourierSSMLib.anatomy.femur import DistalFemur
from FourierSSMLib.anatomy.femur.plan import KneePlan, modelled_length
from FourierSSMLib.core.cases import Structure
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.stack import stack_shape
from FourierSSMLib.correspondence.stack_template import stack_template
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.geometry import repair
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.mesh import Mesh, unit
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.sections import Sections, area_and_centre
from FourierSSMLib.geometry.volume import Volume

from .common import data_folder

FEMUR = (Structure("femur", 1, (1.0, 1.0, 1.0), (1,)),)
CUT_LENGTH = 65.0


def frame_of(labels: Volume) -> Pose:
    """With neither side nor landmarks given."""
    return DistalFemur().frames([Reference(labels)], FEMUR, [None], [None])[0][0]


def label_map(points: np.ndarray, mesh: Mesh) -> Volume:
    grid = Volume.around(points, 1.0, 3)
    return grid.with_voxels(mesh.inside(grid).view(np.uint8))


def difference(one: Pose, other: Pose) -> tuple[float, float]:
    """Millimetres and degrees between two frames; 180 degrees if they disagree on the side."""
    turn = one.axes @ other.axes.T
    angle = Rotation.from_matrix(turn).magnitude() if np.linalg.det(turn) > 0 else np.pi
    return float(np.linalg.norm(one.origin - other.origin)), float(np.degrees(angle))


def frame_figures(bone: Mesh, pose: Pose, random: np.random.Generator) -> Iterator[tuple[str, float]]:
    """`bone` is in the frame `pose`. Each copy is given once as a surface, and once as a label map in its new pose."""
    for name, flip in (("moved", 1), ("mirrored", -1)):
        move = Pose(Rotation.random(rng=random).as_matrix() * flip, random.uniform(-100, 100, 3))
        copy = Mesh(move.to_world(bone.points), bone.faces)
        copy = copy.flipped() if move.mirrored else copy
        for form, labels in (("surface", repair.voxelised(copy, 2)), ("label map", label_map(copy.points, copy))):
            shift, angle = difference(frame_of(labels), move)
            yield from ((f"{name} copy as a {form}, mm", shift), (f"{name} copy as a {form}, degrees", angle))
    tip = bone.points[:, 2].min()
    stub = label_map(bone.points[bone.points[:, 2] < tip + CUT_LENGTH], bone)
    stub.voxels[stub.affine[2, 3] + np.arange(len(stub.voxels)) > tip + CUT_LENGTH] = 0
    shift, angle = difference(frame_of(stub), Pose.identity())
    yield from (("cut to 65 mm, mm", shift), ("cut to 65 mm, degrees", angle))
    shaft = area_and_centre(Sections(bone, bone.points[:, 2]).curves(tip + 120)[0])[1]
    yield "z from the shaft's centre at 120 mm, degrees", float(np.degrees(np.arccos(unit(shaft)[2])))
    yield "wrong side", float(pose.mirrored)


def stack_figures(bone: Mesh, stack: Mesh, cut_cap: np.ndarray, length: float) -> Iterator[tuple[str, float]]:
    modelled = bone.points[bone.points[:, 2] < bone.points[:, 2].min() + length]
    wall = stack.part(~cut_cap)
    samples = np.vstack([wall.points, wall.points[wall.faces].mean(1)])
    gaps = np.r_[SurfaceFinder(stack).distance(modelled), SurfaceFinder(bone).distance(samples)]
    yield from (("stack, mean mm", gaps.mean()), ("stack, worst mm", gaps.max()))
    yield "stack, folded triangles", np.sum((stack.normals[stack.faces].sum(1) * stack.face_vectors).sum(1) < 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, help="use only the first so many bones")
    parser.add_argument("--descriptors", type=int)
    arguments = parser.parse_args()
    settings, random = replace(Settings(), descriptors=arguments.descriptors), np.random.default_rng(0)
    rows = []
    for case in read_cases(data_folder() / "femur-surfaces" / "cases.csv")[: arguments.limit]:
        reference = read_reference(case.segmentation, FEMUR)
        start = time.process_time()
        pose = frame_of(reference.labels)
        template = stack_template([()], [reference], [pose], KneePlan(FEMUR, settings))
        shape = stack_shape(template, reference, pose, KneePlan(FEMUR, settings))
        row = {"frame and stack, CPU seconds": time.process_time() - start}
        bone = reference.surface.in_frame(pose)
        row.update(stack_figures(bone, template.surface(shape.points, 0), template.cut_cap, modelled_length(settings)))
        rows.append(row | dict(frame_figures(bone, pose, random)))
    print(f"| {len(rows)} femurs | Mean | Worst |\n|---|---|---|")
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"| {name} | {np.mean(values):.2f} | {max(values):.2f} |")


if __name__ == "__main__":
    main()
