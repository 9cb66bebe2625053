"""The labelled surface that a template is carried to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ..geometry.cut_end import CutEnd
from ..geometry.cuts import cut_depths, near_faces
from ..geometry.isosurface import mask_surface
from ..geometry.mesh import Mesh, unit
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..shapes.template import directed_edges
from .plan import SlicingPlan
from .stack_bent import UPSIDE_DOWN

FEWEST_SAMPLES, MOST_SAMPLES = 6000, 24000
BEYOND_MM = 6.0
"""How far past the modelled top the surface is sampled, and how far from a cut its clearance is measured."""
AT_CUT_MM = 1
"""A sample nearer than this to a cut counts as cut when cases are compared."""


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
    sawn_end: int = 0
    """`SlicingPlan.sawn_end`."""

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

    def reaches(self, points: np.ndarray) -> np.ndarray:
        """Which points (n, 3) lie short of the sawn end. Those beyond it have no partner, only lookalikes."""
        return self.sawn_end * points[:, 2] <= (self.sawn_end * self.points[:, 2]).max()

    @property
    def cut_share(self) -> float:
        return float(np.mean(self.clearance < AT_CUT_MM))


def targets_of(reference: Reference, pose: Pose, encloses: Sequence[Sequence[int]], plan: SlicingPlan) -> list[Target]:
    """One case's shells, as `Template` defines them."""
    labels, targets = reference.labels, []
    exact = reference.surface and reference.surface.in_frame(pose)
    for structure, inner in enumerate(encloses):
        mask = labels.with_voxels(np.isin(labels.voxels, np.add([structure, *inner], 1), kind="table"))
        rim = _on_rim(exact) if exact else np.ones(0, bool)
        closed = exact if exact and not rim.any() else mask_surface(mask).in_frame(pose)
        cut = rim if exact else near_faces(mask, pose.to_world(closed.points), cut_depths(mask)) & plan.edge_cuts(mask)
        if end := plan.sawn_end(structure, mask, pose):
            upright = closed if end > 0 else closed.in_frame(UPSIDE_DOWN)
            cut = cut if rim.any() else cut | (CutEnd.of(upright).height(upright.points) > 0)
        targets.append(replace(Target.of(closed, exact, cut, plan.modelled_top(structure, closed)), sawn_end=end))
    return targets


def _on_rim(mesh: Mesh) -> np.ndarray:
    """Which points lie on an open surface's border."""
    edges = directed_edges(mesh.faces, len(mesh.points))
    return abs(edges - edges.T).sum(1) > 0
