"""The learned search: everything that a model knows of how its structures look, and the order it is used in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..appearance.boundary import BoundaryStage, searchable
from ..appearance.locator import Locator
from ..appearance.places import Places
from ..appearance.view import View
from ..appearance.voxels import Band, VoxelJudge
from ..cases import Landmarks
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.space import ShapeSpace
from ..shapes.template import Template
from .labelling import decided, judged, second_band, snapped, spanning
from .learned import Fit, deviation, fit_learned, misfit
from .placing import Start
from .signs import Signs, expected_dice, glare, grey_profile

COARSE_STAGES = 2


@dataclass(frozen=True)
class Viewpoint:
    """How a model looks at scans."""

    resolution: float
    """The finest detail worth seeing, in millimetres."""
    margin: float
    """Millimetres kept round the first guess."""
    shifted_slices: bool
    trims: bool
    """Whether the training labels began and ended on the slices of the outermost clicks."""

    def view(self, scan: Volume, points: np.ndarray, clicks: Landmarks | None) -> View:
        """Round a first guess's LPS points."""
        ends = None
        if self.trims and clicks and scan.thick_axis is not None:
            ordered = sorted(clicks.values(), key=lambda click: scan.to_index(click)[scan.thick_axis])
            scan, ends = scan.cropped(clicked_slices(scan, clicks)), np.array([ordered[0], ordered[-1]])
        return View.of(scan, points, self.margin, self.resolution, self.shifted_slices, ends)


def clicked_slices(scan: Volume, clicks: Landmarks) -> tuple[slice, ...]:
    """The window from the first thick slice with a click to the last."""
    index = scan.to_index(np.array(list(clicks.values()))).round().astype(int).clip(0, np.array(scan.voxels.shape) - 1)
    return tuple(
        slice(index[:, axis].min(), index[:, axis].max() + 1) if axis == scan.thick_axis else slice(0, size)
        for axis, size in enumerate(scan.voxels.shape)
    )


def first_guess(view: View, places: Places, pose: Pose) -> Fit:
    """The mean shape, stretched to fill the slices if clicks have said which they are."""
    points = places.mean.copy()
    if view.ends is not None:
        ends = pose.to_frame(view.scan.corners)[:, 2]
        points[:, 2] = np.interp(points[:, 2], [points[:, 2].min(), points[:, 2].max()], [ends.min(), ends.max()])
    return Fit(points, pose)


@dataclass(frozen=True)
class Attempt:
    """The coarse fit from one start."""

    start: Start
    view: View
    fit: Fit

    @property
    def cost(self) -> float:
        return misfit(self.fit) + self.start.handicap


@dataclass(frozen=True)
class Finding:
    """A finished fit."""

    points: np.ndarray
    """(p, 3) in the frame."""
    pose: Pose
    labels: Volume
    chances: tuple[Volume, ...]
    """The probability of background and of each structure, if the voxel passes made the labels."""
    deviation: np.ndarray
    """(p,) millimetres along each point's normal, before calibration."""
    signs: Signs


@dataclass(frozen=True)
class LearnedSearch:
    viewpoint: Viewpoint
    stages: tuple[BoundaryStage, ...]
    first_pass: VoxelJudge
    second_pass: VoxelJudge
    locator: Locator
    simulated: bool
    """Whether it has only seen scans simulated from the training shapes."""

    def attempts(
        self, scan: Volume, clicks: Landmarks | None, starts: Sequence[Start], places: Places, space: ShapeSpace
    ) -> list[Attempt]:
        """Run the coarse stages from each start. Starts at much the same place share a view."""
        attempts: list[Attempt] = []
        for start in starts:
            near = (
                other.view
                for other in attempts
                if np.linalg.norm(other.start.pose.origin - start.pose.origin) < 0.3 * places.radius
            )
            view = next(near, None) or self.viewpoint.view(scan, start.pose.to_world(space.mean), clicks)
            fit = fit_learned(self.stages[:COARSE_STAGES], view, places, space, first_guess(view, places, start.pose))
            attempts.append(Attempt(start, view, fit))
        return attempts

    def refined(self, view: View, fit: Fit, places: Places, space: ShapeSpace, free: bool) -> Fit:
        return fit_learned(self.stages[COARSE_STAGES:], view, places, space, fit, free)

    def finish(
        self, scan: Volume, view: View, picture: Volume, fit: Fit, places: Places, space: ShapeSpace, decide: bool
    ) -> Finding:
        """Judge a fit, whichever search made it. With `decide`, the last pass also has the last word on its voxels."""
        template, resolution, points = places.template, self.viewpoint.resolution, fit.points
        band = Band.round(view, places, points, fit.pose, resolution)
        maps = judged(self.first_pass, band, places)
        agreement = expected_dice(maps, band.painted.voxels)
        if decide:
            band = second_band(band, maps, places, resolution)
            maps = judged(self.second_pass, band, places)
            labels, points = self._decided(scan, band, maps, template)
        else:
            labels = template.labels(fit.pose.to_world(points), scan)
        world = fit.pose.to_world(points)
        index = np.flatnonzero(~template.lid & view.scan.contains(world))
        observed = self.stages[-1].observe(view, places, points, fit.pose, index)
        signs = Signs(
            recognised=self.locator.judged(picture, fit.pose)[0],
            edge_doubt=float(np.sqrt(observed.variance).mean()) if len(index) else np.inf,
            expected_dice=agreement,
            oddness=float(np.sqrt(((points - places.mean)[~template.lid] ** 2).sum(1).mean())),
            outside=1 - float(searchable(view, world)[~template.lid].mean()),
            glare=glare(view.scan),
            profile=grey_profile(band, template, index, resolution),
        )
        doubt = deviation(observed, points, band.axes[:, 0], template, space)
        return Finding(points, fit.pose, labels, tuple(maps) if decide else (), doubt, signs)

    def _decided(self, scan: Volume, band: Band, maps: list[Volume], template: Template) -> tuple[Volume, np.ndarray]:
        """The labels on the scan's grid, and the fit's points moved onto their edges."""
        labels, reach = decided(maps, scan, band.view.separate_slices), 2 * self.viewpoint.resolution
        if band.view.separate_slices:
            band, reach = replace(band, points=spanning(template, band.points, band.pose, labels)), 2 * reach
        return labels, snapped(band, maps, template, reach)
