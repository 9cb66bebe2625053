"""The learned search: everything that a model knows of how its structures look, and the order it is used in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...core.cases import Landmarks
from ...core.parallel import on_spare_cores
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ...shapes.space import Observations, ShapeSpace
from ...shapes.template import Template
from ..ends import Ends, ended, slice_areas, slice_heights
from ..padding import without_faded_ends
from ..placing import Start
from ..pointing import Pointer, centred_on
from ..protocol import Problem
from ..slices import level_axes, slices_of
from .boundary import BoundaryStage
from .close_up import CloseUp
from .encoding import Encoding
from .end_slices import EndClassifier
from .fitting import Attempt, Fit, deviation, fit_learned
from .labelling import decided, favoured, first_band, predict, second_band, snapped, without
from .locator import ALIKE_TRACE, Locator
from .point_features import PointFeatures
from .pyramid import Pyramid
from .region import RegionClassifier
from .survey import Survey
from .voxels import Band, VoxelClassifier

COARSE_STAGES = 2
"""Run from every start, which is enough to tell the right one."""
FEWEST_SLICES = 3
"""For their ends to be weighed against their middle."""
CLICKED_ODDS = 10
LEAST_SHOWN = 0.5
SHARED_PYRAMID = 0.3
"""Radii of the shape between two starts that see the same tissue, and so share a pyramid."""


@dataclass(frozen=True)
class Viewpoint:
    """How a model looks at scans."""

    resolution: float
    """The finest detail worth seeing, in millimetres."""
    margin: float
    """Millimetres kept round the first guess."""
    encoding: Encoding
    trims: bool
    """Whether the training labels began and ended on the slices of the outermost clicks."""

    def pyramid(self, scan: Volume, template: Template, points: np.ndarray, clicks: Landmarks | None) -> Pyramid:
        """Round a first guess's LPS points."""
        ends = None
        if self.trims and clicks and scan.thick_axis is not None:
            ordered = sorted(clicks.values(), key=lambda click: scan.to_index(click)[scan.thick_axis])
            scan, ends = scan.cropped(clicked_slices(scan, clicks)), np.array([ordered[0], ordered[-1]])
        part = scan.cropped(scan.window(points, self.margin))
        part = without_faded_ends(part) if self.encoding.is_for_any_contrast else part
        return Pyramid.of(slices_of(part, template), points, self.resolution, self.encoding, ends)


def clicked_slices(scan: Volume, clicks: Landmarks) -> tuple[slice, ...]:
    """The window from the first thick slice with a click to the last."""
    index = scan.to_index(np.array(list(clicks.values()))).round().astype(int).clip(0, np.array(scan.voxels.shape) - 1)
    return tuple(
        slice(index[:, axis].min(), index[:, axis].max() + 1) if axis == scan.thick_axis else slice(0, size)
        for axis, size in enumerate(scan.voxels.shape)
    )


def first_guess(pyramid: Pyramid, point_features: PointFeatures, pose: Pose) -> Fit:
    """The mean shape, stretched to fill the slices if clicks have said which they are."""
    points = point_features.mean.copy()
    if pyramid.ends is not None:
        ends = pose.to_frame(pyramid.scan.corners)[:, 2]
        points[:, 2] = np.interp(points[:, 2], [points[:, 2].min(), points[:, 2].max()], [ends.min(), ends.max()])
    return Fit(points, pose)


@dataclass(frozen=True)
class Finding:
    """A finished fit."""

    points: np.ndarray
    """(p, 3) in the frame."""
    pose: Pose
    labels: Volume
    probabilities: tuple[Volume, ...]
    """Round the structures: that of background and of each, by the last voxel pass that was run."""
    observed: Observations
    """Where the finest stage sees the boundary from each point that the scan shows."""
    deviation: np.ndarray
    """(p,) millimetres along each point's normal, before calibration."""
    absent: tuple[int, ...]
    """The structures that are not there."""
    ends: Ends | None


@dataclass(frozen=True)
class LearnedSearch:
    viewpoint: Viewpoint
    stages: tuple[BoundaryStage, ...]
    first_pass: VoxelClassifier
    second_pass: VoxelClassifier
    locator: Locator
    second_opinion: RegionClassifier | None
    """Models of format 1 have none."""
    close_ups: tuple[CloseUp, ...]
    """They share the second pass's network."""
    end_classifier: EndClassifier | None
    """For stacks of separate slices."""
    simulated: bool
    """Whether it has only seen scans simulated from the training shapes."""

    reads_other_scans: ClassVar[bool] = False
    decides_voxels: ClassVar[bool] = True

    def attempts(
        self,
        scan: Volume,
        clicks: Landmarks | None,
        starts: Sequence[Start],
        point_features: PointFeatures,
        space: ShapeSpace,
    ) -> list[Attempt]:
        """Run the coarse stages from each start. Starts at much the same place share a pyramid."""
        placed: list[tuple[Start, Pyramid]] = []
        for start in [start for start in starts if not self._is_stray(start, scan)] or starts:
            near = (
                pyramid
                for other, pyramid in placed
                if np.linalg.norm(other.pose.origin - start.pose.origin) < SHARED_PYRAMID * point_features.radius
            )
            pyramid = next(near, None) or self.viewpoint.pyramid(
                scan, point_features.template, start.pose.to_world(space.mean), clicks
            )
            placed.append((start, pyramid))

        def attempt(start: Start, pyramid: Pyramid) -> Attempt:
            stages = self.stages[:1] * self.viewpoint.encoding.widest_runs + self.stages[1:COARSE_STAGES]
            fit = fit_learned(stages, pyramid, point_features, space, first_guess(pyramid, point_features, start.pose))
            oddness = float(space.coefficients(fit.points) ** 2 @ (1 / space.variances))
            return Attempt(start, pyramid, fit, self.viewpoint.encoding.oddness_weight * oddness)

        return on_spare_cores(lambda pair: attempt(*pair), placed)

    def _is_stray(self, start: Start, scan: Volume) -> bool:
        """Turned as no training scan was, and mostly beyond the scan, where nothing can tell against it."""
        locator, pose = self.locator, start.pose
        if locator.grid_orientations is None or scan.contains(pose.to_world(locator.parts)).mean() > LEAST_SHOWN:
            return False
        usual = np.r_[locator.orientations, locator.grid_orientations @ scan.tilt.T]
        return bool(np.einsum("hij,ij->h", np.r_[usual, usual * [-1, 1, 1]], pose.axes).max() < ALIKE_TRACE)

    def fit(self, problem: Problem) -> Fit:
        pyramid, point_features, fit = problem.attempt.pyramid, problem.point_features, problem.attempt.fit
        pointers = _settled(problem, fit)
        fit = self._refitted(problem, fit, centred_on(pointers, point_features.template, fit.points, fit.pose))
        survey = self.survey(pyramid, point_features, fit, pointers)
        fit = self._refitted(problem, fit, survey.reseated(point_features, fit.points, fit.pose) if survey else None)
        fit = fit_learned(self.stages[COARSE_STAGES:], pyramid, point_features, problem.space, fit, problem.final_pass)
        return replace(fit, survey=survey)

    def survey(
        self, pyramid: Pyramid, point_features: PointFeatures, fit: Fit, pointers: Sequence[Pointer] = ()
    ) -> Survey | None:
        if self.second_opinion is None:
            return None
        resolution = self.viewpoint.resolution
        return Survey.of(self.second_opinion, pyramid, point_features, fit.points, fit.pose, resolution, pointers)

    def _refitted(self, problem: Problem, fit: Fit, moved: np.ndarray | None) -> Fit:
        """From points that have been moved by hand. The widest stage would only lead them back."""
        if moved is None:
            return fit
        stages, pyramid = self.stages[1:COARSE_STAGES], problem.attempt.pyramid
        return fit_learned(stages, pyramid, problem.point_features, problem.space, Fit(moved, fit.pose))

    def finish(self, problem: Problem, fit: Fit, space: ShapeSpace, decide: bool) -> Finding:
        """Label a fit, whichever search made it. With `decide`, the voxel passes have the last word.

        `space` is the model's whole one, which knows what the scan leaves open even if the fit had fewer modes.
        """
        scan, pyramid, point_features = problem.scans[0], problem.attempt.pyramid, problem.point_features
        template, resolution, points = point_features.template, self.viewpoint.resolution, fit.points
        band, absent, ends = first_band(pyramid, point_features, fit, resolution), [], None
        maps = predict(self.first_pass, band, point_features)
        if decide:
            pointed = {pointer.structure for pointer in _settled(problem, fit)}
            band = second_band(band, maps, fit.survey, point_features, resolution)
            maps = predict(self.second_pass, band, point_features)
            if fit.survey:
                absent = [
                    one
                    for one in fit.survey.absent(point_features, points, fit.pose, maps, problem.reliable)
                    if one not in pointed
                ]
            maps = favoured(without(maps, absent), pyramid.encoding.generosity)
            ends = self._ends(band, maps, point_features)
            labels, points = self._decided(scan, band, maps, template, ends)
            for close_up in (one for one in self.close_ups if not set(one.structures) & set(absent)):
                labels = close_up.refined(labels, band, self.second_pass.network, point_features)
        else:
            labels = template.labels(fit.pose.to_world(points), scan)
        index = np.flatnonzero(~template.cut_cap & pyramid.scan.contains(fit.pose.to_world(points)))
        observed = self.stages[-1].observe(pyramid, point_features, points, fit.pose, index)
        doubt = deviation(observed, points, band.axes[:, 0], template, space)
        return Finding(points, fit.pose, labels, tuple(maps), observed, doubt, tuple(absent), ends)

    def _ends(self, band: Band, maps: list[Volume], point_features: PointFeatures) -> Ends | None:
        pyramid, template, classifier = band.pyramid, point_features.template, self.end_classifier
        axis, grid = pyramid.scan.thick_axis, maps[0]
        if classifier is None or axis is None or grid.voxels.shape[axis] < FEWEST_SLICES:
            return None
        pose = Pose(level_axes(band.pose.axes, pyramid.slices.fixed_axis), band.pose.origin)
        heights = slice_heights(grid, pose, axis)
        order = heights.argsort()
        areas = np.array([slice_areas(one.voxels, axis)[order] for one in maps[1:]])
        log_odds = classifier.log_odds(pyramid, point_features, pose, heights[order])
        if pyramid.ends is not None:  # the clicks say that the structures round them span every slice
            clicked = classifier.ties == classifier.ties[template.outermost_first[0]]
            log_odds[clicked] = CLICKED_ODDS
        return Ends.weighed(heights[order], log_odds, areas, classifier.tapers, classifier.ties)

    def _decided(
        self, scan: Volume, band: Band, maps: list[Volume], template: Template, ends: Ends | None
    ) -> tuple[Volume, np.ndarray]:
        """The labels on the scan's grid, and the fit's points moved onto their edges."""
        slices = band.pyramid.slices
        labels = decided(maps, scan, slices)
        if ends:
            labels = ended(labels, maps, template, band.pose, scan.thick_axis or 0, ends.decided, ends.blunt)
        band = replace(band, points=slices.spanning(template, band.points, band.pose, labels))
        return labels, snapped(band, maps, template, slices.snap_reach * self.viewpoint.resolution)


def _settled(problem: Problem, fit: Fit) -> list[Pointer]:
    return [pointer.settled(problem.point_features.template, fit.points, fit.pose) for pointer in problem.pointers]
