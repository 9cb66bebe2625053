"""What a DICOM file says of itself and of each of its frames. A classic file is an enhanced one with one frame."""

import struct
import warnings
import zlib
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..inputs import check_voxel_count, first_bytes, reading
from ..kinds import kind_by_content
from ..tables import parse_number

PLACE = (
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "SpacingBetweenSlices"),
    "GridFrameOffsetVector",
)
TRIGGER_CLOCKS, PHASE_CLOCK = ("NominalCardiacTriggerDelayTime", "TriggerTime"), "NominalPercentageOfCardiacPhase"
CLOCKS = (*TRIGGER_CLOCKS, PHASE_CLOCK, "TemporalPositionIndex", "TemporalPositionIdentifier")
"""What counts the phases of a cine or the points of a dynamic scan, the most telling first."""
WALL_CLOCKS = ("FrameAcquisitionDateTime", "AcquisitionDateTime", "AcquisitionTime")
TRAITS = {
    "EffectiveEchoTime": "echo {} ms",
    "EchoTime": "echo {} ms",
    "EchoNumbers": "echo {}",
    "FrameType": "{}",
    "ImageType": "{}",
    "ComplexImageComponent": "{}",
    "DiffusionBValue": "b {}",
    "InversionTimes": "inversion {} ms",
    "InversionTime": "inversion {} ms",
    "ConvolutionKernel": "kernel {}",
    "StackID": "stack {}",
}
"""What may tell one kind of image from another within a series, and how to say it."""
IDENTITY = (
    *("SOPClassUID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber", "SeriesDescription"),
    *("AcquisitionNumber", "InstanceNumber", "ReferencedSegmentNumber"),
)
PIXEL_LAYOUT = (
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
)
VALUES = (*PLACE, *CLOCKS, *WALL_CLOCKS, *TRAITS, *IDENTITY, *PIXEL_LAYOUT, "RescaleSlope", "RescaleIntercept")
GROUPS = (
    *("SharedFunctionalGroupsSequence", "PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence"),
    *("PixelValueTransformationSequence", "FrameContentSequence", "CardiacSynchronizationSequence", "MREchoSequence"),
    *("MRImageFrameTypeSequence", "CTImageFrameTypeSequence", "MRDiffusionSequence", "MRModifierSequence"),
    *("CTReconstructionSequence", "SegmentIdentificationSequence", "DetectorInformationSequence"),
    *("UnassignedSharedConvertedAttributesSequence", "UnassignedPerFrameConvertedAttributesSequence"),
)
"""The sequences in whose first item an enhanced file keeps some of the `VALUES`."""
PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
OTHERS = (
    "PerFrameFunctionalGroupsSequence",
    *("SegmentSequence", "SegmentationType", "MaximumFractionalValue", "PixelPaddingValue"),
)
SCAN_CLASSES = {f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("2", "2.1", "2.2", "4", "4.1", "4.4", "128", "130")}
SEGMENTATION_CLASSES = {f"1.2.840.10008.5.1.4.1.1.66.{end}" for end in "47"}
"""A file of these classes, or of CT, MR and PET, that has no pixels was cut short."""
DEFERRED_BYTES = 2048
"""A longer value stays on the disk until it is needed."""


@dataclass(frozen=True, eq=False)
class Attributes:
    values: dict[str, Any]
    """By keyword, without the empty ones. Several values make a tuple."""

    def text(self, keyword: str) -> str:
        value = self.values.get(keyword, "")
        return "\\".join(map(str, value)) if isinstance(value, tuple) else str(value).strip(" \0")

    def number(self, keyword: str, default: float = 0) -> float:
        value = self.values.get(keyword, default)
        return float(value) if isinstance(value, int | float) else parse_number(str(value)) or default


@dataclass(frozen=True, eq=False)
class Frame(Attributes):
    header: "Header"
    index: int
    """Within its file."""
    origin: np.ndarray
    """The LPS centre of its first pixel."""
    axes: np.ndarray
    """(2, 3): the LPS steps to the next row and to the next column."""

    @cached_property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.axes[1], self.axes[0])
        return normal / np.linalg.norm(normal)

    @cached_property
    def pixel_mm(self) -> float:
        return float(np.linalg.norm(self.axes, axis=1).min())

    @property
    def step_mm(self) -> float:
        """To the next slice, as far as one frame can tell."""
        return abs(self.number("SpacingBetweenSlices") or self.number("SliceThickness")) or self.pixel_mm

    def affine(self, step: np.ndarray) -> np.ndarray:
        """Of a stack that starts with this frame."""
        return np.r_[np.c_[step, *self.axes, self.origin], [[0, 0, 0, 1]]]


@dataclass(frozen=True, eq=False)
class Header(Attributes):
    path: Path
    dataset: Any
    """pydicom's, with the pixels still on the disk."""

    @property
    def count(self) -> int:
        return int(self.number("NumberOfFrames")) or 1

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.number("Rows")), int(self.number("Columns"))

    @property
    def pixel_keyword(self) -> str:
        return next((keyword for keyword in PIXELS if keyword in self.dataset), "")

    @property
    def is_segmentation(self) -> bool:
        return self.text("SOPClassUID") in SEGMENTATION_CLASSES

    @property
    def is_image(self) -> bool:
        return bool(self.pixel_keyword) and not self.is_segmentation

    @cached_property
    def objection(self) -> str:
        """What the file is, if it cannot be part of a scan."""
        from pydicom.uid import UID

        name = UID(self.text("SOPClassUID"), validation_mode=0).name
        kind = f"a DICOM {name.rpartition(' Storage')[0]} file" if " Storage" in name else "a DICOM file"
        if not self.is_image:
            return kind
        if self.number("SamplesPerPixel") > 1 or "PALETTE" in self.text("PhotometricInterpretation"):
            return f"{kind} in colour"
        if "MOSAIC" in self.text("ImageType"):
            return "a Siemens mosaic, which dcm2niix can convert to NIfTI"
        return "" if self.frames else f"{kind} whose images do not say where they lie or how large they are"

    @cached_property
    def frames(self) -> list[Frame]:
        """Empty, unless each says where it lies."""
        check_voxel_count(self.path, [*self.shape, self.count])
        with parsing(self.path):
            groups = self.dataset.get("PerFrameFunctionalGroupsSequence")
            if (groups and len(groups) != self.count) or self.count > self.path.stat().st_size:
                raise ValueError("more or fewer frames than it claims")
            own = [_values(group) for group in groups] if groups else [{}]
            frames = [_frame(self, self.values | values, index) for index, values in enumerate(own)]
            placed = [frame for frame in frames if frame]
            if len(placed) < len(frames):
                return []
            return placed if len(placed) == self.count else _stacked(placed[0])


def has_preamble(path: Path) -> bool:
    return first_bytes(path)[128:132] == b"DICM"


def read_header(path: Path) -> Header:
    import pydicom

    if not has_preamble(path) and (kind := kind_by_content(path, first_bytes(path))):
        raise InputError(f"{path}: is {kind}, not DICOM")
    with parsing(path):
        dataset = pydicom.dcmread(path, DEFERRED_BYTES, force=True, specific_tags=_kept_tags())
        stored_as = dataset.file_meta.get("MediaStorageSOPClassUID", "")
        header = Header({"SOPClassUID": stored_as} | _values(dataset), path, dataset)
        needs_pixels = {stored_as, header.text("SOPClassUID")} & (SCAN_CLASSES | SEGMENTATION_CLASSES)
        # Only a DICOMDIR does not name its class after the file's meta data. Any other such file ends too early.
        is_blank = "SOPClassUID" not in dataset and stored_as != pydicom.uid.MediaStorageDirectoryStorage
        if (needs_pixels or is_blank) and not header.pixel_keyword:
            raise EOFError("no pixels")
    return header


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """pydicom warns of each departure from the standard, of which scanners' files are full."""
    from pydicom.errors import BytesLengthException, InvalidDicomError

    faults = (BytesLengthException, InvalidDicomError, ArithmeticError, AttributeError, EOFError, LookupError)
    more = (MemoryError, RuntimeError, TypeError, ValueError, struct.error, zlib.error)
    # Not `catch_warnings`, because scans are read in threads.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"pydicom\.")
    with reading(path, "a DICOM file", *faults, *more):
        yield


@cache
def _tags(keywords: tuple[str, ...]) -> dict[int, str]:
    from pydicom.tag import Tag

    return {int(Tag(keyword)): keyword for keyword in keywords}


@cache
def _kept_tags() -> list[Any]:
    from pydicom.tag import Tag

    return [Tag(keyword) for keyword in (*VALUES, *GROUPS, *PIXELS, *OTHERS)]


def _values(dataset: Any) -> dict[str, Any]:
    """The `VALUES` in a data set and in its `GROUPS`. The deeper one counts."""
    wanted, groups = _tags(VALUES), _tags(GROUPS)
    values: dict[str, Any] = {}
    deeper: dict[str, Any] = {}
    for tag in list(dataset.keys()):
        if (keyword := wanted.get(int(tag))) and (value := dataset[tag].value) not in (None, ""):
            values[keyword] = tuple(value) if isinstance(value, MutableSequence) else value
        elif int(tag) in groups and (items := dataset[tag].value):
            deeper |= _values(items[0])
    return values | deeper


def _frame(header: Header, values: dict[str, Any], index: int) -> Frame | None:
    origin, cosines, spacing = (np.array(values.get(keyword, ()), float) for keyword in PLACE[:3])
    if (origin.size, cosines.size, spacing.size) != (3, 6, 2):
        return None
    axes = cosines.reshape(2, 3)[::-1] * spacing[:, None]
    usable = np.isfinite(origin).all() and np.linalg.det(axes @ axes.T) > 0
    return Frame(values, header, index, origin, axes) if usable else None


def _stacked(first: Frame) -> list[Frame]:
    """The frames of an older kind of file, which places only its first."""
    count, offsets = first.header.count, np.array(first.values.get("GridFrameOffsetVector", ()), float)
    if offsets.size != count:
        if not (step := first.number("SpacingBetweenSlices")):
            return []
        offsets = np.arange(count) * step
    origins = first.origin + np.outer(offsets - offsets[0], first.normal)
    return [Frame(first.values, first.header, index, origin, first.axes) for index, origin in enumerate(origins)]
