"""VRML 2 scenes, as Mimics and Amira export surfaces."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkTransform
from vtkmodules.vtkFiltersCore import vtkAppendPolyData
from vtkmodules.vtkFiltersGeneral import vtkTransformFilter
from vtkmodules.vtkIOImport import vtkVRMLImporter

COMMENT_OR_STRING = re.compile(rb'#[^\r\n]*|"(?:[^"\\]|\\.)*"')
LAST_SHAPE, LAST_BOUNDS = b"\nShape { geometry Box { size 2 4 0 } }\n", (-1, 1, -2, 2, 0, 0)
"""VTK stops at a syntax error and reports success. Only if it finds this after the file's end has it read all."""

_PARSER_LOCK = Lock()


def read_vrml(path: Path) -> vtkPolyData:
    """All the shapes of the scene, where its transforms put them. Raises ValueError for a bad file."""
    content = path.read_bytes()
    code = COMMENT_OR_STRING.sub(b"", content)
    if not content.startswith(b"#VRML V2") or any(
        code.count(left) != code.count(right) for left, right in (b"{}", b"[]")
    ):
        raise ValueError("not a whole VRML 2 file")
    importer = vtkVRMLImporter()
    with TemporaryDirectory() as folder, _PARSER_LOCK:
        (copy := Path(folder, "scene.wrl")).write_bytes(content + LAST_SHAPE)
        importer.SetFileName(str(copy))
        importer.Update()
    mapped = [actor for actor in importer.GetRenderer().GetActors() if actor.GetMapper()]
    actors = [actor for actor in mapped if actor.GetMapper().GetNumberOfInputConnections(0)]
    if len(actors) < 2 or actors.pop().GetBounds() != LAST_BOUNDS:
        raise ValueError("a syntax error, or no shape")
    shapes = vtkAppendPolyData()
    for actor in actors:
        shapes.AddInputData(_placed(actor))
    shapes.Update()
    return shapes.GetOutput()


def _placed(actor: Any) -> vtkPolyData:
    placed, transform = vtkTransformFilter(), vtkTransform()
    transform.SetMatrix(actor.GetMatrix())
    placed.SetInputConnection(actor.GetMapper().GetInputConnection(0, 0))
    placed.SetTransform(transform)
    placed.Update()
    return placed.GetOutput()
