"""Finding the knee end of a femur in any pose, by fitting a rough sketch of one from many directions."""

from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose

WIDTH = 78.0
"""Of the sketch, across its condyles, in millimetres. It stands on z = 0 and is the same on both sides of x = 0."""
HEIGHT = 85.0
"""Millimetres of the sketch that are fitted; a longer shaft is ignored."""
LUMPS = (
    ((24, 8, 20), (14, 23, 20)),  # condyle: centre, radii
    ((17, -11, 23), (17, 20, 21)),  # side of the trochlea
    ((0, -7, 29), (37, 16, 19)),  # body between the epicondyles
)
STEP = 2.0
"""Millimetres between the nodes of the sketch's distance grid."""
CORNER = np.array([-60.0, -50.0, -20.0])
"""That grid's first node, in millimetres."""
TOLERANCE = 4.0
"""Millimetres by which a real bone may differ from the sketch."""
GRID_SHAPE = (61, 51, 61)
"""Nodes along x, y and z, which hold the sketch with room to spare."""
GRID_STRIDES = np.array([GRID_SHAPE[1] * GRID_SHAPE[2], GRID_SHAPE[2], 1.0])
GRID_BLUR = 0.8
"""The Gaussian's width in nodes, so that the distance's gradient gives smooth normals."""
SHAFT_BASE, FLARE_LENGTH = 30, 20
"""Millimetres: the height at which the shaft starts, and the rise over which its flare falls by a factor of e."""
SHAFT_RADIUS_X, FLARE_X, SHAFT_RADIUS_Y, FLARE_Y = 16, 20, 14, 4
"""Millimetres: the shaft's half-width and half-depth, and what the flare adds to each at its base."""
SHAFT_FORWARD = 8
"""Millimetres by which the shaft's centre lies in front of y = 0."""
SKIN_TOP, SKIN_POINTS = 40, 40
"""The height in millimetres and rough number of the points on the condyles that a good fit must cover."""
SAMPLES = 1500
"""Points spread over the bone by area: enough to leave some at the knee of a whole femur."""
ROUNDS = ((80, 3, 40), (250, 5, 8), (500, 6, 1))
"""The samples matched, the steps taken, and the starts that go on: many are tried cheaply, and few well."""
END_PER_WIDTH = 0.45
"""The height of what is taken for the condyles, as a share of the bone's width."""
PIVOT_HEIGHT = 25.0
"""Millimetres: turns and growth are about the condyles' middle, so that they hardly shift the bone."""
DAMPING = [3, 3, 3, 100, 0.01, 0.01, 0.01]
"""For each sample, the cost of turns (square radians), log growth and shifts (square millimetres): it limits a step."""
OUTLIER_TOLERANCES, BARE_TOLERANCES = 2, 3
"""In tolerances: the gap that halves a sample's pull, and the one at which a bare point of the sketch costs one."""
MOST_COST, FACING_COST = 2, 2
"""In the misfit: the cap on a gap's cost, so that outliers do not decide, and the cost of a normal at right angles."""


def rough_pose(mesh: Mesh) -> tuple[Pose, float, float]:
    """The unmirrored pose of the sketch on a femur's surface, whole or cut; the bone's relative size; the misfit."""
    points, normals = mesh.spread(SAMPLES)
    centre = points.mean(0)
    points = points - centre
    principal = np.linalg.svd(points, full_matrices=False)[2]
    axes = _turns() @ (principal * np.linalg.det(principal))
    scale, shift = _stood_up(points @ axes.mT)
    for samples, steps, survivors in ROUNDS:
        heights = axes[:, 2] @ points.T * scale[:, None] + shift[:, 2:]
        chosen = np.argsort(heights > HEIGHT, axis=1, kind="stable")[:, :samples]
        for _ in range(steps):
            placed = points[chosen] @ axes.mT * scale[:, None, None] + shift[:, None]
            turn, growth, move = _step(placed)
            axes, scale = turn @ axes, scale * growth
            shift = np.einsum("sij,sj->si", turn, shift) * growth[:, None] + move
        misfit = _misfit(points[chosen] @ axes.mT * scale[:, None, None] + shift[:, None], normals[chosen] @ axes.mT)
        best = np.argsort(misfit)[:survivors]
        axes, scale, shift = axes[best], scale[best], shift[best]
    return Pose(axes[0], centre - shift[0] @ axes[0] / scale[0]), float(1 / scale[0]), float(misfit.min())


def _turns() -> np.ndarray:
    """(s, 3, 3) rotations about 45 degrees apart."""
    directions = unit(np.array([way for way in product((-1.0, 0.0, 1.0), repeat=3) if any(way)]))
    across = unit(np.cross(directions, np.eye(3)[np.abs(directions).argmin(1)]))
    bases = np.stack([across, np.cross(directions, across), directions], 1)
    spins = Rotation.from_rotvec(np.outer(np.arange(8) * np.pi / 4, [0, 0, 1])).as_matrix()
    return (spins[:, None] @ bases).reshape(-1, 3, 3)


def _stood_up(turned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scale (s,) and shift (s, 3) that lay the lower end of each of `turned` (s, n, 3) over the sketch's."""
    x, y, z = np.moveaxis(turned, -1, 0).copy()
    floor = z.min(1, keepdims=True)
    low = z < floor + END_PER_WIDTH * np.ptp(x, axis=1, keepdims=True)
    left, front = (np.where(low, values, np.inf).min(1) for values in (x, y))
    right, back = (np.where(low, values, -np.inf).max(1) for values in (x, y))
    scale = WIDTH / np.maximum(right - left, 1e-3)
    return scale, -np.c_[(left + right) / 2, (front + back) / 2, floor] * scale[:, None]


def _step(placed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One robust Gauss-Newton turn, growth and move of each point set (s, n, 3) towards the sketch."""
    distance, normals = _lookup(placed)
    weights = (placed[..., 2] < HEIGHT) / (1 + (distance / (OUTLIER_TOLERANCES * TOLERANCE)) ** 2)
    middle = np.array([0, 0, PIVOT_HEIGHT])
    arms = placed - middle
    design = np.concatenate([np.cross(arms, normals), np.einsum("...i,...i", arms, normals)[..., None], normals], -1)
    weighted = (design * weights[..., None]).mT
    damping = np.diag(DAMPING) * placed.shape[1]
    step = -np.linalg.solve(weighted @ design + damping, weighted @ distance[..., None])[..., 0]
    turn, growth = Rotation.from_rotvec(step[:, :3]).as_matrix(), np.exp(step[:, 3])
    return turn, growth, middle + step[:, 4:] - turn @ middle * growth[:, None]


def _misfit(placed: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(s,) how far each point set is off the sketch, faces the wrong way, and leaves the sketch's condyles bare."""
    distance, wanted = _lookup(placed)
    costs = np.minimum((distance / TOLERANCE) ** 2, MOST_COST) + FACING_COST * (1 - (normals * wanted).sum(-1))
    off = np.average(costs, 1, (placed[..., 2] < HEIGHT) + 1e-9)
    bare = np.array([cdist(points, _sketch()[1]).min(0) for points in placed])
    return off + np.minimum((bare / (BARE_TOLERANCES * TOLERANCE)) ** 2, MOST_COST).mean(1)


def _lookup(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The signed distance from the sketch and its outward direction, at points (..., 3)."""
    table, _ = _sketch()
    cell = np.rint((points - CORNER) / STEP).clip(0, np.subtract(GRID_SHAPE, 1))
    planes = table.take((cell @ GRID_STRIDES).astype(int), 0)
    return np.einsum("...i,...i", points, planes[..., :3]) + planes[..., 3], planes[..., :3]


@cache
def _sketch() -> tuple[np.ndarray, np.ndarray]:
    """For each node of a grid [x, y, z], the normal and offset of its nearest plane; and points on the condyles."""
    grid = np.moveaxis(np.indices(GRID_SHAPE), 0, -1) * STEP + CORNER
    x, y, z = np.moveaxis(grid, -1, 0)
    flare = np.exp((SHAFT_BASE - z) / FLARE_LENGTH)
    solid = (z > SHAFT_BASE) & (
        np.hypot(x / (SHAFT_RADIUS_X + FLARE_X * flare), (y + SHAFT_FORWARD) / (SHAFT_RADIUS_Y + FLARE_Y * flare)) < 1
    )
    for centre, radii in LUMPS:
        solid |= np.linalg.norm((np.stack([abs(x), y, z], -1) - centre) / radii, axis=-1) < 1
    distance = ndimage.distance_transform_edt(~solid, STEP) - ndimage.distance_transform_edt(solid, STEP)
    distance = ndimage.gaussian_filter(distance - np.sign(distance) * STEP / 2, GRID_BLUR)
    skin = grid[(abs(distance) < STEP / 2) & (z < SKIN_TOP)]
    normals = unit(np.stack(np.gradient(distance), -1))
    offsets = distance - (grid * normals).sum(-1)
    return np.c_[normals.reshape(-1, 3), offsets.ravel()], skin[:: len(skin) // SKIN_POINTS]
