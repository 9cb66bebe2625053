"""From one scan to a result: place the model, fit it, judge the fit."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .appearance.locator import overview
from .errors import InputError
from .files.landmarks import check_landmarks_in_scan, landmarks_name, read_landmarks
from .files.scans import read_scan, scan_name
from .fit.learned import Fit
from .fit.nmi import fit_nmi
from .fit.placing import Start, check_size, from_clicks, from_scan, one_of_a_pair
from .fit.review import Review
from .geometry.pose import Pose
from .geometry.volume import Volume
from .result import Result
from .settings import SEARCHES
from .shapes.modes import check_modes, mode_count
from .shapes.space import ShapeSpace
from .shapes.template import Shape

if TYPE_CHECKING:
    from .model import Model

log = logging.getLogger("FourierSSMLib")


def segment(
    model: "Model",
    image: Any,
    landmarks: Any,
    side: str | None,
    search: str | None,
    other_images: Sequence[Any],
    series: str | None,
    modes: int | float | str | None,
    final_pass: bool,
) -> Result:
    """See `Model.segment`."""
    search, side = _checked_search(model, search), _checked_side(side) if model.sided else None
    check_modes(modes)
    space = model.space if modes is None else model.space.truncate(mode_count(model.space.variances, modes))
    given, name = read_scan(image, series), scan_name(image)
    scan = given.ordered_like()  # so that the order in which a file stores its voxels changes nothing
    scans = [scan, *map(read_scan, other_images if search == "nmi" else ())]
    clicks = None
    if landmarks is not None and model.landmarks:
        clicks = read_landmarks(landmarks, list(model.landmarks))
    check_size(scan, space.mean, clicks, model.landmarks, name)
    if clicks:
        check_landmarks_in_scan(clicks, scan, landmarks_name(landmarks))

    learned, calibration, places = model.learned, model.calibration, model.places
    if learned is None or calibration is None:
        if not clicks:
            raise InputError(f"{name}: this model has no learned search, so it needs landmarks.")
        pose = from_clicks(model.anatomy, clicks, model.landmarks, scan, side)[0].pose
        fit = _paper_fit(model, search, space, scans, pose, final_pass)
        labels = model.template.labels(fit.pose.to_world(fit.points), given)
        review = Review(("this model has no learned search with which to check its results",))
        return Result(model, given, _shape(model, scan, fit.points, fit.pose), labels, np.zeros(len(fit.points)), review)

    picture = overview(scan, learned.locator.cell)
    if clicks:
        starts = from_clicks(model.anatomy, clicks, model.landmarks, scan, side)
    else:
        starts = _located(model, scan, picture, side, name)
    view = learned.viewpoint.view(scan, starts[0].pose.to_world(space.mean), clicks)
    start, fit = learned.best_start(view, starts, places, space)
    if start.note:
        log.warning("%s: %s.", landmarks_name(landmarks), start.note)
    if search == "learned":
        fit = learned.refined(view, fit, places, space, final_pass)
    else:
        fit = _paper_fit(model, search, space, scans, start.pose, final_pass)
    found = learned.finish(scan, view, picture, fit, places, model.space, search == "learned" and final_pass)
    shape = _shape(model, scan, found.points, found.pose)
    labels = given.with_voxels(np.ascontiguousarray(found.labels.ordered_like(given.affine).voxels))
    uncertainty = found.deviation * calibration.error_per_deviation
    result = Result(model, given, shape, labels, uncertainty, calibration.review(found.signs))
    result.__dict__["signs"] = found.signs
    return result


def _located(model: "Model", scan: Volume, picture: Volume, side: str | None, name: str) -> list[Start]:
    assert model.learned and model.calibration
    usual, axis = model.calibration.usual.recognised, scan.thick_axis
    across = scan.slice_normal(axis) if model.anatomy.shifted_slices and axis is not None else None
    sightings = from_scan(model.learned.locator, picture, usual, across, None, model.sided)
    if model.sided:
        sightings = one_of_a_pair(sightings, model.places.radius, usual, side, name)
    starts = []
    for mirrored in [side == "left"] if side else [False, True]:
        best = next((one for one in sightings if one.pose.mirrored == mirrored), None)
        if best is None and model.sided:
            starts.append(Start(Pose(sightings[0].pose.axes * [[-1], [1], [1]], sightings[0].pose.origin), 0.3))
        elif best is not None and (side or best.score > 0.4 * sightings[0].score):
            starts.append(Start(best.pose, 0.3 * (1 - best.score / max(sightings[0].score, 1e-9))))
    return sorted(starts, key=lambda start: start.handicap) or [Start(sightings[0].pose)]


def _paper_fit(model: "Model", search: str, space: ShapeSpace, scans: list[Volume], pose: Pose, final_pass: bool) -> Fit:
    from .fit.snake import fit_snake

    if search == "nmi" and model.profiles:
        shape = fit_nmi(space, model.template, model.profiles, scans, pose)
    else:
        shape = fit_snake(space, model.template, scans[0], pose, final_pass)
    return Fit(shape.points, shape.pose)


def _shape(model: "Model", scan: Volume, points: np.ndarray, pose: Pose) -> Shape:
    """A stack's flat ends lie on the faces of its outer slices, so allow the points a little beyond the scan."""
    index, size = scan.to_index(pose.to_world(points)), np.array(scan.voxels.shape)
    slack = np.where((np.arange(3) == scan.thick_axis) & model.anatomy.shifted_slices, 1.5, 0.5)
    return Shape(points, ((index >= -slack) & (index <= size - 1 + slack)).all(1) & ~model.template.lid, pose)


def _checked_search(model: "Model", search: str | None) -> str:
    if search is None:
        return "learned" if model.learned else "snake"
    if search not in SEARCHES:
        raise InputError(f"search: {search!r} is not one of {', '.join(SEARCHES)}.")
    if (search == "learned" and not model.learned) or (search == "nmi" and not model.profiles):
        raise InputError(f"search: this model has no {search} search; build it from at least two cases with scans.")
    return search


def _checked_side(side: str | None) -> str | None:
    if side not in (None, "left", "right"):
        raise InputError(f"side: {side!r} is neither left nor right.")
    return side
