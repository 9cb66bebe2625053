"""Where a fragment could lie on the mean shape, whatever its pose and side.

Either may reach beyond the other: a resected condyle is less than the model, and a whole femur more.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ...shapes.template import Template
from .fragment import Fragment

MOST_RADIUS_PER_ROOT_AREA = 0.3
"""About a ball's. A long bone's radius is twice that."""
CELLS_PER_RADIUS = 16
"""Of the table of nearest points: coarse, since the poses are refined afterwards."""
MOST_CENTRES = 8
"""Patches into which a surface is divided, at most, which bounds the number of starts."""
ROUNDS = ((48, 6, 0.1), (150, 12, 0.3), (400, 15, 1.0))
"""The samples matched, the steps taken, and then the share of the starts that go on."""
KEPT_PER_SIDE = 3
"""Distinct poses handed on for each side, since the mean shape alone may rank them wrongly."""
TABLE_MARGIN = 0.5
"""In radii: how far the table reaches beyond the mean, for samples that start off it."""
PIECE_REACH, PLACE_REACH = 1.5, 0.9
"""In radii: of a fragment's pieces, which the model must be able to hold, and of the patches where they start."""
MATCHING_REACH, SCORING_REACH = 0.25, 0.08
"""In radii, the gap that halves a match's weight: wide to draw starts in, and narrow to rank the results."""
CENTRING_STEPS = 2
"""Moves of a patch's centre to its points' mean, which bring it in from the edge."""
DAMPING = 0.005
"""What a move costs, per sample; it holds still what the matches leave undecided."""
PROBE_STRIDE, DISTINCT_GAP = 20, 0.25
"""Two poses differ if they put every nth point this many radii apart on average."""


def working_radius(points: np.ndarray, areas: np.ndarray) -> float:
    """Millimetres: a surface's root-mean-square radius, or less if it is so slender that this dwarfs its features."""
    radius = np.sqrt(np.average(np.square(points - np.average(points, 0, areas)).sum(1), weights=areas))
    return float(min(radius, MOST_RADIUS_PER_ROOT_AREA * np.sqrt(areas.sum())))


class _Mean:
    """The mean surface, with a table of the point nearest to each cell of a grid."""

    def __init__(self, template: Template, points: np.ndarray, structures: Sequence[int]) -> None:
        mesh = Mesh(points, template.faces)
        self.points, self.normals = points, mesh.normals
        self.usable = np.isin(template.owner, structures) & ~template.cut_cap
        self.areas = mesh.point_areas * self.usable
        self.centre = np.average(points, 0, self.areas)
        self.radius = working_radius(points, self.areas)
        self._grid = Volume.around(points, self.radius / CELLS_PER_RADIUS, TABLE_MARGIN * self.radius)
        self._table = np.zeros((max(structures) + 1, *self._grid.voxels.shape), int)
        for structure in structures:
            own, cells = np.flatnonzero(self.usable & (template.owner == structure)), np.full(self._table.shape[1:], -1)
            cells[self._cells(points[own])] = own
            nearest = ndimage.distance_transform_edt(cells < 0, return_distances=False, return_indices=True)
            self._table[structure] = cells[tuple(nearest)]

    def _cells(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        index = (self._grid.to_index(points) + 0.5).astype(int).clip(0, np.array(self._grid.voxels.shape) - 1)
        return tuple(np.moveaxis(index, -1, 0))

    def matches(
        self, points: np.ndarray, normals: np.ndarray, owner: np.ndarray, reach: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For samples (..., 3) in the frame: the nearest points, and how well they agree, from 0 to 1."""
        nearest = self._table[owner, *self._cells(points)]
        gaps = points - self.points[nearest]
        facing = np.einsum("...i,...i", normals, self.normals[nearest]).clip(0)
        return nearest, facing**2 / (1 + np.einsum("...i,...i", gaps, gaps) / (reach * self.radius) ** 2)

    def score(self, fragment: Fragment, pose: Pose) -> float:
        """About how many of the samples lie on the surface in this pose."""
        points, normals = pose.to_frame(fragment.points), fragment.normals @ pose.axes.T
        return float(self.matches(points, normals, fragment.owner, SCORING_REACH)[1].sum())


def candidate_poses(template: Template, mean_points: np.ndarray, fragment: Fragment) -> list[Pose]:
    """The likeliest few poses for each side, by iterated closest points from a great many starts."""
    mean = _Mean(template, mean_points, np.unique(fragment.owner).tolist())
    pieces = [
        _piece(fragment, centre, PIECE_REACH * mean.radius)
        for centre in _centres(fragment.points, PIECE_REACH * mean.radius)
    ]
    places = [mean.centre, *_centres(mean.points[mean.usable], PLACE_REACH * mean.radius)]
    turns = Rotation.create_group("I").as_matrix()
    poses = []
    for mirrored in (False, True):
        found = [pose for piece in pieces for pose in _refined(mean, piece, places, -turns if mirrored else turns)]
        scores = [mean.score(fragment, pose) for pose in found]
        poses += _distinct([found[index] for index in np.argsort(scores)[::-1]], mean)
    return poses


def _centres(points: np.ndarray, reach: float) -> list[np.ndarray]:
    """The middles of a few patches that together hold the points, each taken round the farthest point so far."""
    distances, centres = np.linalg.norm(points - points.mean(0), axis=1), [points.mean(0)]
    while distances.max() > reach and len(centres) < MOST_CENTRES:
        farthest = centre = points[distances.argmax()]
        for _ in range(CENTRING_STEPS):
            centre = points[np.linalg.norm(points - centre, axis=1) < reach].mean(0)
        centres.append(centre)
        distances = np.minimum(distances, np.linalg.norm(points - (centre + farthest) / 2, axis=1))
    return centres


def _piece(fragment: Fragment, centre: np.ndarray, reach: float) -> Fragment:
    distances = np.linalg.norm(fragment.points - centre, axis=1)
    return fragment[distances <= distances.min() + reach]


def _refined(mean: _Mean, piece: Fragment, places: Sequence[np.ndarray], turns: np.ndarray) -> list[Pose]:
    """Start a piece at every place and turn, and improve all the starts at once."""
    centre = piece.points.mean(0)
    shifts, rotations = (np.array(part) for part in zip(*product(places, turns), strict=True))
    for count, steps, share in ROUNDS:
        sample = piece[:count]
        for _ in range(steps):
            arms = (sample.points - centre) @ rotations
            nearest, weights = mean.matches(
                arms + shifts[:, None], sample.normals @ rotations, sample.owner, MATCHING_REACH
            )
            normals = mean.normals[nearest]
            gaps = np.einsum("kni,kni->kn", mean.points[nearest] - arms - shifts[:, None], normals)
            design = np.concatenate([np.cross(arms / mean.radius, normals), normals], 2)
            weighted = design.mT * weights[:, None]
            step = np.linalg.solve(weighted @ design + DAMPING * count * np.eye(6), weighted @ gaps[..., None])[..., 0]
            rotations = rotations @ Rotation.from_rotvec(step[:, :3] / mean.radius).as_matrix().mT
            shifts = shifts + step[:, 3:]
        best = np.argsort(-weights.sum(1))[: int(share * len(weights))]
        rotations, shifts = rotations[best], shifts[best]
    return [Pose(rotation.T, centre - shift @ rotation.T) for rotation, shift in zip(rotations, shifts, strict=True)]


def _distinct(poses: Sequence[Pose], mean: _Mean) -> list[Pose]:
    kept: list[Pose] = []
    probe = mean.points[mean.usable][::PROBE_STRIDE]
    for pose in poses:
        gaps = [np.linalg.norm(pose.to_world(probe) - other.to_world(probe), axis=1).mean() for other in kept]
        if min(gaps, default=np.inf) > DISTINCT_GAP * mean.radius:
            kept.append(pose)
    return kept[:KEPT_PER_SIDE]
