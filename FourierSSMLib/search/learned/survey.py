"""What the region classifier sees all round a fit: it finds bodies that the fit has missed, and lobes that it lacks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...geometry.pose import Pose
from ...geometry.resampling import coarser_grid, interpolated
from ...geometry.tidying import sized_pieces
from ...geometry.volume import Volume, dice
from ..pointing import Pointer
from .patches import lattice
from .point_features import PointFeatures
from .pyramid import Pyramid
from .region import RegionClassifier, box_round, in_boxes

PROBES, PROBES_PER_BODY = 12_000, 5_000
"""In the block that holds all the structures' boxes. The survey need only show large parts."""
FINEST_STEP = 1.5
"""In units of the resolution."""
LEAST_PIECE = 0.3
"""Of a structure's largest piece. Smaller ones are other tissue that looks like it."""
SURE = 0.93
"""With this probability the survey overrules the first voxel pass, however far from the fit."""
MISPLACED_DICE = 0.65
"""A body whose fit agrees less with the survey is moved to where the survey has it."""
FOUND_SHARE, ABSENT_SHARE = 0.35, 0.1
"""Of a body's usual volume: what must be found for it to be moved there, and be sure for it to be there at all."""
TRACE_SHARE = 0.04
"""With less than this found, a body that is usually found well is not there."""
FAIRLY_SURE = 0.85
SHOWN_SHARE = 0.9
"""Of a body's points. With fewer in the scan, its volume says nothing."""


@dataclass(frozen=True)
class Survey:
    grid: Volume
    probabilities: np.ndarray
    """(s + 1, ...) on the grid: background, then each structure."""
    judged: np.ndarray
    """Where it has an opinion: not beyond a cut cap."""

    @classmethod
    def of(
        cls,
        classifier: RegionClassifier,
        pyramid: Pyramid,
        point_features: PointFeatures,
        points: np.ndarray,
        pose: Pose,
        resolution: float,
        pointers: Sequence[Pointer] = (),
        care: float = 1,
    ) -> "Survey":
        """Round a fit's points, which are in the frame. `care` is the share of the usual probes."""
        template = point_features.template
        shells = list(map(template.members, range(len(template.structures))))
        boxes = np.array([box_round(np.r_[points[shell], point_features.mean[shell]]) for shell in shells])
        corners = pose.to_world(np.vstack([lattice(*box.T) for box in boxes]))
        count = int(care * (PROBES + PROBES_PER_BODY * len(template.separate_bodies)))
        grid = _grid(pyramid.scan.cropped(pyramid.scan.window(corners, 0)), count, FINEST_STEP * resolution)
        places = pose.to_frame(grid.to_world(np.argwhere(grid.voxels == 0)))
        asked, probabilities = in_boxes(places, boxes), np.zeros((len(shells) + 1, len(places)), np.float32)
        probabilities[0] = 1
        probabilities[:, asked] = classifier.probabilities(pyramid, point_features, pose, places[asked]).T
        heights, margin = places[:, 2], grid.spacing.max()
        judged = np.all([template.short_of_cut_caps(points, n, heights, margin) for n in range(len(shells))], 0)
        survey = cls(grid, probabilities.reshape(-1, *grid.voxels.shape), judged.reshape(grid.voxels.shape))
        for structure in range(len(shells)):
            survey._drop_strays(structure, [one.place for one in pointers if one.structure == structure])
        return survey

    def _drop_strays(self, structure: int, pointed: Sequence[np.ndarray]) -> None:
        own = self.probabilities[structure + 1]
        pieces, sizes = sized_pieces(own > 0.5)
        chosen = [piece for place in pointed if (piece := self.grid.with_voxels(pieces).sample(place[None], 0)[0])]
        stray = (pieces > 0) & (~np.isin(pieces, chosen) if chosen else sizes[pieces] < LEAST_PIECE)
        self.probabilities[0, stray] += own[stray]
        own[stray] = 0

    @property
    def sure_places(self) -> np.ndarray:
        """(n, 3) in LPS."""
        return self.grid.to_world(np.argwhere((self.probabilities[0] < 1 - SURE) & self.judged))

    def blended(self, maps: Sequence[Volume], asked: Volume, share: float) -> list[Volume]:
        """A voxel pass's probabilities, with that share of the survey's round the places where it flatly disagrees.

        It is less exact, so those must lie beyond the voxels that the pass was `asked` about, and it never makes holes.
        """
        places = self.grid.to_world(np.moveaxis(np.indices(self.judged.shape), 0, -1))
        theirs = np.argmax([one.sample(places, 0) for one in maps], 0)
        disputed = (np.take_along_axis(self.probabilities, theirs[None], 0)[0] < 1 - SURE) & maps[0].contains(places)
        disputed &= (asked.sample(places, 0) == 0) & (self.probabilities[0] < 0.5)
        if not disputed.any():
            return list(maps)
        beside = np.where(np.arange(3) == maps[0].thick_axis, 1, 3)
        weight = np.float32(share) * (ndimage.maximum_filter(disputed, beside) & self.judged)
        kept = 1 - interpolated(self.grid.with_voxels(weight), maps[0]).voxels
        return [
            one.with_voxels(kept * one.voxels + interpolated(self.grid.with_voxels(weight * own), one).voxels)
            for one, own in zip(maps, self.probabilities, strict=True)
        ]

    def found_share(
        self, point_features: PointFeatures, points: np.ndarray, pose: Pose, body: np.ndarray, least: float = 0.5
    ) -> float:
        """Of a body's usual volume. NaN if the scan or the model holds only part of it."""
        template = point_features.template
        own = template.points_of(body)
        if template.cut_cap[own].any() or self.grid.contains(pose.to_world(points[own])).mean() < SHOWN_SHARE:
            return np.nan
        return float(self._mask(body, least).sum() * self.grid.voxel_volume / _usual_volume(point_features, body))

    def reseated(self, point_features: PointFeatures, points: np.ndarray, pose: Pose) -> np.ndarray | None:
        """A fit's points with each misplaced body moved to where the survey has it, or None if there is none."""
        template, moved = point_features.template, None
        bodies = [
            body
            for body in template.separate_bodies
            if self.found_share(point_features, points, pose, body) > FOUND_SHARE
        ]
        painted = template.labels(pose.to_world(points), self.grid).voxels if bodies else 0
        for body in bodies:
            own, mask = template.points_of(body), self._mask(body)
            if dice(np.isin(painted, body + 1), mask) < MISPLACED_DICE:
                moved = points.copy() if moved is None else moved
                centre = pose.to_frame(self.grid.to_world(np.argwhere(mask).mean(0)))
                moved[own] = point_features.mean[own] - point_features.mean[own].mean(0) + centre
        return moved

    def absent(
        self,
        point_features: PointFeatures,
        points: np.ndarray,
        pose: Pose,
        maps: Sequence[Volume],
        reliable: Collection[int],
    ) -> list[int]:
        """The structures of the bodies that neither it nor the voxel passes' `maps` find, unless that is all."""
        bodies = point_features.template.separate_bodies

        def is_gone(body: np.ndarray) -> bool:
            found, sure = (self.found_share(point_features, points, pose, body, least) for least in (0.5, FAIRLY_SURE))
            voxels = sum((maps[one + 1].voxels > 0.5).sum() for one in body)
            labelled = voxels * maps[0].voxel_volume / _usual_volume(point_features, body)
            if body[0] not in reliable:
                return sure < ABSENT_SHARE and labelled < ABSENT_SHARE
            # The passes follow the fit, and so may paint a body where the scan shows nothing at all.
            return found < TRACE_SHARE or (sure < ABSENT_SHARE and labelled < FOUND_SHARE)

        gone = list(filter(is_gone, bodies))
        return [one for body in gone for one in body.tolist()] if len(gone) < len(bodies) else []

    def _mask(self, body: np.ndarray, least: float = 0.5) -> np.ndarray:
        return self.probabilities[body + 1].sum(0) > least


def _usual_volume(point_features: PointFeatures, body: np.ndarray) -> float:
    template = point_features.template
    return sum(template.surface(point_features.mean, one, with_cavities=True).volume for one in body.tolist())


def _grid(part: Volume, count: int, finest: float) -> Volume:
    """About `count` voxels. Thick slices are all kept, if they are no finer than the rest."""
    step = np.cbrt(part.voxels.size * part.voxel_volume / count)
    if part.spacing.max() > step:
        step = np.sqrt(step**3 / part.spacing.max())
    return coarser_grid(part, max(step, finest))
