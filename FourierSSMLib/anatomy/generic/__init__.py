"""Anything compact: the frame comes from the data, and z is the axis along which it slices best."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...core.cases import Landmarks, Structure
from ...core.errors import InputError
from ...geometry.mesh import unit
from ...geometry.pose import Pose
from ...geometry.reference import Reference
from ...geometry.volume import Volume
from ...shapes.template import Template
from ..base import Anatomy
from .alignment import LEFT_TO_RIGHT, Outline, align, is_symmetric

FEWEST_LANDMARKS = 3
BY_CHANCE = 0.35
"""Up to this share of a symmetric structure's cases, such as a jaw's, happen to fit better mirrored."""
LONG_AXIS_BONUS = 0.2
"""In pieces per slice, for an axis along which all the spread lies: small, so that it only decides among equals."""
SLICES_PER_RADIUS = 12
"""Of the grid on which pieces are counted: coarse, since only the ranking of axes matters."""
AXIS_DECIMALS = 1
"""Decimal places to which cosines are compared, so that near ties give the same x axis."""


class Generic(Anatomy):
    name = "generic"

    def frames(
        self,
        references: Sequence[Reference],
        structures: Sequence[Structure],
        landmarks: Sequence[Landmarks | None],
        sides: Sequence[str | None],
    ) -> list[tuple[Pose, Landmarks]]:
        """Every case is aligned to one of typical size. One with no side is mirrored if that clearly fits."""
        names = _shared_names(landmarks)
        outlines = [Outline.of_labels(reference.labels) for reference in references]
        radii = np.array([outline.radius for outline in outlines])
        first = min(
            range(len(outlines)),
            key=lambda case: (
                -len(set(outlines[case].owner.tolist())),
                not landmarks[case],
                not sides[case],
                abs(radii[case] - np.median(radii)),
            ),
        )
        frame = _slicing_frame(references[first].labels, outlines[first], sides[first] == "left")
        model = Outline(frame.to_frame(outlines[first].points), outlines[first].owner, outlines[first].cut)
        usual = {name: frame.to_frame(point) for name, point in (landmarks[first] or {}).items() if name in names}
        upright = frame.axes @ LEFT_TO_RIGHT if frame.mirrored else frame.axes
        poses = [
            locate(model, outline, usual, given, side, upright)
            for outline, given, side in zip(outlines, landmarks, sides, strict=True)
        ]
        few_mirrored = not any(sides) and 0 < np.mean([pose.mirrored for pose in poses]) < BY_CHANCE
        if few_mirrored and is_symmetric(model, upright @ LEFT_TO_RIGHT @ upright.T, outlines, poses):
            poses = [
                locate(model, outline, usual, given, "right", upright)
                for outline, given in zip(outlines, landmarks, strict=True)
            ]
        if not any(sides) and np.mean([pose.mirrored for pose in poses]) > 0.5:
            poses = [pose.after(Pose(LEFT_TO_RIGHT, np.zeros(3))) for pose in poses]
        clicked = [(pose, given) for pose, given in zip(poses, landmarks, strict=True) if given]
        usual = {name: np.mean([pose.to_frame(given[name]) for pose, given in clicked], 0) for name in names}
        return [
            (pose, {name: given[name] if given else pose.to_world(usual[name]) for name in names})
            for pose, given in zip(poses, landmarks, strict=True)
        ]

    def place(self, landmarks: Landmarks, usual: Landmarks, scan: Volume, mirrored: bool) -> Pose:
        """Without landmarks, the patient's own axes at the middle of the scan."""
        if not usual:
            return Pose(LEFT_TO_RIGHT if mirrored else np.eye(3), scan.corners.mean(0))
        return _fit_landmarks(usual, landmarks, mirrored)

    def frame_of(self, reference: Reference, template: Template, mean: np.ndarray, side: str | None) -> Pose:
        return locate(Outline.of_shape(template, mean), Outline.of_labels(reference.labels), {}, None, side, None)


def locate(
    model: Outline,
    case: Outline,
    usual: Landmarks,
    given: Landmarks | None,
    side: str | None,
    upright: np.ndarray | None,
) -> Pose:
    """A labelled case's pose. It is expected where its landmarks say, or else with the axes `upright`, if any."""
    expected = [] if upright is None else [upright, upright @ LEFT_TO_RIGHT]
    if usual and given and usual.keys() <= given.keys():
        expected = [_fit_landmarks(usual, given, mirrored).axes for mirrored in (False, True)]
    return align(model, case, expected, side == "left" if side else None)


def _fit_landmarks(usual: Landmarks, given: Landmarks, mirrored: bool) -> Pose:
    clicks = np.array([given[name] for name in usual])
    return Pose.fit(np.array(list(usual.values())), clicks, mirrored=mirrored)


def _shared_names(landmarks: Sequence[Landmarks | None]) -> list[str]:
    given = [points for points in landmarks if points]
    if not given:
        return []
    names = [name for name in given[0] if all(name in points for points in given)]
    if len(names) < FEWEST_LANDMARKS:
        raise InputError(
            f"The landmark files have {len(names)} names in common ({', '.join(names) or 'none'}): "
            f"give the same {FEWEST_LANDMARKS} or more in each, or no landmarks at all."
        )
    return names


def _slicing_frame(labels: Volume, outline: Outline, mirrored: bool) -> Pose:
    """Of the scan's axes and the structures' own, z is the one whose slices least often fall into pieces."""
    scan_axes = [labels.slice_normal(axis) for axis in np.argsort(-labels.spacing)]
    frames = []
    for z in [*scan_axes, *outline.principal_axes]:
        x = unit(np.cross(min(np.eye(3)[[1, 2, 0]], key=lambda axis: round(abs(axis @ z), AXIS_DECIMALS)), z))
        frames.append(Pose(np.array([-x if mirrored else x, np.cross(z, x), z]), outline.centre))
    # Among equals, a long axis gives rounder contours and smaller ends.
    lengths = [np.std(outline.points @ frame.axes[2]) / outline.radius for frame in frames]
    costs = np.array([_pieces_per_slice(labels, outline, frame) for frame in frames]) - LONG_AXIS_BONUS * np.array(
        lengths
    )
    return frames[int(costs.argmin())]


def _pieces_per_slice(labels: Volume, outline: Outline, frame: Pose) -> float:
    grid = Volume.around(frame.to_frame(outline.points), outline.radius / SLICES_PER_RADIUS, 0)
    voxels = labels.sample(frame.to_world(grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1))), order=0)
    within_slices = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
    masks = [voxels == structure + 1 for structure in np.unique(outline.owner)]
    pieces = sum(ndimage.label(mask, within_slices)[1] for mask in masks)
    return pieces / max(sum(mask.any((1, 2)).sum() for mask in masks), 1)
