"""Surface files."""

from pathlib import Path

from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from ..geometry.mesh import Mesh
from .inputs import existing_file
from .output import atomic


def read_surface(path: str | Path) -> Mesh:
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(existing_file(path)))
    reader.Update()
    mesh = Mesh.from_polydata(reader.GetOutput())
    return mesh if mesh.volume > 0 else mesh.flipped()


def write_surface(path: str | Path, surface: vtkPolyData) -> None:
    with atomic(path) as temporary:
        writer = vtkXMLPolyDataWriter()
        writer.SetFileName(str(temporary))
        writer.SetInputData(surface)
        writer.Write()
