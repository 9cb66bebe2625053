"""Segmenting a cohort on disk, and bringing its results into the scene one at a time."""

import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer

from FourierSSMLib.anatomy.measures import REASON_COLUMN, Measures
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.inputs import existing_file
from FourierSSMLib.files.label_maps import read_label_map
from FourierSSMLib.files.landmarks import read_landmarks, read_points
from FourierSSMLib.files.output import atomic, scratch_folder
from FourierSSMLib.files.provenance import Standing, digest
from FourierSSMLib.files.scans import read_scan, read_volumes
from FourierSSMLib.files.tables import parse_number, read_table
from FourierSSMLib.model.starters import model_path
from FourierSSMLib.workflows.batch.accepting import accept
from FourierSSMLib.workflows.batch.cohort import CASES_TABLE, RESULTS_TABLE
from FourierSSMLib.workflows.batch.edits import EDITED, outdated
from FourierSSMLib.workflows.batch.outputs import files_of, output_for, stem_of
from FourierSSMLib.workflows.batch.remeasuring import remeasure
from FourierSSMLib.workflows.batch.rows import NOTE_COLUMN, Row, joined, measures_in, standing_row

from ..dependencies import ensureInstalled
from ..job import Steps, command, despiteFailedCases, job, unusedPath
from ..scene import display
from ..scene.frame import WORLD, addScan, scanOf
from ..scene.links import link, linked, remove, resultsOn, setVisible, unusedName
from ..scene.segments import fingerprint
from .clicks import arePointers
from .edits import isOutdated, trace
from .frames import acceptFrames, framesOf
from .loading import loadModel, whileUnchanged
from .record import ATTRIBUTE, Record, isEdited, isSaved, scanUnder
from .results import adopt, showMeasures, showSurfaces

DOUBTFUL_FIRST = {"review": 0, "failed": 1}
STALE_ROW = "Its row in results.csv does not follow it: "
_readTable = whileUnchanged(read_table)


class CohortLogic:
    @job
    def startBatch(
        self, model: str | Path, cases: str | Path, folder: str | Path, **options: Any
    ) -> Steps[list[dict[str, str]]]:
        """Segment a table or folder into `folder`, and give `batchResults`. `options` are `fourierssm segment`'s.

        Cases that were finished before a cancel are kept, and are not done again.
        """
        segmenting = command("segment", model_path(model), Path(cases), output=Path(folder), **options)
        yield from despiteFailedCases(segmenting, Path(folder, RESULTS_TABLE))
        return self.batchResults(folder)

    def batchResults(self, folder: str | Path) -> list[dict[str, str]]:
        """The rows of a batch's results.csv: those to review, those that failed, then the rest."""
        rows = _readTable(Path(folder, RESULTS_TABLE))
        if any(not {"id", "status", "reason"} <= set(row) for row in rows):
            raise InputError(f"{Path(folder, RESULTS_TABLE)}: is not a table of FourierSSM's results")
        return sorted(rows, key=lambda row: DOUBTFUL_FIRST.get(row["status"], 2))

    def openCase(self, model: str | Path, folder: str | Path, caseID: str) -> slicer.vtkMRMLSegmentationNode:
        """Load one of a batch's results with its scan. It can then be corrected like any other."""
        loaded = loadModel(model)
        row = next((row for row in self.batchResults(folder) if row["id"] == caseID), None)
        case = next((case for case in read_cases(Path(folder, CASES_TABLE)) if case.id == caseID), None)
        if row is None or case is None:
            raise InputError(f"{folder}: has no case {caseID}")
        if case.segmentation is None:
            raise InputError(f"{caseID} failed: {row['reason']}")
        if not case.images:
            raise InputError(f"{caseID}: is a 4D scan; its frames' results are in {folder}")
        scan = read_scan(case.images[0], case.covariates.get("series") or None)
        if scan.other_blocks:
            scan = scan.block_at(read_label_map(case.segmentation).grid.corners)
        landmarks = dict(read_points(case.landmarks)) if case.landmarks else {}
        if case.landmarks and not arePointers(loaded, landmarks):
            landmarks = read_landmarks(case.landmarks, list(loaded.hints))
        files = zip(loaded.structures, files_of(case.segmentation, loaded.structures)[2:], strict=True)
        surfaces = {structure.name: display.readSurfaceIfAny(file) for structure, file in files}
        node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(case.segmentation))
        if node is None:
            raise InputError(f"{case.segmentation}: cannot be read as a segmentation")
        node.SetName(unusedName(f"{caseID} segmentation"))
        node.CreateDefaultDisplayNodes()
        volumeNode = addScan(scan, caseID)
        if landmarks:
            link(volumeNode, "landmarks", display.addPoints(f"{caseID} landmarks", landmarks, WORLD))
        adopt(node, volumeNode)
        showSurfaces(node, surfaces, WORLD)
        showMeasures(node, _measures(row))
        record = Record.begin(model, scanOf(volumeNode), landmarks, side=case.side)
        standing = Standing(case.segmentation)
        if standing.edited and outdated(standing):  # Since the table was written.
            row = standing_row(standing)
        record.judged(row | {"side": case.side}).keepOn(node, str(case.segmentation))
        if standing.edited:  # The surfaces on disk are still the fit's.
            trace(node)
        return node

    def saveCase(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> Path:
        """Write an edited or corrected result over the batch's own, and measure it for the case's row.

        Running the batch again leaves it alone. If the row cannot be brought up to date, `staleRow` says why.
        """
        file = _batchFile(scanUnder(segmentationNode))
        if not file:
            raise InputError(f"{segmentationNode.GetName()}: was not opened from a batch")
        storage = slicer.vtkMRMLSegmentationStorageNode()
        with atomic(file, verify=lambda saved: bool(read_volumes(saved))) as temporary:
            storage.SetFileName(str(temporary))
            if not storage.WriteData(segmentationNode):
                raise InputError(f"{file}: cannot be written")
        if isOutdated(segmentationNode):
            trace(segmentationNode)
        record = Record.of(segmentationNode)
        record.keepOn(segmentationNode, file)
        record.judged(_savedRow(record, Path(file))).keepOn(segmentationNode, file)
        return Path(file)

    def staleRow(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> str:
        """Why a saved case's row in results.csv does not follow it, or the empty string."""
        notes = joined(*Record.of(segmentationNode).notes)
        return "".join(notes.partition(STALE_ROW)[1:])

    def acceptResult(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> None:
        """Record that you have checked a result as it is now: in its batch, after saving it, or else in the scene."""
        record, file = Record.of(segmentationNode), _batchFile(linked(segmentationNode, "scan"))
        if frames := framesOf(segmentationNode):
            acceptFrames(frames)
            return
        if not file:
            replace(record, accepted=fingerprint(segmentationNode)).storeOn(segmentationNode)
            return
        if not isSaved(segmentationNode) or self.staleRow(segmentationNode):
            self.saveCase(segmentationNode)
        if problem := self.staleRow(segmentationNode):
            raise InputError(f"{Path(file).name}: is saved, but not accepted. {problem}")
        folder = Path(file).parent
        self.accept(
            folder, [row["id"] for row in self.batchResults(folder) if output_for(folder, row["id"]) == Path(file)]
        )

    def accept(self, folder: str | Path, caseIDs: str | Iterable[str]) -> list[Row]:
        """Record that you have checked these of a batch's results, and give their rows, which are now `ok`."""
        caseIDs = [caseIDs] if isinstance(caseIDs, str) else list(map(str, caseIDs))
        shown = {caseID: _openResults(output_for(Path(folder), caseID)) for caseID in caseIDs}
        for caseID, nodes in shown.items():
            if not all(map(isSaved, nodes)):
                raise InputError(f"{caseID}: what you see is not what is saved; save your changes first")
            if any(_isReplaced(Record.of(node)) for node in nodes):
                raise InputError(f"{caseID}: its file has changed since you opened it; open it again")
        rows = accept(folder, caseIDs)
        for row in rows:
            for node in shown.get(row["id"], ()):
                record = Record.of(node)
                record.judged(row).keepOn(node, record.file)
        return rows

    def saveScene(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> Path:
        """Save the whole scene beside an opened case's result, under a name that is still free."""
        file = Path(Record.of(segmentationNode).file)
        scene = unusedPath(file.with_name(f"{stem_of(file)}.mrb"))
        slicer.util.setSliceViewerLayers(background=scanUnder(segmentationNode))
        # Slicer names the bundle's contents after the file, so it must be written under its final name.
        with scratch_folder(scene.parent) as folder:
            if not (slicer.mrmlScene.WriteToMRB(str(folder / scene.name)) and _isWhole(folder / scene.name)):
                raise InputError(f"{scene}: cannot be written")
            (folder / scene.name).replace(scene)
        return scene

    def hasUnsavedWork(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> bool:
        """Whether an opened case has edits, or a newer result, that are not in the batch's folder."""
        results = resultsOn(volumeNode)
        return bool(results) and (not Record.of(results[-1]).file or any(map(isEdited, results)))

    def closeCase(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> bool:
        """Take an opened case out of the scene. With unsaved work it is only hidden, and the answer is False."""
        results = resultsOn(volumeNode)
        points = {linked(volumeNode, "landmarks"), *(linked(node, "corrections") for node in results)} - {None}
        if self.hasUnsavedWork(volumeNode):
            for node in (*results, *points):
                setVisible(node, False)
            return False
        for node in (*results, *points, volumeNode):
            remove(node)
        return True


def _batchFile(volumeNode: slicer.vtkMRMLScalarVolumeNode | None) -> str:
    """The label map that a scan was opened with, or the empty string."""
    files = (Record.of(node).file for node in resultsOn(volumeNode))
    return next(filter(None, files), "")


def _isReplaced(record: Record) -> bool:
    return bool(record.fileDigest) and digest(existing_file(record.file)) != record.fileDigest


def _savedRow(record: Record, file: Path) -> Row:
    """Update the batch's tables for a label map that was just saved, and give its row. The side stays the scene's."""
    model, problem = None, ""
    with suppress(InputError):
        ensureInstalled()  # Matching the model to labels takes scikit-image.
        model = loadModel(record.model)
    side = Standing(file).record.row.get("side")
    isSameSide = not side or record.side in (None, side)
    try:
        remeasure(model if isSameSide else None, file)
    except InputError as error:
        problem = str(error)
    if not isSameSide:
        problem = f"the batch has it as a {side} one; give its side in the case table and segment it with --overwrite"
    standing = Standing(file)
    row = standing_row(standing) if standing.exists else {"status": "review", "reason": EDITED}
    return row | {"side": record.side, NOTE_COLUMN: joined(row.get(NOTE_COLUMN), problem and STALE_ROW + problem)}


def _measures(row: dict[str, str]) -> Measures:
    # The user may have added a column of words.
    values = measures_in({column: text for column, text in row.items() if not text or parse_number(text) is not None})
    return Measures(values, {column: row.get(REASON_COLUMN, "") for column, value in values.items() if value is None})


def _isWhole(bundle: Path) -> bool:
    """Slicer's writers need not report a full disk."""
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(bundle) as archive:
        return archive.testzip() is None
    return False


def _openResults(file: Path) -> list[slicer.vtkMRMLSegmentationNode]:
    """The newest result on each scan that was opened with this file."""
    results = [node for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if node.GetAttribute(ATTRIBUTE)]
    opened = [
        node for node in results if Record.of(node).file and Path(Record.of(node).file).resolve() == file.resolve()
    ]
    return [next(reversed(resultsOn(linked(node, "scan"))), node) for node in opened]
