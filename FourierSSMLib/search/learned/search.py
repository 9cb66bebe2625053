"""The learned search: everything that a model knows of how its structures look, and the order it is used in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...core.cases import Landmarks
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ...shapes.space import Observations, ShapeSpace
from ...shapes.template import Template
from ..placing import Start
from ..protocol import Problem
from ..slices import slices_of
from .boundary import BoundaryStage
from .encoding import Encoding
from .fitting import Attempt, Fit, deviation, fit_learned
from .labelling import decided, predict, second_band, snapped
from .locator import Locator
from .point_features import PointFeatures
from .pyramid import Pyramid
from .region import RegionClassifier
from .voxels import Band, VoxelClassifier

COARSE_STAGES = 2
"""Run from every start, which is enough to tell the right one."""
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
        slices = slices_of(scan.cropped(scan.window(points, self.margin)), template)
        return Pyramid.of(slices, points, self.resolution, self.encoding, ends)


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


@dataclass(frozen=True)
class LearnedSearch:
    viewpoint: Viewpoint
    stages: tuple[BoundaryStage, ...]
    first_pass: VoxelClassifier
    second_pass: VoxelClassifier
    locator: Locator
    second_opinion: RegionClassifier | None
    """Used only to assess results. Models of format 1 have none."""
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
        attempts: list[Attempt] = []
        for start in starts:
            near = (
                other.pyramid
                for other in attempts
                if np.linalg.norm(other.start.pose.origin - start.pose.origin) < SHARED_PYRAMID * point_features.radius
            )
            pyramid = next(near, None) or self.viewpoint.pyramid(
                scan, point_features.template, start.pose.to_world(space.mean), clicks
            )
            fit = fit_learned(
                self.stages[:COARSE_STAGES],
                pyramid,
                point_features,
                space,
                first_guess(pyramid, point_features, start.pose),
            )
            attempts.append(Attempt(start, pyramid, fit))
        return attempts

    def fit(self, problem: Problem) -> Fit:
        attempt, fine = problem.attempt, self.stages[COARSE_STAGES:]
        return fit_learned(
            fine, attempt.pyramid, problem.point_features, problem.space, attempt.fit, problem.final_pass
        )

    def finish(self, problem: Problem, fit: Fit, space: ShapeSpace, decide: bool) -> Finding:
        """Label a fit, whichever search made it. With `decide`, the voxel passes have the last word.

        `space` is the model's whole one, which knows what the scan leaves open even if the fit had fewer modes.
        """
        scan, pyramid, point_features = problem.scans[0], problem.attempt.pyramid, problem.point_features
        template, resolution, points = point_features.template, self.viewpoint.resolution, fit.points
        band = Band.round(pyramid, point_features, points, fit.pose, resolution)
        maps = predict(self.first_pass, band, point_features)
        if decide:
            band = second_band(band, maps, point_features, resolution)
            maps = predict(self.second_pass, band, point_features)
            labels, points = self._decided(scan, band, maps, template)
        else:
            labels = template.labels(fit.pose.to_world(points), scan)
        index = np.flatnonzero(~template.cut_cap & pyramid.scan.contains(fit.pose.to_world(points)))
        observed = self.stages[-1].observe(pyramid, point_features, points, fit.pose, index)
        doubt = deviation(observed, points, band.axes[:, 0], template, space)
        return Finding(points, fit.pose, labels, tuple(maps), observed, doubt)

    def _decided(self, scan: Volume, band: Band, maps: list[Volume], template: Template) -> tuple[Volume, np.ndarray]:
        """The labels on the scan's grid, and the fit's points moved onto their edges."""
        slices = band.pyramid.slices
        labels = decided(maps, scan, slices)
        band = replace(band, points=slices.spanning(template, band.points, band.pose, labels))
        return labels, snapped(band, maps, template, slices.snap_reach * self.viewpoint.resolution)
