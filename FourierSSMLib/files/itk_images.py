"""NRRD, MetaImage and Analyze, which ITK reads, and images that are given in Python."""

import math
import os
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..geometry.volume import Volume
from .inputs import PAIR_SUFFIXES, check_voxel_count, existing_file, other_of_pair, reading, suffix_among
from .voxel_data import VoxelData

LAST_FIELD = "elementdatafile"
"""Of a MetaImage header. A NRRD header ends at an empty line."""
MILLIMETRES_PER_UNIT = {
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre", "", "?", "???", "unknown"), 1.0),
    **dict.fromkeys(
        ("um", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer", "micrometre"), 1e-3
    ),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
}


def read_image(path: Path) -> list[Volume]:
    """One volume per time point or layer."""
    fields, data = stored_form(path)
    if fields.get("encoding") in ("bz2", "bzip2"):
        raise InputError(f"{path}: is a NRRD file compressed with bzip2, which is not read; save it with gzip")
    if data:
        data.check_room(path, 0)
    reader = read_header(path)
    values = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
    is_text = fields.get("encoding") in ("txt", "text", "ascii", "hex") or fields.get("binarydata") == "false"
    if "complex" in sitk.GetPixelIDValueAsString(reader.GetPixelID()):
        raise InputError(f"{path}: is not a 3D image of plain numbers")
    needed = values if is_text else values * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    if data:
        data.check_room(path, needed)
    elif sum(file.stat().st_size for file in path.parent.rglob("*") if file.is_file()) < values / 1e3:
        raise InputError(f"{path}: the files of its slices are missing or cut short")
    # After a broken stream ITK leaves the file open, and Windows then lets nobody replace it.
    if os.name == "nt" and data and data.size() < needed:
        raise EOFError("fewer voxels than the header promises")
    image = reader.Execute()
    if data and data.compressed and not data.holds(sitk.GetArrayViewFromImage(image)):
        raise EOFError("fewer voxels than the header promises")
    scale = np.diag([*_millimetres_per_unit(path, fields), 1])
    return [Volume(frame.voxels, scale @ frame.affine) for frame in frames_of(image, str(path))]


def read_header(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(existing_file(path)))
    with reading(path, "an image", RuntimeError):
        reader.ReadImageInformation()
    check_voxel_count(path, [*reader.GetSize(), reader.GetNumberOfComponents()])
    return reader


def frames_of(image: sitk.Image, name: str) -> list[Volume]:
    """Time runs along a fourth axis, or along the components as in Slicer's sequences."""
    components = image.GetNumberOfComponentsPerPixel()
    if image.GetDimension() == 4 and components == 1:
        return [Volume.from_image(image[:, :, :, time]) for time in range(image.GetSize()[3])]
    if image.GetDimension() != 3:
        raise InputError(f"{name}: is a {image.GetDimension()}D image, but a 3D scan is needed")
    is_rgb = components in (3, 4) and image.GetPixelID() == sitk.sitkVectorUInt8
    if is_rgb and not image.HasMetaDataKey("Segment0_Name"):
        raise InputError(f"{name}: is in colour, but a scan needs plain numbers")
    volume = Volume.from_image(image)
    if components == 1:
        return [volume]
    return [volume.with_voxels(np.ascontiguousarray(frame)) for frame in np.moveaxis(volume.voxels, -1, 0)]


def stored_form(path: Path) -> tuple[dict[str, str], VoxelData | None]:
    """The header's fields that ITK does not pass on, in lower case, and where the voxels are if in one file."""
    if suffix_among(path, PAIR_SUFFIXES):
        return {}, VoxelData.whole(other_of_pair(path))
    fields, is_nrrd = {}, suffix_among(path, (".nrrd", ".nhdr"))
    with path.open("rb") as file:
        while LAST_FIELD not in fields and (line := file.readline()) and (line.strip() or not is_nrrd):
            if field := re.match(r"([\w ]+?) *(?:: |=)(.*)", line.decode(errors="replace")):
                fields[field[1].lower().replace(" ", "")] = field[2].strip()
        start = file.tell()
    name = fields.get("datafile") or fields.get(LAST_FIELD, "local")
    fields = {key: value.lower() for key, value in fields.items()}
    compressed = fields.get("encoding") in ("gz", "gzip") or fields.get("compresseddata") == "true"
    if name.lower() == "local":
        return fields, VoxelData(path, start, compressed)
    if name.startswith("LIST") or re.search(r"%\d*d", name):
        return fields, None
    return fields, VoxelData(path.parent / name, 0, compressed)


def _millimetres_per_unit(path: Path, fields: dict[str, str]) -> np.ndarray:
    """Along x, y and z. Where each array axis has a unit instead, those of time and of lists are passed over."""
    units = [unit.removesuffix("s") for unit in re.findall(r'"(.*?)"', fields.get("spaceunits", ""))][:3]
    if not units:
        stated = re.findall(r"\w+", fields.get("units", "") + fields.get("distanceunits", ""))
        units = [unit for unit in (word.removesuffix("s") for word in stated if word != "ms") if unit][:1]
        units = [unit for unit in units if unit in MILLIMETRES_PER_UNIT] or ["mm"]
    if unknown := [unit for unit in units if unit not in MILLIMETRES_PER_UNIT]:
        raise InputError(f"{path}: its header gives lengths in {unknown[0]!r}; they must be in m, cm, mm, um or nm")
    return np.resize([MILLIMETRES_PER_UNIT[unit] for unit in units], 3)
