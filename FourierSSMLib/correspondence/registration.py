"""Lötjönen's correspondence (section 2.2): a template's points are carried to each case, then the mean's are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..cases import Structure
from ..geometry.isosurface import level_surface
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..parallel import in_threads
from ..shapes.missing import fill_unseen
from ..shapes.template import Shape, Template
from .procrustes import mutually_aligned
from .registration_spheres import Shell
from .registration_target import Target

FEWEST_POINTS, MOST_POINTS = 250, 7000
"""On any one structure, and on all together."""
POINTS_PER_CELL = 1.5
"""Marching cubes puts about this many points on each square of its grid's size."""


class Registration:
    """A template and its mean shape (p, 3), ready to be carried to any case."""

    def __init__(self, template: Template, mean: np.ndarray) -> None:
        self.template = template
        self._shells = []
        for structure in range(len(template.structures)):
            members = template.members(structure)
            neighbours = template.neighbours[members][:, members]
            self._shells.append(Shell(template.surface(mean, structure), template.lid[members], neighbours))

    @classmethod
    def learn(
        cls,
        structures: Sequence[Structure],
        encloses: Sequence[Sequence[int]],
        cases: Sequence[Sequence[Target]],
        voxel: float,
    ) -> "Registration":
        """Mesh one case's structures, carry them to all `cases`, and keep the mean. `voxel` is their size in mm."""
        examples = [_most_complete(targets) for targets in zip(*cases, strict=True)]
        first = cls(*_first_template(structures, encloses, examples, voxel))
        shapes = in_threads(lambda targets: first.shape(targets, Pose.identity()), cases)
        shapes = fill_unseen(first.template, mutually_aligned(shapes, about_z=False))
        return cls(first.template, np.mean([shape.points for shape in shapes], 0))

    def shape(self, targets: Sequence[Target], pose: Pose) -> Shape:
        """One case's points, given each of its structures in the frame `pose`."""
        carried = [shell.carried_to(target) for shell, target in zip(self._shells, targets, strict=True)]
        points, seen = map(np.concatenate, zip(*carried, strict=True))
        return Shape(points, seen, pose)


def _most_complete(targets: Sequence[Target]) -> Target:
    """The one that is least cut, and among whole ones that of median size."""
    usual = np.median([target.surface.volume for target in targets])
    return min(targets, key=lambda target: (round(target.cut_share, 3), abs(target.surface.volume - usual)))


def _first_template(
    structures: Sequence[Structure], encloses: Sequence[Sequence[int]], targets: Sequence[Target], voxel: float
) -> tuple[Template, np.ndarray]:
    areas = np.array([_modelled_area(target) for target in targets])
    # Finer voxels earn more points, but slowly: about 2000 for a hippocampus at 1 mm, 6000 for a knee at 0.45 mm.
    voxel_faces = areas.sum() / voxel**2
    total = min(320 * voxel_faces**0.25, 1.5 * voxel_faces, MOST_POINTS)
    spacings = np.sqrt(POINTS_PER_CELL * areas / np.maximum(total * areas / areas.sum(), FEWEST_POINTS))
    meshes = [_coarse_mesh(target, spacing) for target, spacing in zip(targets, spacings, strict=True)]
    sizes = [len(mesh.points) for mesh in meshes]
    faces = np.vstack([mesh.faces + start for mesh, start in zip(meshes, np.cumsum([0, *sizes[:-1]]), strict=True)])
    owner = np.repeat(np.arange(len(meshes)), sizes)
    template = Template(tuple(structures), tuple(map(tuple, encloses)), faces, owner, owner < 0, np.zeros((0, 0), int))
    points = _evened(template, np.vstack([mesh.points for mesh in meshes]))
    lid = [
        target.clearance[KDTree(target.points).query(points[owner == structure])[1]] < spacings[structure] / 4
        for structure, target in enumerate(targets)
    ]
    return replace(template, lid=np.concatenate(lid)), points


def _modelled_area(target: Target) -> float:
    points, faces = target.surface.points, target.surface.faces
    return Mesh(points, faces[points[faces[:, 0], 2] < target.top]).area


def _coarse_mesh(target: Target, spacing: float) -> Mesh:
    """A closed mesh of the target's outline, a little swollen so that thin parts survive, without crumbs or voids."""
    fine = Volume.around(target.points, spacing / 2, 3 * spacing)
    heights = fine.affine[2, 3] + spacing / 2 * np.arange(len(fine.voxels))
    solid = target.surface.inside(fine) & (heights < target.top)[:, None, None]
    blurred = ndimage.gaussian_filter(solid.astype(np.float32), 1)
    field = blurred[::2, ::2, ::2] - 0.35 * np.median(blurred[solid])
    pieces = ndimage.label(ndimage.binary_fill_holes(field > 0))[0]
    sizes = np.bincount(pieces.ravel())
    kept = (sizes > 0.1 * sizes[1:].max())[pieces] & (pieces > 0)
    # Keeping clear of zero keeps the points off the grid's nodes, where triangles would collapse.
    field = np.where(kept, 1, -1) * np.maximum(abs(field), 0.03)
    return level_surface(Volume(field.astype(np.float32), fine.affine @ np.diag([2, 2, 2, 1])))


def _evened(template: Template, points: np.ndarray) -> np.ndarray:
    """Slide each point towards the middle of its neighbours."""
    valence = template.neighbours.sum(1)[:, None]
    for _ in range(12):
        normals, move = Mesh(points, template.faces).normals, template.neighbours @ points / valence - points
        points = points + 0.6 * (move - 0.9 * np.einsum("ni,ni->n", move, normals)[:, None] * normals)
    return points
