"""The plain stack: contours of constant z, spread over a structure's own extent."""

import numpy as np
from scipy import ndimage

from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.sections import Sections, area_and_centre, sheet
from ..geometry.tidying import bounds
from ..geometry.volume import Volume
from ..shapes.fourier import evenly_spaced
from .stack_tube import cap, closed, flat_cap, longest

PIXEL_BLUR = 0.6
"""The Gaussian's width in pixels, which takes the steps out of a slice's outline."""
END_INSET = 0.7
"""How far the outermost contours lie from a rounded end, in contour spacings."""
FAINT_LEVEL = 0.7
"""As a share of the blurred peak: the outline's level in a section too small to stand well above a half."""
MARGIN_PIXELS = (2, 2)
"""Before and after each slice, so that the blurred outline closes."""


def rounded_tube(mesh: Mesh, count: int, n: int) -> np.ndarray:
    """`count` contours of n points through a whole surface given in the frame, and caps that lie on its ends."""
    z = mesh.points[:, 2]
    inset = END_INSET * np.ptp(z) / (count - 1 + 2 * END_INSET)
    levels = np.linspace(z.min() + inset, z.max() - inset, count)
    sections = Sections(mesh, z)
    body = np.array([evenly_spaced(longest(sections, level), n) for level in levels])
    ends = cap(mesh, z < levels[0], body[0], top=False), cap(mesh, z > levels[-1], body[-1], top=True)
    return closed(body, *ends)


def sliced_tube(mask: Volume, pose: Pose, count: int, n: int) -> np.ndarray:
    """Each contour is the outline on the scan's nearest slice, since neighbouring slices may be shifted.

    The flat ends lie half a slice beyond the last slices that show the structure.
    """
    axis = int(mask.spacing.argmax())
    part = mask.cropped(bounds(mask.voxels))
    margin = [(0, 0) if other == axis else MARGIN_PIXELS for other in range(3)]
    voxels = np.pad(part.voxels, margin).astype(np.float32)
    index = np.moveaxis(np.indices(voxels.shape), 0, -1) - np.array(margin)[:, 0]
    places = pose.to_frame(part.to_world(index))
    outlines = np.array(
        [
            _outline(plane, values, n)
            for plane, values in zip(np.moveaxis(places, axis, 0), np.moveaxis(voxels, axis, 0), strict=True)
            if values.any()
        ]
    )
    heights = outlines[..., 2].mean(1)
    half = abs(mask.affine[:3, axis] @ pose.axes[2]) / 2
    levels = np.linspace(heights.min() - half, heights.max() + half, count)
    nearest = np.abs(levels[:, None] - heights).argmin(1)
    body = outlines[nearest] + np.outer(levels - heights[nearest], [0, 0, 1])[:, None]
    return closed(body, flat_cap(body[0], top=False), flat_cap(body[-1], top=True))


def _outline(places: np.ndarray, mask: np.ndarray, n: int) -> np.ndarray:
    blurred = ndimage.gaussian_filter(mask, PIXEL_BLUR).ravel()
    curve = longest(Sections(sheet(places), blurred), min(0.5, FAINT_LEVEL * blurred.max()))
    return evenly_spaced(curve if area_and_centre(curve)[0] > 0 else curve[::-1], n)
