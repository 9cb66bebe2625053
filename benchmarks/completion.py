"""Whether `complete` is right or says that it may not be, over seeded cuts: `python -m benchmarks.completion`."""

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPlane, vtkPlaneCollection
from vtkmodules.vtkFiltersGeneral import vtkClipClosedSurface

from FourierSSMLib import InputError
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.mesh import Mesh, unit
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.shapes.enlargement import shape_space
from FourierSSMLib.shapes.training_set import LabelledCase
from FourierSSMLib.workflows.completion import Completer, Completion
from FourierSSMLib.workflows.completion.fragment import Partial

from .common import data_folder
from .phantoms import random_pose

FAR_OFF_MM = 3.0
HEART = {"rv": 1, "myocardium": 2, "lv": 3}
STUDIES = {
    "distal-femur": ("femur-surfaces/cases.csv", None),
    "generic": ("femur-surfaces/cases.csv", None),
    "femur": ("femur-surfaces/cases.csv", None),
    "heart": ("heart/train.csv", HEART),
}


@dataclass(frozen=True)
class Trial:
    name: str
    partial: Partial
    truth: Mapping[int, Mesh]
    mirrored: bool | None


def completer_of(anatomy: str, count: int) -> Completer:
    """What `build` would learn from the table's first cases, without the search."""
    table, structures = STUDIES[anatomy]
    training = read_training_set(read_cases(data_folder() / table)[:count], structures, anatomy, images=False)
    found, _ = training_shapes(training, Settings())
    points = np.array([shape.points for shape in found.shapes])
    space = shape_space(points, found.template, None, None, np.random.default_rng(0))
    return Completer(found.template, space, anatomy_named(anatomy).sided)


def left_out(anatomy: str, count: int) -> tuple[LabelledCase, ...]:
    table, structures = STUDIES[anatomy]
    return read_training_set(read_cases(data_folder() / table)[-count:], structures, anatomy, images=False).cases


def sawn(mesh: Mesh, *cuts: tuple[np.ndarray, np.ndarray]) -> Mesh:
    """The closed part on the side of each plane, given by a point and a normal, that the normal points to."""
    planes, clip = vtkPlaneCollection(), vtkClipClosedSurface()
    for point, normal in cuts:
        plane = vtkPlane()
        plane.SetOrigin(*point)
        plane.SetNormal(*normal)
        planes.AddItem(plane)
    clip.SetInputData(mesh.to_polydata())
    clip.SetClippingPlanes(planes)
    clip.Update()
    return Mesh.from_polydata(clip.GetOutput())


def femur_trials(case: LabelledCase, random: np.random.Generator) -> Iterator[Trial]:
    """Each cut is tilted, and lies in any pose and on either side."""
    [(frame, _)] = anatomy_named("distal-femur").frames([case.reference], [], [None], ["right"])
    bone = case.reference.surface.in_frame(frame)
    axis = bone.points[np.argsort(bone.points[:, 2])]

    def across(height: float, way: int) -> tuple[np.ndarray, np.ndarray]:
        level = axis[abs(axis[:, 2] - axis[0, 2] - height) < 10].mean(0)
        return level, unit(np.array([0, 0, way]) + random.normal(0, 0.1, 3))

    length, facing = np.ptp(axis[:, 2]), unit(random.normal(size=3) * [1, 1, 0.3] - [0, 0, 0.7])
    for name, cuts in {
        "a corner of the knee": [(facing * ((axis @ facing)[axis[:, 2] < 40].max() - random.uniform(10, 30)), -facing)],
        "the lowest 20 to 90 mm": [across(random.uniform(20, 90), 1)],
        "the hip": [across(length - random.uniform(40, 140), -1)],
        "all above 25 to 120 mm": [across(random.uniform(25, 120), -1)],
        "both ends": [across(random.uniform(50, 110), 1), across(length - random.uniform(90, 200), -1)],
    }.items():
        pose = random_pose(random)
        back = pose.inverse()
        yield Trial(name, Partial({0: sawn(bone, *cuts).in_frame(back)}), {0: bone.in_frame(back)}, pose.mirrored)


def heart_trials(case: LabelledCase, completer: Completer, random: np.random.Generator) -> Iterator[Trial]:
    labels = case.reference.labels
    slices, truth = np.flatnonzero(labels.voxels.any((1, 2))), Partial.of_labels(labels, completer.template).shells
    slab = np.arange(len(labels.voxels))[:, None, None]
    for name, kept in {
        "1 to 3 first slices": slab >= slices[random.integers(1, 4)],
        "1 to 3 last slices": slab <= slices[-1 - random.integers(1, 4)],
        "the right ventricle": labels.voxels != 1,
    }.items():
        yield Trial(name, Partial.of_labels(labels.with_voxels(labels.voxels * kept), completer.template), truth, None)


def errors_of(whole: Completion, truth: Mapping[int, Mesh]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At the restored points: the distance from the true surface, the stated uncertainty, and the area."""
    errors, template = np.zeros(len(whole.points)), whole.template
    for structure, mesh in truth.items():
        own = whole.restored & (template.owner == structure)
        errors[own] = SurfaceFinder(mesh).distance(whole.points[own]) if own.any() else 0
    areas = Mesh(whole.points, template.faces).point_areas
    return errors[whole.restored], whole.uncertainty[whole.restored], areas[whole.restored]


def outcome(completer: Completer, trial: Trial) -> tuple[float, ...]:
    """Refused; flagged; off by more than the limit or on the wrong side; the error; the share within two SD."""
    try:
        whole = completer.complete(trial.partial)
    except InputError:
        return 1, 0, 0, np.nan, np.nan
    errors, uncertainty, areas = errors_of(whole, trial.truth)
    error, covered = (
        np.average(each, weights=areas) if len(areas) else np.nan for each in (errors, errors < 2 * uncertainty)
    )
    wrong = error > FAR_OFF_MM or trial.mirrored not in (None, whole.shape.pose.mirrored)
    return 0, bool(whole.doubts), wrong, error, covered


def report(anatomy: str, completer: Completer, cases: tuple[LabelledCase, ...], seed: int) -> None:
    random, rows = np.random.default_rng(seed), dict[str, list[tuple[float, ...]]]()
    for case in cases:
        for trial in heart_trials(case, completer, random) if anatomy == "heart" else femur_trials(case, random):
            rows.setdefault(trial.name, []).append(outcome(completer, trial))
    print(f"{anatomy + ', without':26} runs refused flagged wrong wrong-unflagged worst-unflagged within-2-SD")
    for name, own in (rows | {"all": [row for each in rows.values() for row in each]}).items():
        refused, flagged, wrong, error, covered = np.array(own, float).T
        worst, covered = np.nanmax(error[flagged == 0], initial=0), covered[np.isfinite(covered)]
        counts = (len(own), refused.sum(), flagged.sum(), wrong.sum(), wrong[flagged == 0].sum())
        print(
            f"{name:26}",
            *(f"{n:7.0f}" for n in counts),
            f"{worst:11.1f} mm",
            f"{covered.mean():11.0%}" if len(covered) else "",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("anatomies", nargs="*", default=list(STUDIES), metavar="ANATOMY", help=", ".join(STUDIES))
    parser.add_argument("--train", type=int, default=16, help="the table's first cases, for the model")
    parser.add_argument("--test", type=int, default=6, help="its last cases, to cut")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for kind in given.anatomies:
        report(kind, completer_of(kind, given.train), left_out(kind, given.test), given.seed)
