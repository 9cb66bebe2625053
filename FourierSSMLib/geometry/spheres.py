"""Circles and spheres through points."""

import numpy as np


def fitted_sphere(points: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """The centre and radius of the least-squares circle or sphere through points (n, 2) or (n, 3)."""
    middle, roots = points.mean(0), np.ones(len(points)) if weights is None else np.sqrt(weights)
    arms = points - middle
    solution = np.linalg.lstsq(np.c_[2 * arms, np.ones(len(arms))] * roots[:, None], (arms**2).sum(1) * roots)[0]
    return middle + solution[:-1], float(np.sqrt(solution[-1] + solution[:-1] @ solution[:-1]))
