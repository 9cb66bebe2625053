"""How an anatomy's structures are cut into contours. This plan suits anything compact; an anatomy may refine it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.cases import Structure
from ..core.settings import Settings
from ..geometry.coarse import coarse_surface, coarsened
from ..geometry.isosurface import mask_surface
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.repair import capped
from ..geometry.volume import Volume
from ..shapes.template import Template
from .stack_bent import UPSIDE_DOWN, bent_tube, dome_sheets
from .stack_plain import rounded_tube
from .stack_tube import CAP

POINT_BUDGET = 2900
"""Points on all the contours together. More would slow every fit and hold no more detail than labels have."""
POINTS_PER_VOXEL_ACROSS = 2.5
"""A contour is about three times as long as it is wide, so this is almost a point to a voxel."""
POINTS_PER_CONTOUR = (32, 64)
"""The fewest that hold Berg's descriptors, and the most that are of use."""
CONTOURS_PER_SLICE = 2
"""So that contours spread over a structure's own extent miss none of the scan's slices."""
FEWEST_CONTOURS = 12
CUT_CONTOURS = 34
"""For a long bone: about 20 round its natural end, and the rest along its shaft."""
MANY_VOXELS = 600_000
"""A mask with more is meshed from blocks of voxels, which is as exact and several times quicker."""
COARSE_BLOCK = 2.2
"""In the smallest voxel's widths: blocks of two, however the spacing is rounded."""


@dataclass(frozen=True)
class Survey:
    """One shell, as the training cases usually show it."""

    voxels_across: float
    voxels_along: float
    """Along the frame's z."""
    length: float
    """Millimetres along z."""
    longest: float
    """In any case."""
    cut_end: int
    """The end that most scans or labels cut off: 1 for the top, -1 for the bottom, and 0 for neither or both."""


@dataclass(frozen=True)
class Tube:
    """One structure's stack."""

    points: np.ndarray
    reached: np.ndarray
    """False beyond a cut end."""
    surface: Mesh | None
    """What the points were taken from, if they should be settled onto it."""


@dataclass(frozen=True)
class SlicingPlan:
    structures: Sequence[Structure]
    settings: Settings

    separate_slices: ClassVar[bool] = False
    """`Template.separate_slices`."""
    most_contours: ClassVar[int] = 28
    """On a whole structure."""

    def contours(self, structure: int, survey: Callable[[], Survey]) -> tuple[int, float]:
        """A structure's number of contours, those of its caps included, and its `Template.cut_lengths`."""
        if survey().cut_end:
            return (self.settings.slices or CUT_CONTOURS) + CAP, survey().cut_end * survey().longest
        return self.whole_contours(survey()), 0.0

    def whole_contours(self, survey: Survey) -> int:
        usual = np.clip(CONTOURS_PER_SLICE * survey.voxels_along, FEWEST_CONTOURS, self.most_contours)
        return int(self.settings.slices or usual) + 2 * CAP

    def points_per_contour(self, contours: int, surveys: Sequence[Callable[[], Survey]]) -> int:
        """For all the structures, which have `contours` between them. A multiple of four, for the faces' symmetry."""
        widest = max(survey().voxels_across for survey in surveys)
        wanted = min(POINT_BUDGET / contours, POINTS_PER_VOXEL_ACROSS * widest)
        return int(np.clip(wanted, *POINTS_PER_CONTOUR)) // 4 * 4

    def tube(self, template: Template, structure: int, mask: Volume, exact: Mesh | None, pose: Pose) -> Tube:
        """From the `mask` of a structure's shell, or from its `exact` surface if there is one."""
        return self.tube_round(template, structure, closed_surface(mask, exact).in_frame(pose))

    def tube_round(self, template: Template, structure: int, mesh: Mesh) -> Tube:
        """From a closed surface in the frame."""
        (count, n), length = template.contours_of(structure).shape, template.cut_lengths[structure]
        if not length:
            return whole_tube(rounded_tube(mesh, count - 2 * CAP, n), mesh)
        turn = UPSIDE_DOWN if length < 0 else Pose.identity()
        upright = mesh.in_frame(turn)
        points, reached = bent_tube(upright, dome_sheets(upright, count - CAP, abs(length)), n)
        return Tube(turn.to_world(points), reached, mesh)

    def sawn_end(self, structure: int, mask: Volume, pose: Pose) -> int:
        """The end at which labels stop within the scan though the structure goes on: 1 for the top, -1, or 0."""
        return 0

    def modelled_top(self, structure: int, mesh: Mesh) -> float:
        """The z above which a surface in the frame is left out of a registered model."""
        return np.inf

    def edge_cuts(self, labels: Volume) -> bool:
        """Whether a structure that reaches the edge of this scan goes on beyond it."""
        return True


def whole_tube(points: np.ndarray, surface: Mesh | None) -> Tube:
    return Tube(points, np.ones(len(points), bool), surface)


def closed_surface(mask: Volume, exact: Mesh | None) -> Mesh:
    if exact is not None:
        return capped(exact)
    if mask.thick_axis is None and np.count_nonzero(mask.voxels) > MANY_VOXELS:
        return coarse_surface(coarsened(mask, COARSE_BLOCK * mask.spacing.min()))
    return mask_surface(mask)
