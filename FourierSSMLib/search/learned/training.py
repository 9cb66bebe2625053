"""Training the learned search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.cases import Landmarks
from ...core.parallel import in_threads, seeded_in_threads
from ...core.progress import Progress
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.resampling import resized
from ...geometry.volume import Volume
from ...shapes.space import ShapeSpace
from ...shapes.template import Shape, Template
from ..padding import without_padding
from ..slices import slices_of
from .boundary import BoundaryStage, boundary_patch, train_boundary, wrong_fit
from .encoding import Encoding
from .examples import Example, random_motion, random_waves
from .fitting import fit_learned
from .labelling import predict, second_band
from .locator import train_locator
from .patches import upright
from .point_features import PointFeatures
from .pyramid import Pyramid
from .region import train_region
from .search import COARSE_STAGES, LearnedSearch, Viewpoint, clicked_slices, first_guess
from .voxels import Band, VoxelClassifier, Window, train_classifier

STAGE_SAMPLES = (1_500_000, 1_600_000, 1_400_000)
LOCATOR_SAMPLES = 1_300_000
REGION_SAMPLES = 1_600_000
PASS_SAMPLES = (1_600_000, 1_700_000)
TYPICAL_CASES = 30
"""The number of scans that those counts are for."""
BAND_VOXELS = 2e6
"""About how many voxels, over all its practice fits, a pass draws its samples from."""
MOST_BANDS, MOST_BANDS_PER_CASE = 100, 6
CASE_RATIOS, CASE_EXPONENT = (0.4, 3), 0.25
"""Training grows as this power of the cases over `TYPICAL_CASES`, within these bounds."""
WITHIN_CLICKS, MOSTLY = 0.98, 0.7
"""Clicks mark the end slices if this share of the labels lies between them, in more than this share of the cases."""
DETAILS_PER_RADIUS = 45
"""Finer detail than this adds time and no accuracy, however small the voxels."""
MARGIN = 0.8
"""Radii of the shape kept round a first guess, which a fit does not leave."""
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
PRACTICE_RIPPLE, RIPPLE_LENGTH = 1.4, 0.8
"""The most that a practice fit is spoilt, in units of the resolution, and over what length in radii."""
LABEL_MARGIN = 4
"""In units of the resolution: how much of the labels is kept round a shape, for what it does not quite hold."""
END_SLIP = 0.6
"""The standard deviation, in slices, by which a practice fit's ends are moved."""

SeededTask = Callable[[np.random.Generator], Any]


@dataclass(frozen=True)
class Scanned:
    """A training case that has a scan, real or simulated."""

    scan: Volume
    labels: Volume
    shape: Shape
    landmarks: Landmarks
    subject: str


@dataclass(frozen=True)
class Trainer:
    examples: Sequence[Example]
    viewpoint: Viewpoint
    point_features: PointFeatures
    space: ShapeSpace
    progress: Progress
    effort: float

    @classmethod
    def of(
        cls, cases: Sequence[Scanned], template: Template, space: ShapeSpace, progress: Progress, effort: float
    ) -> "Trainer":
        encoding = Encoding()
        point_features = PointFeatures(template, space.mean, encoding.codes)
        viewpoint = _viewpoint(cases, point_features, encoding)
        examples = in_threads(partial(_example, viewpoint, template), cases, "Preparing the scans", progress)
        return cls(examples, viewpoint, point_features, space, progress, effort)

    def understudy(
        self, examples: Sequence[Example], space: ShapeSpace, effort: float, progress: Progress
    ) -> "Trainer":
        """A trainer of some of these examples, for a search that will be given no clicks."""
        unclicked = [replace(example, pyramids=example.pyramids[-1:]) for example in examples]
        point_features = PointFeatures(self.point_features.template, space.mean, self.viewpoint.encoding.codes)
        return Trainer(unclicked, replace(self.viewpoint, trims=False), point_features, space, progress, effort)

    def train(self, random: np.random.Generator, simulated: bool) -> LearnedSearch:
        """The stages and the first pass learn from made-up fits, so none waits for another."""
        examples, point_features = self.examples, self.point_features
        first, *stages = self._run([self._first_classifier, *self._stage_jobs()], "Learning the boundaries", random)
        practice = [partial(self._practice_band, stages, first, number) for number in range(self._band_count)]
        bands = self._run(practice, "Practising", random)
        jobs: list[SeededTask] = [
            partial(train_classifier, bands, point_features, first.window, self._scaled(PASS_SAMPLES[1])),
            partial(train_locator, examples, point_features, self._scaled(LOCATOR_SAMPLES)),
            partial(train_region, examples, point_features, self.viewpoint.resolution, self._scaled(REGION_SAMPLES)),
        ]
        second, locator, region = self._run(jobs, "Learning the edges", random)
        return LearnedSearch(self.viewpoint, tuple(stages), first, second, locator, region, simulated)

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
        return int(samples * self.effort * np.clip(len(self.examples) / TYPICAL_CASES, *CASE_RATIOS) ** CASE_EXPONENT)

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
        for reach, samples in zip(self.reaches(), STAGE_SAMPLES, strict=True):
            patch = boundary_patch(reach, self.viewpoint.resolution, self.thickness, self.viewpoint.encoding.levels)
            yield partial(
                train_boundary, self.examples, self.point_features, self.space, reach, patch, self._scaled(samples)
            )

    def _first_classifier(self, random: np.random.Generator) -> VoxelClassifier:
        bands, resolution = [], self.viewpoint.resolution
        for number in range(self._band_count):
            example, pyramid = self._seen(number)
            truth, error = self.space.project(example.shape.points), resolution * random.uniform(*FIRST_PASS_ERRORS)
            points = wrong_fit(truth, self.space.sample(random), self.point_features, error, pyramid.slices, random)
            bands.append(_with_truth(self._band(pyramid, points, example.shape.pose, random), example))
        window = Window.sized(resolution, self.thickness)
        return train_classifier(bands, self.point_features, window, self._scaled(PASS_SAMPLES[0]), random)

    def _practice_band(
        self, stages: Sequence[BoundaryStage], first: VoxelClassifier, number: int, random: np.random.Generator
    ) -> tuple[Band, np.ndarray]:
        """What the second pass would be handed for a training scan."""
        point_features, resolution, (example, pyramid) = (
            self.point_features,
            self.viewpoint.resolution,
            self._seen(number),
        )
        slip = random_motion(
            random, point_features.centre, PRACTICE_TURN, PRACTICE_SHIFT * point_features.radius, pyramid.slices
        )
        fit = first_guess(pyramid, point_features, example.shape.pose.after(slip))
        fit = fit_learned(stages[:COARSE_STAGES], pyramid, point_features, self.space, fit)
        fit = fit_learned(stages[COARSE_STAGES:], pyramid, point_features, self.space, fit, free=True)
        # Fits of the training scans are better than those of new ones will be.
        waves = (
            random.uniform(0, PRACTICE_RIPPLE)
            * resolution
            * random_waves(random, fit.points, RIPPLE_LENGTH * point_features.radius)
        )
        band = self._band(pyramid, fit.points + waves, fit.pose, random)
        return _with_truth(second_band(band, predict(first, band, point_features), point_features, resolution), example)

    def _seen(self, number: int) -> tuple[Example, Pyramid]:
        """Each example in turn, then each again in its next pyramid."""
        round_number, index = divmod(number, len(self.examples))
        return self.examples[index], self.examples[index].pyramids[round_number % len(self.examples[index].pyramids)]

    def _band(self, pyramid: Pyramid, points: np.ndarray, pose: Pose, random: np.random.Generator) -> Band:
        """With each structure's ends on other thick slices, so that a pass learns to decide those from the scan."""
        points, owner, up = points.copy(), self.point_features.template.owner, upright(pyramid, pose)
        for structure in np.unique(owner) if pyramid.slice_normal is not None else ():
            heights = points[owner == structure] @ up
            moves = np.interp(heights, [heights.min(), heights.max()], random.normal(0, END_SLIP * self.thickness, 2))
            points[owner == structure] += np.outer(moves, up)
        return Band.round(pyramid, self.point_features, points, pose, self.viewpoint.resolution)

    def _run(self, jobs: Sequence[SeededTask], step: str, random: np.random.Generator) -> list:
        return seeded_in_threads(jobs, random, step, self.progress)


def _with_truth(band: Band, example: Example) -> tuple[Band, np.ndarray]:
    return band, example.labels.sample(band.pose.to_world(band.positions), 0)


def _viewpoint(cases: Sequence[Scanned], point_features: PointFeatures, encoding: Encoding) -> Viewpoint:
    pixel, radius = float(np.median([np.median(case.scan.spacing) for case in cases])), point_features.radius
    within = [
        np.count_nonzero(case.labels.voxels[clicked_slices(case.labels, case.landmarks)])
        >= WITHIN_CLICKS * np.count_nonzero(case.labels.voxels)
        for case in cases
        if case.landmarks and slices_of(case.labels, point_features.template).fixed_axis is not None
    ]
    trims = bool(within and np.mean(within) > MOSTLY)
    return Viewpoint(max(pixel, radius / DETAILS_PER_RADIUS), MARGIN * radius, encoding, trims)


def _example(viewpoint: Viewpoint, template: Template, case: Scanned) -> Example:
    points, scan = case.shape.pose.to_world(case.shape.points), without_padding(case.scan)
    clicks = [case.landmarks, None] if viewpoint.trims else [None]
    pyramids = tuple(viewpoint.pyramid(scan, template, points, given) for given in clicks)
    labels = case.labels.cropped(case.labels.window(points, LABEL_MARGIN * viewpoint.resolution))
    spacing = pyramids[0].slices.spacing(labels, viewpoint.resolution / 2, viewpoint.encoding.most_upsampling)
    masks = (labels.voxels == label for label in range(len(template.structures) + 1))
    shares = [resized(labels.with_voxels(mask), spacing) for mask in masks]
    smooth = shares[0].with_voxels(np.argmax([share.voxels for share in shares], 0).astype(np.uint8))
    return Example(scan, labels, smooth, case.shape, pyramids, case.subject)
