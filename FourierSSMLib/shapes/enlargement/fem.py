"""PCA and finite elements: Cootes and Taylor's modes of vibration, Lötjönen's eq. 6 and 7."""

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.mesh import unit
from .base import Examples, spread_out

ALPHA = 0.5
"""The paper gives the stiffness no unit. Here the vibrations' variance is this share of the real variance."""
NODES = 250


def vibrations(examples: Examples, random: np.random.Generator) -> np.ndarray:
    """The real deviations, and the mean shape's modes of vibration, each with a variance of 1 / its stiffness."""
    points, dimensions = examples.mean, examples.mean.shape[1]
    nodes = points[spread_out(points, NODES)]
    stiffness, modes = np.linalg.eigh(_stiffness(nodes, examples.radius / 4))
    elastic = stiffness > 1e-9 * stiffness[-1]
    at_nodes = (modes[:, elastic] / np.sqrt(stiffness[elastic])).T.reshape(-1, len(nodes), dimensions)
    fields = _interpolated(nodes, at_nodes, points)
    fields *= np.sqrt(ALPHA) * np.linalg.norm(examples.deviations) / np.linalg.norm(fields)
    return np.concatenate([examples.deviations, fields], dtype=np.float32)


def _stiffness(nodes: np.ndarray, reach: float) -> np.ndarray:
    """Of springs between the nodes that weaken beyond `reach` mm; the faint long ones brace the shell like a solid."""
    along = unit(nodes[:, None] - nodes)
    strength = 1 / (1 + (cdist(nodes, nodes) / reach) ** 4)
    blocks = -np.einsum("ab,abi,abj->abij", strength, along, along)
    blocks[np.diag_indices(len(nodes))] = -blocks.sum(1)
    return blocks.transpose(0, 2, 1, 3).reshape(nodes.size, nodes.size)


def _interpolated(nodes: np.ndarray, fields: np.ndarray, points: np.ndarray) -> np.ndarray:
    from scipy.interpolate import RBFInterpolator

    return RBFInterpolator(nodes, fields.swapaxes(0, 1), kernel="linear", smoothing=1e-6)(points).swapaxes(0, 1)
