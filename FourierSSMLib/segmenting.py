"""From one scan to a result: place the model, fit it, judge the fit."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .appearance.locator import overview
from .cases import Landmarks
from .errors import InputError
from .fit.learned import Fit
from .fit.locating import Lookout
from .fit.nmi import fit_nmi
from .fit.placing import Start, check_size, from_clicks
from .fit.review import Calibration, Review
from .fit.search import LearnedSearch
from .geometry.pose import Pose
from .geometry.volume import Volume
from .result import Result
from .shapes.space import ShapeSpace
from .shapes.template import Shape

if TYPE_CHECKING:
    from .model import Model

log = logging.getLogger("FourierSSMLib")


@dataclass(frozen=True)
class Request:
    """One call of `Model.segment`, with its files read and its options checked."""

    model: "Model"
    name: str
    given: Volume
    """The scan as the user's file stores it."""
    other_scans: tuple[Volume, ...]
    clicks: Landmarks | None
    side: str | None
    search: str | None
    space: ShapeSpace
    final_pass: bool

    def run(self) -> Result:
        model, scan = self.model, self.given.ordered_like()  # so that a file's order of voxels changes nothing
        check_size(scan, self.space.mean, self.clicks, model.landmarks, self.name)
        starts = from_clicks(model.anatomy, self.clicks, model.landmarks, scan, self.side) if self.clicks else []
        if model.learned and model.calibration:
            return self._checked(model.learned, model.calibration, scan, starts)
        if not starts:
            raise InputError(f"{self.name}: this model has no learned search, so it needs landmarks.")
        fit = self._as_in_the_papers(scan, starts[0].pose)
        labels = model.template.labels(fit.pose.to_world(fit.points), scan)
        review = Review(("this model has no learned search with which to check its results",))
        return self._result(fit.points, fit.pose, labels, np.zeros(len(fit.points)), review)

    def _checked(self, learned: LearnedSearch, calibration: Calibration, scan: Volume, starts: list[Start]) -> Result:
        """Whichever search fits the shape, the learned one chooses the start and judges the outcome."""
        model, places, space = self.model, self.model.places, self.space
        picture = overview(scan, learned.locator.cell)
        if not starts:
            across = scan.slice_normal(scan.thick_axis) if scan.thick_axis is not None else None
            across = across if model.anatomy.shifted_slices else None
            lookout = Lookout(learned.locator, picture, calibration.usual.recognised, across, model.sided)
            starts = lookout.starts(self.side, self.name)
        attempts = learned.attempts(scan, self.clicks, starts, places, space)
        best, search = min(attempts, key=lambda attempt: attempt.cost), self.search or "learned"
        if self.clicks and not calibration.recognises(learned.locator.judged(picture, best.fit.pose)[0]):
            best = attempts[0]  # a search that is lost may not overrule the user
            if learned.simulated and not self.search:
                log.info("%s is unlike the simulated CT that this model learned from: using the snake.", self.name)
                search = "snake"
        start, view, fit = best.start, best.view, best.fit
        if start.note:
            log.warning("%s: %s.", self.name, start.note)
        if search == "learned":
            fit = learned.refined(view, fit, places, space, self.final_pass)
        else:
            fit = self._as_in_the_papers(scan, start.pose)
        found = learned.finish(scan, view, picture, fit, places, model.space, search == "learned" and self.final_pass)
        # The calibration comes from points that scans showed, so it may not lessen the doubt about the others.
        scale, shown = calibration.error_per_deviation, scan.contains(found.pose.to_world(found.points))
        uncertainty = found.deviation * np.where(shown, scale, max(scale, 1))
        doubts = [
            f"no {one.name} was found"
            for number, one in enumerate(model.structures, 1)
            if number not in found.labels.voxels
        ]
        # The side may be what is wrong, and then medial and lateral measures change places.
        if start.note and self.side:
            doubts.append("the side given and the landmarks disagree")
        review = Review((*calibration.review(found.signs).reasons, *doubts))
        result = self._result(found.points, found.pose, found.labels, uncertainty, review)
        return replace(result, chances=found.chances)

    def _as_in_the_papers(self, scan: Volume, pose: Pose) -> Fit:
        from .fit.snake import fit_snake

        if self.search == "nmi" and self.model.profiles:
            shape = fit_nmi(self.space, self.model.template, self.model.profiles, [scan, *self.other_scans], pose)
        else:
            shape = fit_snake(self.space, self.model.template, scan, pose, self.final_pass)
        return Fit(shape.points, shape.pose)

    def _result(
        self, points: np.ndarray, pose: Pose, labels: Volume, uncertainty: np.ndarray, review: Review
    ) -> Result:
        model, scan = self.model, self.given
        index, size = scan.to_index(pose.to_world(points)), np.array(scan.voxels.shape)
        # The flat ends of a stack of separate slices lie on the scan's very faces.
        slack = np.where((np.arange(3) == scan.thick_axis) & model.anatomy.shifted_slices, 1.5, 0.5)
        seen = ((index >= -slack) & (index <= size - 1 + slack)).all(1) & ~model.template.lid
        indexed = scan.with_voxels(np.ascontiguousarray(labels.ordered_like(scan.affine).voxels))
        return Result(model, scan, Shape(points, seen, pose), indexed, uncertainty, review)
