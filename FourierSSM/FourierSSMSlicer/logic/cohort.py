"""Segmenting a cohort on disk, and bringing its results into the scene one at a time."""

import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import slicer

from FourierSSMLib.anatomy.measures import REASON_COLUMN, Measures
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.label_maps import read_label_map
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.output import atomic, scratch_folder
from FourierSSMLib.files.scans import read_scan, read_volumes
from FourierSSMLib.files.tables import parse_number, read_table
from FourierSSMLib.workflows.batch.accepting import accept
from FourierSSMLib.workflows.batch.cohort import CASES_TABLE, RESULTS_TABLE
from FourierSSMLib.workflows.batch.outputs import files_of, output_for, stem_of
from FourierSSMLib.workflows.batch.rows import Row, measures_in

from ..job import Steps, command, despiteFailedCases, job, unusedPath
from ..scene import display
from ..scene.frame import WORLD, addScan, scanOf
from ..scene.links import link, linked, linkedTo, remove, setVisible, unusedName
from .loading import loadModel, whileUnchanged
from .record import ATTRIBUTE, Record, isEdited, scanUnder
from .results import adopt, showMeasures, showSurfaces

DOUBTFUL_FIRST = {"review": 0, "failed": 1}
_readTable = whileUnchanged(read_table)


class CohortLogic:
    @job
    def startBatch(
        self, model: str | Path, cases: str | Path, folder: str | Path, **options: Any
    ) -> Steps[list[dict[str, str]]]:
        """Segment a table or folder into `folder`, and give `batchResults`. `options` are `fourierssm segment`'s.

        Cases that were finished before a cancel are kept, and are not done again.
        """
        segmenting = command("segment", Path(model), Path(cases), output=Path(folder), **options)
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
        landmarks = read_landmarks(case.landmarks, list(loaded.hints)) if case.landmarks else {}
        files = zip(loaded.structures, files_of(case.segmentation, loaded.structures)[2:], strict=True)
        surfaces = {structure.name: display.readSurface(file) for structure, file in files}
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
        record.judged(row | {"side": case.side}).keepOn(node, str(case.segmentation))
        return node

    def saveCase(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> Path:
        """Write an edited or corrected result over the batch's own. Running the batch again leaves it alone."""
        results = linkedTo(scanUnder(segmentationNode), "scan", "vtkMRMLSegmentationNode")
        file = next((Record.of(node).file for node in results if Record.of(node).file), None)
        if file is None:
            raise InputError(f"{segmentationNode.GetName()}: was not opened from a batch")
        storage = slicer.vtkMRMLSegmentationStorageNode()
        with atomic(file, verify=lambda saved: bool(read_volumes(saved))) as temporary:
            storage.SetFileName(str(temporary))
            if not storage.WriteData(segmentationNode):
                raise InputError(f"{file}: cannot be written")
        Record.of(segmentationNode).keepOn(segmentationNode, file)
        return Path(file)

    def accept(self, folder: str | Path, caseIDs: str | Iterable[str]) -> list[Row]:
        """Record that you have checked these of a batch's results, and give their rows, which are now `ok`."""
        caseIDs = [caseIDs] if isinstance(caseIDs, str) else list(map(str, caseIDs))
        shown = {caseID: _openResult(output_for(Path(folder), caseID)) for caseID in caseIDs}
        for caseID, nodes in shown.items():
            if any(isEdited(node) or not Record.of(node).file for node in nodes):
                raise InputError(f"{caseID}: what you see is not what is saved; save your changes first")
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
        results = linkedTo(volumeNode, "scan", "vtkMRMLSegmentationNode")
        return bool(results) and (not Record.of(results[-1]).file or any(map(isEdited, results)))

    def closeCase(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> bool:
        """Take an opened case out of the scene. With unsaved work it is only hidden, and the answer is False."""
        results = linkedTo(volumeNode, "scan", "vtkMRMLSegmentationNode")
        points = {linked(volumeNode, "landmarks"), *(linked(node, "corrections") for node in results)} - {None}
        if self.hasUnsavedWork(volumeNode):
            for node in (*results, *points):
                setVisible(node, False)
            return False
        for node in (*results, *points, volumeNode):
            remove(node)
        return True


def _measures(row: dict[str, str]) -> Measures:
    # The user may have added a column of words.
    values = measures_in({column: text for column, text in row.items() if not text or parse_number(text) is not None})
    return Measures(values, {column: row.get(REASON_COLUMN, "") for column, value in values.items() if value is None})


def _isWhole(bundle: Path) -> bool:
    """Slicer's writers need not report a full disk."""
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(bundle) as archive:
        return archive.testzip() is None
    return False


def _openResult(file: Path) -> list[slicer.vtkMRMLSegmentationNode]:
    """The newest result on each scan that was opened with this file."""
    results = [node for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if node.GetAttribute(ATTRIBUTE)]
    opened = [
        node for node in results if Record.of(node).file and Path(Record.of(node).file).resolve() == file.resolve()
    ]
    return [next(reversed(linkedTo(linked(node, "scan"), "scan", "vtkMRMLSegmentationNode")), node) for node in opened]
