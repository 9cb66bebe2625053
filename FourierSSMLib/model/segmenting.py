"""From one scan to a result: place the model, fit it, assess the fit."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.cases import Landmarks
from ..files.scans import Scan
from ..geometry.volume import Volume
from ..search.learned.fitting import Attempt
from ..search.learned.search import Finding
from ..search.locating import Detector
from ..search.placing import Start, check_size, from_clicks
from ..search.protocol import Problem, Search
from ..search.quality.review import Review
from ..search.slices import slices_of
from ..search.snake import SnakeSearch
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape
from .result import Result
from .trained import TrainedModel

log = logging.getLogger("FourierSSMLib")


@dataclass(frozen=True)
class Request:
    """One call of `Model.segment`, with its files read and its options checked."""

    model: TrainedModel
    given: Scan
    """The scan as the user's file stores it."""
    other_scans: tuple[Volume, ...]
    clicks: Landmarks | None
    side: str | None
    search: Search | None
    """None leaves the choice to the model."""
    space: ShapeSpace
    final_pass: bool

    def run(self) -> Result:
        """Whichever search fits the shape, the learned one chooses the start and assesses the outcome."""
        model, scan = self.model, self.given.ordered_like()  # so that a file's order of voxels changes nothing
        check_size(scan, self.space.mean, self.clicks, model.landmarks, self.given.name)
        picture, features = model.learned.locator.picture(scan), model.point_features
        attempts = model.learned.attempts(scan, self.clicks, self._starts(scan, picture), features, self.space)
        attempt, search = self._chosen(attempts, picture)
        if attempt.start.note:
            log.warning("%s: %s.", self.given.name, attempt.start.note)
        fit = search.fit(Problem((scan, *self.other_scans), features, self.space, attempt, self.final_pass))
        decide = search.decides_voxels and self.final_pass
        found = model.learned.finish(scan, attempt.pyramid, picture, fit, features, model.space, decide)
        return self._result(found, attempt.start)

    def _starts(self, scan: Volume, picture: Volume) -> list[Start]:
        model = self.model
        if self.clicks:
            return from_clicks(model.anatomy, self.clicks, model.landmarks, scan, self.side)
        usual, across = model.calibration.usual.recognised, slices_of(scan, model.template).fixed_axis
        return Detector(model.learned.locator, picture, usual, across, model.sided).starts(self.side, self.given.name)

    def _chosen(self, attempts: Sequence[Attempt], picture: Volume) -> tuple[Attempt, Search]:
        learned, best = self.model.learned, min(attempts, key=lambda attempt: attempt.cost)
        if self.clicks and not self.model.calibration.recognises(learned.locator.scored(picture, best.fit.pose)[0]):
            best = attempts[0]  # a search that is lost may not overrule the user
            if learned.simulated and not self.search:
                log.info(
                    "%s is unlike the simulated CT that this model learned from: using the snake.", self.given.name
                )
                return best, SnakeSearch()
        return best, self.search or learned

    def _result(self, found: Finding, start: Start) -> Result:
        model, scan, world = self.model, self.given, found.pose.to_world(found.points)
        # The calibration comes from points that scans showed, so it may not lessen the doubt about the others.
        scale = model.calibration.error_per_deviation
        uncertainty = found.deviation * np.where(scan.contains(world), scale, max(scale, 1))
        doubts = [
            f"no {one.name} was found"
            for number, one in enumerate(model.structures, 1)
            if number not in found.labels.voxels
        ]
        # The side may be what is wrong, and then the measures of the two halves change places.
        if start.note and self.side:
            doubts.append("the side given and the landmarks disagree")
        review = Review((*model.calibration.review(found.metrics).reasons, *doubts))
        shape = Shape(found.points, slices_of(scan, model.template).shows(world) & ~model.template.cut_cap, found.pose)
        indexed = scan.with_voxels(np.ascontiguousarray(found.labels.ordered_like(scan.affine).voxels))
        return Result(model, scan, shape, indexed, uncertainty, review, found.probabilities)
