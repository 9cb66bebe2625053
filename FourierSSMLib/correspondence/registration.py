"""Lötjönen's correspondence (section 2.2): a template's points are carried to each case, then the mean's are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..core.cases import Structure
from ..core.parallel import in_threads
from ..geometry.isosurface import level_surface
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.tidying import specks
from ..geometry.volume import Volume
from ..shapes.missing import fill_unseen
from ..shapes.procrustes import mutually_aligned
from ..shapes.template import Shape, Template
from .plan import SlicingPlan
from .registration_spheres import Shell
from .registration_target import Target

FEWEST_POINTS, MOST_POINTS = 250, 7000
"""On any one structure, and on all together."""
POINTS_PER_CELL = 1.5
"""Marching cubes puts about this many points on each square of its grid's size."""
BUDGET_FACTOR, BUDGET_POWER = 320, 0.25
"""The points wanted are this factor times this power of the area in voxel faces, so that they grow slowly."""
MOST_POINTS_PER_VOXEL_FACE = 1.5
"""More would only describe the voxels' steps."""
CUT_SHARE_DECIMALS = 3
"""Decimal places to which cut shares are compared, so that size decides between cases that are cut alike."""
CAP_SPACING_DIVISOR = 4
"""A point nearer to a cut than the mesh's spacing over this belongs to the cut cap."""
MARGIN_CELLS = 3
"""Empty cells round the coarse mesh, so that it closes within the grid."""
BLUR_VOXELS = 1
"""The Gaussian's width in fine voxels, which takes out detail that the coarse grid cannot hold."""
SWOLLEN_LEVEL = 0.35
"""The outline's level as a share of the usual value inside: under a half, so that thin parts survive."""
LEAST_FIELD = 0.03
"""As a share of solid: how far the field is kept from zero at the grid's nodes."""
EVENING_STEPS, EVENING_RATE = 12, 0.6
"""Passes that even out the triangles, and the share of the way to its neighbours' middle that a point goes in each."""
NORMAL_RESTRAINT = 0.9
"""The share of a move along the normal that is withheld, so that evening hardly shrinks the mesh."""


class Registration:
    """A template and its mean shape (p, 3), ready to be carried to any case."""

    def __init__(self, template: Template, mean: np.ndarray) -> None:
        self.template = template
        self._shells = []
        for structure in range(len(template.structures)):
            members = template.members(structure)
            neighbours = template.neighbours[members][:, members]
            self._shells.append(Shell(template.surface(mean, structure), template.cut_cap[members], neighbours))

    @classmethod
    def learn(
        cls,
        plan: SlicingPlan,
        encloses: Sequence[Sequence[int]],
        cases: Sequence[Sequence[Target]],
        voxel: float,
    ) -> "Registration":
        """Mesh one case's structures, carry them to all `cases`, and keep the mean. `voxel` is their size in mm."""
        examples = [_most_complete(targets) for targets in zip(*cases, strict=True)]
        first = cls(*_first_template(plan.structures, encloses, examples, voxel))
        shapes = in_threads(lambda targets: first.shape(targets, Pose.identity()), cases)
        shapes = fill_unseen(first.template, mutually_aligned(first.template, shapes))
        template = replace(first.template, separate_slices=plan.separate_slices)
        return cls(template, np.mean([shape.points for shape in shapes], 0))

    def shape(self, targets: Sequence[Target], pose: Pose) -> Shape:
        """One case's points, given each of its structures in the frame `pose`."""
        carried = [shell.carried_to(target) for shell, target in zip(self._shells, targets, strict=True)]
        points, seen = map(np.concatenate, zip(*carried, strict=True))
        return Shape(points, seen, pose)


def _most_complete(targets: Sequence[Target]) -> Target:
    """The one that is least cut, and among whole ones that of median size."""
    usual = np.median([target.surface.volume for target in targets])
    return min(
        targets, key=lambda target: (round(target.cut_share, CUT_SHARE_DECIMALS), abs(target.surface.volume - usual))
    )


def _first_template(
    structures: Sequence[Structure], encloses: Sequence[Sequence[int]], targets: Sequence[Target], voxel: float
) -> tuple[Template, np.ndarray]:
    areas = np.array([_modelled_area(target) for target in targets])
    # Finer voxels earn more points, but slowly: about 2000 for a hippocampus at 1 mm, 6000 for a knee at 0.45 mm.
    voxel_faces = areas.sum() / voxel**2
    total = min(BUDGET_FACTOR * voxel_faces**BUDGET_POWER, MOST_POINTS_PER_VOXEL_FACE * voxel_faces, MOST_POINTS)
    spacings = np.sqrt(POINTS_PER_CELL * areas / np.maximum(total * areas / areas.sum(), FEWEST_POINTS))
    meshes = [_coarse_mesh(target, spacing) for target, spacing in zip(targets, spacings, strict=True)]
    sizes = [len(mesh.points) for mesh in meshes]
    faces = np.vstack([mesh.faces + start for mesh, start in zip(meshes, np.cumsum([0, *sizes[:-1]]), strict=True)])
    owner = np.repeat(np.arange(len(meshes)), sizes)
    template = Template(tuple(structures), tuple(map(tuple, encloses)), faces, owner, owner < 0, np.zeros((0, 0), int))
    points = _evened(template, np.vstack([mesh.points for mesh in meshes]))
    cut_cap = [
        target.clearance[KDTree(target.points).query(points[owner == structure])[1]]
        < spacings[structure] / CAP_SPACING_DIVISOR
        for structure, target in enumerate(targets)
    ]
    return replace(template, cut_cap=np.concatenate(cut_cap)), points


def _modelled_area(target: Target) -> float:
    points, faces = target.surface.points, target.surface.faces
    return Mesh(points, faces[points[faces[:, 0], 2] < target.top]).area


def _coarse_mesh(target: Target, spacing: float) -> Mesh:
    """A closed mesh of the target's outline, a little swollen so that thin parts survive, without crumbs or voids."""
    fine = Volume.around(target.points, spacing / 2, MARGIN_CELLS * spacing)
    heights = fine.affine[2, 3] + spacing / 2 * np.arange(len(fine.voxels))
    solid = target.surface.inside(fine) & (heights < target.top)[:, None, None]
    blurred = ndimage.gaussian_filter(solid.astype(np.float32), BLUR_VOXELS)
    field = blurred[::2, ::2, ::2] - SWOLLEN_LEVEL * np.median(blurred[solid])
    kept = ndimage.binary_fill_holes(field > 0)
    kept &= ~specks(kept, diagonals=False)
    # Keeping clear of zero keeps the points off the grid's nodes, where triangles would collapse.
    field = np.where(kept, 1, -1) * np.maximum(abs(field), LEAST_FIELD)
    return level_surface(Volume(field.astype(np.float32), fine.affine @ np.diag([2, 2, 2, 1])))


def _evened(template: Template, points: np.ndarray) -> np.ndarray:
    """Slide each point towards the middle of its neighbours."""
    valence = template.neighbours.sum(1)[:, None]
    for _ in range(EVENING_STEPS):
        normals, move = Mesh(points, template.faces).normals, template.neighbours @ points / valence - points
        points = points + EVENING_RATE * (
            move - NORMAL_RESTRAINT * np.einsum("ni,ni->n", move, normals)[:, None] * normals
        )
    return points
