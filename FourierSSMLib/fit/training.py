"""Training the learned search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..appearance.boundary import BoundaryStage, boundary_patch, train_boundary, wrong_fit
from ..appearance.examples import Example, random_motion, random_waves
from ..appearance.locator import train_locator
from ..appearance.patches import upright
from ..appearance.places import Places
from ..appearance.view import View, resized, spacing_for
from ..appearance.voxels import BAND, Band, VoxelJudge, Window, train_judge
from ..cases import Landmarks
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..parallel import in_threads, seeded_in_threads
from ..progress import Progress
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape
from .labelling import judged, second_band
from .learned import fit_learned
from .search import COARSE_STAGES, LearnedSearch, Viewpoint, clicked_slices, first_guess

STAGE_SAMPLES = (1_500_000, 1_600_000, 1_400_000)
LOCATOR_SAMPLES = 1_300_000
PASS_SAMPLES = (1_600_000, 1_700_000)
TYPICAL_CASES = 30
"""The number of scans that those counts are for."""
BAND_VOXELS = 2e6
"""About how many voxels, over all its practice fits, a pass draws its samples from."""

Job = Callable[[np.random.Generator], Any]


@dataclass(frozen=True)
class Scanned:
    """A training case that has a scan, real or simulated."""

    scan: Volume
    labels: Volume
    shape: Shape
    landmarks: Landmarks


@dataclass(frozen=True)
class Trainer:
    cases: Sequence[Scanned]
    places: Places
    space: ShapeSpace
    shifted_slices: bool
    progress: Progress
    effort: float = 1

    def train(self, random: np.random.Generator, simulated: bool) -> LearnedSearch:
        """Long jobs run in pairs. The stages and the first pass learn from made-up fits, so none waits for another."""
        first, *stages = self._run([self._first_judge, *self._stage_jobs()], "Learning the boundaries", random)
        practice = [partial(self._practice_band, stages, first, number) for number in range(self._band_count)]
        bands = self._run(practice, "Practising", random)
        jobs: list[Job] = [
            partial(train_judge, bands, self.places, first.window, self._scaled(PASS_SAMPLES[1])),
            partial(train_locator, self.examples, self.places, self.shifted_slices, self._scaled(LOCATOR_SAMPLES)),
        ]
        second, locator = self._run(jobs, "Learning the edges", random)
        return LearnedSearch(self.viewpoint, tuple(stages), first, second, locator, simulated)

    @cached_property
    def viewpoint(self) -> Viewpoint:
        pixel = float(np.median([np.median(case.scan.spacing) for case in self.cases]))
        within = [
            np.count_nonzero(case.labels.voxels[clicked_slices(case.labels, case.landmarks)])
            >= 0.98 * np.count_nonzero(case.labels.voxels)
            for case in self.cases
            if self.shifted_slices and case.landmarks and case.labels.thick_axis is not None
        ]
        trims = bool(within and np.mean(within) > 0.7)
        return Viewpoint(max(pixel, self.places.radius / 45), 0.8 * self.places.radius, self.shifted_slices, trims)

    @cached_property
    def thickness(self) -> float:
        return float(np.median([case.scan.spacing.max() for case in self.cases]))

    @cached_property
    def examples(self) -> list[Example]:
        return in_threads(self._example, self.cases, "Preparing the scans", self.progress)

    def _example(self, case: Scanned) -> Example:
        viewpoint, points = self.viewpoint, case.shape.pose.to_world(case.shape.points)
        clicks = [case.landmarks, None] if viewpoint.trims else [None]
        views = tuple(viewpoint.view(case.scan, points, given) for given in clicks)
        labels = case.labels.cropped(case.labels.window(points, 4 * viewpoint.resolution))
        spacing = spacing_for(labels, viewpoint.resolution / 2, views[0].separate_slices)
        masks = (labels.voxels == label for label in range(len(self.places.template.structures) + 1))
        shares = [resized(labels.with_voxels(mask), spacing) for mask in masks]
        smooth = shares[0].with_voxels(np.argmax([share.voxels for share in shares], 0).astype(np.uint8))
        return Example(case.scan, labels, smooth, case.shape, views)

    def reaches(self) -> list[float]:
        """Millimetres that each stage searches: from how far the mean can be from a case, down to a few voxels."""
        places, resolution = self.places, self.viewpoint.resolution
        normals = Mesh(places.mean, places.template.faces).normals
        gaps = [((case.shape.points - places.mean) * normals).sum(1)[case.shape.seen] for case in self.cases]
        widest = max(3 * float(np.hypot(np.concatenate(gaps).std(), 0.1 * places.radius)), 4 * resolution)
        return np.geomspace(widest, 2.2 * resolution, len(STAGE_SAMPLES)).tolist()

    def _scaled(self, samples: int) -> int:
        """Few cases are soon learned, and many need only a little longer."""
        return int(samples * self.effort * np.clip(len(self.cases) / TYPICAL_CASES, 0.4, 3) ** 0.25)

    @property
    def _band_count(self) -> int:
        resolution = self.viewpoint.resolution
        voxel = max(self.cases[0].scan.voxel_volume, resolution**3)
        each = Mesh(self.places.mean, self.places.template.faces).area * 2 * BAND * resolution / voxel
        return max(len(self.cases), int(min(self.effort, 1) * min(BAND_VOXELS / each, 100, 6 * len(self.cases))))

    def _stage_jobs(self) -> Iterator[Job]:
        for reach, samples in zip(self.reaches(), STAGE_SAMPLES, strict=True):
            patch = boundary_patch(reach, self.viewpoint.resolution, self.thickness)
            yield partial(train_boundary, self.examples, self.places, self.space, reach, patch, self._scaled(samples))

    def _first_judge(self, random: np.random.Generator) -> VoxelJudge:
        bands, resolution = [], self.viewpoint.resolution
        for number in range(self._band_count):
            example, view = self._seen(number)
            truth, error = self.space.project(example.shape.points), resolution * random.uniform(0.3, 1.5)
            points = wrong_fit(truth, self.space.sample(random), self.places, error, view.separate_slices, random)
            bands.append(_with_truth(self._band(view, points, example.shape.pose, random), example))
        window = Window.sized(resolution, self.thickness)
        return train_judge(bands, self.places, window, self._scaled(PASS_SAMPLES[0]), random)

    def _practice_band(
        self, stages: Sequence[BoundaryStage], first: VoxelJudge, number: int, random: np.random.Generator
    ) -> tuple[Band, np.ndarray]:
        """What the second pass would be handed for a training scan."""
        places, resolution, (example, view) = self.places, self.viewpoint.resolution, self._seen(number)
        slip = random_motion(random, places.centre, 0.08, 0.06 * places.radius, view.separate_slices)
        fit = first_guess(view, places, example.shape.pose.after(slip))
        fit = fit_learned(stages[:COARSE_STAGES], view, places, self.space, fit)
        fit = fit_learned(stages[COARSE_STAGES:], view, places, self.space, fit, free=True)
        # Fits of the training scans are better than those of new ones will be.
        waves = random.uniform(0, 1.4) * resolution * random_waves(random, fit.points, 0.8 * places.radius)
        band = self._band(view, fit.points + waves, fit.pose, random)
        return _with_truth(second_band(band, judged(first, band, places), places, resolution), example)

    def _seen(self, number: int) -> tuple[Example, View]:
        """Each example in turn, then each again in its next view."""
        round_number, index = divmod(number, len(self.cases))
        return self.examples[index], self.examples[index].views[round_number % len(self.examples[index].views)]

    def _band(self, view: View, points: np.ndarray, pose: Pose, random: np.random.Generator) -> Band:
        """With each structure's ends on other thick slices, so that a pass learns to judge those from the scan."""
        points, owner, up = points.copy(), self.places.template.owner, upright(view, pose)
        for structure in np.unique(owner) if view.slice_normal is not None else ():
            heights = points[owner == structure] @ up
            moves = np.interp(heights, [heights.min(), heights.max()], random.normal(0, 0.6 * self.thickness, 2))
            points[owner == structure] += np.outer(moves, up)
        return Band.round(view, self.places, points, pose, self.viewpoint.resolution)

    def _run(self, jobs: Sequence[Job], step: str, random: np.random.Generator) -> list:
        return seeded_in_threads(jobs, random, step, self.progress)


def _with_truth(band: Band, example: Example) -> tuple[Band, np.ndarray]:
    return band, example.labels.sample(band.pose.to_world(band.positions), 0)
