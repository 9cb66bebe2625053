"""Whether the values in a model or a shape file make sense. The schema has checked only their kinds.

Every record within a model is visited, so a part that is added later is checked with no change here.
"""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import singledispatch
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np

from ..anatomy import ANATOMIES
from ..core.errors import InputError
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..search.learned.boundary import BoundaryStage
from ..search.learned.locator import Locator
from ..search.learned.network import Network
from ..search.learned.patches import Patch
from ..search.nmi_profiles import PROFILE_POINTS
from ..search.quality.calibration import Calibration
from ..search.quality.estimator import TERMS
from ..search.quality.usual import PROFILE
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape, Template
from .trained import TrainedModel

Faults = Iterator[str]
"""Only the first is ever taken, so each check may rely on those before it."""

POSITIVE = re.compile(
    r"variances|case_count|value|resolution|reach|cell|usual_score|step|middle|width|levels|band|most_voxels|largest_radius|widest_runs|\w+_(stride|per_cell)"
)
"""Fields of these names are sizes or divisors, wherever they stand."""
MAY_HOLD_NAN = "profiles.views"
"""NaN marks where too few scans reached."""
ORTHONORMAL_WITHIN = 1e-3
"""Far above rounding, even in single precision."""


def check_model(model: TrainedModel, path: str | Path = "the model") -> None:
    if model.settings.anatomy not in ANATOMIES:
        raise InputError(f"{path}: this version does not know its anatomy, {model.settings.anatomy!r}; please update")
    _refuse(_faults(model, ""), path, "get a new copy, or build it again")


def check_shape(shape: Shape, template: Template, path: str | Path) -> None:
    advice = "delete it, or segment its scan again"
    _refuse(_faults(shape, ""), path, advice)
    _refuse(_array("points", shape.points, "f", len(template.owner), 3), path, advice)


def _refuse(faults: Faults, path: str | Path, advice: str) -> None:
    if fault := next(faults, None):
        raise InputError(f"{path}: is damaged ({fault}); {advice}")


def _faults(value: Any, name: str) -> Faults:
    if is_dataclass(value):
        prefix = name and f"{name}."
        for field in fields(value):
            part, declared = getattr(value, field.name), get_args(field.type)
            if get_origin(field.type) is tuple and ... not in declared and len(part) != len(declared):
                yield f"{prefix}{field.name} has {len(part)} values, not {len(declared)}"
            yield from _faults(part, prefix + field.name)
        yield from (prefix + fault for fault in _misfits(value))
    elif isinstance(value, tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _faults(part, name)
    elif isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
        yield f"{name} holds something other than plain numbers"
    elif isinstance(value, np.ndarray | float | int):
        if not isinstance(value, int) and np.any(np.isinf(value) if name == MAY_HOLD_NAN else ~np.isfinite(value)):
            yield f"{name} holds NaN or infinity"
        if POSITIVE.fullmatch(name.rpartition(".")[2]) and np.any(value <= 0):
            yield f"{name} must be above zero"


def _array(name: str, array: np.ndarray, kinds: str, *sizes: int | None) -> Faults:
    """`kinds` are numpy's letters for types of number. A size of None may be any."""
    if array.ndim != len(sizes) or any(size not in (None, own) for size, own in zip(sizes, array.shape, strict=True)):
        yield f"{name} has the shape {array.shape}, not {sizes}".replace("None", "n")
    if array.size and array.dtype.kind not in kinds:
        yield f"{name} holds the wrong type of number, {array.dtype}"


def _indices(name: str, array: np.ndarray, count: int, *sizes: int | None) -> Faults:
    yield from _array(name, array, "iu", *sizes)
    if ((array < 0) | (array >= count)).any():
        yield f"{name} holds an index outside 0 to {count - 1}"


def _require(holds: object, fault: str) -> Faults:
    if not holds:
        yield fault


@singledispatch
def _misfits(record: object) -> Faults:
    """Where the fields of a record do not fit each other. Each fault begins with a field's name."""
    yield from ()


@_misfits.register
def _(model: TrainedModel) -> Faults:
    template, learned = model.template, model.learned
    points, classes = len(template.owner), len(template.structures) + 1
    for name, space in (("pca", model.pca), ("space", model.space)):
        yield from _array(f"{name}.mean", space.mean, "f", points, 3)
        areas = np.linalg.norm(Mesh(space.mean, template.faces).face_vectors, axis=1)
        shells = np.bincount(template.owner[template.faces[:, 0]].astype(int), areas, len(template.structures))
        yield from _require(shells.all(), f"template.faces and {name}.mean leave a structure without a surface")
    yield from _array("coverage", model.coverage, "f", points)
    for position in model.landmarks.values():
        yield from _array("landmarks", position, "f", 3)
    yield from _require(learned.stages, "learned.stages is empty")
    for name, part in (("first_pass", learned.first_pass), ("second_pass", learned.second_pass)):
        yield from _require(_outputs(part.network) == classes, f"learned.{name} is for other structures")
        yield from _array(f"learned.{name}.window.cross", part.window.cross, "iuf", None, 3)
    patches = [
        *(stage.patch for stage in learned.stages),
        learned.first_pass.window.patch,
        learned.second_pass.window.patch,
    ]
    if learned.second_opinion:
        patches.append(learned.second_opinion.patch)
        fits = _outputs(learned.second_opinion.network) == classes
        yield from _require(fits, "learned.second_opinion is for other structures")
    for close_up in learned.close_ups:
        patches.append(close_up.window.patch)
        yield from _indices("learned.close_ups.structures", np.array(close_up.structures), classes - 1, None)
        yield from _array("learned.close_ups.window.cross", close_up.window.cross, "iuf", None, 3)
    if ends := learned.end_classifier:
        patches.append(ends.patch)
        yield from _indices("learned.end_classifier.ties", ends.ties, classes - 1, classes - 1, 2)
        yield from _array("learned.end_classifier.tapers", ends.tapers, "f", classes - 1, 2)
        yield from _array("learned.end_classifier.places", ends.places, "f", None, 2)
        yield from _require(
            not _outputs(ends.network) % ends.ties.size, "learned.end_classifier is for other structures"
        )
    yield from _calibration_misfits(model.calibration, len(template.structures))
    levels = len(learned.viewpoint.encoding.levels)
    yield from _require(all(len(one.offsets) == levels for one in patches), "learned has a patch for other levels")
    if model.profiles:
        yield from _indices("profiles.index", model.profiles.index, points, None)
        for view in model.profiles.views:
            yield from _array("profiles.views", view, "f", None, len(model.profiles.index), PROFILE_POINTS)


def _calibration_misfits(calibration: Calibration, structures: int) -> Faults:
    look, trials = calibration.look, calibration.trials
    yield from _array("calibration.look.contrasts", look.contrasts, "f", None, structures * len(PROFILE))
    for values in (look.outside, look.sharpness):
        yield from _array("calibration.look", values, "f", structures) if values is not None else ()
    if calibration.unlabelled_dice is not None:
        yield from _array("calibration.unlabelled_dice", calibration.unlabelled_dice, "f", None, structures)
    if trials:
        yield from _array("calibration.trials.dice", trials.dice, "f", None, structures)
        yield from _array("calibration.trials.error_ratios", trials.error_ratios, "f", *trials.dice.shape, None)
        complete = trials.error_ratios.size and all(metric in trials.metrics for metric, _ in TERMS.values())
        yield from _require(complete, "calibration.trials lacks some values")
        for values in trials.metrics.values():
            yield from _array("calibration.trials.metrics", values, "f", *trials.dice.shape)


@_misfits.register
def _(template: Template) -> Faults:
    structures = len(template.structures)
    yield from _require(structures, "structures is empty")
    for kind in ("name", "value"):
        distinct = {getattr(structure, kind) for structure in template.structures}
        yield from _require(len(distinct) == structures, f"structures has two of one {kind}")
    yield from _indices("owner", template.owner, structures, None)
    points = len(template.owner)
    yield from _indices("faces", template.faces, points, None, 3)
    yield from _require(len(template.faces), "faces is empty")
    yield from _require(not np.ptp(template.owner[template.faces], axis=1).any(), "faces joins two structures")
    yield from _indices("contours", template.contours, points, None, None)
    yield from _array("cut_cap", template.cut_cap, "b", points)
    yield from _require(not template.cut_cap.all(), "cut_cap covers every point")
    nested = all(set(inner) <= set(range(structures)) - {outer} for outer, inner in enumerate(template.encloses))
    yield from _require(nested and len(template.encloses) == structures, "encloses does not fit the structures")
    yield from _require(len(template.cut_lengths) in (0, structures), "cut_lengths does not fit the structures")
    yield from _require(len(template.bodies) in (0, structures), "bodies does not fit the structures")


@_misfits.register
def _(space: ShapeSpace) -> Faults:
    yield from _array("variances", space.variances, "f", None)
    yield from _array("modes", space.modes, "f", *space.mean.shape, space.rank)


@_misfits.register
def _(network: Network) -> Faults:
    yield from _require(len(network.weights) == len(network.biases) > 0, "weights and biases do not pair up")
    inputs = None
    for weights, biases in zip(network.weights, network.biases, strict=True):
        yield from _array("weights", weights, "f", inputs, None)
        inputs = weights.shape[1]
        yield from _array("biases", biases, "f", inputs)


@_misfits.register
def _(patch: Patch) -> Faults:
    for offsets in patch.offsets:
        yield from _array("offsets", offsets, "iuf", None, 3)


@_misfits.register
def _(stage: BoundaryStage) -> Faults:
    yield from _array("steps", stage.steps, "f", _outputs(stage.network))


@_misfits.register
def _(locator: Locator) -> Faults:
    yield from _array("parts", locator.parts, "f", _outputs(locator.network) - 1, 3)
    for orientations in (locator.orientations, locator.grid_orientations):
        yield from _array("orientations", orientations, "f", None, 3, 3) if orientations is not None else ()
    yield from _array("overview.pattern", locator.overview.pattern, "iuf", None, 3)


@_misfits.register
def _(shape: Shape) -> Faults:
    yield from _array("points", shape.points, "f", None, 3)
    yield from _array("seen", shape.seen, "b", len(shape.points))


@_misfits.register
def _(pose: Pose) -> Faults:
    yield from _array("origin", pose.origin, "iuf", 3)
    yield from _array("axes", pose.axes, "iuf", 3, 3)
    yield from _require(np.allclose(pose.axes @ pose.axes.T, np.eye(3), atol=ORTHONORMAL_WITHIN), "axes is not rigid")


def _outputs(network: Network) -> int:
    """One unit is enough to choose between two classes."""
    return max(len(network.biases[-1]), 2 if network.exclusive else 1)
