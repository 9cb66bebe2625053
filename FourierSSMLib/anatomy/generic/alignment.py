"""Rigid alignment of labelled cases that may lie in any pose, and may be each other's mirror images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ...geometry.cuts import cut_faces
from ...geometry.mesh import Mesh, radius_of
from ...geometry.pose import Pose
from ...geometry.tidying import bounds
from ...geometry.volume import Volume
from ...shapes.template import Template

LEFT_TO_RIGHT = np.diag([-1.0, 1.0, 1.0])
SAMPLES = 3000
"""Points in an outline, at most, which bounds the cost of matching."""
CLEARLY_BETTER = 0.8
"""Another pose replaces the expected one only when its error is under this share of the expected one's."""
BETTER_MIRRORED = 0.93
"""Likewise for the mirror image. A case of the same side seldom fits better mirrored at all."""
USUAL_TURN = np.radians(35)
"""Radians: a fit that turns farther than this from the expected pose no longer counts as that pose."""
VOXELS_ACROSS = 40
"""The labels are thinned to about this many voxels a side, since a pose needs no detail."""
APART = 1e4
"""Millimetres between structures along a fourth axis, so that points match only within their own."""
SEARCH_SLACK = 0.5
"""A match may be this share farther than the nearest point, for speed."""
ROUGH_FIT, FINE_FIT = (50, 4), (150, 12)
"""The points matched and the steps taken: cheaply from every start, and then well from the best."""
KEPT_STARTS = 5
"""Starts that go on to the fine fit, beside the expected one."""
OUTLIER_MEDIANS = 3
"""In median gaps, the gap that halves a match's weight, so that parts without a partner pull little."""


@dataclass(frozen=True)
class Outline:
    """A coarse sample of the structures' boundaries, in random order and without the faces that a scan's edge cut."""

    points: np.ndarray
    """(n, 3) millimetres."""
    owner: np.ndarray
    """(n,) which structure."""
    cut: bool

    @classmethod
    def of_labels(cls, labels: Volume) -> "Outline":
        box = bounds(labels.voxels > 0)
        extent = np.array([part.stop - part.start for part in box]) * labels.spacing
        stride = np.maximum(np.prod(extent) ** (1 / 3) / VOXELS_ACROSS / labels.spacing, 1).astype(int)
        voxels = labels.voxels[tuple(slice(None, None, step) for step in stride)]
        differs = ndimage.maximum_filter(voxels, 3) != ndimage.minimum_filter(voxels, 3)
        index = np.random.default_rng(0).permutation(np.argwhere(differs & (voxels > 0)))[:SAMPLES]
        cut = bool(cut_faces(labels).any())
        return cls(labels.to_world(index * stride), voxels[tuple(index.T)].astype(int) - 1, cut)

    @classmethod
    def of_shape(cls, template: Template, points: np.ndarray) -> "Outline":
        """From a model's points (p, 3). Faces are drawn by area, because a stack's points crowd at its ends."""
        random = np.random.default_rng(0)
        faces = template.faces[~template.cut_cap[template.faces].any(1)]
        areas = np.linalg.norm(Mesh(points, faces).face_vectors, axis=1)
        faces = random.choice(faces, SAMPLES, p=areas / areas.sum())
        return cls(points[faces].mean(1), template.owner[faces[:, 0]], bool(template.cut_cap.any()))

    @cached_property
    def centre(self) -> np.ndarray:
        return self.points.mean(0)

    @cached_property
    def radius(self) -> float:
        return radius_of(self.points)

    @cached_property
    def principal_axes(self) -> np.ndarray:
        """(3, 3): right-handed rows, the longest last."""
        axes = np.linalg.eigh(np.cov(self.points.T, bias=True))[1].T
        return axes * np.linalg.det(axes)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(np.c_[self.points, APART * self.owner])

    def shared_with(self, other: "Outline") -> "Outline":
        """Without the structures that the other lacks."""
        kept = np.isin(self.owner, other.owner)
        return self if kept.all() else Outline(self.points[kept], self.owner[kept], self.cut)

    def nearest(self, points: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """For points (..., n, 3), the nearest of this outline's that lie on the same structure."""
        apart = np.broadcast_to(APART * owner[:, None], (*points.shape[:-1], 1))
        return self.points[self._tree.query(np.concatenate([points, apart], -1), eps=SEARCH_SLACK)[1]]


def align(model: Outline, case: Outline, expected: Sequence[np.ndarray], mirrored: bool | None) -> Pose:
    """Where the model's frame lies in a case, by iterated closest points from many starts.

    `expected` holds the likeliest axes if the case is not mirrored, and if it is; it may be empty.
    `mirrored` None means unknown.
    """
    turns = Rotation.create_group("O").as_matrix()
    model, fits = model.shared_with(case), []
    for mirror in (False, True) if mirrored is None else (mirrored,):
        starts = model.principal_axes.T @ (-turns if mirror else turns) @ case.principal_axes
        starts, errors, _ = _closest_points(model, case, starts, *ROUGH_FIT)
        starts = np.array([*expected[mirror : mirror + 1], *starts[errors.argsort()[:KEPT_STARTS]]])
        axes, errors, origins = _closest_points(model, case, starts, *FINE_FIT)
        if expected and Rotation.from_matrix(axes[0] @ starts[0].T).magnitude() < USUAL_TURN:
            errors[0] *= CLEARLY_BETTER
        best = errors.argmin()
        fits.append((errors[best] / (BETTER_MIRRORED if mirror else 1), Pose(axes[best], origins[best])))
    return min(fits, key=lambda fit: fit[0])[1]


def is_symmetric(model: Outline, mirror: np.ndarray, cases: Sequence[Outline], poses: Sequence[Pose]) -> bool:
    """Whether the model is liker its own image in a `mirror` (3, 3) than it is like the usual case."""
    own = _closest_points(model, model, mirror[None], *FINE_FIT)[1]
    pairs = zip(cases, poses, strict=True)
    others = [_closest_points(model.shared_with(case), case, pose.axes[None], *FINE_FIT)[1] for case, pose in pairs]
    return bool(own[0] < np.median(others))


def _closest_points(
    model: Outline, case: Outline, axes: np.ndarray, count: int, steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Refine k rotations (k, 3, 3) at once, matching `count` points each way. Gives axes, errors and origins."""
    # What a scan has cut says nothing of size.
    scale = 1.0 if model.cut or case.cut else case.radius / model.radius
    ours, theirs = model.points[:count], case.points[:count]
    handedness = np.linalg.det(axes)
    centres = np.tile(case.centre, (len(axes), 1, 1))
    for _ in range(steps):
        forth = case.nearest(scale * (ours - model.centre) @ axes + centres, model.owner[:count])
        back = model.nearest((theirs - centres) @ axes.mT / scale + model.centre, case.owner[:count])
        source = scale * (np.concatenate([np.broadcast_to(ours, forth.shape), back], 1) - model.centre)
        target = np.concatenate([forth, np.broadcast_to(theirs, back.shape)], 1)
        gaps = np.linalg.norm(source @ axes + centres - target, axis=2, keepdims=True)
        weights = 1 / (1 + (gaps / (OUTLIER_MEDIANS * np.median(gaps, 1, keepdims=True) + 1e-9)) ** 2)
        weights /= weights.sum(1, keepdims=True)
        source_mean, target_mean = weights.mT @ source, weights.mT @ target
        left, _, right = np.linalg.svd((weights * (source - source_mean)).mT @ (target - target_mean))
        left[:, :, -1] *= np.sign(np.linalg.det(left @ right) * handedness)[:, None]
        axes = left @ right
        centres = target_mean - source_mean @ axes
    return axes, gaps.mean((1, 2)), centres[:, 0] - model.centre @ axes
