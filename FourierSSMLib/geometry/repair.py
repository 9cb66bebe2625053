"""Mending meshes as they come from files, and turning them into voxels."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .mesh import Mesh
from .volume import Volume

SPECK_AREA_SHARE = 0.02
"""A piece with less than this share of the largest one's area is noise."""
COARSEST_VOXEL_MM = 1.0
VOXELS_ALONG_LENGTH = 100
"""At least, so that a small structure keeps its detail."""
MOST_VOXELS = 2e7
"""In the mesh's box, to bound memory; it overrides the two limits above."""
ENCLOSURE_VOXELS, ENCLOSED_SHARE = 20, 0.9
"""A shell is sampled with this many voxels along it, and is a cavity if over this share of them lie in another."""


def mended(mesh: Mesh) -> Mesh:
    """Without repeated points and faces or loose specks, and facing outwards. A cavity's wall faces the cavity."""
    mesh = _consistent(_merged(mesh))
    piece = pieces(mesh.faces, len(mesh.points))
    areas = np.bincount(piece[mesh.faces[:, 0]], np.linalg.norm(mesh.face_vectors, axis=1))
    shells = [mesh.part(piece == kept) for kept in np.flatnonzero(areas >= SPECK_AREA_SHARE * areas.max())]
    solids = [capped(shell) for shell in shells]
    facing = []
    for shell, solid in zip(shells, solids, strict=True):
        depth = sum(_encloses(other, shell) for other in solids if abs(other.volume) > abs(solid.volume))
        facing.append(shell.faces if (solid.volume > 0) == (depth % 2 == 0) else shell.faces[:, ::-1])
    starts = np.cumsum([0] + [len(shell.points) for shell in shells[:-1]])
    faces = [faces + start for faces, start in zip(facing, starts, strict=True)]
    return Mesh(np.concatenate([shell.points for shell in shells]), np.concatenate(faces))


def capped(mesh: Mesh) -> Mesh:
    """With each opening closed by a fan of triangles round its middle."""
    count, edges = len(mesh.points), _edges(mesh.faces)
    _, first, uses = np.unique(np.sort(edges) @ [count, 1], return_index=True, return_counts=True)
    rim = edges[first[uses == 1]]
    if not len(rim):
        return mesh
    _, opening = np.unique(pieces(rim, count)[rim[:, 0]], return_inverse=True)
    middles = np.stack([np.bincount(opening, part) / np.bincount(opening) for part in mesh.points[rim[:, 0]].T], 1)
    return Mesh(np.r_[mesh.points, middles], np.r_[mesh.faces, np.c_[rim[:, ::-1], count + opening]])


def voxelised(mesh: Mesh, margin: int) -> Volume:
    """The solid as a mask, on a grid along its principal axes with `margin` voxels to spare."""
    axes = np.linalg.eigh(np.cov(mesh.points.T))[1].T
    axes[0] *= np.sign(np.linalg.det(axes))
    upright = mesh.points @ axes.T
    size = np.ptp(upright, axis=0)
    spacing = max(min(COARSEST_VOXEL_MM, size.max() / VOXELS_ALONG_LENGTH), np.cbrt(size.prod() / MOST_VOXELS))
    box = Volume.around(upright, spacing, margin * spacing)
    grid = Volume(box.voxels, np.r_[axes.T @ box.affine[:3], box.affine[3:]])
    return grid.with_voxels(capped(mesh).inside(grid))


def _merged(mesh: Mesh) -> Mesh:
    points, index = _distinct_rows(mesh.points)
    faces = index[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, 1)).all(1)]
    return Mesh(mesh.points[points], faces[_distinct_rows(np.sort(faces))[0]])


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, in order, and which of those each row equals."""
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True, axis=0)
    return np.sort(first), np.argsort(np.argsort(first))[inverse]


def _consistent(mesh: Mesh) -> Mesh:
    """Neighbouring faces agree when no edge is run along twice in the same direction."""
    if np.diff(np.sort(_edges(mesh.faces) @ [len(mesh.points), 1])).all():
        return mesh
    from vtkmodules.vtkFiltersCore import vtkOrientPolyData

    orient = vtkOrientPolyData()
    orient.SetInputData(mesh.to_polydata())
    orient.ConsistencyOn()
    orient.Update()
    return Mesh.from_polydata(orient.GetOutput())


def _edges(faces: np.ndarray) -> np.ndarray:
    return np.c_[faces.ravel(), np.roll(faces, -1, 1).ravel()]


def pieces(cells: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` points, the number of the connected piece that `cells` put it in."""
    links = sparse.coo_array((np.ones(cells.size), tuple(_edges(cells).T)), (count, count))
    return connected_components(links, directed=False)[1]


def _encloses(solid: Mesh, shell: Mesh) -> bool:
    grid = Volume.around(shell.points, np.ptp(shell.points, axis=0).max() / ENCLOSURE_VOXELS, 0)
    inner = capped(shell).inside(grid)
    return bool((inner & solid.inside(grid)).sum() > ENCLOSED_SHARE * inner.sum())
