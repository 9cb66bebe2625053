"""Berg's correspondence: each structure is one tube of Fourier contours, taken in the canonical frame."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ..geometry.cuts import on_faces
from ..geometry.distance import SurfaceFinder
from ..geometry.mesh import Mesh, unit
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..shapes.fourier import smooth
from ..shapes.template import Shape, Template
from .plan import SlicingPlan
from .stack_tube import NotSliceable

MOST_SAWN = 0.5
"""With a larger share of its points on sawn faces, too little is left of a shape to continue it."""
HEADROOM_MM = 20
"""Of a shaft above the stack, what may still hold a point's nearest face."""


def stack_shape(template: Template, reference: Reference, pose: Pose, plan: SlicingPlan) -> Shape:
    """One case's stack. Raises `NotSliceable` if a structure cannot be cut into contours."""
    labels, tubes = reference.labels, []
    for index, structure in enumerate(template.structures):
        mask = labels.with_voxels(template.filled(labels.voxels, index))
        try:
            if not mask.voxels.any():
                raise NotSliceable("is empty")
            tubes.append(plan.tube(template, index, mask, reference.surface, pose))
        except NotSliceable as error:
            raise NotSliceable(f"{structure.name} {error}") from error
    points = smooth(template, np.vstack([tube.points for tube in tubes]))
    seen = np.concatenate([tube.reached for tube in tubes])
    edges = np.full((3, 2), plan.edge_cuts(labels))
    sawn = seen & on_faces(labels, pose.to_world(points), edges) & ~template.cut_cap
    seen &= ~sawn
    for index, tube in enumerate(tubes):
        own = template.owner == index
        if tube.surface is not None:
            points[own] = _settled(template.surface(points, index), (seen & ~template.cut_cap)[own], tube.surface)
    return Shape(smooth(template, _rounded_off(template, points, sawn)), seen, pose)


def _settled(stack: Mesh, free: np.ndarray, surface: Mesh) -> np.ndarray:
    """Move the `free` points along their normals until the faces between them, which cut corners, lie on `surface`."""
    faces = stack.faces[free[stack.faces].all(1)]
    centres, normals = stack.points[faces].mean(1), unit(Mesh(stack.points, faces).face_vectors)
    near = surface.part(surface.points[:, 2] < stack.points[:, 2].max() + HEADROOM_MM)
    gaps = ((SurfaceFinder(near).closest(centres)[0] - centres) * normals).sum(1)
    totals, counts = (np.bincount(faces.ravel(), weights, len(free)) for weights in (np.repeat(gaps, 3), None))
    return stack.points + stack.normals * (totals / np.maximum(counts, 1))[:, None]


def _rounded_off(template: Template, points: np.ndarray, sawn: np.ndarray) -> np.ndarray:
    """Replace the flat faces where the scan's edge cut a structure by the thin plate that continues its surface."""
    if not sawn.any() or sawn.mean() > MOST_SAWN:
        return points
    laplacian = sparse.diags_array(template.neighbours.sum(1)) - template.neighbours
    bending = (laplacian @ laplacian).tocsr()[sawn]
    plate = spsolve(bending[:, sawn], -bending[:, ~sawn] @ points[~sawn]).reshape(-1, 3)
    normals = Mesh(points, template.faces).normals[sawn]
    points = points.copy()
    points[sawn] += normals * ((plate - points[sawn]) * normals).sum(1, keepdims=True).clip(0)
    return points
