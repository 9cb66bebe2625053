"""Surface files: VTP, VTK, STL, PLY and OBJ."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData

from ..core.errors import InputError
from ..geometry.mesh import Mesh
from .inputs import MAX_SURFACE_BYTES, RAS_TO_LPS, SURFACE_SUFFIXES, existing_file, reading, suffix_among
from .output import atomic, writable_suffix
from .vtk_io import checked

VTK_CLASSES = {
    ".vtp": ("vtkIOXML", "vtkXMLPolyData"),
    ".vtk": ("vtkIOLegacy", "vtkPolyData"),
    ".stl": ("vtkIOGeometry", "vtkSTL"),
    ".ply": ("vtkIOPLY", "vtkPLY"),
    ".obj": ("vtkIOGeometry", "vtkOBJ"),
}
PLY_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
"""Those that numpy does not know by the same name."""
LPS_TAG = "SPACE=LPS"
HEADER_BYTES = 1024


def read_surface(path: str | Path) -> Mesh:
    """In LPS, mended and facing outwards. An open surface stays open. An untagged one is LPS, as in Slicer."""
    from vtkmodules.vtkFiltersCore import vtkTriangleFilter

    from ..geometry.repair import mended

    path = existing_file(path, MAX_SURFACE_BYTES)
    if not (suffix := suffix_among(path, SURFACE_SUFFIXES)):
        raise InputError(f"{path}: is not a surface file ({', '.join(SURFACE_SUFFIXES)})")
    reader, triangles = _vtk(suffix, "Reader"), vtkTriangleFilter()
    reader.SetFileName(str(path))
    with reading(path, "a surface", RuntimeError, LookupError, ValueError):
        if suffix == ".ply" and _ply_is_short(path.read_bytes()):
            raise ValueError("VTK's reader would crash")
        checked(reader, reader.Update)
        is_ras = _is_ras(path, reader.GetOutput())
    triangles.SetInputData(reader.GetOutput())
    triangles.Update()
    if not triangles.GetOutput().GetNumberOfPolys():
        raise InputError(f"{path}: holds no triangles")
    mesh = Mesh.from_polydata(triangles.GetOutput())
    in_range = mesh.faces.min() >= 0 and mesh.faces.max() < len(mesh.points)
    if not (in_range and np.isfinite(mesh.points).all() and mesh.area > 0):
        raise InputError(f"{path}: its triangles make no surface; the file is damaged")
    return mended(Mesh(mesh.points * RAS_TO_LPS, mesh.faces) if is_ras else mesh)


def write_surface(path: str | Path, surface: vtkPolyData) -> None:
    """In the format that the name asks for, tagged LPS in the way that Slicer reads."""
    suffix = writable_suffix(path, SURFACE_SUFFIXES)
    writer = _vtk(suffix, "Writer")
    writer.SetInputData(_tagged(surface) if suffix == ".vtp" else surface)
    if suffix == ".vtp":
        writer.SetCompressionLevel(1)
    elif suffix == ".ply":
        writer.AddComment(LPS_TAG)
    elif suffix != ".obj":
        writer.SetHeader(LPS_TAG)
        writer.SetFileTypeToBinary()
    with atomic(path, RuntimeError) as temporary:
        writer.SetFileName(str(temporary))
        checked(writer, writer.Write)
        if suffix == ".obj":
            temporary.write_bytes(f"# {LPS_TAG}\n".encode() + temporary.read_bytes())


def _vtk(suffix: str, role: str) -> Any:
    """Imported on demand: loading all five formats would slow every start."""
    module, prefix = VTK_CLASSES[suffix]
    return getattr(import_module(f"vtkmodules.{module}"), prefix + role)()


def _ply_is_short(content: bytes) -> bool:
    """Whether the file ends before what its header promises, taking each face for a triangle."""
    header, body = re.split(rb"end_header\r?\n", content, maxsplit=1)
    count = values = size = 0
    for words in map(str.split, header.decode("latin-1").splitlines()):
        if words[:1] == ["element"]:
            count = int(words[2])
        elif words[:1] == ["property"]:
            types = [words[2]] + [words[3]] * 3 * ("vertex_ind" in words[4]) if words[1] == "list" else words[1:2]
            values += count * len(types)
            size += count * sum(np.dtype(PLY_TYPES.get(name, name)).itemsize for name in types)
    return len(body.split()) < values if b"format ascii" in header else len(body) < size


def _is_ras(path: Path, surface: vtkPolyData) -> bool:
    if space := vtkStringArray.SafeDownCast(surface.GetFieldData().GetAbstractArray("SPACE")):
        return space.GetNumberOfValues() > 0 and space.GetValue(0) == "RAS"
    with path.open("rb") as file:
        return bool(re.search(rb"SPACE\s*=\s*RAS", file.read(HEADER_BYTES)))


def _tagged(surface: vtkPolyData) -> vtkPolyData:
    copy, space = vtkPolyData(), vtkStringArray()
    copy.DeepCopy(surface)
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    copy.GetFieldData().AddArray(space)
    return copy
