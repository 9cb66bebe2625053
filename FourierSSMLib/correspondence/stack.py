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
from ..geometry.repair import capped, pieces
from ..geometry.volume import Volume
from ..settings import Settings
from ..shapes.template import Shape, Template
from .fourier import smooth
from .stack_bent import UPSIDE_DOWN, bent_tube, dome_sheets, domed_tube, femur_sheets
from .stack_plain import rounded_tube, sliced_tube
from .stack_plan import femur_of, femur_plan, stack_template
from .stack_tube import CAP, NotSliceable

__all__ = ["NotSliceable", "stack_shape", "stack_template"]

MANY_VOXELS = 600_000


def stack_shape(template: Template, reference: Reference, pose: Pose, anatomy: Anatomy, settings: Settings) -> Shape:
    """One case's stack. Raises `NotSliceable` if a structure cannot be cut into contours."""
    labels, tubes = reference.labels, []
    for index, structure in enumerate(template.structures):
        try:
            tubes.append(_tube(template, index, reference, pose, anatomy, settings))
        except NotSliceable as error:
            raise NotSliceable(f"{structure.name} {error}") from error
    points, seen = np.vstack([tube[0] for tube in tubes]), np.concatenate([tube[1] for tube in tubes])
    points = smooth(template, points)
    sawn = seen & _at_edge(labels, pose.to_world(points)) & ~template.lid & (not anatomy.shifted_slices)
    seen &= ~sawn
    for index, (_, _, mesh) in enumerate(tubes):
        own = template.owner == index
        if mesh is not None:
            points[own] = _settled(template.surface(points, index), (seen & ~template.lid)[own], mesh)
    return Shape(smooth(template, _rounded_off(template, points, sawn)), seen, pose)


def _tube(
    template: Template, index: int, reference: Reference, pose: Pose, anatomy: Anatomy, settings: Settings
) -> tuple[np.ndarray, np.ndarray, Mesh | None]:
    """One structure's points, which of them lie short of a cut end, and the surface that they were taken from."""
    mask = reference.labels.with_voxels(template.filled(reference.labels.voxels, index))
    if not mask.voxels.any():
        raise NotSliceable("is empty")
    count, n = template.contours[template.owner[template.contours[:, 0]] == index].shape
    whole, length = np.ones(count * n + 2, bool), template.cut_lengths[index]
    if anatomy.shifted_slices and mask.thick_axis is not None:
        return sliced_tube(mask, pose, count - 2 * CAP, n), whole, None
    mesh, femur = _closed_surface(mask, reference.surface).in_frame(pose), femur_of(template.structures, anatomy)
    if femur is not None:
        mesh = _largest_piece(mesh)  # a loose body or a stray speck is no part of a bone
    if index == femur:
        return *bent_tube(mesh, femur_sheets(mesh, *femur_plan(settings)), n), mesh
    if not length and femur is not None:
        return domed_tube(mesh, count, n), whole, mesh
    if not length:
        return rounded_tube(mesh, count - 2 * CAP, n), whole, mesh
    turn = UPSIDE_DOWN if length < 0 else Pose.identity()
    upright = mesh.in_frame(turn)
    points, reached = bent_tube(upright, dome_sheets(upright, count - CAP, abs(length)), n)
    return turn.to_world(points), reached, mesh


def _closed_surface(mask: Volume, exact: Mesh | None) -> Mesh:
    if exact is not None:
        return capped(exact)
    if mask.thick_axis is None and np.count_nonzero(mask.voxels) > MANY_VOXELS:
        return coarse_surface(coarsened(mask, 2.2 * mask.spacing.min()))
    return mask_surface(mask)


def _largest_piece(mesh: Mesh) -> Mesh:
    piece = pieces(mesh.faces, len(mesh.points))
    return mesh.part(piece == np.bincount(piece).argmax()) if piece.any() else mesh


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
