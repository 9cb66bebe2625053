"""Training the learned search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.crew import seeded_in_crew
from ...core.progress import Progress
from ...geometry.mesh import Mesh
from ...shapes.space import ShapeSpace
from .boundary import BoundaryStage, boundary_patch, train_boundary, wrong_fit
from .close_up import CloseUp
from .end_slices import train_ends
from .examples import Example, random_motion, wave_field
from .fitting import Fit, fit_learned
from .labelling import first_band, predict, second_band
from .locator import train_locator
from .network import Network
from .patches import Patch, upright
from .point_features import PointFeatures
from .preparing import resolution_for
from .pyramid import Pyramid
from .region import RegionClassifier, train_region
from .search import COARSE_STAGES, LearnedSearch, Viewpoint, first_guess
from .survey import Survey
from .voxels import Band, Lesson, VoxelClassifier, Window, train_classifier

STAGE_SAMPLES = (1_400_000, 1_500_000, 1_300_000)
LOCATOR_SAMPLES = 1_000_000
END_SAMPLES = 450_000
REGION_SAMPLES = 1_400_000
PASS_SAMPLES = (1_100_000, 1_500_000)
TYPICAL_CASES = 30
"""The number of scans that those counts are for."""
BAND_VOXELS = 2e6
"""About how many voxels, over all its practice fits, a pass draws its samples from."""
MOST_BANDS, MOST_BANDS_PER_CASE = 90, 5
CASE_RATIOS, CASE_EXPONENT = (0.4, 3), 0.25
"""Training grows as this power of the cases over `TYPICAL_CASES`, within these bounds."""
BODY_EXPONENT = 0.2
"""And as this power of the number of separate bodies, which share the networks."""
START_ERROR = 0.1
"""Radii by which clicks or the locator usually misplace the mean."""
WIDEST_SDS = 3
"""The first stage reaches so many standard deviations of a start's error."""
LEAST_WIDEST, FINEST_REACH = 4, 2.2
"""In units of the resolution: the least that the first stage reaches, and what the last one does."""
FIRST_PASS_ERRORS = (0.3, 1.5)
"""Of the fits that the first voxel pass learns from, in units of the resolution."""
PRACTICE_TURN, PRACTICE_SHIFT = 0.08, 0.06
"""Of a practice fit's start, in radians and radii."""
PRACTICE_CARE = 0.35
"""The share of the usual probes that its survey has."""
PRACTICE_RIPPLE, RIPPLE_LENGTH = 1.4, 0.8
"""The most that a practice fit is spoilt, in units of the resolution, and over what length in radii."""
RELIT_BANDS_GAIN = 3
"""Times the stages' share of relit copies. A band shows only one way of relighting, so it takes many to learn from."""
CLOSE_UP_RATIO = 0.75
"""A body gets a close-up if, by itself, it would be seen with at most this share of the group's resolution."""
END_SLIP = 0.6
"""The standard deviation, in slices, by which a practice fit's ends are moved."""

SeededTask = Callable[[np.random.Generator], Any]


@dataclass(frozen=True)
class Trainer:
    examples: Sequence[Example]
    viewpoint: Viewpoint
    point_features: PointFeatures
    space: ShapeSpace
    effort: float
    start: LearnedSearch | None = None
    """A search with the same viewpoint and frame, whose networks go on learning."""

    def unclicked(self) -> "Trainer":
        """Of a search that will be given no clicks."""
        examples = [replace(example, pyramids=example.pyramids[-1:]) for example in self.examples]
        return replace(self, examples=examples, viewpoint=replace(self.viewpoint, trims=False))

    def train(self, random: np.random.Generator, progress: Progress, simulated: bool = False) -> LearnedSearch:
        """Only the second pass learns from the others' work, so none of those waits for another."""
        examples, point_features, resolution = self.examples, self.point_features, self.viewpoint.resolution
        start = self.start
        jobs: list[SeededTask] = [
            self._first_classifier,
            partial(
                train_region,
                examples,
                point_features,
                resolution,
                self._scaled(REGION_SAMPLES),
                start.second_opinion if start else None,
            ),
            *self._stage_jobs(),
        ]
        first, region, *stages = seeded_in_crew(jobs, random, "Learning the boundaries", progress)
        practice = [partial(self._practice, stages, first, region, *shown) for shown in self._shown]
        lessons = [lesson for some in seeded_in_crew(practice, random, "Practising", progress) for lesson in some]
        forerunner = start.second_pass if start else first
        jobs = [
            partial(train_classifier, lessons, point_features, self._scaled(PASS_SAMPLES[1]), start=forerunner.network),
            partial(
                train_locator, examples, point_features, self._scaled(LOCATOR_SAMPLES), start.locator if start else None
            ),
            partial(
                train_ends, examples, point_features, self._scaled(END_SAMPLES), start.end_classifier if start else None
            ),
        ]
        network, locator, ends = seeded_in_crew(jobs, random, "Learning the edges", progress)
        second = VoxelClassifier(first.window, network)
        return LearnedSearch(
            self.viewpoint, tuple(stages), first, second, locator, region, self._close_ups, ends, simulated
        )

    @cached_property
    def _close_ups(self) -> tuple[CloseUp, ...]:
        template, scans = self.point_features.template, [example.scan for example in self.examples]
        return tuple(
            CloseUp(tuple(body.tolist()), Window.sized(own, self.thickness))
            for body in template.separate_bodies
            if (own := resolution_for(scans, self.point_features.mean[template.points_of(body)]))
            < CLOSE_UP_RATIO * self.viewpoint.resolution
        )

    @cached_property
    def thickness(self) -> float:
        return float(np.median([example.scan.spacing.max() for example in self.examples]))

    def reaches(self) -> list[float]:
        """Millimetres that each stage searches: from how far the mean can be from a case, down to a few voxels."""
        point_features, resolution = self.point_features, self.viewpoint.resolution
        normals = Mesh(point_features.mean, point_features.template.faces).normals
        gaps = [((case.shape.points - point_features.mean) * normals).sum(1)[case.shape.seen] for case in self.examples]
        widest = max(
            WIDEST_SDS * float(np.hypot(np.concatenate(gaps).std(), START_ERROR * point_features.radius)),
            LEAST_WIDEST * resolution,
        )
        return np.geomspace(widest, FINEST_REACH * resolution, len(STAGE_SAMPLES)).tolist()

    def _scaled(self, samples: int) -> int:
        """Few cases are soon learned, and many need only a little longer."""
        effort = self.effort * max(1, len(self.point_features.template.separate_bodies)) ** BODY_EXPONENT
        return int(samples * effort * np.clip(len(self.examples) / TYPICAL_CASES, *CASE_RATIOS) ** CASE_EXPONENT)

    @property
    def _band_count(self) -> int:
        resolution = self.viewpoint.resolution
        voxel = max(self.examples[0].scan.voxel_volume, resolution**3)
        each = (
            Mesh(self.point_features.mean, self.point_features.template.faces).area
            * 2
            * self.viewpoint.encoding.band
            * resolution
            / voxel
        )
        return max(
            len(self.examples),
            int(min(self.effort, 1) * min(BAND_VOXELS / each, MOST_BANDS, MOST_BANDS_PER_CASE * len(self.examples))),
        )

    def _stage_jobs(self) -> Iterator[SeededTask]:
        resolution, levels = self.viewpoint.resolution, self.viewpoint.encoding.levels
        forms: list[tuple[float, Patch, Network | None]] = (
            [(stage.reach, stage.patch, stage.network) for stage in self.start.stages]
            if self.start
            else [(reach, boundary_patch(reach, resolution, self.thickness, levels), None) for reach in self.reaches()]
        )
        for (reach, patch, network), samples in zip(forms, STAGE_SAMPLES, strict=True):
            yield partial(
                train_boundary,
                self.examples,
                self.point_features,
                self.space,
                reach,
                patch,
                self._scaled(samples),
                network,
            )

    def _first_classifier(self, random: np.random.Generator) -> VoxelClassifier:
        lessons, resolution, start = [], self.viewpoint.resolution, self.start.first_pass if self.start else None
        window = start.window if start else Window.sized(resolution, self.thickness)
        for example, pyramid in self._shown:
            truth, error = self.space.project(example.shape.points), resolution * random.uniform(*FIRST_PASS_ERRORS)
            points = wrong_fit(truth, self.space.sample(random), self.point_features, error, pyramid.slices, random)
            band = self._band(pyramid, Fit(points, example.shape.pose), random)
            # A coarse band's voxels lie between the scan's own.
            labels = example.smooth_labels if band.is_coarse else example.labels
            lessons.append(self._lesson(band, replace(example, labels=labels), window))
        return VoxelClassifier(
            window,
            train_classifier(
                lessons, self.point_features, self._scaled(PASS_SAMPLES[0]), random, start.network if start else None
            ),
        )

    def _practice(
        self,
        stages: Sequence[BoundaryStage],
        first: VoxelClassifier,
        region: RegionClassifier,
        example: Example,
        pyramid: Pyramid,
        random: np.random.Generator,
    ) -> list[Lesson]:
        """What the second pass would be handed for a training scan, and then for one of its close-ups."""
        point_features, resolution = self.point_features, self.viewpoint.resolution
        shift = PRACTICE_SHIFT * point_features.radius
        slip = random_motion(random, point_features.centre, PRACTICE_TURN, shift, pyramid.slices)
        fit = first_guess(pyramid, point_features, example.shape.pose.after(slip))
        fit = fit_learned(stages[:COARSE_STAGES], pyramid, point_features, self.space, fit, repeats=1)
        survey = Survey.of(region, pyramid, point_features, fit.points, fit.pose, resolution, care=PRACTICE_CARE)
        fit = fit_learned(stages[COARSE_STAGES:], pyramid, point_features, self.space, fit, free=True, repeats=1)
        band = self._band(pyramid, Fit(self._spoilt(fit.points, random), fit.pose, survey=survey), random)
        band = second_band(band, predict(first, band, point_features), survey, point_features, resolution)
        lessons = [self._lesson(band, example, first.window)]
        if self._close_ups:
            close_up = self._close_ups[random.integers(len(self._close_ups))]
            if close := close_up.band(band, point_features):
                lessons.append(self._lesson(close, example, close_up.window))
        return lessons

    def _spoilt(self, points: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Fits of the training scans are better than those of new ones will be."""
        resolution, radius = self.viewpoint.resolution, self.point_features.radius
        return points + random.uniform(0, PRACTICE_RIPPLE) * resolution * wave_field(random, RIPPLE_LENGTH * radius)(
            points
        )

    @cached_property
    def _shown(self) -> list[tuple[Example, Pyramid]]:
        """What the voxel passes' bands lie in: each example in turn, then each again in its next pyramid; and relit
        copies, as many as keep to their share."""
        shown = []
        for number in range(self._band_count):
            round_number, index = divmod(number, len(self.examples))
            shown.append(
                (self.examples[index], self.examples[index].pyramids[round_number % len(self.examples[index].pyramids)])
            )
        copies = [copy for example in self.examples for copy in example.relit]
        wanted = max(example.relit_share for example in self.examples) * RELIT_BANDS_GAIN * len(shown)
        some = np.linspace(0, len(copies) - 1, min(int(np.ceil(wanted)), len(copies))).astype(int)
        return shown + [(copies[number], copies[number].pyramids[0]) for number in some]

    def _band(self, pyramid: Pyramid, fit: Fit, random: np.random.Generator) -> Band:
        """With each structure's ends on other thick slices, so that a pass learns to decide those from the scan."""
        points, owner, up = fit.points.copy(), self.point_features.template.owner, upright(pyramid, fit.pose)
        for structure in np.unique(owner) if pyramid.slice_normal is not None else ():
            heights = points[owner == structure] @ up
            moves = np.interp(heights, [heights.min(), heights.max()], random.normal(0, END_SLIP * self.thickness, 2))
            points[owner == structure] += np.outer(moves, up)
        return first_band(pyramid, self.point_features, replace(fit, points=points), self.viewpoint.resolution)

    def _lesson(self, band: Band, example: Example, window: Window) -> Lesson:
        band = band.only(example.taught(self.point_features.template))
        places = band.pose.to_world(band.positions)
        return Lesson(band, example.labels.sample(places, 0), window)
