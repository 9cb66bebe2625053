"""The part of a shape that is there: points on its surface, without the faces that a saw or a scan's edge made."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...geometry.isosurface import mask_surface
from ...geometry.mesh import Mesh, unit
from ...geometry.volume import Volume
from ...search.slices import slices_of
from ...shapes.template import Template

MOST_SAMPLES = 30_000
"""On one fragment, to bound time and memory."""
NEIGHBOURS = 12
"""Samples in a patch, the fewest to which a plane is fitted."""
PLANES_TRIED = 200
"""Only this many of the flattest patches are tried as cuts, for speed."""
FEWEST_ON_A_CUT = 25
"""Samples: a smaller flat place may be chance."""
CUT_SHARE = 0.7
"""Of the surface near a plane, the share that lies on it if it is a cut. A curved surface gives under half."""
PATCH_STRIDE = 4
"""One sample in this many starts a patch, since patches overlap."""
FLATNESS_DECIMALS = 3
"""Decimal places to which patches are ranked, so that equally flat cuts all get a turn."""
PLANE_REFITS = 3
"""Rounds in which a patch grows over its plane."""
ALIKE_COSINE, REMOVED_COSINE = 0.85, 0.5
"""Between a sample's normal and the plane's: to count towards a cut, and, more loosely, to go with its rim."""
NEAR_FLATNESSES, REMOVED_FLATNESSES = 5, 2
"""Distances from the plane, in `flatness`: what is near it for `CUT_SHARE`, and what is removed with a cut."""


@dataclass(frozen=True)
class Partial:
    """What the user gave."""

    shells: Mapping[int, Mesh]
    """In LPS, by structure."""
    voxel: float = 0
    """The usual side of the voxels that they came from, if any, in millimetres."""
    thickness: float = 0
    """Of their slices, if those are thick."""
    fixed_axis: np.ndarray | None = None
    """The slices' normal, if the frame's z must follow it."""

    @classmethod
    def of_labels(cls, labels: Volume, template: Template) -> "Partial":
        present = [index for index in range(len(template.structures)) if (labels.voxels == index + 1).any()]
        shells = {index: mask_surface(labels.with_voxels(template.filled(labels.voxels, index))) for index in present}
        thickness = 0 if labels.thick_axis is None else labels.spacing.max()
        return cls(shells, float(np.median(labels.spacing)), float(thickness), slices_of(labels, template).fixed_axis)


@dataclass(frozen=True)
class Fragment:
    """Samples spread evenly over the surface, in random order."""

    points: np.ndarray
    """(n, 3) LPS."""
    normals: np.ndarray
    owner: np.ndarray
    """(n,) which structure."""

    @classmethod
    def of(cls, shells: Mapping[int, Mesh], spacing: float, flatness: float, random: np.random.Generator) -> "Fragment":
        """About one sample per `spacing` squared. A cut face is flat within `flatness` millimetres."""
        vectors = np.vstack([mesh.face_vectors for mesh in shells.values()])
        corners = np.vstack([mesh.points[mesh.faces] for mesh in shells.values()])
        owner = np.repeat(list(shells), [len(mesh.faces) for mesh in shells.values()])
        areas = np.linalg.norm(vectors, axis=1).cumsum()
        count = int(np.clip(areas[-1] / spacing**2, NEIGHBOURS, MOST_SAMPLES))
        faces = random.permutation(
            np.searchsorted(areas, (np.arange(count) + random.random(count)) / count * areas[-1])
        )
        points = np.einsum("nc,nci->ni", random.dirichlet(np.ones(3), count), corners[faces])
        whole = cls(points, unit(vectors[faces]), owner[faces])
        return whole[~_on_cuts(whole, flatness)]

    def __getitem__(self, which: np.ndarray | slice) -> "Fragment":
        return Fragment(self.points[which], self.normals[which], self.owner[which])

    def __len__(self) -> int:
        return len(self.points)


def _on_cuts(fragment: Fragment, flatness: float) -> np.ndarray:
    """A cut is a plane that the surface follows exactly and then leaves at once; anatomy curves away gradually."""
    points, normals = fragment.points - fragment.points.mean(0), fragment.normals
    near = KDTree(points).query(points[::PATCH_STRIDE], NEIGHBOURS)[1]
    mean_normals = normals[near].mean(1)
    flattest = np.argsort(-np.linalg.norm(mean_normals, axis=1).round(FLATNESS_DECIMALS), kind="stable")[:PLANES_TRIED]
    cut = np.zeros(len(points), bool)
    for patch in near[flattest]:
        if cut[patch[0]]:
            continue
        for _ in range(PLANE_REFITS):
            centre, facing = points[patch].mean(0), normals[patch].mean(0)
            normal = np.linalg.svd(points[patch] - centre, full_matrices=False)[2][-1]
            normal *= np.sign(normal @ facing)
            heights, alike = abs((points - centre) @ normal), normals @ normal > ALIKE_COSINE
            patch = np.flatnonzero(alike & (heights < flatness))
            if len(patch) < NEIGHBOURS:
                break
        if len(patch) >= max(FEWEST_ON_A_CUT, CUT_SHARE * np.sum(alike & (heights < NEAR_FLATNESSES * flatness))):
            cut |= (normals @ normal > REMOVED_COSINE) & (heights < REMOVED_FLATNESSES * flatness)
    return cut
