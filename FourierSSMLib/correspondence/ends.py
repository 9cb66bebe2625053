"""Where labels stop although the anatomy goes on.

The edge of a label file cannot say so, because cropping or padding the file moves it. The voxels and the model can.
"""

import numpy as np

from ..geometry.cuts import flat_faces
from ..geometry.mesh import Mesh
from ..geometry.standard import StandardLabels
from ..shapes.template import Template

LEAST_SHARE_BEYOND = 0.12
"""Of the mean shape's surface. Less may lie beyond an end that is flat by nature, or by a convention of labelling."""
BEYOND_VOXELS = 1
"""How far beyond the labels' last face a point must lie to count."""


def ends_short(labels: StandardLabels, template: Template, placed: np.ndarray) -> np.ndarray:
    """(3, 2): the faces at which a structure ends flat and the mean shape, `placed` (p, 3) over it, does not."""
    grid, areas = labels.voxels, Mesh(placed, template.faces).point_areas
    index = grid.to_index(placed)
    beyond = np.stack([-index, index + 1 - grid.voxels.shape], -1) > BEYOND_VOXELS + 0.5
    cut = _shaft_ends(labels, template, placed)
    for structure in range(len(template.structures)):
        own = template.owner == structure
        short = np.average(beyond[own], 0, areas[own]) > LEAST_SHARE_BEYOND
        cut |= short & flat_faces(grid.with_voxels(template.filled(grid.voxels, structure)))
    return cut


def _shaft_ends(labels: StandardLabels, template: Template, placed: np.ndarray) -> np.ndarray:
    """(3, 2): the faces towards which the long bones run. Their labels often fade out there instead of ending flat."""
    ends, grid = np.zeros((3, 2), bool), labels.voxels
    for structure in np.unique(template.owner[template.cut_cap]):
        own = template.owner == structure
        along = (placed[own & template.cut_cap].mean(0) - placed[own].mean(0)) @ grid.affine[:3, :3] / grid.spacing
        axis = abs(along).argmax()
        ends[axis, int(along[axis] > 0)] = True
    return ends
