"""What every search is given, and gives back."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from ..geometry.volume import Volume
from ..shapes.space import ShapeSpace
from .learned.fitting import Attempt, Fit
from .learned.point_features import PointFeatures
from .pointing import Pointer


@dataclass(frozen=True)
class Problem:
    """One scan to be fitted. The learned search has already chosen where to start, whichever search goes on."""

    scans: tuple[Volume, ...]
    """The scan, then any others of the same moment."""
    point_features: PointFeatures
    space: ShapeSpace
    attempt: Attempt
    final_pass: bool
    """Whether the result may leave the shape space."""
    pointers: tuple[Pointer, ...] = ()
    reliable: tuple[int, ...] = ()
    """The structures that the model usually finds well, so that a feeble trace of one means that it is not there."""


class Search(Protocol):
    reads_other_scans: ClassVar[bool]
    decides_voxels: ClassVar[bool]
    """Whether its final pass goes on from the surfaces to each voxel near them."""

    def fit(self, problem: Problem) -> Fit: ...
