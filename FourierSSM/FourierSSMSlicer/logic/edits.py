"""Taking a result's surfaces and measures from its segments, once the user has edited them."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import slicer

from FourierSSMLib.anatomy.measures import Measures
from FourierSSMLib.anatomy.specimen import Specimen
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.isosurface import mask_surface
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.standard import StandardLabels
from FourierSSMLib.geometry.tidying import bounds, tidied
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.shapes.training_set import LabelledCase

from ..scene import display
from ..scene.frame import NodeSpace
from ..scene.links import linked, remove
from ..scene.segments import fingerprint, indexedOf, segmentsNamed
from .loading import loadModel
from .record import Record
from .results import clearMarks, showMeasures, surfacePart


def isOutdated(node: slicer.vtkMRMLSegmentationNode) -> bool:
    """Whether the segments have changed since the surfaces and measures were made."""
    record = Record.of(node)
    return fingerprint(node) != (record.traced or record.fingerprint)


def trace(node: slicer.vtkMRMLSegmentationNode) -> None:
    """Make the surfaces and measures those of the segments. If that cannot be done, none from before is left."""
    record, indexed = Record.of(node), None
    measures = remeasured(
        node, NodeSpace.of(node), [row["measure"] for row in display.rowsOf(linked(node, "measures"))]
    )
    with suppress(InputError):
        indexed = indexedOf(node, record.structures, NodeSpace.of(node))
    for number, name in enumerate(record.structures):
        surface = surfacePart(node, number, name)
        if indexed is None or not (mask := indexed.voxels == number + 1).any():
            remove(surface)
        else:
            display.setSurface(surface, mask_surface(indexed.with_voxels(mask)), NodeSpace.of(node))
            display.colourPlainly(surface, segmentsNamed(node, [name])[0].GetColor())  # An edit has no uncertainty.
    showMeasures(node, measures)
    clearMarks(node)
    replace(record, traced=fingerprint(node), editDoubts=list(measures.concerns)).storeOn(node)


def remeasured(node: slicer.vtkMRMLSegmentationNode, space: NodeSpace, columns: list[str]) -> Measures:
    """Of the segments. If that cannot be done, `columns` are missing, with the reason."""
    record = Record.of(node)
    try:
        return _measured(indexedOf(node, record.structures, space), record)
    except (InputError, ImportError) as error:  # A few measures take a package that Slicer may not have yet.
        return Measures.missing(columns, str(error))


def measureSegments(node: slicer.vtkMRMLSegmentationNode) -> Measures:
    record = Record.of(node)
    return _measured(indexedOf(node, record.structures, NodeSpace.of(node)), record)


def asMeasured(indexed: Volume) -> Volume:
    """Without stray islands and pin-holes."""
    return tidied(indexed.cropped(bounds(indexed.voxels, 1)))


def _measured(indexed: Volume, record: Record) -> Measures:
    """As `analyze` would measure these labels, and so without stray islands."""
    if not record.model:
        raise InputError("the model was never saved")
    model = loadModel(record.model)
    if [structure.name for structure in model.structures] != record.structures:
        raise InputError(f"{record.model}: is now a model of other structures")
    reference = Reference(asMeasured(indexed))
    matched = cache(lambda: model.shape_of(LabelledCase(Case("", side=record.side), reference, None, ())))
    labels = StandardLabels.of(reference.labels)
    return model.anatomy.examine(Specimen(model.template, labels, record.side == "left", matched))
