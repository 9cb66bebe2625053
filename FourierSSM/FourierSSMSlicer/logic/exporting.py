"""A result's segments as surface files, for printing or meshing."""

from pathlib import Path

import slicer

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import file_stem
from FourierSSMLib.files.surfaces import write_surface
from FourierSSMLib.geometry.isosurface import label_surfaces, mask_surface

from ..scene.frame import NodeSpace
from ..scene.segments import indexedOf
from .edits import asMeasured
from .record import Record


class ExportingLogic:
    def exportFiles(self, segmentationNode: slicer.vtkMRMLSegmentationNode, path: str | Path) -> list[Path]:
        """What `exportSurfaces` may write: `path`, then a file for each structure if there are several."""
        path, names = Path(path), Record.of(segmentationNode).structures
        return [path, *(path.with_stem(f"{path.stem}_{file_stem(name)}") for name in names if len(names) > 1)]

    def exportSurfaces(
        self, segmentationNode: slicer.vtkMRMLSegmentationNode, path: str | Path, *, overwrite: bool = False
    ) -> list[Path]:
        """Write the segments as they are now, as one solid and one by one, in the scan's own LPS millimetres."""
        whole, *each = files = self.exportFiles(segmentationNode, path)
        if not overwrite and (taken := next((file for file in files if file.exists()), None)):
            raise InputError(f"{taken}: already exists")
        names = Record.of(segmentationNode).structures
        labels = asMeasured(indexedOf(segmentationNode, names, NodeSpace.of(segmentationNode)))
        meshes = {whole: mask_surface(labels)}
        if each:
            meshes |= {each[index]: mesh for index, mesh in label_surfaces(labels).items()}
        for file, mesh in meshes.items():
            write_surface(file, mesh.to_polydata())
        for stale in set(each) - set(meshes):  # It would pass for this result's.
            stale.unlink(missing_ok=True)
        return list(meshes)
