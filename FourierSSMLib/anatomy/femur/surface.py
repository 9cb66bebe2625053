"""A femur's label as a smooth surface in its frame, and which parts of that are the bone's own."""

import numpy as np

from ...geometry.coarse import coarsened
from ...geometry.cut_end import CutEnd
from ...geometry.cuts import FLAT_DEPTH, flat_faces, near_faces
from ...geometry.isosurface import between_slices, level_surface
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.resampling import blurred, resized
from ...geometry.volume import Volume

DETAIL_MM = 1.5
"""About the spacing of the grid that a bone is meshed on."""
BLUR_MM = 0.7
"""The Gaussian's width: it takes out the voxels' steps, and under 0.1 mm off a condyle."""
LEAST_SAWN_MM, LEAST_SAWN_SLICES = 2.5, 1.3
"""An end is sawn if it is as flat as a ball is when cut this deep. A rounded one lies within a slice of its tip."""
SAWN_DEPTH_MM = 1.0
"""How far smoothing may draw a sawn face in; with thick slices, to the last one's centre."""
LEAST_SAWN_MM2 = 100.0
"""A smaller face takes under a millimetre off an epicondyle."""


def sawn_faces(mask: Volume) -> np.ndarray:
    """(3, 2): the faces of its grid at which a bone is cut off. The voxels alone say so, however they were cropped."""
    depths = np.maximum(LEAST_SAWN_MM / mask.spacing, LEAST_SAWN_SLICES)
    return flat_faces(mask, (depths / (depths + FLAT_DEPTH))[:, None], LEAST_SAWN_MM2)


def bone_surface(mask: Volume, pose: Pose, length: float) -> tuple[Mesh, np.ndarray]:
    """The lowest `length` mm of a femur's surface in its frame, and which of those points lie on no cut."""
    return lower_end(*smooth_bone(mask, pose), length)


def smooth_bone(mask: Volume, pose: Pose) -> tuple[Mesh, np.ndarray]:
    """A bone's closed surface in a frame, and which of its points lie on no face that the scan has cut."""
    mesh = level_surface(_field(mask))
    depths = (SAWN_DEPTH_MM / mask.spacing - 0.5).clip(0)[:, None]
    return mesh.in_frame(pose), ~near_faces(mask, mesh.points, np.where(sawn_faces(mask), depths, -np.inf))


def lower_end(mesh: Mesh, seen: np.ndarray, length: float) -> tuple[Mesh, np.ndarray]:
    """The lowest `length` mm of a `smooth_bone`. Wherever that ends at the top, it is taken to be cut."""
    seen, kept = seen & (CutEnd.of(mesh).height(mesh.points) < 0), mesh.points[:, 2] < mesh.points[:, 2].min() + length
    return mesh.part(kept), seen[kept]


def _field(mask: Volume) -> Volume:
    """Positive within the bone. A Gaussian smooths it: sharper filters ring, and a peak would be a ripple's crest."""
    shares = coarsened(mask, DETAIL_MM)
    if shares.thick_axis is None:
        field = shares.padded(np.ones((3, 2), int))
        field = field.with_voxels(field.voxels - np.float32(0.5))
    else:
        field = between_slices(shares, shares.thick_axis, domed=True)
    return resized(field.with_voxels(blurred(field, BLUR_MM, None)), DETAIL_MM)
