"""What a scan does not cover is missing data: the cases that do show it say what it probably looks like."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import spsolve

from .space import Observations, ShapeSpace
from .template import Shape, Template

FAINT = 1e-4
"""The weight of a guess beside that of a measurement."""
INDEPENDENT_POINTS = 60
"""Neighbouring points say much the same, so a shape counts as this many observed ones."""
UNEXPLAINED_SHARE = 0.3
"""Of a case's variance, what the other cases cannot be expected to explain."""
GUESS_POINTS = 500
"""A shape is thinned to about this many points for the posterior, for speed."""


def fill_unseen(template: Template, shapes: Sequence[Shape]) -> list[Shape]:
    """Aligned shapes with their unseen points replaced by the posterior mean, joined smoothly to the seen ones.

    Where no case saw anything, the continuations that the shapes came with are followed.
    """
    seen = np.array([shape.seen for shape in shapes])
    lacking = np.flatnonzero((seen.any(0) & ~seen).any(1)).tolist()
    if not lacking:
        return list(shapes)
    points = np.array([shape.points for shape in shapes], float)
    mean, membrane = _mean_of_seen(template, points, seen), _membrane(template)
    for case in lacking:
        points[case] = _joined(membrane, shapes[case], mean)
    # The cases' deviations stand in for modes: they give the same posterior as a PCA, and one is easily left out.
    deviations = np.ascontiguousarray(np.moveaxis(points - mean, 0, -1))
    noise = UNEXPLAINED_SHARE * np.mean(np.square(points - mean)[seen]) + FAINT
    filled = list(shapes)
    for case in lacking:
        others = ShapeSpace(mean, deviations, np.where(np.arange(len(shapes)) == case, FAINT**3, 1 / len(shapes)))
        filled[case] = replace(
            shapes[case], points=_joined(membrane, shapes[case], _guess(others, shapes[case], noise))
        )
    return filled


def _guess(space: ShapeSpace, shape: Shape, noise: float) -> np.ndarray:
    index = np.flatnonzero(shape.seen)[:: max(1, len(shape.seen) // GUESS_POINTS)]
    variance = noise * max(1, len(index) / INDEPENDENT_POINTS)
    return space.posterior(Observations.of_points(index, shape.points[index], variance)).points


def _membrane(template: Template) -> sparse.csr_array:
    return sparse.csr_array(laplacian(template.neighbours) + FAINT * sparse.eye_array(len(template.owner)))


def _joined(membrane: sparse.csr_array, shape: Shape, guess: np.ndarray) -> np.ndarray:
    """The seen points, and elsewhere the guess, bent as little as possible to meet them."""
    points, unseen = shape.points.astype(float), ~shape.seen
    rows = membrane[unseen]
    pull = rows[:, shape.seen] @ (points - guess)[shape.seen]
    points[unseen] = guess[unseen] - spsolve(rows[:, unseen].tocsc(), pull)
    return points


def _mean_of_seen(template: Template, points: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The mean shape. Averaging edges rather than points leaves no step where one case's scan ends."""
    start, end = sparse.triu(template.neighbours).nonzero()
    identity = sparse.eye_array(seen.shape[1], format="csr")
    difference = identity[end] - identity[start]
    edge_weights, point_weights = np.where(seen[:, start] & seen[:, end], 1, FAINT), FAINT * (seen + FAINT**2)
    edges = sum(weights[:, None] * (difference @ case) for weights, case in zip(edge_weights, points, strict=True))
    system = difference.T @ (difference * edge_weights.sum(0)[:, None]) + sparse.diags_array(point_weights.sum(0))
    return spsolve(system.tocsc(), difference.T @ edges + np.einsum("np,npi->pi", point_weights, points))
