"""A knee's bones as smooth surfaces in the femur's frame, and which parts of them are true bone surface."""

import numpy as np

from ...geometry.coarse import coarsened
from ...geometry.cut_end import CutEnd
from ...geometry.cuts import flat_faces, near_faces
from ...geometry.isosurface import between_slices, level_surface
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.resampling import blurred, resized
from ...geometry.volume import Volume

DETAIL_MM = 1.6
"""About the spacing of the grid that a bone is meshed on."""
BLUR_MM = 0.7
"""The Gaussian's width: it takes out the voxels' steps, and under 0.1 mm off a condyle."""
SAWN_RATIO = 0.3
"""The last slice's area over that three slices in. A rounded end has at most 0.25, and a bone has no flat ones."""
SAWN_DEPTH_MM = 1.0
"""How far smoothing may draw a sawn face in; with thick slices, to the last one's centre."""
LEAST_SAWN_MM2 = 100.0
"""A smaller face takes under a millimetre off an epicondyle."""


def sawn_faces(mask: Volume) -> np.ndarray:
    """(3, 2): the faces of its grid at which a bone is cut off. The voxels alone say so, however they were cropped."""
    return flat_faces(mask, SAWN_RATIO, LEAST_SAWN_MM2)


def bone_surface(mask: Volume, pose: Pose) -> tuple[Mesh, np.ndarray]:
    """A long bone's surface in a frame whose z runs towards its cut end, and which of its points lie on no cut."""
    mesh = level_surface(_field(mask))
    depths = (SAWN_DEPTH_MM / mask.spacing - 0.5).clip(0)[:, None]
    sawn = near_faces(mask, mesh.points, np.where(sawn_faces(mask), depths, -np.inf))
    mesh = mesh.in_frame(pose)
    return mesh, ~sawn & (CutEnd.of(mesh).height(mesh.points) < 0)


def _field(mask: Volume) -> Volume:
    """Positive within the bone. A Gaussian smooths it: sharper filters ring, and a peak would be a ripple's crest."""
    shares = coarsened(mask, DETAIL_MM)
    if shares.thick_axis is None:
        field = shares.padded(np.ones((3, 2), int))
        field = field.with_voxels(field.voxels - np.float32(0.5))
    else:
        field = between_slices(shares, shares.thick_axis, domed=True)
    return resized(field.with_voxels(blurred(field, BLUR_MM, None)), DETAIL_MM)
