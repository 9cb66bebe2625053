"""A shape is corresponding points on named structures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..core.cases import Structure
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.volume import Volume


@dataclass(frozen=True)
class Shape:
    """One case's points."""

    points: np.ndarray
    """(p, 3) millimetres in the canonical frame."""
    seen: np.ndarray
    """(p,) False where the scan or the label does not reach: there the point is only a plausible guess."""
    pose: Pose


@dataclass(frozen=True)
class Template:
    """What all the shapes of a model share. Each structure has one closed, outward-facing shell.

    A hollow structure's shell is its outer wall: it also encloses the structures in its cavity.
    """

    structures: tuple[Structure, ...]
    encloses: tuple[tuple[int, ...], ...]
    """For each structure, all the others that lie within its shell."""
    faces: np.ndarray
    """(f, 3)"""
    owner: np.ndarray
    """(p,) the index of the structure whose shell each point lies on."""
    cut_cap: np.ndarray
    """(p,) True on the flat end that closes a cut bone: the end of the model, not a boundary in any scan."""
    contours: np.ndarray
    """(c, n) the point indices of each closed contour of a Fourier stack; c is 0 for a registered mesh."""
    descriptors: int = 0
    """Fourier descriptors kept per contour."""
    cut_lengths: tuple[float, ...] = ()
    """For each structure of a stack, the millimetres from its natural end to its cut cap: negative if that is at the
    bottom, and 0 if it has none."""
    separate_slices: bool = False
    """Whether thick slices are taken one at a time across the frame's z, and so may be shifted against each other.
    Shapes then keep their contours in those planes."""
    bodies: tuple[int, ...] = ()
    """For each structure, a number that it shares with those that it is joined to. Empty if that is not known."""

    def __post_init__(self) -> None:
        # Models come from other people, and these names become parts of the names of output files.
        if any(separator in structure.name for structure in self.structures for separator in "/\\"):
            raise ValueError("a structure's name holds a path separator")

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """(p, p), 1 where an edge joins two points."""
        edges = directed_edges(self.faces, len(self.owner))
        return ((edges + edges.T) > 0).astype(float)

    @cached_property
    def separate_bodies(self) -> list[np.ndarray]:
        """The structures of each body, if there are several."""
        bodies = [np.flatnonzero(np.equal(self.bodies, body)) for body in sorted(set(self.bodies))]
        return bodies if len(bodies) > 1 else []

    def may_lack(self, structures: Sequence[int]) -> bool:
        """Whether they make up whole bodies, and leave at least as many others to place the shape by."""
        gone = [body for body in self.separate_bodies if set(body) <= set(structures)]
        return sum(map(len, gone)) == len(structures) and 2 * len(gone) <= len(self.separate_bodies)

    def points_of(self, structures: Sequence[int] | np.ndarray) -> np.ndarray:
        """(p,) whether each point lies on one of these structures' shells."""
        return np.isin(self.owner, structures)

    @property
    def outermost_first(self) -> list[int]:
        return sorted(range(len(self.structures)), key=lambda structure: -len(self.encloses[structure]))

    @cached_property
    def membership(self) -> np.ndarray:
        """(s, s + 1): whether a label lies within a structure's shell."""
        labels = np.arange(len(self.structures) + 1)
        return np.array([self.filled(labels, structure) for structure in range(len(self.structures))])

    def filled(self, labels: np.ndarray, structure: int) -> np.ndarray:
        """The voxels of a `Reference`-style label array that lie within a structure's shell."""
        return np.isin(labels, [member + 1 for member in (structure, *self.encloses[structure])], kind="table")

    def shell_probability(self, maps: Sequence[Volume], structure: int) -> Volume:
        """Of lying within a structure's shell, from the probabilities of background and of each structure."""
        labels = np.flatnonzero(self.membership[structure]).tolist()
        return maps[0].with_voxels(np.sum([maps[label].voxels for label in labels], 0))

    def walls_of(self, structure: int) -> list[int]:
        """The structures round one, the outermost first."""
        return [other for other in self.outermost_first if structure in self.encloses[other]]

    def contours_of(self, structure: int) -> np.ndarray:
        return self.contours[self.owner[self.contours[:, 0]] == structure]

    def members(self, structure: int, with_cavities: bool = False) -> np.ndarray:
        """The indices of a shell's points, or of all that bound the structure: the order of `surface`'s points."""
        inner = self.encloses[structure] if with_cavities else ()
        cavities = [other for other in inner if not any(other in self.encloses[between] for between in inner)]
        return np.flatnonzero(np.isin(self.owner, [structure, *cavities]))

    def surface(self, points: np.ndarray, structure: int, with_cavities: bool = False, mirrored: bool = False) -> Mesh:
        """A structure's shell, facing outwards, and on request the walls of its cavities, facing into them.

        `mirrored` says that `points` have been through a mirrored pose.
        """
        members = self.members(structure, with_cavities)
        faces = self.faces[np.isin(self.faces[:, 0], members)]
        faces = np.where((self.owner[faces[:, :1]] == structure) != mirrored, faces, faces[:, ::-1])
        return Mesh(points[members], np.searchsorted(members, faces))

    def short_of_cut_caps(
        self, points: np.ndarray, structure: int, heights: np.ndarray, margin: float = 0
    ) -> np.ndarray:
        """Which `heights` along the frame's z lie within a shape's modelled part of a structure, by `margin` mm."""
        own = self.owner == structure
        caps, middle = points[own & self.cut_cap, 2], points[own, 2].mean()
        top, bottom = caps[caps > middle].min(initial=np.inf), caps[caps < middle].max(initial=-np.inf)
        return (heights <= top - margin) & (heights >= bottom + margin)

    def labels(self, points: np.ndarray, grid: Volume) -> Volume:
        """Paint the shells, given in LPS, on a grid: n for the nth structure."""
        labels = np.zeros(grid.voxels.shape, np.uint8)
        for structure in self.outermost_first:
            labels[self.surface(points, structure).inside(grid)] = structure + 1
        return grid.with_voxels(labels)


def directed_edges(loops: np.ndarray, points: int) -> sparse.csr_array:
    """(p, p): how often each point follows each other round some triangles or closed contours, (k, n) indices."""
    ends = loops.ravel(), np.roll(loops, 1, 1).ravel()
    return sparse.csr_array((np.ones(loops.size), ends), (points, points))
