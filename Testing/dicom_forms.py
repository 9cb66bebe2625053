"""Volumes as classic or enhanced DICOM, written frame by frame with pydicom alone."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

GROUP_OF = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "FrameAcquisitionDateTime": "FrameContentSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "FrameType": "MRImageFrameTypeSequence",
    "DiffusionBValue": "MRDiffusionSequence",
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
}
ENHANCED_NAME = {
    "TriggerTime": "NominalCardiacTriggerDelayTime",
    "TemporalPositionIdentifier": "TemporalPositionIndex",
    "AcquisitionDateTime": "FrameAcquisitionDateTime",
    "EchoTime": "EffectiveEchoTime",
    "ImageType": "FrameType",
}


@dataclass
class Picture:
    pixels: np.ndarray
    tags: dict = field(default_factory=dict)
    """By their names in a classic file."""


def pictures(volume, slices=None, **tags):
    def decimals(values):
        return [round(float(value), 6) for value in np.ravel(values)]

    shared = {
        "ImageOrientationPatient": decimals((volume.affine[:3, :3] / volume.spacing).T[:0:-1]),
        "PixelSpacing": decimals(volume.spacing[1:]),
        "SpacingBetweenSlices": decimals(volume.spacing)[0],
    }
    return [
        Picture(volume.voxels[k], shared | {"ImagePositionPatient": decimals(volume.to_world(np.r_[k, 0, 0]))} | tags)
        for k in (range(len(volume.voxels)) if slices is None else slices)
    ]


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def save_file(folder, pixels, syntax=uid.ExplicitVRLittleEndian, **tags):
    folder.mkdir(parents=True, exist_ok=True)
    number = len(list(folder.iterdir())) + 1
    usual = {
        "SOPClassUID": uid.MRImageStorage,
        "SOPInstanceUID": f"2.25.9.{number}",
        "StudyInstanceUID": "2.25.1",
        "SeriesInstanceUID": f"2.25.2.{tags.get('SeriesNumber', 3)}",
        "SeriesNumber": 3,
        "InstanceNumber": number,
        "Rows": pixels.shape[-2],
        "Columns": pixels.shape[-1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "PixelData": pixels.astype(">i2" if syntax == uid.ExplicitVRBigEndian else "<i2").tobytes(),
    }
    dataset = item(**usual | tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.save_as(path := folder / f"{number:04}.dcm", enforce_file_format=True)
    return path


def save_classic(folder, frames, **more):
    for frame in frames:
        save_file(folder, frame.pixels, **frame.tags, **more)
    return folder


def save_enhanced(folder, frames, **more):
    """One file. A group in which all its frames agree is shared."""
    groups = [{} for _ in frames]
    for own, frame in zip(groups, frames, strict=True):
        for name, value in frame.tags.items():
            name = ENHANCED_NAME.get(name, name)
            own.setdefault(GROUP_OF[name], {})[name] = value
    shared = {name: values for name, values in groups[0].items() if all(own.get(name) == values for own in groups)}

    def sequences(own, without=()):
        return item(**{name: [item(**values)] for name, values in own.items() if name not in without})

    described = {
        "SOPClassUID": uid.EnhancedMRImageStorage,
        "NumberOfFrames": len(frames),
        "SharedFunctionalGroupsSequence": [sequences(shared)],
        "PerFrameFunctionalGroupsSequence": [sequences(own, shared) for own in groups],
    }
    return save_file(folder, np.array([frame.pixels for frame in frames]), **described | more)


def save_any_way(folder, frames, random, **more):
    """Classic or enhanced, in any order, split into any files."""
    shuffled = [frames[index] for index in random.permutation(len(frames))]
    if random.random() < 0.35:
        return save_classic(folder, shuffled, **more)
    ends = np.unique([0, *random.integers(len(frames), size=random.integers(5)), len(frames)])
    for start, end in pairwise(ends):
        save_enhanced(folder, shuffled[start:end], **more)
    return folder


def save_seg(folder, grid, masks, kind="BINARY", random=None):
    """`masks` maps each segment's number and name to its voxels. Empty frames are left out."""
    frames = [
        picture
        for (number, _), mask in masks.items()
        for picture in pictures(
            grid.with_voxels(mask), np.flatnonzero(mask.any((1, 2))), ReferencedSegmentNumber=number
        )
    ]
    frames = [frames[index] for index in random.permutation(len(frames))] if random else frames
    values = np.array([frame.pixels for frame in frames])
    bits = 1 if kind == "BINARY" else 8
    packed = np.packbits(values, bitorder="little") if bits == 1 else values.astype(np.uint8)
    return save_enhanced(
        folder,
        frames,
        SOPClassUID=uid.SegmentationStorage,
        SeriesNumber=99,
        SegmentationType=kind,
        SegmentSequence=[item(SegmentNumber=number, SegmentLabel=name) for number, name in masks],
        **{"BitsAllocated": bits, "BitsStored": bits, "HighBit": bits - 1, "PixelRepresentation": 0},
        **({"MaximumFractionalValue": 255} if kind == "FRACTIONAL" else {}),
        PixelData=packed.tobytes() + bytes(packed.size % 2),
    )


def as_study(heart, folder):
    for number, frames in enumerate([*heart.long_axes.values(), heart.short_axis], 1):
        images = [
            one for n, frame in enumerate(frames) for one in pictures(frame, TriggerTime=1 + 900 * n // len(frames))
        ]
        save_enhanced(folder, images, SeriesNumber=number)
    return folder
