"""Carrying one structure's shell to a target: similarity alignment, then deformation spheres from coarse to fine."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..geometry.mesh import Mesh, unit
from ..shapes.enlargement.spheres import sphere_weights
from .registration_target import Target

LARGEST_SPHERE, SHRINKAGE = 2.0, 0.6
"""The first radius as a multiple of the shell's own, and each next one's as a share of the last."""
SMALLEST_SPHERE = 2.2
"""In edge lengths."""
STEPS = 3
"""Rounds of matching and moving for each size of sphere, since each move changes the matches."""
SLIDING_COST = 0.05
"""What a gap along the surface costs, beside one across it."""
DAMPING = 0.03
"""What a move costs, as a share of the pulls' weight; it holds still what the pulls leave undecided."""
MOST_LEVELS = 12
"""Sizes of sphere, at most; `SMALLEST_SPHERE` ends the series sooner on a coarse mesh."""
SPHERE_SPACING = 0.55
"""Between centres, in radii, so that neighbouring spheres overlap."""
FEWEST_PULLS, PULLS_PER_SPHERE = 250, 5
"""Points matched each way, in all and for each sphere, so that every sphere's move is determined."""
CANDIDATES_PER_PULL = 3
"""Points searched for each one matched, so that a near partner is among them."""
SPHERE_REACH_DIVISOR, ALIGNMENT_REACH_DIVISOR = 5, 3
"""In matching, a unit of difference in normals counts as the sphere's or the shell's radius over this."""
ALIGNMENT_STEPS, ALIGNMENT_PULLS, ALIGNMENT_CANDIDATES = 6, 250, 750
"""The similarity alignment's iterations, points matched and points searched: few, as it has only seven unknowns."""
SNAP_STEPS = 4
"""Moves along the normals that lay the points on the target; all but the last are smoothed."""
RELAXING_STEPS, RELAXING_RATE = 3, 0.7
"""Passes that restore the points' spacing, and the share of the strain that each takes out."""
UNFOLDING_ATTEMPTS, ATTEMPTS_PER_RING, UNFOLDING_RATE = 60, 10, 0.5
"""Smoothing passes at most, those after which a stubborn fold's patch widens, and the share of the way moved."""
SEARCH_SLACK = 0.3
"""A match may be this share farther than the nearest point, for speed."""
LEAST_MASS = 0.1
"""In pulls' weights: it keeps the system solvable where nothing pulls on a sphere."""
SOLVER_STEPS = 6
"""Conjugate-gradient iterations: few, because the pulls are then matched afresh."""


@dataclass(frozen=True)
class Pulls:
    """Each row draws one point of the shell by `gap` towards a plane of the target."""

    index: np.ndarray
    gap: np.ndarray
    normal: np.ndarray
    weight: np.ndarray


class Shell:
    """A template's closed surface, with the spheres that deform it."""

    def __init__(self, mesh: Mesh, cut_cap: np.ndarray, neighbours: sparse.csr_array) -> None:
        self.mesh, self.cut_cap = mesh, cut_cap
        self._average = sparse.csr_array(neighbours / neighbours.sum(1)[:, None])
        self._near_cap = cut_cap | (neighbours @ cut_cap > 0)
        self._edge = np.sqrt(mesh.area / len(mesh.points))
        self._size = np.sqrt(mesh.points.var(0).sum())
        self._order = np.random.default_rng(0).permutation(len(mesh.points))
        radii = LARGEST_SPHERE * self._size * SHRINKAGE ** np.arange(MOST_LEVELS)
        self._levels = [(radius, self._spheres(radius)) for radius in radii[radii > SMALLEST_SPHERE * self._edge]]

    def carried_to(self, target: Target) -> tuple[np.ndarray, np.ndarray]:
        """The shell's points (p, 3) on the target, and which of them the target shows."""
        real = target.clearance > self._edge / 2
        points = rest = self._aligned(target, real)
        for radius, spheres in self._levels:
            count = max(FEWEST_PULLS, PULLS_PER_SPHERE * spheres.shape[1])
            search = _Search(target, real, CANDIDATES_PER_PULL * count, radius / SPHERE_REACH_DIVISOR)
            for _ in range(STEPS):
                points = points + spheres @ _sphere_moves(spheres, self._pulls(points, search, count))
            points = self._relaxed(points, rest)
        search = _Search(target, real, len(real), self._edge / 2)
        for step in range(SNAP_STEPS):
            normals = Mesh(points, self.mesh.faces).normals
            nearest = search.nearest(points, normals)
            seen = real[nearest] & ~self.cut_cap & target.reaches(points)
            across = target.normals[nearest]
            depth = _dot(target.points[nearest] - points, across) * _dot(normals, across).clip(0) * seen
            moves = depth.clip(-self._edge, self._edge)[:, None] * normals
            points = (
                points + moves
                if step == SNAP_STEPS - 1
                else self._relaxed(points + (moves + self._average @ moves) / 2, rest)
            )
        return self._unfolded(points, rest), seen

    def _spheres(self, radius: float) -> sparse.csr_array:
        """(p, k): eq. 9's weights for spheres centred at random all over the surface, scaled to sum to one."""
        points = self.mesh.points
        cells = np.floor(points[self._order] / (SPHERE_SPACING * radius))
        centres = points[self._order[np.unique(cells, axis=0, return_index=True)[1]]]
        weights = sphere_weights(centres, points, radius)
        return sparse.csr_array((weights / weights.sum(0)).T)

    def _aligned(self, target: Target, real: np.ndarray) -> np.ndarray:
        """The shell shifted, turned and scaled onto the target."""
        points = self.mesh.points
        if real.all() and not self.cut_cap.any():
            scale = np.sqrt(target.points.var(0).sum()) / self._size
            points = (points - points.mean(0)) * scale + target.points.mean(0)
        search = _Search(target, real, ALIGNMENT_CANDIDATES, self._size / ALIGNMENT_REACH_DIVISOR)
        for _ in range(ALIGNMENT_STEPS):
            pulls, centre = self._pulls(points, search, ALIGNMENT_PULLS), points.mean(0)
            arms = (points[pulls.index] - centre) / self._size
            design = np.c_[pulls.normal, np.cross(arms, pulls.normal), _dot(arms, pulls.normal)]
            weighted = design.T * pulls.weight
            damping = DAMPING * (pulls.weight.sum() + 1) * np.eye(7)
            move = np.linalg.solve(weighted @ design + damping, weighted @ _dot(pulls.gap, pulls.normal))
            turn = Rotation.from_rotvec(move[3:6] / self._size).as_matrix() * np.exp(move[6] / self._size)
            points = (points - centre) @ turn.T + centre + move[:3]
        return points

    def _pulls(self, points: np.ndarray, search: "_Search", count: int) -> Pulls:
        """Pair `count` points of each surface with the other's nearest. Matching both ways finds protrusions."""
        target, normals = search.target, Mesh(points, self.mesh.faces).normals
        chosen = self._order[: CANDIDATES_PER_PULL * count]
        count = min(count, len(chosen))
        tree = KDTree(np.c_[points[chosen], search.reach * normals[chosen]], balanced_tree=False)
        back = chosen[tree.query(search.features[:count], eps=SEARCH_SLACK)[1]]
        ours = np.r_[chosen[:count], back]
        theirs = np.r_[search.nearest(points[chosen[:count]], normals[chosen[:count]]), : len(back)]
        usable = np.r_[~self.cut_cap[chosen[:count]], ~self._near_cap[back]] & search.real[theirs]
        usable[:count] &= target.reaches(points[ours[:count]])
        weight = usable * _dot(normals[ours], target.normals[theirs]).clip(0)
        across = unit(normals[ours] + target.normals[theirs])
        return Pulls(ours, target.points[theirs] - points[ours], across, weight)

    def _relaxed(self, points: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Slide points along the surface until they are spaced more as they were at rest."""
        normals = Mesh(points, self.mesh.faces).normals
        for _ in range(RELAXING_STEPS):
            strain = self._average @ (points - rest) - (points - rest)
            points = points + RELAXING_RATE * (strain - _dot(strain, normals)[:, None] * normals)
        return points

    def _unfolded(self, points: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Smooth round any folded triangles until none is left."""
        points, faces, at_rest = points.copy(), self.mesh.faces, Mesh(rest, self.mesh.faces).face_vectors
        for attempt in range(UNFOLDING_ATTEMPTS):
            mesh = Mesh(points, faces)
            folded = folded_faces(mesh) | (_dot(mesh.face_vectors, at_rest) < 0)
            if not folded.any():
                break
            loose = np.bincount(faces[folded].ravel(), minlength=len(points))
            for _ in range(attempt // ATTEMPTS_PER_RING):
                loose = self._average @ loose + loose
            points[loose > 0] += UNFOLDING_RATE * (self._average @ points - points)[loose > 0]
        return points


def folded_faces(mesh: Mesh) -> np.ndarray:
    """Which triangles face against the surface at one of their corners."""
    return (np.einsum("fi,fci->fc", mesh.face_vectors, mesh.normals[mesh.faces]) <= 0).any(1)


class _Search:
    """Nearest points among a target's first samples. Normals count too, so a thin part's two sides stay apart."""

    def __init__(self, target: Target, real: np.ndarray, count: int, reach: float) -> None:
        self.target, self.real, self.reach = target, real, reach
        self.features = np.c_[target.points[:count], reach * target.normals[:count]]
        self._tree = KDTree(self.features, balanced_tree=False)

    def nearest(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return self._tree.query(np.c_[points, self.reach * normals], eps=SEARCH_SLACK)[1]


def _sphere_moves(spheres: sparse.csr_array, pulls: Pulls) -> np.ndarray:
    """(k, 3): every sphere's vector V of eq. 9 at once, by damped least squares on the pulls."""
    spread = spheres[pulls.index]
    gather = sparse.csr_array(spread.T * pulls.weight)
    mass = gather.sum(1)[:, None] + LEAST_MASS

    def forces(gaps: np.ndarray) -> np.ndarray:
        return gather @ (_dot(gaps, pulls.normal)[:, None] * pulls.normal + SLIDING_COST * gaps)

    def stiffness(flat: np.ndarray) -> np.ndarray:
        moves = flat.reshape(-1, 3)
        return (forces(spread @ moves) + DAMPING * mass * moves).ravel()

    system = LinearOperator((3 * len(mass),) * 2, stiffness, dtype=float)
    scaling = LinearOperator(system.shape, (1 / np.repeat(mass, 3)).__mul__, dtype=float)
    return cg(system, forces(pulls.gap).ravel(), maxiter=SOLVER_STEPS, M=scaling)[0].reshape(-1, 3)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", a, b)
