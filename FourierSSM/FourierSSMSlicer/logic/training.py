"""Training sets, and building and testing models from them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from FourierSSMLib.core.cases import Case, Structure
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import append_case, file_stem, read_cases, write_cases
from FourierSSMLib.files.drafts import FOLDER, TRAINING_TABLE
from FourierSSMLib.files.landmarks import write_landmarks
from FourierSSMLib.files.scans import write_scan
from FourierSSMLib.files.segmentations import write_segmentation
from FourierSSMLib.files.structures import Wanted, choose_structures
from FourierSSMLib.files.tables import refuse_workbook
from FourierSSMLib.model.starters import STARTERS, model_path

from ..dependencies import ensureInstalled
from ..job import Job, Status, Steps, command, job, keptOnSuccess, unusedPath
from ..scene.frame import NodeSpace, scanOf
from ..scene.links import linked
from ..scene.segments import labelsOf, scanBehind, segmentNames
from .loading import loadModel
from .record import ATTRIBUTE, Record, scanUnder

Cases = str | Path | Sequence[slicer.vtkMRMLSegmentationNode | slicer.vtkMRMLScalarVolumeNode]
"""A case table, a folder of images and labels, or the scene's segmentations and unlabelled scans."""


@dataclass(frozen=True)
class Built:
    model: Path
    cases: Path
    """The table or folder that it was built from; a new table, if the cases came from the scene."""
    notes: str


class TrainingLogic:
    def structuresIn(self, cases: Cases) -> dict[str, tuple[int | str, ...]]:
        """What the first few labelled cases hold, in the form that `structures` takes."""
        if not isinstance(cases, str | Path):
            return {name: (name,) for node in _segmentationsAmong(cases)[:3] for name in segmentNames(node).values()}
        first = [case.segmentation for case in read_cases(cases) if case.segmentation][:3]
        if not first:
            raise InputError(f"{cases}: no case has a segmentation")
        return {structure.name: structure.sources for structure in choose_structures(first, None)}

    @job
    def startBuild(
        self, cases: Cases, modelPath: str | Path, structures: Wanted | None = None, **options: Any
    ) -> Steps[Built]:
        """Build a model. `options` are `fourierssm build`'s, such as `anatomy`.

        Cases from the scene are first saved in a new folder beside the model.
        """
        ensureInstalled()
        path = Path(modelPath).absolute()
        with keptOnSuccess(path.with_name(f"{path.stem}-cases")) as folder:
            table, chosen = yield from self._onDisk(cases, structures, folder)
            notes = (yield from command("build", table, output=path, structure=chosen, **options)).notes
        return Built(path, table, notes)

    def startRebuild(self, modelPath: str | Path, table: str | Path) -> Job[Built]:
        """Build from `table` with a model's own structures and settings. The old file stays as it is.

        A starter model's successor is saved beside the table.
        """
        model, isStarter = loadModel(modelPath), str(modelPath) in STARTERS
        structures = {structure.name: structure.sources or (structure.value,) for structure in model.structures}
        if isStarter:
            path = unusedPath(Path(table).with_suffix(".fssm"))
            return self.startBuild(table, path, structures, anatomy=model.settings.anatomy)
        earlier = Path(modelPath).absolute()
        return self.startBuild(table, unusedPath(earlier), structures, earlier=earlier, **asdict(model.settings))

    @job
    def startSuggestion(self, model: str | Path, cases: str | Path, count: int = 3) -> Steps[Path]:
        """Draft the unlabelled cases whose labels would help most, in a new folder beside the cases.

        Gives that folder's table of all the cases, to build from once the drafts are corrected or accepted.
        """
        source = Path(cases).absolute()
        beside = source.parent.parent if source.name == TRAINING_TABLE else source.parent
        with keptOnSuccess(beside / FOLDER) as folder:
            yield from command("suggest", model_path(model), source, output=folder, count=count)
        return folder / TRAINING_TABLE

    @job
    def startEvaluation(
        self, cases: Cases, folder: str | Path, structures: Wanted | None = None, **options: Any
    ) -> Steps[Path]:
        """Cross-validate into a new folder named like `folder`; only the shapes, if no case has a scan."""
        ensureInstalled()
        with keptOnSuccess(Path(folder)) as output:
            table, chosen = yield from self._onDisk(cases, structures, output / "training")
            shapes = None if any(case.images for case in read_cases(table)) else True
            yield from command("evaluate", table, output=output, structure=chosen, **{"shapes": shapes} | options)
        return output

    def trainingCase(self, segmentationNode: slicer.vtkMRMLSegmentationNode, table: str | Path) -> Case | None:
        """The row that `addToTrainingSet` has already made for this scan and side."""
        folder = _addedFolder(segmentationNode, table).resolve()
        cases = read_cases(table) if Path(table).exists() else []
        return next(
            (case for case in cases if case.segmentation and case.segmentation.parent.resolve() == folder), None
        )

    def addToTrainingSet(
        self, segmentationNode: slicer.vtkMRMLSegmentationNode, table: str | Path, *, again: bool = False
    ) -> Case:
        """Save a result, with any edits, and its scan beside a case table, and give it a row there.

        A scan is added only once; `again` lets this result take the place of the one that was added before.
        """
        refuse_workbook(Path(table))
        record, volumeNode = Record.of(segmentationNode), scanUnder(segmentationNode)
        if not record.model or Path(table).is_dir():
            raise InputError(f"{table}: a case can be added only to a table, and only from a saved model")
        structures = loadModel(record.model).structures
        folder, earlier = _addedFolder(segmentationNode, table), self.trainingCase(segmentationNode, table)
        if earlier and not again:
            raise InputError(f"{table}: already has this scan, as case {earlier.id}")
        if earlier:
            return _save(segmentationNode, structures, earlier.id, folder)
        taken = {case.id.casefold() for case in read_cases(table)} if Path(table).exists() else set()
        case = _save(segmentationNode, structures, _unusedID(volumeNode.GetName(), taken), folder)
        append_case(table, case)
        return case

    def _onDisk(self, cases: Cases, structures: Wanted | None, folder: Path) -> Steps[tuple[Path, Wanted | None]]:
        """The cases as a table or folder, and the `--structure` that goes with it."""
        if isinstance(cases, str | Path):
            return Path(cases), structures
        return (yield from _saveAll(list(cases), structures or self.structuresIn(cases), folder)), None


def _segmentationsAmong(nodes: Sequence[slicer.vtkMRMLNode]) -> list[slicer.vtkMRMLSegmentationNode]:
    return [node for node in nodes if node.IsA("vtkMRMLSegmentationNode")]


def _saveAll(nodes: list[slicer.vtkMRMLNode], wanted: Wanted, folder: Path) -> Steps[Path]:
    """Write segmentations and unlabelled scans as a case table that holds just the wanted structures."""
    labelled = _segmentationsAmong(nodes)
    if not labelled or not wanted:
        raise InputError("Choose segmentations that have segments.")
    first = labelled[0].GetSegmentation()
    colours = {name: first.GetSegment(key).GetColor() for key, name in segmentNames(labelled[0]).items()}
    structures = [
        Structure(name, value, colours.get(str(_parts(parts)[0]), (0.9, 0.8, 0.6)), _parts(parts))
        for value, (name, parts) in enumerate(wanted.items(), 1)
    ]
    cases: list[Case] = []
    for node in nodes:
        yield Status("Saving the scene's cases", len(cases), len(nodes))
        caseID = _unusedID(node.GetName(), {case.id.casefold() for case in cases})
        if node in labelled:
            cases.append(_save(node, structures, caseID, folder / file_stem(caseID)))
        else:
            cases.append(Case(caseID, (folder / file_stem(caseID) / "scan.nrrd",), subject=caseID))
            write_scan(cases[-1].images[0], scanOf(node))
    write_cases(folder / "cases.csv", cases)
    return folder / "cases.csv"


def _save(node: slicer.vtkMRMLSegmentationNode, structures: Sequence[Structure], caseID: str, folder: Path) -> Case:
    """Write a segmentation as a case, with its scan, landmarks and side where they are known."""
    record = Record.of(node) if node.GetAttribute(ATTRIBUTE) else None
    volumeNode = scanUnder(node) if record else scanBehind(node)
    space, scan = NodeSpace.of(volumeNode or node), scanOf(volumeNode) if volumeNode else None
    landmarks = space.pointsOf(linked(volumeNode, "landmarks"))
    if record:
        landmarks = {name: np.array(position) for name, position in record.landmarks.items() if not record.isPointed}
    case = Case(
        caseID,
        (folder / "scan.nrrd",) if scan else (),
        folder / "labels.seg.nrrd",
        folder / "landmarks.mrk.json" if landmarks else None,
        record.side if record else None,
        caseID,
    )
    write_segmentation(folder / "labels.seg.nrrd", labelsOf(node, structures, space, scan), structures)
    if scan:
        write_scan(case.images[0], scan)
    if case.landmarks:
        write_landmarks(case.landmarks, landmarks)
    return case


def _addedFolder(node: slicer.vtkMRMLSegmentationNode, table: str | Path) -> Path:
    record, table = Record.of(node), Path(table).absolute()
    return table.with_name(f"{table.stem}-added") / f"{record.scanChecksum:08x}-{record.side or 'scan'}"


def _parts(parts: int | str | Sequence[int | str]) -> tuple[int | str, ...]:
    return (parts,) if isinstance(parts, int | str) else tuple(parts)


def _unusedID(wanted: str, taken: set[str]) -> str:
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name.casefold() not in taken)
