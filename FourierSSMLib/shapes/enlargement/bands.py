"""Lötjönen's Fourier technique: every frequency band of a deviation becomes an example of its own."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import eigsh

from ..template import Template, directed_edges
from .base import Examples

BANDS = 18
WAVES_PER_BAND = {2: 2, 3: 6}
"""By dimension. On a contour, a band is the sine and cosine of one harmonic."""
MOST_EXAMPLES = 150
"""Of a larger training set, only this many leading deviations are split, to bound the memory."""


def fourier_bands(examples: Examples, random: np.random.Generator) -> np.ndarray:
    """The real deviations and their bands. The first band is each shell's shift; the last is all that remains.

    The waves are the eigenvectors of each shell's graph Laplacian, which on a closed contour are the Fourier basis.
    """
    deviations, width = examples.leading_deviations(MOST_EXAMPLES), WAVES_PER_BAND[examples.mean.shape[1]]
    bands = np.zeros((BANDS, *deviations.shape), np.float32)
    graph = _graph(examples.template)
    count, shells = connected_components(graph)
    for shell in range(count):
        members = np.flatnonzero(shells == shell)
        waves = _waves(graph[members][:, members], 1 + width * (BANDS - 2), random)
        for band, part in zip(bands, np.split(waves, 1 + width * np.arange(BANDS - 2), axis=1), strict=False):
            band[:, members] = part @ (part.T @ deviations[:, members])
    bands[-1] = deviations - bands.sum(0)
    return np.concatenate([examples.deviations, *bands]) / 2**0.5


def _graph(template: Template) -> sparse.csr_array:
    """The mesh's edges, or for contours in a plane the steps along them."""
    if len(template.faces):
        return template.neighbours
    steps = directed_edges(template.contours, len(template.owner))
    return steps + steps.T


def _waves(graph: sparse.csr_array, count: int, random: np.random.Generator) -> np.ndarray:
    """(p, at most count), the smoothest first."""
    matrix, size = sparse.csc_array(laplacian(graph)), graph.shape[0]
    if size < 8 * count:
        return np.linalg.eigh(matrix.toarray())[1][:, :count]
    frequencies, waves = eigsh(matrix, count, sigma=-1e-3, v0=random.standard_normal(size))
    return waves[:, frequencies.argsort()]
