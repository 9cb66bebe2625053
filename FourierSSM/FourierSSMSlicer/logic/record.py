"""How a segmentation node came about. It is kept on the node, so that a reopened scene can be corrected."""

import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from FourierSSMLib.core.cases import Landmarks
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.provenance import digest
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.workflows.batch.edits import EDITED
from FourierSSMLib.workflows.batch.rows import (
    ACCEPTED,
    EXPECTED_DICE,
    NOTE_COLUMN,
    Row,
    accepted,
    expected_dice_in,
    joined,
    remarks_in,
)

from ..scene.frame import scanOf
from ..scene.links import PREFIX, linked
from ..scene.segments import fingerprint
from .clicks import arePointers
from .loading import ModelSource, loadModel, modelName

ATTRIBUTE = PREFIX + "record"


@dataclass(frozen=True)
class Record:
    model: str
    """The file's path or a starter's name; empty if the model was given as an object."""
    structures: list[str]
    scanChecksum: int
    scanAffine: list[list[float]]
    landmarks: dict[str, list[float]]
    options: dict[str, Any]
    """`side` and `search` as they were asked for."""
    corrections: list[list[float]] = field(default_factory=list)
    side: str | None = None
    """As found."""
    status: str = ""
    reason: str = ""
    fingerprint: str = ""
    """Of the segments as we made, loaded or saved them."""
    file: str = ""
    """Where a batch's result is saved."""
    notes: list[str] = field(default_factory=list)
    expectedDice: dict[str, float] | None = None
    """None if 0.1 made the result."""
    fileDigest: str = ""
    """Of `file`, when it was opened or saved."""
    traced: str = ""
    """The fingerprint of the segments that the surfaces and measures follow. Empty while they are the fit's."""
    editDoubts: list[str] = field(default_factory=list)
    """About the measures of those segments."""
    accepted: str = ""
    """The fingerprint that the user accepted in the scene. A batch keeps its own record of that."""
    ends: list[tuple[str, list[float]]] = field(default_factory=list)
    """Structures, each with a point of the slice that it was told to end on."""
    isPointed: bool = False
    """Whether `landmarks` only say where to look."""

    @classmethod
    def of(cls, segmentationNode: slicer.vtkMRMLSegmentationNode) -> "Record":
        try:
            return cls(**json.loads(segmentationNode.GetAttribute(ATTRIBUTE) or ""))
        except (TypeError, ValueError) as error:
            raise InputError(f"{segmentationNode.GetName()}: is not a result of this version of FourierSSM") from error

    @classmethod
    def current(cls, segmentationNode: slicer.vtkMRMLSegmentationNode) -> "Record":
        """With the verdict on the segments as they are now. As in a batch, an edit is doubted until it is accepted."""
        record, now = cls.of(segmentationNode), fingerprint(segmentationNode)
        if now != record.fingerprint:
            doubts = record.editDoubts if now == record.traced else []
            record = replace(record, status="review", reason=joined(EDITED, *doubts), notes=[], expectedDice={})
        if now == record.accepted:
            row = accepted({"reason": record.reason, NOTE_COLUMN: joined(*record.notes)})
            record = replace(record, status=row["status"], reason=row["reason"], notes=remarks_in(row[NOTE_COLUMN]))
        return record

    @property
    def isAccepted(self) -> bool:
        return self.notes[:1] == [ACCEPTED]

    @classmethod
    def begin(cls, model: ModelSource, scan: Volume, landmarks: Landmarks, **options: str | None) -> "Record":
        names = [structure.name for structure in loadModel(model).structures]
        clicks = {name: position.tolist() for name, position in landmarks.items()}
        return cls(
            modelName(model), names, *_identity(scan), clicks, options, isPointed=arePointers(loadModel(model), clicks)
        )

    def judged(self, row: Row) -> "Record":
        """With what a row of results.csv says of the result."""
        hasEstimates = any(column.endswith(EXPECTED_DICE) for column in row)
        return replace(
            self,
            side=row.get("side") or None,
            status=row["status"],
            reason=row["reason"],
            notes=remarks_in(row.get(NOTE_COLUMN)),
            expectedDice=expected_dice_in(row) if hasEstimates else None,
            accepted="",
        )

    def keepOn(self, segmentationNode: slicer.vtkMRMLSegmentationNode, file: str) -> None:
        """From now on, any change to the segments counts as the user's edit."""
        content = digest(Path(file)) if file else ""
        replace(self, fingerprint=fingerprint(segmentationNode), file=file, fileDigest=content).storeOn(
            segmentationNode
        )

    def storeOn(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> None:
        segmentationNode.SetAttribute(ATTRIBUTE, json.dumps(asdict(self)))

    def isOf(self, scan: Volume) -> bool:
        """False once the volume node was filtered or resampled, or shows another frame of a sequence."""
        checksum, affine = _identity(scan)
        return checksum == self.scanChecksum and np.allclose(affine, self.scanAffine, atol=1e-3)


def isEdited(segmentationNode: slicer.vtkMRMLSegmentationNode) -> bool:
    return fingerprint(segmentationNode) != Record.of(segmentationNode).fingerprint


def isSaved(segmentationNode: slicer.vtkMRMLSegmentationNode) -> bool:
    """Whether it is a batch's result, just as it was opened or last saved."""
    return bool(Record.of(segmentationNode).file) and not isEdited(segmentationNode)


def scanUnder(segmentationNode: slicer.vtkMRMLSegmentationNode) -> slicer.vtkMRMLScalarVolumeNode:
    """The volume node that a result was made from, provided that it still holds the same scan."""
    record, volumeNode = Record.of(segmentationNode), linked(segmentationNode, "scan")
    if volumeNode is None or not record.isOf(scanOf(volumeNode)):
        raise InputError(f"{segmentationNode.GetName()}: its scan has since been changed or removed; segment it again")
    return volumeNode


def _identity(scan: Volume) -> tuple[int, list[list[float]]]:
    """A checksum and the affine, whichever way the slices run: Slicer reverses a left-handed volume on loading it."""
    voxels, affine = scan.voxels, scan.affine.copy()
    if np.linalg.det(affine) > 0:
        affine[:3, 3] = scan.to_world(np.array([len(voxels) - 1, 0, 0]))
        voxels, affine[:, 0] = voxels[::-1], -affine[:, 0]
    return zlib.crc32(voxels[::3, ::5, ::5].tobytes()), affine.tolist()
