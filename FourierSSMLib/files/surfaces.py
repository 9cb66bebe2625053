"""Surface files: VTP, VTK, STL, PLY and OBJ; for reading, VTU and VRML too."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData

from ..core.errors import InputError
from ..geometry.mesh import Mesh
from .inputs import (
    MAX_SURFACE_BYTES,
    RAS_TO_LPS,
    READABLE_SURFACE_SUFFIXES,
    SURFACE_SUFFIXES,
    VRML_SUFFIXES,
    existing_file,
    first_bytes,
    reading,
    suffix_among,
    wrong_kind,
)
from .output import atomic, writable_suffix
from .vtk_io import checked

VTK_CLASSES = {
    ".vtp": ("vtkIOXML", "vtkXMLPolyData"),
    ".vtk": ("vtkIOLegacy", "vtkPolyData"),
    ".vtu": ("vtkIOXML", "vtkXMLUnstructuredGrid"),
    ".stl": ("vtkIOGeometry", "vtkSTL"),
    ".ply": ("vtkIOPLY", "vtkPLY"),
    ".obj": ("vtkIOGeometry", "vtkOBJ"),
}
LEGACY_READERS = {"polydata": "vtkPolyDataReader", "unstructured_grid": "vtkUnstructuredGridReader"}
PLY_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
"""Those that numpy does not know by the same name."""
LPS_TAG = "SPACE=LPS"
LEGACY_VERSION = 42
"""As Slicer writes .vtk: most other programs cannot read version 5.1."""
STL_HEADER_BYTES, STL_TRIANGLE_BYTES = 84, 50
FAULTS = (RuntimeError, LookupError, ValueError)


def read_surface(path: str | Path) -> Mesh:
    """In LPS, mended and facing outwards. An open surface stays open. An untagged one is LPS, as in Slicer."""
    from ..geometry.repair import mended

    path = existing_file(path, MAX_SURFACE_BYTES)
    if not (suffix := suffix_among(path, READABLE_SURFACE_SUFFIXES)):
        raise wrong_kind(path, "a surface", READABLE_SURFACE_SUFFIXES)
    with reading(path, "a surface", *FAULTS):
        content = _read(path, suffix)
        if not content.GetNumberOfPoints():
            raise ValueError("VTK finds nothing in a file of another kind, and says nothing")
    is_ras, triangles = _is_ras(path, content), _triangles(content)
    if not triangles.GetNumberOfPolys():
        raise InputError(f"{path}: holds no triangles")
    mesh = Mesh.from_polydata(triangles)
    in_range = mesh.faces.min() >= 0 and mesh.faces.max() < len(mesh.points)
    if not (in_range and np.isfinite(mesh.points).all() and mesh.area > 0):
        raise InputError(f"{path}: its triangles make no surface; the file is damaged")
    return mended(Mesh(mesh.points * RAS_TO_LPS, mesh.faces) if is_ras else mesh)


def write_surface(path: str | Path, surface: vtkPolyData) -> None:
    """In the format that the name asks for, tagged LPS in the way that Slicer reads."""
    suffix = writable_suffix(path, SURFACE_SUFFIXES)
    writer = _vtk(suffix, "Writer")
    if suffix in (".stl", ".ply"):
        surface = _triangles(surface)
    writer.SetInputData(_tagged(surface) if suffix == ".vtp" else surface)
    if suffix == ".vtp":
        writer.SetCompressionLevel(1)
    elif suffix == ".ply":
        writer.AddComment(LPS_TAG)
    elif suffix != ".obj":
        writer.SetHeader(LPS_TAG)
        writer.SetFileTypeToBinary()
    if suffix == ".vtk":
        writer.SetFileVersion(LEGACY_VERSION)
    with atomic(path, *FAULTS, verify=lambda file: _is_whole(file, suffix, surface)) as temporary:
        writer.SetFileName(str(temporary))
        checked(writer, writer.Write)
        if suffix == ".obj":
            temporary.write_bytes(f"# {LPS_TAG}\n".encode() + temporary.read_bytes())


def _read(path: Path, suffix: str) -> Any:
    if suffix in VRML_SUFFIXES:
        from .vrml import read_vrml

        return read_vrml(path)
    if suffix == ".ply" and _ply_is_short(path.read_bytes()):
        raise ValueError("VTK's reader would crash")
    reader = _legacy_reader(path) if suffix == ".vtk" else _vtk(suffix, "Reader")
    reader.SetFileName(str(path))
    checked(reader, reader.Update)
    return reader.GetOutput()


def _legacy_reader(path: Path) -> Any:
    """For whichever kind of data set a .vtk holds. VTK can crash on one that ends before its cells do."""
    content = path.read_bytes()
    if not (found := re.search(rb"(?im)^\s*DATASET\s+(\w+)\s", content)):
        raise ValueError("no data set")
    if (kind := found[1].decode().lower()) not in LEGACY_READERS:
        raise InputError(f"{path}: is a VTK file of {kind.replace('_', ' ')}, not a surface")
    cells = list(re.finditer(rb"(?i)\s(?:POLYGONS|TRIANGLE_STRIPS|CELLS|LINES|VERTICES) +\d+ +(\d+)\s", content))
    if not cells:
        raise InputError(f"{path}: holds no triangles; it has only points, or is cut short")
    # A number takes four bytes, or as text at least a digit and a space.
    is_binary = re.search(rb"(?im)^BINARY\s", content[: found.end()])
    if any(len(content) - one.end() < (4 * int(one[1]) if is_binary else 2 * int(one[1]) - 1) for one in cells):
        raise ValueError("cut short")
    return getattr(import_module("vtkmodules.vtkIOLegacy"), LEGACY_READERS[kind])()


def _triangles(content: Any) -> vtkPolyData:
    """Of a grid of solid cells, such as a finite-element mesh, those of its outside."""
    from vtkmodules.vtkFiltersCore import vtkTriangleFilter

    if not content.IsA("vtkPolyData"):
        from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

        outside = vtkDataSetSurfaceFilter()
        outside.SetInputData(content)
        outside.Update()
        content = outside.GetOutput()
    triangles = vtkTriangleFilter()
    triangles.SetInputData(content)
    triangles.Update()
    return triangles.GetOutput()


def _is_whole(path: Path, suffix: str, surface: vtkPolyData) -> bool:
    """VTK's writers miss a failure to write their last bytes."""
    content = path.read_bytes()
    if suffix == ".stl":
        return len(content) == STL_HEADER_BYTES + STL_TRIANGLE_BYTES * surface.GetNumberOfPolys()
    if suffix == ".ply":
        return not _ply_is_short(content)
    if suffix == ".vtp":
        return content.endswith((b"</VTKFile>\n", b"</VTKFile>\r\n"))
    return content.endswith(b"\n") and _census(_read(path, suffix), suffix) == _census(surface, suffix)


def _census(surface: vtkPolyData, suffix: str) -> list[int]:
    """What a file that is cut between two of its parts has fewer of."""
    if suffix == ".obj":
        return [_triangles(surface).GetNumberOfPolys()]
    data = (surface.GetPointData(), surface.GetCellData(), surface.GetFieldData())
    return [surface.GetNumberOfCells(), *(part.GetNumberOfArrays() for part in data)]


def _vtk(suffix: str, role: str) -> Any:
    """Imported on demand: loading every format would slow every start."""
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
    return bool(re.search(rb"SPACE\s*=\s*RAS", first_bytes(path)))


def _tagged(surface: vtkPolyData) -> vtkPolyData:
    copy, space = vtkPolyData(), vtkStringArray()
    copy.DeepCopy(surface)
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    copy.GetFieldData().AddArray(space)
    return copy
