"""The shape model itself: its modes, what differs between groups, and what a partial shape lacks."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.segmentations import write_segmentation
from FourierSSMLib.files.structures import Wanted
from FourierSSMLib.files.surfaces import write_surface
from FourierSSMLib.model.model import Model
from FourierSSMLib.model.starters import model_path

from ..dependencies import ensureInstalled
from ..job import Said, Steps, command, despiteFailedCases, job, keptOnSuccess
from ..scene import display
from ..scene.frame import WORLD, NodeSpace
from ..scene.links import PREFIX, addNode, link, linked, part, parts, remove
from ..scene.segments import labelsOf, segmentNames
from .loading import ModelSource, loadModel, whileUnchanged
from .results import colourByUncertainty

DIFFERENCE_FILE = "difference.vtp"
REPORT_FILE = "report.html"
SIGNIFICANCE = 0.05
COMPLETION = PREFIX + "completion"
_readCases = whileUnchanged(read_cases)


@dataclass(frozen=True)
class Completion:
    status: str
    """ok or review."""
    reason: str
    details: dict[str, str]
    """Such as the side, and how much was restored."""
    notes: list[str]


class ExploringLogic(ScriptedLoadableModuleLogic):
    """Its nodes belong to the module's parameter node, so there is one of each in a scene."""

    def showShape(self, model: ModelSource, weights: Sequence[float] = ()) -> list[slicer.vtkMRMLModelNode]:
        """The mean shape, moved along the first modes of the PCA model by so many standard deviations each."""
        loaded = loadModel(model)
        space, coefficients = loaded.pca, np.zeros(loaded.pca.rank)
        if len(weights) > space.rank:
            raise InputError(f"The model has only {space.rank} modes.")
        coefficients[: len(weights)] = np.multiply(weights, np.sqrt(space.variances[: len(weights)]))
        points, owner, nodes = space.instance(coefficients), self.getParameterNode(), []
        for number, structure in enumerate(loaded.structures):
            node = part(owner, f"shape{number}", "vtkMRMLModelNode", "Shape")
            node.SetName(f"Shape of {structure.name}")
            display.setSurface(node, loaded.template.surface(points, number), WORLD)
            node.GetDisplayNode().SetColor(*structure.colour)
            node.GetDisplayNode().SetOpacity(0.4 if loaded.template.encloses[number] else 1.0)
            node.SetDisplayVisibility(True)
            nodes.append(node)
        for stale in set(parts(owner, "vtkMRMLModelNode")) - {*nodes, linked(owner, "difference")}:
            remove(stale)
        return nodes

    def varianceShares(self, model: ModelSource) -> np.ndarray:
        """Each mode's percentage of the training shapes' variance."""
        variances = loadModel(model).pca.variances
        return 100 * variances / variances.sum()

    def plotVariance(self, model: ModelSource) -> slicer.vtkMRMLPlotChartNode:
        shares, owner = self.varianceShares(model), self.getParameterNode()
        if not len(shares):
            raise InputError("The model was built from one shape, so it has no variance to plot.")
        chart = part(owner, "chart", "vtkMRMLPlotChartNode", "Variance")
        table = part(owner, "variances", "vtkMRMLTableNode", "Variance")
        curves = {"of each mode": shares, "so far": np.cumsum(shares)}
        display.setCurves(chart, table, curves, "Variance", "Mode", "% of the training shapes' variance")
        return chart

    def covariatesIn(self, table: str | Path) -> list[str]:
        """The columns that an analysis can compare by."""
        return list(dict.fromkeys(name for case in _readCases(table) for name in case.covariates))

    @job
    def startAnalysis(
        self,
        model: str | Path | None,
        cases: str | Path,
        folder: str | Path,
        by: str | None = None,
        structures: Wanted | None = None,
        **options: Any,
    ) -> Steps[Path]:
        """Measure a cohort and write its report in a new folder named like `folder`. It needs no model.

        `by` is a column to compare by. `options` are `fourierssm analyze`'s: `adjust`, `include_review`, `anatomy`...
        """
        ensureInstalled()
        inputs = [model_path(model), Path(cases)] if model else [Path(cases)]
        with keptOnSuccess(Path(folder)) as output:
            analysing = command("analyze", *inputs, output=output, by=by, **{"structure": structures} | options)
            yield from despiteFailedCases(analysing, output / REPORT_FILE)
        return output

    def showDifference(
        self, analysis: str | Path, *, withoutSize: bool = False, significantOnly: bool = False
    ) -> slicer.vtkMRMLModelNode:
        """The mean shape, coloured by the difference that an analysis found. `analysis` is its folder."""
        mesh, arrays = display.readSurface(Path(analysis, DIFFERENCE_FILE))
        variant = "_without_size" if withoutSize else ""
        difference = np.nan_to_num(arrays[f"difference{variant}_mm"])  # It has none where too few scans reach.
        shown = (
            np.where(arrays[f"p_corrected{variant}"] < SIGNIFICANCE, difference, 0) if significantOnly else difference
        )
        node = part(self.getParameterNode(), "difference", "vtkMRMLModelNode", "Group difference")
        display.setSurface(node, mesh, WORLD, **arrays, shown_mm=shown)
        limit = max(float(np.abs(difference).max()), 0.1)
        display.colourBy([node], "shown_mm", display.DIFFERENCE, (-limit, limit))
        node.SetDisplayVisibility(True)
        return node

    @job
    def startCompletion(
        self,
        model: str | Path,
        partialNode: slicer.vtkMRMLModelNode | slicer.vtkMRMLSegmentationNode,
        side: str | None = None,
        structure: str | None = None,
    ) -> Steps[slicer.vtkMRMLModelNode]:
        """The likeliest whole shape, laid over a partial surface or segmentation and coloured by uncertainty.

        `structure` says which of the model's a surface is part of; by default the first.
        """
        ensureInstalled()
        space, name = NodeSpace.of(partialNode), partialNode.GetName()
        with tempfile.TemporaryDirectory(prefix="FourierSSM-") as folder:
            partial, whole = _savePartial(partialNode, loadModel(model), Path(folder)), Path(folder, "whole.vtp")
            try:
                said = yield from command(
                    "complete", model_path(model), partial, output=whole, side=side, structure=structure
                )
            except InputError as error:
                raise InputError(str(error).replace(str(partial), name)) from error
            mesh, arrays = display.readSurface(whole)
        node = addNode("vtkMRMLModelNode", f"{name} completed")
        link(node, "completes", partialNode)
        node.SetAttribute(COMPLETION, json.dumps(asdict(_completion(said, str(partial), name))))
        display.setSurface(node, mesh, space, **arrays)
        colourByUncertainty([node])
        return node

    def completion(self, modelNode: slicer.vtkMRMLModelNode | None) -> Completion | None:
        """How far to trust a completed shape. None for any other node, and for one from version 0.1."""
        kept = modelNode.GetAttribute(COMPLETION) if modelNode else None
        return Completion(**json.loads(kept)) if kept else None


def _completion(said: Said, file: str, name: str) -> Completion:
    reason = said.fields.get("Reason", "")
    notes = [line.replace(file, name) for line in said.notes.splitlines() if not (reason and reason in line)]
    details = {key: value for key, value in said.fields.items() if key not in ("Status", "Reason", "Saved as")}
    return Completion(said.fields["Status"], reason, details, notes)


def _savePartial(node: slicer.vtkMRMLModelNode | slicer.vtkMRMLSegmentationNode, model: Model, folder: Path) -> Path:
    space = NodeSpace.of(node)
    if node.IsA("vtkMRMLModelNode"):
        write_surface(folder / "partial.vtp", space.meshOf(node).to_polydata())
        return folder / "partial.vtp"
    structures = list(model.structures)
    if len(structures) == len(names := segmentNames(node)) == 1:
        structures = [replace(structures[0], sources=tuple(names))]
    write_segmentation(folder / "partial.seg.nrrd", labelsOf(node, structures, space), structures)
    return folder / "partial.seg.nrrd"
