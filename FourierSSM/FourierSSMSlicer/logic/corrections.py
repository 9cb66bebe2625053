"""A result's correction points. They are one list, so that the last of any kind can be undone.

A point lies on the boundary, unless its description says that it marks the slice on which a structure ends. An end is
kept as a place and not as a slice's number, because Slicer may reverse a scan's slices when it opens a scene.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import slicer

from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.result import Result

from ..scene.frame import NodeSpace, placedIndices
from .record import Record

DESCRIPTION = re.compile(r"(?:end of (?P<structure>.+?))?(?: ?in frame (?P<frame>\d+))?")
SAME_PLACE_MM = 1e-3


@dataclass(frozen=True)
class Role:
    structure: str = ""
    """The one that ends at the point; empty for a point on the boundary."""
    frame: int = 0
    """Of a cine, counted from 1."""

    @classmethod
    def of(cls, markupsNode: slicer.vtkMRMLMarkupsNode, index: int) -> "Role":
        said = DESCRIPTION.fullmatch(markupsNode.GetNthControlPointDescription(index))
        return cls(said["structure"] or "", int(said["frame"] or 0)) if said else cls()

    def giveTo(self, markupsNode: slicer.vtkMRMLMarkupsNode, index: int) -> None:
        words = [self.structure and f"end of {self.structure}", self.frame and f"in frame {self.frame}"]
        markupsNode.SetNthControlPointDescription(index, " ".join(word for word in words if word))
        markupsNode.SetNthControlPointSelected(index, not self.structure)  # Ends get the list's other colour.


@dataclass(frozen=True)
class Corrections:
    points: list[list[float]]
    ends: list[tuple[str, list[float]]]

    @classmethod
    def placed(cls, markupsNode: slicer.vtkMRMLMarkupsNode | None, space: NodeSpace, frame: int = 0) -> "Corrections":
        roles = [Role.of(markupsNode, index) for index in placedIndices(markupsNode)]
        places = zip(roles, space.pointsOf(markupsNode).values(), strict=True)
        own = [(role.structure, place.tolist()) for role, place in places if not frame or role.frame == frame]
        return cls([place for name, place in own if not name], [(name, place) for name, place in own if name])

    @classmethod
    def keptIn(cls, record: Record) -> "Corrections":
        return cls(record.corrections, record.ends)

    def addedTo(self, record: Record) -> Record:
        return replace(record, corrections=self.points, ends=self.ends)

    def areIn(self, record: Record) -> bool:
        names, places = self._listed()
        keptNames, keptPlaces = Corrections.keptIn(record)._listed()
        isAsLong = len(places) == len(keptPlaces)
        return names == keptNames and isAsLong and np.allclose(places, keptPlaces, atol=SAME_PLACE_MM)

    def appliedTo(self, fit: Result) -> Result:
        """Ends first, as the command line has it."""
        for structure, place in self.ends:
            fit = fit.ended(structure, sliceThrough(place, fit.scan, fit.stack_axis))
        return fit.corrected(np.array(self.points)) if self.points else fit

    def _listed(self) -> tuple[list[str], list[list[float]]]:
        return [name for name, _ in self.ends], [*self.points, *(place for _, place in self.ends)]


def sliceThrough(place: list[float], scan: Volume, axis: int) -> int:
    """Counted from 1."""
    return round(float(scan.to_index(np.array(place))[axis])) + 1
