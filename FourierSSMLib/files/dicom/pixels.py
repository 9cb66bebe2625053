"""The numbers in DICOM frames."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import SimpleITK as sitk

from ...core.errors import InputError
from ..voxel_data import rescaled
from .headers import PIXEL_LAYOUT, Frame, Header, parsing

GDCM_SYNTAXES = {"1.2.840.10008.1.2.5", *(f"1.2.840.10008.1.2.4.{end}" for end in (50, 51, 57, 70, 80, 81, 90, 91))}
"""RLE, JPEG, JPEG-LS and JPEG 2000. pydicom has no decoder of its own for most of them, and a slow one for RLE."""


def planes_of(frames: Sequence[Frame]) -> list[np.ndarray]:
    """Each frame's values in the scanner's units. A file is decoded once, however many frames it gives."""
    by_file, planes = defaultdict(list), {}
    for frame in frames:
        by_file[frame.header].append(frame)
    for header, own in by_file.items():
        stored = stored_values(header)
        if header.text("PhotometricInterpretation") == "MONOCHROME1" and stored.dtype.kind in "iu":
            # As in Slicer, a larger value is brighter.
            stored = ~stored if stored.dtype.kind == "i" else 2 ** int(header.number("BitsStored")) - 1 - stored
        for frame in own:
            plane = rescaled(stored[frame.index], frame.number("RescaleSlope", 1), frame.number("RescaleIntercept"))
            planes[frame] = plane.astype(np.float32, copy=False) if plane.dtype.kind == "f" else plane
    return [planes[frame] for frame in frames]


def stored_values(header: Header) -> np.ndarray:
    """(frames, rows, columns), before any rescaling."""
    with parsing(header.path):
        values = _decoded(header).reshape(header.count, *header.shape)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _decoded(header: Header) -> np.ndarray:
    from pydicom.pixels import get_decoder
    from pydicom.uid import UID, ExplicitVRLittleEndian, UncompressedTransferSyntaxes

    dataset, keyword = header.dataset, header.pixel_keyword
    on_disk = dataset.get_item(keyword, keep_deferred=True)
    element = dataset[keyword]
    # Or the header would keep the pixels in memory.
    dataset._dict[element.tag] = on_disk
    syntax = UID(dataset.file_meta.get("TransferSyntaxUID") or ExplicitVRLittleEndian)
    if syntax in GDCM_SYNTAXES and header.number("BitsAllocated") > 1:
        # Each of the two libraries decodes some files that the other cannot.
        with suppress(RuntimeError):
            return _by_gdcm(header, element, syntax)
    try:
        return get_decoder(syntax).as_array(element.value, raw=True, **_layout(header))[0]
    except (RuntimeError, ValueError) as error:
        if syntax in UncompressedTransferSyntaxes:
            raise
        cause = f"its pixels are compressed as {syntax.name}, and cannot be decoded"
        raise InputError(f"{header.path}: {cause}; export it uncompressed") from error


def _layout(header: Header) -> dict[str, Any]:
    bits = int(header.number("BitsAllocated"))
    return {
        "pixel_keyword": header.pixel_keyword,
        "rows": header.shape[0],
        "columns": header.shape[1],
        "number_of_frames": header.count,
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "bits_allocated": bits,
        "bits_stored": int(header.number("BitsStored", bits)),
        "pixel_representation": int(header.number("PixelRepresentation")),
    }


def _by_gdcm(header: Header, pixels: Any, syntax: Any) -> np.ndarray:
    """ITK would apply one rescale to all of a file's frames, so it is given a file of nothing but the pixels."""
    from pydicom import Dataset, FileMetaDataset
    from pydicom.uid import MultiFrameGrayscaleWordSecondaryCaptureImageStorage

    bare = Dataset()
    for keyword in header.values.keys() & PIXEL_LAYOUT:
        setattr(bare, keyword, header.values[keyword])
    bare.add(pixels)
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1"
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = syntax
    with TemporaryDirectory() as folder:
        bare.save_as(file := Path(folder, "pixels.dcm"), enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(file, imageIO="GDCMImageIO"))
