"""Training the learned search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..appearance.boundary import BoundaryStage, boundary_patch, train_boundary
from ..appearance.examples import Example, random_motion, random_waves
from ..appearance.locator import Locator, train_locator
from ..appearance.places import Places
from ..appearance.view import resized, spacing_for
from ..appearance.voxels import Band, VoxelPass, train_voxels, voxel_patch
from ..cases import Landmarks
from ..geometry.mesh import Mesh
from ..geometry.volume import Volume
from ..parallel import in_threads
from ..progress import Progress
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape
from .learned import fit_learned
from .search import COARSE_STAGES, LearnedSearch, Viewpoint, clicked_slices, first_guess

STAGE_SAMPLES = (600_000, 600_000, 900_000, 900_000)
LOCATOR_SAMPLES = 800_000
VOXEL_SAMPLES = 2_000_000
BANDS = 100
WOBBLE = 1.0
ZJ = 0.6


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

    def train(self, random: np.random.Generator, simulated: bool) -> LearnedSearch:
        locator, stages = self.locator_and_stages(random)
        voxels = self.voxel_pass(self.bands(stages, random), random)
        return LearnedSearch(self.viewpoint, stages, voxels, locator, simulated)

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

    def locator_and_stages(self, random: np.random.Generator) -> tuple[Locator, tuple[BoundaryStage, ...]]:
        jobs: list[Callable[[np.random.Generator], Any]] = [
            partial(train_locator, self.examples, self.places, self.shifted_slices, LOCATOR_SAMPLES)
        ]
        for reach, samples in zip(self.reaches()[::-1], STAGE_SAMPLES[::-1], strict=True):
            patch = boundary_patch(reach, self.viewpoint.resolution, self.thickness)
            jobs.append(partial(train_boundary, self.examples, self.places, self.space, reach, patch, samples))
        locator, *stages = self._run(jobs, "Learning the boundaries", random)
        return locator, tuple(stages[::-1])

    def bands(self, stages: Sequence[BoundaryStage], random: np.random.Generator) -> list[tuple[Band, np.ndarray]]:
        count = max(len(self.cases), min(BANDS, 6 * len(self.cases)))
        return self._run([partial(self._band, stages, number) for number in range(count)], "Practising", random)

    def _band(self, stages: Sequence[BoundaryStage], number: int, random: np.random.Generator) -> tuple[Band, np.ndarray]:
        """The voxels round one fit of a training scan, and their true labels."""
        places, resolution = self.places, self.viewpoint.resolution
        example = self.examples[number % len(self.cases)]
        view = example.views[number // len(self.cases) % len(example.views)]
        slip = random_motion(random, places.centre, 0.08, 0.06 * places.radius, view.separate_slices)
        fit = first_guess(view, places, example.shape.pose.after(slip))
        fit = fit_learned(stages[:COARSE_STAGES], view, places, self.space, fit)
        fit = fit_learned(stages[COARSE_STAGES:], view, places, self.space, fit, free=True)
        # Fits of the training scans are better than those of new ones will be.
        waves = np.stack([random_waves(random, fit.points, 0.8 * places.radius) for _ in range(3)], 1)
        points = fit.points + WOBBLE * random.uniform(0, 2) * resolution * waves
        if view.separate_slices:
            for structure in range(len(places.template.structures)):
                own = places.template.owner == structure
                ends = np.array([points[own, 2].min(), points[own, 2].max()])
                points[own, 2] = np.interp(points[own, 2], ends, ends + random.normal(0, ZJ * self.thickness, 2))
        band = Band.round(view, places, points, fit.pose, resolution)
        return band, example.labels.sample(fit.pose.to_world(band.positions), 0)

    def voxel_pass(self, bands: Sequence[tuple[Band, np.ndarray]], random: np.random.Generator) -> VoxelPass:
        patch = voxel_patch(self.viewpoint.resolution, self.thickness)
        job = partial(train_voxels, bands, self.places, patch, VOXEL_SAMPLES)
        return VoxelPass(patch, tuple(self._run([job] * NETS, "Learning the edges", random)))

    def _run(self, jobs: Sequence[Callable[[np.random.Generator], Any]], step: str, random: np.random.Generator) -> list:
        """Each job has its own stream of random numbers, so the order in which threads finish changes nothing."""
        seeded = list(zip(jobs, random.spawn(len(jobs)), strict=True))
        return in_threads(lambda pair: pair[0](pair[1]), seeded, step, self.progress)


NETS = 2
