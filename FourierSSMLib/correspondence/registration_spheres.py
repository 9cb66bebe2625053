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
SLIDING_COST = 0.05
"""What a gap along the surface costs, beside one across it."""
DAMPING = 0.03


@dataclass(frozen=True)
class Pulls:
    """Each row draws one point of the shell by `gap` towards a plane of the target."""

    index: np.ndarray
    gap: np.ndarray
    normal: np.ndarray
    weight: np.ndarray


class Shell:
    """A template's closed surface, with the spheres that deform it."""

    def __init__(self, mesh: Mesh, lid: np.ndarray, neighbours: sparse.csr_array) -> None:
        self.mesh, self.lid = mesh, lid
        self._average = sparse.csr_array(neighbours / neighbours.sum(1)[:, None])
        self._near_lid = lid | (neighbours @ lid > 0)
        self._edge = np.sqrt(mesh.area / len(mesh.points))
        self._size = np.sqrt(mesh.points.var(0).sum())
        self._order = np.random.default_rng(0).permutation(len(mesh.points))
        radii = LARGEST_SPHERE * self._size * SHRINKAGE ** np.arange(12)
        self._levels = [(radius, self._spheres(radius)) for radius in radii[radii > SMALLEST_SPHERE * self._edge]]

    def carried_to(self, target: Target) -> tuple[np.ndarray, np.ndarray]:
        """The shell's points (p, 3) on the target, and which of them the target shows."""
        real = target.clearance > self._edge / 2
        points = rest = self._aligned(target, real)
        for radius, spheres in self._levels:
            count = max(250, 5 * spheres.shape[1])
            search = _Search(target, real, 3 * count, radius / 5)
            for _ in range(STEPS):
                points = points + spheres @ _sphere_moves(spheres, self._pulls(points, search, count))
            points = self._relaxed(points, rest)
        search = _Search(target, real, len(real), self._edge / 2)
        for step in range(4):
            normals = Mesh(points, self.mesh.faces).normals
            nearest = search.nearest(points, normals)
            seen = real[nearest] & ~self.lid
            across = target.normals[nearest]
            depth = _dot(target.points[nearest] - points, across) * _dot(normals, across).clip(0) * seen
            moves = depth.clip(-self._edge, self._edge)[:, None] * normals
            points = points + moves if step == 3 else self._relaxed(points + (moves + self._average @ moves) / 2, rest)
        return self._unfolded(points, rest), seen

    def _spheres(self, radius: float) -> sparse.csr_array:
        """(p, k): eq. 9's weights for spheres centred at random all over the surface, scaled to sum to one."""
        points = self.mesh.points
        cells = np.floor(points[self._order] / (0.55 * radius))
        centres = points[self._order[np.unique(cells, axis=0, return_index=True)[1]]]
        weights = sphere_weights(centres, points, radius)
        return sparse.csr_array((weights / weights.sum(0)).T)

    def _aligned(self, target: Target, real: np.ndarray) -> np.ndarray:
        """The shell shifted, turned and scaled onto the target."""
        points = self.mesh.points
        if real.all() and not self.lid.any():
            scale = np.sqrt(target.points.var(0).sum()) / self._size
            points = (points - points.mean(0)) * scale + target.points.mean(0)
        search = _Search(target, real, 750, self._size / 3)
        for _ in range(6):
            pulls, centre = self._pulls(points, search, 250), points.mean(0)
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
        target, normals, chosen = search.target, Mesh(points, self.mesh.faces).normals, self._order[: 3 * count]
        count = min(count, len(chosen))
        tree = KDTree(np.c_[points[chosen], search.reach * normals[chosen]], balanced_tree=False)
        back = chosen[tree.query(search.features[:count], eps=0.3)[1]]
        ours = np.r_[chosen[:count], back]
        theirs = np.r_[search.nearest(points[chosen[:count]], normals[chosen[:count]]), : len(back)]
        usable = np.r_[~self.lid[chosen[:count]], ~self._near_lid[back]] & search.real[theirs]
        weight = usable * _dot(normals[ours], target.normals[theirs]).clip(0)
        across = unit(normals[ours] + target.normals[theirs])
        return Pulls(ours, target.points[theirs] - points[ours], across, weight)

    def _relaxed(self, points: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Slide points along the surface until they are spaced more as they were at rest."""
        normals = Mesh(points, self.mesh.faces).normals
        for _ in range(3):
            strain = self._average @ (points - rest) - (points - rest)
            points = points + 0.7 * (strain - _dot(strain, normals)[:, None] * normals)
        return points

    def _unfolded(self, points: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Smooth round any folded triangles until none is left."""
        points, faces, at_rest = points.copy(), self.mesh.faces, Mesh(rest, self.mesh.faces).face_vectors
        for attempt in range(60):
            mesh = Mesh(points, faces)
            folded = folded_faces(mesh) | (_dot(mesh.face_vectors, at_rest) < 0)
            if not folded.any():
                break
            loose = np.bincount(faces[folded].ravel(), minlength=len(points))
            for _ in range(attempt // 10):
                loose = self._average @ loose + loose
            points[loose > 0] += 0.5 * (self._average @ points - points)[loose > 0]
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
        return self._tree.query(np.c_[points, self.reach * normals], eps=0.3)[1]


def _sphere_moves(spheres: sparse.csr_array, pulls: Pulls) -> np.ndarray:
    """(k, 3): every sphere's vector V of eq. 9 at once, by damped least squares on the pulls."""
    spread = spheres[pulls.index]
    gather = sparse.csr_array(spread.T * pulls.weight)
    mass = gather.sum(1)[:, None] + 0.1

    def forces(gaps: np.ndarray) -> np.ndarray:
        return gather @ (_dot(gaps, pulls.normal)[:, None] * pulls.normal + SLIDING_COST * gaps)

    def stiffness(flat: np.ndarray) -> np.ndarray:
        moves = flat.reshape(-1, 3)
        return (forces(spread @ moves) + DAMPING * mass * moves).ravel()

    system = LinearOperator((3 * len(mass),) * 2, stiffness, dtype=float)
    scaling = LinearOperator(system.shape, (1 / np.repeat(mass, 3)).__mul__, dtype=float)
    return cg(system, forces(pulls.gap).ravel(), maxiter=6, M=scaling)[0].reshape(-1, 3)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", a, b)
