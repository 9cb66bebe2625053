"""Where to start when nobody has clicked: the locator's search over places, orientations and sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.errors import InputError
from ..core.parallel import on_spare_cores
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.template import Template
from .learned.locator import ALIKE_TRACE, CELLS_PER_RADIUS, Detection, Locator, distinct
from .learned.patches import lattice
from .placing import SURPRISE, Start
from .pointing import Pointer
from .slices import level_axes, slices_of

CONVINCING = 0.6
"""A detection with this share of the training scans' score ends the search."""
FOLLOWED_PEAKS, FOLLOWED_SWINGS = 10, 2
SETTLING_STEPS = 5
MOST_STARTS = 12
POINTED_STARTS = 3
FEWEST_ORIENTATIONS = 4
MIRROR_SHARE = 0.4
"""Of the best score: what the mirror image of unpaired anatomy needs to be tried too."""
NEW_PLACE = 2
"""Cells from the other starts, for a rival to be worth a fit of its own."""
TILT = 0.65
"""Radians: a little more than the locator tolerates from one orientation."""
PAIR_APART = 1.5
"""Radii of the shape that a left and a right one lie apart at least."""
PARTNER_SHARES = (0.6, 0.4)
"""Of the best score and of the training scans' usual one: what the other of a pair must reach."""
MOST_CELLS = 1e6
"""Over all orientations. It keeps the search for a small structure in a large scan to a few seconds."""
LOCATOR_WEIGHT = 0.3
"""The penalty of a start that the locator does not recognise at all."""
SLENDER, WHOLLY_FOUND = 3, 0.9
"""Length over width, and a share of the training scans' score: with less, one end of such a shape may be astray."""
END_SHARE = 0.3
"""Of the parts, at each end of it."""
SWINGS = np.linspace(-0.3, 0.3, 7)
"""Radians about each axis across it."""
OTHER_SIDE = np.array([[-1], [1], [1]])


@dataclass(frozen=True)
class Detector:
    locator: Locator
    scan: Volume
    template: Template
    sided: bool
    turn_bar: float = 0
    """Times the best score in a usual orientation, that any other orientation must exceed.
    It does not apply to separate slices, which are planned on the anatomy and may be spun any way."""

    @cached_property
    def picture(self) -> Volume:
        """The whole scan as the locator sees it."""
        return self.locator.picture(self.scan)

    @cached_property
    def across(self) -> np.ndarray | None:
        """The normal of slices that the frame's z must follow."""
        return slices_of(self.scan, self.template).fixed_axis

    def recognition(self, pose: Pose) -> float:
        """The locator's score at a pose, as a share of what its training scans get."""
        return self.locator.scored(self._picture_at(pose), pose)[0] / self.locator.usual_score

    def _picture_at(self, pose: Pose) -> Volume:
        """A close look, if the locator has learned from those."""
        return (
            self.locator.overview.close(self.scan, pose.to_world(self.locator.parts), self.locator.cell) or self.picture
        )

    def starts(self, side: str | None, name: str) -> list[Start]:
        """The likeliest pose; its mirror image, unless that is ruled out; and if it is doubtful, its rivals.

        A given side is favoured, but the other is tried too, since users and tables do get it wrong.
        """
        detections = self._detections()
        if self.sided:
            detections = self._one_of_a_pair(detections, side, name)
        best, chosen = detections[0], []
        for mirrored in (False, True):
            one = next((one for one in detections if one.pose.mirrored == mirrored), None)
            if one is None and self.sided:
                one = self._settled(Pose(best.pose.axes * OTHER_SIDE, best.pose.origin))
            if one is not None and (self.sided or one.score >= MIRROR_SHARE * best.score):
                chosen.append(one)
        for one in detections if best.score < CONVINCING * self.locator.usual_score and not side else ():
            alike = (other.pose.origin for other in chosen if np.sum(other.pose.axes * one.pose.axes) > ALIKE_TRACE)
            new = all(np.linalg.norm(one.pose.origin - origin) > NEW_PLACE * self.locator.cell for origin in alike)
            if new and len(chosen) < MOST_STARTS:
                chosen.append(one)
        return sorted((self._start(one, best, side) for one in chosen), key=lambda start: start.penalty)

    def pointed(self, pointers: Sequence[Pointer], mean: np.ndarray, side: str | None) -> list[Start]:
        """The likeliest poses that put the `mean` shape (p, 3) at the clicks."""
        first, usual = pointers[0], self._usual_orientations
        centres = [mean[self.template.owner == one].mean(0) for one in first.candidates(self.template)]
        turns = [*usual, *(axes * OTHER_SIDE for axes in usual if self.sided)]
        centred = [Pose(axes, first.place - centre @ axes) for axes in turns for centre in centres]
        found = [*map(self._settled, centred), *self._detections()]
        near = [
            one
            for one in found
            if all(min(each.gaps(self.template, mean, one.pose).values()) < self.locator.cell for each in pointers)
        ]
        near += [Detection(pose, self.recognition(pose) * self.locator.usual_score) for pose in centred]
        ranked = sorted((one for one in near if not side or one.pose.side == side), key=lambda one: -one.score)
        return [self._start(one, ranked[0], side) for one in ranked[:POINTED_STARTS]]

    def _start(self, one: Detection, best: Detection, side: str | None) -> Start:
        penalty = LOCATOR_WEIGHT * (best.score - one.score) / self.locator.usual_score
        if side and one.pose.side != side:
            note = f"it is shaped like a {one.pose.side} one, though the side was given as {side}"
            return Start(one.pose, penalty + SURPRISE, note)
        return Start(one.pose, penalty)

    @property
    def _usual_orientations(self) -> list[np.ndarray]:
        in_grid = self.locator.grid_orientations
        return list(map(self._level, self.locator.orientations if in_grid is None else in_grid @ self.scan.tilt.T))

    def _detections(self) -> list[Detection]:
        """Best first. The training scans' orientations are tried first, and all others only if those fail."""
        usual = self._usual_orientations
        mirrored = [axes * OTHER_SIDE if self.sided else self._level(axes * [-1, 1, 1]) for axes in usual]
        unusual = [*self._turned(usual[0]), *self._turned(mirrored[0])]
        if self.locator.grid_orientations is not None:
            upright = [self._level(axes) for axes in self.locator.orientations]
            unusual = [*upright, *(axes * OTHER_SIDE for axes in upright if self.sided), *unusual]
        cells = self.picture.voxels.size * self.picture.voxel_volume / self.locator.cell**3
        most = max(FEWEST_ORIENTATIONS, int(MOST_CELLS / cells))
        detections: list[Detection] = []
        for orientations in (usual + mirrored if self.sided else usual, unusual):
            voted = on_spare_cores(partial(self.locator.peaks, self.picture), distinct(orientations)[:most])
            peaks = sorted((peak for some in voted for peak in some), key=lambda peak: -peak.score)
            least = self.turn_bar * detections[0].score if detections and self.across is None else 0
            settled = on_spare_cores(self._settled, [peak.pose for peak in peaks[:FOLLOWED_PEAKS]])
            detections += [one for one in settled if one.score >= least]
            detections.sort(key=lambda detection: -detection.score)
            if detections[0].score > CONVINCING * self.locator.usual_score:
                break
        if swung := self._swung(detections):
            # A far-off start's close look had another grey scale, so each is scored afresh where it has settled.
            poses = [one.pose for one in (*detections, *swung)]
            scores = self.locator.usual_score * np.array(on_spare_cores(self.recognition, poses))
            return sorted(map(Detection, poses, scores.tolist()), key=lambda detection: -detection.score)
        return detections

    @cached_property
    def _is_slender(self) -> bool:
        _, width, length = np.sort(np.ptp(self.locator.parts, axis=0))
        return bool(length > SLENDER * width)

    def _place(self, pose: Pose) -> np.ndarray:
        """Where it lies. A slender shape's origin may be far beyond the scan, where it could swing anywhere."""
        if not self._is_slender:
            return pose.origin
        parts = pose.to_world(self.locator.parts)
        shown = parts[self.scan.contains(parts)]
        return shown.mean(0) if len(shown) else pose.origin

    def _swung(self, detections: list[Detection]) -> list[Detection]:
        """For each side, the best poses of a slender shape that is swung about either end of its best detection."""
        if not self._is_slender or detections[0].score > WHOLLY_FOUND * self.locator.usual_score:
            return []
        parts = self.locator.parts
        *across, along = np.ptp(parts, axis=0).argsort()
        turns = -lattice(SWINGS, SWINGS) @ np.eye(3)[across]
        low, high = np.quantile(parts[:, along], (END_SHARE, 1 - END_SHARE))
        ends, best = (parts[:, along] <= low, parts[:, along] >= high), []
        for pose in {one.pose.mirrored: one.pose for one in reversed(detections)}.values():
            for held, moved in (ends, ends[::-1]):
                pivot = parts[held].mean(0)
                swung = [pose.after(Pose.about(pivot, turn, np.zeros(3))) for turn in turns]
                scored = on_spare_cores(partial(self.locator.scored, self.picture, among=moved), swung)
                best += [swung[number] for number in np.argsort([score for score, _ in scored])[-FOLLOWED_SWINGS:]]
        return on_spare_cores(self._settled, best)

    def _turned(self, axes: np.ndarray) -> list[np.ndarray]:
        if self.across is not None:
            spins = Rotation.from_rotvec(np.outer(np.arange(8) * np.pi / 4, self.across)).as_matrix()
            return [turned @ spin for spin in spins for turned in (axes, axes * [[1], [-1], [-1]])]
        tilts = Rotation.from_rotvec(TILT * np.vstack([np.eye(3), -np.eye(3)]))
        return [axes @ turn for turn in (*tilts.as_matrix(), *Rotation.create_group("O").as_matrix())]

    def _settled(self, pose: Pose) -> Detection:
        """Let the patches under a pose move it until they agree with it."""
        picture = self._picture_at(pose)
        for _ in range(SETTLING_STEPS):
            pose = self.locator.scored(picture, pose)[1]
            pose = Pose(self._level(pose.axes), pose.origin)
        return Detection(pose, self.locator.scored(picture, pose)[0])

    def _level(self, axes: np.ndarray) -> np.ndarray:
        return level_axes(axes, self.across)

    def _one_of_a_pair(self, detections: list[Detection], side: str | None, name: str) -> list[Detection]:
        """The detections of one structure. Where a left and a right one are in view, `side` must say which."""
        best, apart = detections[0], PAIR_APART * CELLS_PER_RADIUS * self.locator.cell
        place = self._place(best.pose)
        offsets = [self._place(one.pose) - place for one in detections]
        here = [one for one, offset in zip(detections, offsets, strict=True) if np.linalg.norm(offset) < apart]
        beside = [
            one
            for one, offset in zip(detections, offsets, strict=True)
            if one.score > np.multiply(PARTNER_SHARES, (best.score, self.locator.usual_score)).max()
            and abs(offset[0]) > max(apart, np.linalg.norm(offset[1:]))
        ]
        if not beside:
            return here
        if not side:
            raise InputError(f"{name}: a left and a right one are both in view. Choose with --side, or give landmarks.")
        # LPS x grows towards the patient's left.
        return beside if (self._place(beside[0].pose)[0] > place[0]) == (side == "left") else here
