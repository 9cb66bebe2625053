"""Berg's correspondence: each structure is one tube of Fourier contours, taken in the canonical frame."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ..anatomy.base import Anatomy
from ..cases import Reference
from ..geometry.coarse import coarse_surface, coarsened
from ..geometry.distance import SurfaceFinder
from ..geometry.isosurface import mask_surface
from ..geometry.mesh import Mesh, unit
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..settings import Settings
from ..shapes.template import Shape, Template
from .fourier import smooth
from .stack_bent import bent_tube, dome_sheets, femur_sheets
from .stack_plain import rounded_tube, sliced_tube
from .stack_plan import femur_of, femur_plan, stack_template
from .stack_tube import CAP, NotSliceable

__all__ = ["NotSliceable", "stack_shape", "stack_template"]

MANY_VOXELS = 600_000
UPSIDE_DOWN = Pose(np.diag([1.0, -1, -1]), np.zeros(3))


def stack_shape(template: Template, reference: Reference, pose: Pose, anatomy: Anatomy, settings: Settings) -> Shape:
    """One case's stack. Raises `NotSliceable` if a structure cannot be cut into contours."""
    labels, femur = reference.labels, femur_of(template.structures, anatomy)
    points, seen, meshes = np.zeros((len(template.owner), 3)), np.ones(len(template.owner), bool), {}
    for structure, length in enumerate(template.cut_lengths):
        mask = labels.with_voxels(template.filled(labels.voxels, structure))
        if not mask.voxels.any():
            raise NotSliceable(f"{template.structures[structure].name} is empty")
        own = template.owner == structure
        count, n = template.contours[own[template.contours[:, 0]]].shape
        if anatomy.shifted_slices and labels.thick_axis is not None:
            points[own] = sliced_tube(mask, pose, count - 2 * CAP, n)
            continue
        mesh = meshes[structure] = _closed_surface(mask, reference.surface).in_frame(pose)
        if structure == femur:
            points[own], seen[own] = bent_tube(mesh, femur_sheets(mesh, *femur_plan(settings)), n)
        elif length:
            turn = UPSIDE_DOWN if length < 0 else Pose.identity()
            mesh = mesh.in_frame(turn)
            tube, seen[own] = bent_tube(mesh, dome_sheets(mesh, count - CAP, abs(length)), n)
            points[own] = turn.to_world(tube)
        else:
            points[own] = rounded_tube(mesh, count - 2 * CAP, n)
    points = smooth(template, points)
    sawn = seen & _at_edge(labels, pose.to_world(points)) & ~template.lid & (not anatomy.shifted_slices)
    seen &= ~sawn
    for structure, mesh in meshes.items():
        own = template.owner == structure
        points[own] = _settled(template.surface(points, structure), (seen & ~template.lid)[own], mesh)
    return Shape(smooth(template, _rounded_off(template, points, sawn)), seen, pose)


def _closed_surface(mask: Volume, exact: Mesh | None) -> Mesh:
    if exact is not None and np.linalg.norm(exact.face_vectors.sum(0)) < 1e-6 * exact.area:
        return exact
    if mask.thick_axis is None and np.count_nonzero(mask.voxels) > MANY_VOXELS:
        return coarse_surface(coarsened(mask, 2.2 * mask.spacing.min()))
    return mask_surface(mask)


def _at_edge(labels: Volume, points: np.ndarray) -> np.ndarray:
    """Which points of a surface lie where the scan ends rather than where the structure does."""
    index = labels.to_index(points)
    margin = np.clip(0.8 / labels.spacing, 0.3, 1)
    return (np.minimum(index, np.array(labels.voxels.shape) - 1 - index) + 0.5 < margin).any(1)


def _settled(stack: Mesh, free: np.ndarray, surface: Mesh) -> np.ndarray:
    """Move the `free` points along their normals until the faces between them, which cut corners, lie on `surface`."""
    faces = stack.faces[free[stack.faces].all(1)]
    centres, normals = stack.points[faces].mean(1), unit(Mesh(stack.points, faces).face_vectors)
    near = surface.part(surface.points[:, 2] < stack.points[:, 2].max() + 20)
    gaps = ((SurfaceFinder(near).closest(centres, 3)[0] - centres) * normals).sum(1)
    totals, counts = (np.bincount(faces.ravel(), weights, len(free)) for weights in (np.repeat(gaps, 3), None))
    return stack.points + stack.normals * (totals / np.maximum(counts, 1))[:, None]


def _rounded_off(template: Template, points: np.ndarray, sawn: np.ndarray) -> np.ndarray:
    """Replace the flat faces where the scan's edge cut a structure by the thin plate that continues its surface."""
    if not sawn.any() or sawn.mean() > 0.5:
        return points
    laplacian = sparse.diags_array(template.neighbours.sum(1)) - template.neighbours
    bending = (laplacian @ laplacian).tocsr()[sawn]
    plate = spsolve(bending[:, sawn], -bending[:, ~sawn] @ points[~sawn]).reshape(-1, 3)
    normals = Mesh(points, template.faces).normals[sawn]
    points = points.copy()
    points[sawn] += normals * ((plate - points[sawn]) * normals).sum(1, keepdims=True).clip(0)
    return points
