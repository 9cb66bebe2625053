"""A tube of contours, closed at each end by shrinking contours and a pole."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ..core.errors import InputError
from ..geometry.mesh import Mesh
from ..geometry.sections import Sections, sheet
from ..shapes.fourier import evenly_spaced
from ..shapes.template import directed_edges

CAP_RADII = (0.68, 0.34)
"""Of the contours that close an end, as shares of the last whole contour's."""
CAP = len(CAP_RADII)
FLAT_CAP_GRID = (-0.05, 1.05, 36)
"""From and to, as shares of the rim's extent, and the points each way: a sheet that overhangs the rim."""


class NotSliceable(InputError):
    """A shape that one tube of contours cannot hold."""


def tube_faces(count: int, n: int) -> np.ndarray:
    """The outward triangles over `count` contours of n points, from the bottom up, then the two poles."""
    here = np.arange(count * n).reshape(count, n)
    ahead = np.roll(here, -1, 1)
    a, b, c, d = here[:-1], ahead[:-1], ahead[1:], here[1:]
    # The quads are split in mirror image on the -x side, as the two walls of a notch shear them.
    minus_x = np.abs(np.arange(n) + 0.5 - n / 2)[:, None] < n / 4
    wall = np.where(minus_x, np.stack([a, b, d, b, c, d], -1), np.stack([a, b, c, a, c, d], -1)).reshape(-1, 3)
    bottom = np.c_[ahead[0], here[0], np.full(n, count * n)]
    top = np.c_[here[-1], ahead[-1], np.full(n, count * n + 1)]
    return np.vstack([wall, bottom, top])


def longest(sections: Sections, level: float) -> np.ndarray:
    curves = sections.curves(level)
    if not curves or np.ptp(curves[0], axis=0).max() < 1e-6:
        raise NotSliceable("is missing from one of its own slices, so no stack of contours can hold it")
    return curves[0]


def cap(mesh: Mesh, beyond: np.ndarray, rim: np.ndarray, top: bool) -> tuple[np.ndarray, np.ndarray]:
    """Contours (CAP, n, 3) that shrink from `rim` (n, 3) over the mesh's points marked `beyond`, and their pole.

    They are the level curves of a membrane blown up over that patch. Scaled copies of the rim would leave a crescent.
    """
    ends = mesh.faces[beyond[mesh.faces].any(1)]
    if not len(ends):
        raise NotSliceable("is too thin for a stack of contours")
    edges = directed_edges(ends, len(beyond))
    edges += edges.T
    stiffness = (sparse.diags_array(edges.sum(1) + 1e-9) - edges).tocsr()[beyond][:, beyond]
    height = np.zeros(len(beyond))
    height[beyond] = spsolve(stiffness, edges.sum(1)[beyond])
    sections, rings = Sections(Mesh(mesh.points, ends), height), [rim]
    for radius in CAP_RADII:
        curve = longest(sections, height.max() * (1 - radius**2))
        rings.append(evenly_spaced(curve if top else curve[::-1], len(rim), rings[-1]))
    summit = mesh.points[height > height.max() * (1 - CAP_RADII[-1] ** 2)]
    return np.array(rings[1:]), summit[np.linalg.norm(summit - rings[-1].mean(0), axis=1).argmin()]


def flat_cap(rim: np.ndarray, top: bool) -> tuple[np.ndarray, np.ndarray]:
    """`cap` over the plane region within a contour of constant z."""
    from skimage.measure import points_in_poly

    steps = np.linspace(*FLAT_CAP_GRID)
    x, y = (rim[:, axis].min() + np.ptp(rim[:, axis]) * steps for axis in (0, 1))
    plane = sheet(np.stack(np.broadcast_arrays(x, y[:, None], rim[:, 2].mean()), -1))
    return cap(plane if top else plane.flipped(), points_in_poly(plane.points[:, :2], rim[:, :2]), rim, top)


def closed(body: np.ndarray, bottom: tuple[np.ndarray, np.ndarray], top: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The points (p, 3) of contours (c, n, 3) between their two caps, in the order of `tube_faces`."""
    return np.vstack([*bottom[0][::-1], *body, *top[0], bottom[1], top[1]])
