"""The labelled surface that a template is carried to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ..anatomy.base import Anatomy
from ..anatomy.femur import DistalFemur, femur_index, modelled_length
from ..anatomy.femur_frame import shaft_reach
from ..cases import Reference, Structure
from ..geometry.isosurface import mask_surface
from ..geometry.mesh import Mesh, unit
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..settings import Settings

FEWEST_SAMPLES, MOST_SAMPLES = 6000, 24000
BEYOND_MM = 6.0
FADING_MM = 4.0
"""Labels fade out over the last few slices of a scan."""
GRAZE_SHARE = 0.1
"""A structure that meets the edge with less than this share of its largest section only grazes it."""


@dataclass(frozen=True)
class Target:
    """One structure's surface in the canonical frame, sampled evenly and in random order."""

    surface: Mesh
    """Closed, also where it was cut."""
    points: np.ndarray
    normals: np.ndarray
    clearance: np.ndarray
    """Each sample's distance in millimetres from the nearest cut: the scan's edge, or the end of what is modelled."""
    top: float
    """The z above which the structure is not modelled."""

    @classmethod
    def of(cls, closed: Mesh, exact: Mesh | None, cut: np.ndarray, top: float) -> "Target":
        """Sample the `exact` surface if there is one, else the `closed` one. `cut` marks its points on a cut."""
        mesh = exact or closed
        random = np.random.default_rng(0)
        vectors = mesh.face_vectors
        areas = np.linalg.norm(vectors, axis=1) * (mesh.points[mesh.faces, 2].min(1) < top + BEYOND_MM)
        faces = random.choice(len(areas), np.clip(len(areas), FEWEST_SAMPLES, MOST_SAMPLES), p=areas / areas.sum())
        points = np.einsum("nc,nci->ni", random.dirichlet(np.ones(3), len(faces)), mesh.points[mesh.faces[faces]])
        clearance = np.where(cut[mesh.faces[faces]].any(1), 0, (top - points[:, 2]).clip(0))
        if cut.any():
            clearance = np.minimum(clearance, KDTree(mesh.points[cut]).query(points, distance_upper_bound=BEYOND_MM)[0])
        return cls(closed, points, unit(vectors[faces]), clearance, top)

    @property
    def cut_share(self) -> float:
        return float(np.mean(self.clearance < 1))


def targets_of(
    reference: Reference,
    pose: Pose,
    structures: Sequence[Structure],
    encloses: Sequence[Sequence[int]],
    anatomy: Anatomy,
    settings: Settings,
) -> list[Target]:
    """One case's shells, as `Template` defines them."""
    labels, targets = reference.labels, []
    exact = reference.surface and reference.surface.in_frame(pose)
    # A stack of heart slices is planned to end where the ventricles do, so its edge cuts nothing.
    may_be_cut = not anatomy.shifted_slices or labels.thick_axis is None
    for structure, inner in enumerate(encloses):
        mask = labels.with_voxels(np.isin(labels.voxels, np.add([structure, *inner], 1), kind="table"))
        rim = _on_rim(exact) if exact else np.ones(0, bool)
        closed = exact if exact and not rim.any() else mask_surface(mask).in_frame(pose)
        cut, top = rim if exact else _at_edge(pose.to_world(closed.points), mask) & may_be_cut, np.inf
        if isinstance(anatomy, DistalFemur) and structure == femur_index(structures):
            top = min(closed.points[:, 2].min() + modelled_length(settings), shaft_reach(closed) - 1)
        targets.append(Target.of(closed, exact, cut, top))
    return targets


def _at_edge(points: np.ndarray, mask: Volume) -> np.ndarray:
    """Which points of a mask's surface only close it where the scan ends."""
    index, at_edge = mask.to_index(points), np.zeros(len(points), bool)
    for axis in range(3):
        areas = np.count_nonzero(mask.voxels, axis=tuple({0, 1, 2} - {axis}))
        band = int(min(FADING_MM / mask.spacing[axis], 0.05 * np.count_nonzero(areas)))
        for inwards, depth in ((areas, index[:, axis]), (areas[::-1], len(areas) - 1 - index[:, axis])):
            if inwards[0] and inwards[band] > GRAZE_SHARE * areas.max():
                at_edge |= depth < band
    return at_edge


def _on_rim(mesh: Mesh) -> np.ndarray:
    """Which points lie on an open surface's border."""
    ends = mesh.faces.ravel(), np.roll(mesh.faces, 1, 1).ravel()
    edges = sparse.csr_array((np.ones(mesh.faces.size), ends), (len(mesh.points),) * 2)
    return abs(edges - edges.T).sum(1) > 0
