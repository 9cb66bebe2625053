"""Volume and area, for any structure."""

import numpy as np

from ..geometry.volume import Volume
from ..shapes.template import Shape, Template
from .measures import Measures

LEAST_SHARE_IN_SCAN = 0.85
PLANES_AT_ONCE = 32


def size_measures(template: Template, shape: Shape, labels: Volume, structure: int, cut: bool) -> Measures:
    """A structure's volume from the labels and area from the surface.

    A `cut` structure, such as a long bone, has no natural end in any scan: it gets the size of the part that was
    segmented. Any other gets no size at all if much of it is missing.
    """
    name = template.structures[structure].name
    volume_column, area_column = f"{name}_volume_ml", f"{name}_area_mm2"
    blocks = (labels.voxels[k : k + PLANES_AT_ONCE] for k in range(0, len(labels.voxels), PLANES_AT_ONCE))
    volume = sum(np.count_nonzero(block == structure + 1) for block in blocks) * labels.voxel_volume
    members = template.members(structure, with_cavities=True)
    surface = template.surface(shape.points, structure, with_cavities=True)
    areas = np.linalg.norm(surface.face_vectors, axis=1)
    seen, cut_cap = shape.seen[members][surface.faces].all(1), template.cut_cap[members][surface.faces].all(1)
    # An end that merely touches the edge of the scan is unseen too, but then no volume is lost.
    truncated = not seen.all() and volume < LEAST_SHARE_IN_SCAN * surface.volume
    if not seen.any() or (truncated and not cut):
        return Measures.missing([volume_column, area_column], f"the scan does not cover the whole {name}")
    area = areas[seen & ~cut_cap].sum() if cut else areas.sum()
    return Measures({volume_column: float(volume) / 1000, area_column: float(area)})
