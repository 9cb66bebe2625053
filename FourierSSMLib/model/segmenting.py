"""From one scan to a result: place the model, fit it, assess the fit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.cases import Landmarks
from ..core.errors import InputError
from ..core.parallel import one_blas_thread
from ..files.scan_record import Scan
from ..geometry.volume import Volume
from ..search.learned.fitting import Attempt
from ..search.locating import Detector
from ..search.padding import without_padding
from ..search.placing import Start, check_size, from_clicks
from ..search.pointing import Pointer, missed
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
    pointers: tuple[Pointer, ...] = ()

    @property
    def is_clicked(self) -> bool:
        return bool(self.clicks or self.pointers)

    @property
    def views(self) -> tuple[Volume, ...]:
        """The further scans that the user gave, or else those of the study."""
        return self.other_scans or self.given.views

    def run(self) -> Result:
        """Of a scan with gaps, the block that was clicked is segmented, or else whichever gives the best result."""
        clicked = [*(self.clicks or {}).values(), *(pointer.place for pointer in self.pointers)]
        blocks = [self.given.block_at(np.array(clicked))] if clicked else self.given.blocks
        results, errors = [], []
        for block in blocks:
            try:
                with one_blas_thread():
                    results.append(self.placed(block).finished())
            except InputError as error:
                errors.append(error)
        if not results:
            raise errors[0]
        return max(results, key=lambda result: sum(result.expected_dice.values()))

    def placed(self, block: Scan | None = None, start: Start | None = None) -> "Placement":
        """Whichever search fits the shape, the learned one chooses the start, unless that is known."""
        model, block = self.model, block or self.given
        scan = block.ordered_like()  # so that how a file stores it changes nothing
        scan = without_padding(scan.squared() if model.learned.viewpoint.encoding.squares_grids else scan)
        shown = self.space.mean[model.coverage >= np.median(model.coverage) / 2]
        check_size(
            scan, shown, model.learned.viewpoint.resolution, self.clicks, model.landmarks, block.name, model.radius
        )
        detector = Detector(model.learned.locator, scan, model.template, model.sided, model.calibration.turn_bar)
        if self.clicks:
            starts = from_clicks(model.anatomy, self.clicks, model.landmarks, scan, self.side)
        elif self.pointers:
            starts = detector.pointed(self.pointers, self.space.mean, self.side)
        else:
            starts = [start] if start else detector.starts(self.side, block.name)
        attempts = model.learned.attempts(scan, self.clicks, starts, model.point_features, self.space)
        attempt, search = self._chosen(attempts, detector)
        if attempt.start.note and not start:
            log.warning("%s: %s.", block.name, attempt.start.note)
        return Placement(self, block, detector, attempt, search)

    def _chosen(self, attempts: Sequence[Attempt], detector: Detector) -> tuple[Attempt, Search]:
        learned, best = self.model.learned, min(attempts, key=lambda attempt: attempt.cost)
        if (self.clicks or self.side) and detector.recognition(best.fit.pose) < LEAST_RECOGNITION:
            # A search that is lost may not overrule the user.
            best = attempts[0] if self.clicks else next((one for one in attempts if not one.start.note), best)
            if self.clicks and learned.simulated and not self.search:
                log.info(
                    "%s is unlike the simulated scans that this model learned from: using the snake.", self.given.name
                )
                return best, SnakeSearch()
        return best, self.search or learned


@dataclass(frozen=True)
class Placement:
    """A request whose anatomy has been found and coarsely fitted."""

    request: Request
    block: Scan
    detector: Detector
    attempt: Attempt
    search: Search

    @cached_property
    def recognition(self) -> float:
        return self.detector.recognition(self.attempt.fit.pose)

    def finished(self) -> Result:
        """Whichever search fits the shape, the learned one assesses the outcome."""
        request, block, scan, search = self.request, self.block, self.detector.scan, self.search
        model, read = request.model, request.other_scans if search.reads_other_scans else ()
        scans = scan, *(without_padding(other.block_at(block.corners)) for other in read)
        problem = Problem(
            scans,
            model.point_features,
            request.space,
            self.attempt,
            request.final_pass,
            request.pointers,
            model.calibration.reliable,
        )
        decide = search.decides_voxels and request.final_pass
        found = model.learned.finish(problem, search.fit(problem), model.space, decide)
        recognition, names = self.detector.recognition(found.pose), [one.name for one in model.structures]
        metrics, deviation = quality_metrics(
            model.learned, model.calibration.look, problem, model.space, found, recognition
        )
        review, scales = assess(
            metrics,
            model.calibration,
            names,
            search is model.learned,
            absent=found.absent,
            leniency=model.leniency,
        )

        world, scale = found.pose.to_world(found.points), scales[model.template.owner]
        # The calibration comes from points that scans showed, so it may not lessen the doubt about the others.
        uncertainty = deviation * np.where(scan.contains(world), scale, np.maximum(scale, 1))
        shape = Shape(found.points, slices_of(scan, model.template).shows(world) & ~model.template.cut_cap, found.pose)
        indexed = block.with_voxels(np.ascontiguousarray(found.labels.ordered_like(block.affine).voxels))
        review = review.doubting(*self._doubts(world), *missed(request.pointers, model.template, indexed))
        return Result(
            model, block, shape, indexed, uncertainty, review, found.probabilities if decide else (), found.ends
        )

    def _doubts(self, points: np.ndarray) -> Iterator[str]:
        request, note = self.request, self.attempt.start.note
        # The side may be what is wrong, and then the measures of the two halves change places.
        if note and request.side:
            yield "the side given and the landmarks disagree" if request.clicks else note
        if sum(block.contains(points).any() for block in request.given.blocks) > 1:
            yield "slices are missing within the anatomy"
