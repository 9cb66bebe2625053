"""From one scan to a result: place the model, fit it, assess the fit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.cases import Landmarks
from ..core.errors import InputError
from ..files.scan_record import Scan
from ..search.learned.fitting import Attempt
from ..search.locating import Detector
from ..search.padding import without_padding
from ..search.placing import Start, check_size, from_clicks
from ..search.protocol import Problem, Search
from ..search.quality.assessing import LEAST_RECOGNITION, assess
from ..search.quality.metrics import quality_metrics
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
    other_scans: tuple[Scan, ...]
    clicks: Landmarks | None
    side: str | None
    search: Search | None
    """None leaves the choice to the model."""
    space: ShapeSpace
    final_pass: bool

    def run(self) -> Result:
        """Of a scan with gaps, the block that was clicked is segmented, or else whichever gives the best result."""
        blocks = [self.given.block_at(np.array(list(self.clicks.values())))] if self.clicks else self.given.blocks
        results, errors = [], []
        for block in blocks:
            try:
                results.append(self._run_on(block))
            except InputError as error:
                errors.append(error)
        if not results:
            raise errors[0]
        return max(results, key=lambda result: sum(result.expected_dice.values()))

    def _run_on(self, block: Scan) -> Result:
        """Whichever search fits the shape, the learned one chooses the start and assesses the outcome."""
        model, features = self.model, self.model.point_features
        scan = without_padding(block.ordered_like())  # so that a file's order of voxels changes nothing
        check_size(scan, self.space.mean, self.clicks, model.landmarks, block.name)
        detector = Detector(model.learned.locator, scan, model.template, model.sided)
        if self.clicks:
            starts = from_clicks(model.anatomy, self.clicks, model.landmarks, scan, self.side)
        else:
            starts = detector.starts(self.side, block.name)
        attempt, search = self._chosen(
            model.learned.attempts(scan, self.clicks, starts, features, self.space), detector
        )
        if attempt.start.note:
            log.warning("%s: %s.", block.name, attempt.start.note)
        others = (without_padding(other.block_at(block.corners)) for other in self.other_scans)
        problem = Problem((scan, *others), features, self.space, attempt, self.final_pass)
        decide = search.decides_voxels and self.final_pass
        found = model.learned.finish(problem, search.fit(problem), model.space, decide)
        recognition, names = detector.recognition(found.pose), [one.name for one in model.structures]
        metrics, deviation = quality_metrics(
            model.learned, model.calibration.look, problem, model.space, found, recognition
        )
        review, scales = assess(metrics, model.calibration, names, search is model.learned)

        world, scale = found.pose.to_world(found.points), scales[model.template.owner]
        # The calibration comes from points that scans showed, so it may not lessen the doubt about the others.
        uncertainty = deviation * np.where(scan.contains(world), scale, np.maximum(scale, 1))
        shape = Shape(found.points, slices_of(scan, model.template).shows(world) & ~model.template.cut_cap, found.pose)
        indexed = block.with_voxels(np.ascontiguousarray(found.labels.ordered_like(block.affine).voxels))
        review = review.doubting(*self._doubts(attempt.start, world))
        return Result(model, block, shape, indexed, uncertainty, review, found.probabilities if decide else ())

    def _chosen(self, attempts: Sequence[Attempt], detector: Detector) -> tuple[Attempt, Search]:
        learned, best = self.model.learned, min(attempts, key=lambda attempt: attempt.cost)
        if (self.clicks or self.side) and detector.recognition(best.fit.pose) < LEAST_RECOGNITION:
            # A search that is lost may not overrule the user.
            best = attempts[0] if self.clicks else next((one for one in attempts if not one.start.note), best)
            if self.clicks and learned.simulated and not self.search:
                log.info(
                    "%s is unlike the simulated CT that this model learned from: using the snake.", self.given.name
                )
                return best, SnakeSearch()
        return best, self.search or learned

    def _doubts(self, start: Start, points: np.ndarray) -> Iterator[str]:
        # The side may be what is wrong, and then the measures of the two halves change places.
        if start.note and self.side:
            yield "the side given and the landmarks disagree" if self.clicks else start.note
        if sum(block.contains(points).any() for block in self.given.blocks) > 1:
            yield "slices are missing within the anatomy"
