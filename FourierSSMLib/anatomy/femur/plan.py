"""The knee's slicing plan: Berg's planes along the femur's shaft, and cones round the joint."""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.errors import InputError
from ...core.settings import Settings
from ...correspondence.plan import CUT_CONTOURS, SlicingPlan, Survey, Tube, whole_tube
from ...correspondence.stack_bent import Sheets, bent_tube, domed_tube
from ...correspondence.stack_tube import CAP
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.repair import pieces
from ...geometry.tidying import bounds
from ...geometry.volume import Volume
from ...shapes.template import Template
from .bones import femur_index, is_named_shin_bone
from .frame import shaft_reach, tip_and_size
from .surface import sawn_faces

SLICES = 40
SLICE_SPACING = 3.0
"""Berg's: 40 slices, 3 mm apart."""
FIRST_PLANE = 60.0
"""Millimetres above the femur's tip, clear of its condyles. Below, the sheets are bent."""
BENT_SPAN = 111.0
"""About how many millimetres of surface lie between the trochlear groove and that plane."""
SHORTEST_FEMUR = 45.0
"""Millimetres: a shorter model would end within the condyles."""
SHORTEST_SHIN_MM = 15.0
"""More than a meniscus or a cartilage is high: those are flat below by nature."""
FEWEST_BENT = 12
POINTS = 72
"""On each contour: some 3 mm apart round the condyles, as the contours are."""
WHOLE_BONE_SPACING, WHOLE_BONE_CONTOURS = 2.2, (12, 32)
"""Millimetres between the contours of a small bone such as the patella, and the bounds on their number."""
CUT_CLEARANCE_MM = 1.0
"""How far a registered femur ends below the cut, to stay off its sawn face."""
GROOVE_TOP, GROOVE_RADIUS = 25.0, 2.0
"""Millimetres, for a femur of usual size: the groove is sought below this z, and this near the line under the apex."""
FEMUR_APEX = np.array([0.0, -14.0, 16.0])
"""In the frame of a femur of usual size: above the trochlear groove, and ahead of the notch's roof."""
LEAST_DEPTH = 14.0
"""Millimetres of bone kept below the apex where the groove is deep."""
FEMUR_CONES = np.array([(0, 6, 0), (0.2, 30, 0), (0.8, 102, 0), (1, 90, 1)])
"""Along the bent part of the stack, from 0 to 1: the cone's angle from -z in degrees, and how far its apex has risen
towards the first plane. Opening past 90 degrees takes the sheets over the top of the posterior condyles."""


class KneePlan(SlicingPlan):
    def contours(self, structure: int, survey: Callable[[], Survey]) -> tuple[int, float]:
        if structure == femur_index(self.structures):
            bent, heights = _sheet_plan(self.settings)
            return bent + len(heights) + CAP, float(heights[-1])
        if survey().cut_end:
            return CUT_CONTOURS + CAP, survey().cut_end * min(survey().longest, modelled_length(self.settings))
        return int(np.clip(survey().length / WHOLE_BONE_SPACING, *WHOLE_BONE_CONTOURS)) + 2 * CAP, 0.0

    def points_per_contour(self, contours: int, surveys: Sequence[Callable[[], Survey]]) -> int:
        return POINTS

    def tube_round(self, template: Template, structure: int, mesh: Mesh) -> Tube:
        mesh = _largest_piece(mesh)  # a loose body or a stray speck is no part of a bone
        count, n = template.contours_of(structure).shape
        if structure == femur_index(self.structures):
            return Tube(*bent_tube(mesh, femur_sheets(mesh, *_sheet_plan(self.settings)), n), mesh)
        if not template.cut_lengths[structure]:
            return whole_tube(domed_tube(mesh, count, n), mesh)
        return super().tube_round(template, structure, mesh)

    def sawn_end(self, structure: int, mask: Volume, pose: Pose) -> int:
        """A knee holds only the top of the shin's bones. One with no name is known by the flat end of its labels."""
        if structure == femur_index(self.structures):
            return 0
        if is_named_shin_bone(self.structures[structure]):
            return -1
        mask = mask.cropped(bounds(mask.voxels))
        slopes = pose.axes[2] @ mask.affine[:3, :3] / mask.spacing
        axis = int(abs(slopes).argmax())
        is_long = mask.voxels.shape[axis] * mask.spacing[axis] > SHORTEST_SHIN_MM
        return -int(is_long and sawn_faces(mask)[axis, int(slopes[axis] < 0)])

    def modelled_top(self, structure: int, mesh: Mesh) -> float:
        if structure != femur_index(self.structures):
            return np.inf
        return min(mesh.points[:, 2].min() + modelled_length(self.settings), shaft_reach(mesh) - CUT_CLEARANCE_MM)


def modelled_length(settings: Settings) -> float:
    """Millimetres from the medial condyle's tip to the top of the model. By default, Berg's 40 slices of 3 mm."""
    return (settings.slices or SLICES) * (settings.slice_spacing or SLICE_SPACING)


def _sheet_plan(settings: Settings) -> tuple[int, np.ndarray]:
    """The number of bent contours, and the plane ones' heights in millimetres above the tip."""
    spacing = settings.slice_spacing or SLICE_SPACING
    heights = spacing * np.arange(1, (settings.slices or SLICES) + 1)
    if not len(heights) or heights[-1] < SHORTEST_FEMUR:
        raise InputError(f"slices times slice spacing must be at least {SHORTEST_FEMUR:g} mm, to hold the condyles.")
    return max(round(BENT_SPAN / spacing), FEWEST_BENT), heights[heights >= min(FIRST_PLANE, heights[-1])]


def femur_sheets(mesh: Mesh, bent: int, heights: np.ndarray) -> Sheets:
    """`bent` cones from the trochlear groove upwards, then planes at `heights` mm above the medial condyle's tip."""
    tip, size = tip_and_size(mesh.points)
    apex = FEMUR_APEX * size
    above_groove = np.linalg.norm(mesh.points[:, :2] - apex[:2], axis=1)
    groove = mesh.points[
        above_groove < above_groove[mesh.points[:, 2] < GROOVE_TOP * size].min() + GROOVE_RADIUS * size, 2
    ].min()
    apex[2] = max(apex[2], groove + LEAST_DEPTH * size)
    angles, rises = (np.interp(np.arange(bent) / bent, FEMUR_CONES[:, 0], column) for column in FEMUR_CONES[:, 1:].T)
    levels = np.r_[apex[2] + rises * (tip + heights[0] - apex[2]), tip + heights]
    return Sheets(np.c_[np.tile(apex[:2], (len(levels), 1)), levels], np.r_[angles, np.full(len(heights), 90)])


def _largest_piece(mesh: Mesh) -> Mesh:
    piece = pieces(mesh.faces, len(mesh.points))
    return mesh.part(piece == np.bincount(piece).argmax()) if piece.any() else mesh
