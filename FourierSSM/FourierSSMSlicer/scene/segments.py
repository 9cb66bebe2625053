"""Segmentation nodes, to and from label arrays."""

import hashlib
from collections.abc import Sequence

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from FourierSSMLib.core.cases import Structure
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.tidying import bounds
from FourierSSMLib.geometry.volume import Volume

from .frame import REVERSE, NodeSpace, worldMatrix

LABELMAP = slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName()
SURFACE = slicer.vtkSegmentationConverter.GetSegmentationClosedSurfaceRepresentationName()


def setSegments(
    node: slicer.vtkMRMLSegmentationNode, indexed: Volume, structures: Sequence[Structure], space: NodeSpace
) -> None:
    """Replace the segments by `indexed` (n is the nth structure). Their IDs are the structures' names."""
    box = _box(indexed.voxels > 0)
    values = [0, *(structure.value for structure in structures)]
    voxels = np.array(values, np.min_scalar_type(max(values)))[indexed.voxels[box]]
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(space.indexToLocal(indexed))
    image.SetExtent(*(end for part in box[::-1] for end in (part.start, part.stop - 1)))
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel(), deep=True))

    segmentation = node.GetSegmentation()
    colours = {name: segmentation.GetSegment(name).GetColor() for name in segmentation.GetSegmentIDs()}
    hadSurface = segmentation.ContainsRepresentation(SURFACE)
    with slicer.util.NodeModify(node):
        segmentation.RemoveAllSegments()
        for structure in structures:
            segment = slicer.vtkSegment()
            segment.SetName(structure.name)
            segment.SetColor(*colours.get(structure.name, structure.colour))
            segment.SetLabelValue(structure.value)
            segment.AddRepresentation(LABELMAP, image)
            segmentation.AddSegment(segment, structure.name)
        if hadSurface:
            node.CreateClosedSurfaceRepresentation()


def setGrid(node: slicer.vtkMRMLSegmentationNode, grid: Volume, space: NodeSpace) -> None:
    """The grid that it is edited and saved on."""
    converter = slicer.vtkSegmentationConverter
    extent = [end for size in grid.voxels.shape[::-1] for end in (0, size - 1)]
    geometry = converter.SerializeImageGeometry(space.indexToLocal(grid), extent)
    node.GetSegmentation().SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)


def segmentNames(node: slicer.vtkMRMLSegmentationNode) -> dict[str, str]:
    """By segment ID."""
    segmentation = node.GetSegmentation()
    return {segmentID: segmentation.GetSegment(segmentID).GetName() for segmentID in segmentation.GetSegmentIDs()}


def scanBehind(node: slicer.vtkMRMLSegmentationNode) -> slicer.vtkMRMLScalarVolumeNode | None:
    """The scan that a segmentation was drawn on, if the scene knows it."""
    volumeNode = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
    return volumeNode if volumeNode and volumeNode.GetClassName() == "vtkMRMLScalarVolumeNode" else None


def labelsOf(
    node: slicer.vtkMRMLSegmentationNode, structures: Sequence[Structure], space: NodeSpace, grid: Volume | None = None
) -> Volume:
    """Each structure's segments, found by name or ID, as its value on `grid` or else on the segmentation's own.

    Where structures overlap the smaller one wins, so that one drawn inside another is not lost.
    """
    if not node.CreateBinaryLabelmapRepresentation():
        raise InputError(f"{node.GetName()}: holds no segments that can be made into voxels")
    toSpace = space.fromWorld @ worldMatrix(node)
    grid = grid or _ownGrid(node, toSpace)
    masks = {}
    for structure in structures:
        pieces = [_mask(segment, toSpace) for segment in segmentsNamed(node, [structure.name, *structure.sources])]
        masks[structure.value] = _union(pieces, grid)
        if not masks[structure.value].any():
            raise InputError(f"{node.GetName()}: its segment '{structure.name}' is missing or empty")
    return _painted(masks, grid)


def indexedOf(node: slicer.vtkMRMLSegmentationNode, names: Sequence[str], space: NodeSpace) -> Volume:
    """n for the nth name's segments, on the part of the segmentation's grid round them. Some may be missing."""
    toSpace = space.fromWorld @ worldMatrix(node)
    pieces = [[_mask(segment, toSpace) for segment in segmentsNamed(node, [name])] for name in names]
    corners = [piece.corners for own in pieces for piece in own if piece.voxels.any()]
    if not corners:
        raise InputError("nothing is segmented")
    grid = _ownGrid(node, toSpace)
    grid = grid.cropped(grid.window(np.concatenate(corners), grid.spacing.max()))
    return _painted({number: _union(own, grid) for number, own in enumerate(pieces, 1)}, grid)


def segmentsNamed(node: slicer.vtkMRMLSegmentationNode, names: Sequence[int | str]) -> list[slicer.vtkSegment]:
    """Those whose name or ID is one of these."""
    wanted = {str(name).casefold() for name in names}
    keys = [key for key, name in segmentNames(node).items() if {key.casefold(), name.casefold()} & wanted]
    return [node.GetSegmentation().GetSegment(key) for key in keys]


def fingerprint(node: slicer.vtkMRMLSegmentationNode) -> str:
    """Changes with any segment's name or voxels, but not when the scene is saved and opened again."""
    digest = hashlib.sha256()
    for segmentID, name in segmentNames(node).items():
        mask = _mask(node.GetSegmentation().GetSegment(segmentID), np.eye(4)).voxels
        tight = mask[_box(mask)]
        digest.update(f"{name}{tight.shape}".encode() + np.packbits(tight).tobytes())
    return digest.hexdigest()


def _union(pieces: Sequence[Volume], grid: Volume) -> np.ndarray:
    mask = np.zeros(grid.voxels.shape, np.uint8)
    for piece in pieces:
        window = grid.window(piece.corners, 0)
        if mask[window].size:
            mask[window] |= piece.resampled(grid.cropped(window)).voxels
    return mask


def _painted(masks: dict[int, np.ndarray], grid: Volume) -> Volume:
    labels = np.zeros(grid.voxels.shape, np.min_scalar_type(max(masks)))
    for value in sorted(masks, key=lambda value: -np.count_nonzero(masks[value])):
        labels[masks[value] > 0] = value
    return grid.with_voxels(labels)


def _box(mask: np.ndarray) -> tuple[slice, ...]:
    """The index ranges that hold a mask of zeros and ones; a single voxel if it is empty."""
    return bounds(mask) if mask.any() else (slice(0, 1),) * 3


def _mask(segment: slicer.vtkSegment, toSpace: np.ndarray) -> Volume:
    image = segment.GetRepresentation(LABELMAP)
    if image is None or image.IsEmpty():
        return Volume(np.zeros((1, 1, 1), np.uint8), np.eye(4))
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return Volume((voxels == segment.GetLabelValue()).view(np.uint8), toSpace @ _affine(image))


def _ownGrid(node: slicer.vtkMRMLSegmentationNode, toSpace: np.ndarray) -> Volume:
    """The grid that it was drawn on, or else one with a margin: touching the edge means being cut by the scan."""
    segmentation, image = node.GetSegmentation(), slicer.vtkOrientedImageData()
    drawnOn = segmentation.GetConversionParameter(
        slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
    )
    geometry = segmentation.DetermineCommonLabelmapGeometry(
        segmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_AND_REFERENCE_GEOMETRY
        if drawnOn
        else segmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED,
        vtk.vtkStringArray(),  # Empty for all of them.
    )
    slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, image, False)
    return Volume(np.zeros(image.GetDimensions()[::-1], np.uint8), toSpace @ _affine(image))


def _affine(image: slicer.vtkOrientedImageData) -> np.ndarray:
    """From the index of an image's array, which begins where its extent does, to RAS."""
    matrix, start = slicer.util.vtkMatrixFromArray(np.eye(4)), np.eye(4)
    image.GetImageToWorldMatrix(matrix)
    start[:3, 3] = image.GetExtent()[::2]
    return slicer.util.arrayFromVTKMatrix(matrix) @ start @ REVERSE
