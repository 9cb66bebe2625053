"""Volume and area, for any structure."""

import numpy as np

from ..geometry.coarse import smooth_surface
from ..geometry.cuts import end_shares
from ..geometry.mesh import Mesh
from ..geometry.volume import Volume
from ..shapes.template import Shape, Template
from .measures import Measures
from .specimen import Specimen

LEAST_SHARE_IN_SCAN = 0.85
WIDE_END = 0.6
"""As a share of the largest section. An ellipsoid that is cut this wide has lost a tenth of its volume."""
BLOCKS_ACROSS = 25
"""Along the side of a cube as large as the structure: finer voxels add time, and nothing to its area."""


def size_columns(template: Template, structure: int) -> tuple[str, str]:
    name = template.structures[structure].name
    return f"{name}_volume_ml", f"{name}_area_mm2"


def surface_of(mask: Volume) -> Mesh:
    return smooth_surface(mask, np.cbrt(np.count_nonzero(mask.voxels) * mask.voxel_volume) / BLOCKS_ACROSS)


def size_measures(specimen: Specimen, structure: int, surface: Mesh) -> Measures:
    """A structure's volume from its voxels, and the area of what counts of its `surface`."""
    volume_column, area_column = size_columns(specimen.template, structure)
    return Measures({volume_column: specimen.labels.volume_ml(structure), area_column: surface.area})


def wide_at_edge(specimen: Specimen, structure: int) -> np.ndarray:
    """(3, 2): the faces at which the scan ends while the structure is still wide."""
    solid = specimen.template.filled(specimen.labels.voxels.voxels, structure)
    return specimen.labels.at_edge & (end_shares(solid) > WIDE_END)


def overhang_doubts(template: Template, fit: Shape, structure: int, sizes: Measures) -> dict[str, str]:
    """Doubts about a structure's size if a search has `fit` much of it beyond the scan. Labels may not show that."""
    columns = size_columns(template, structure)
    volume, fitted = sizes.values[columns[0]], template.surface(fit.points, structure, with_cavities=True).volume / 1000
    # An end that merely touches the edge of the scan is unseen too, but then no volume is lost.
    if volume is None or volume > LEAST_SHARE_IN_SCAN * fitted or fit.seen[template.members(structure, True)].all():
        return {}
    return dict.fromkeys(columns, f"the {template.structures[structure].name} seems to go on beyond the scan")
