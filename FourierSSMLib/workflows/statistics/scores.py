"""Where each case lies in the PCA model, and whether it is an outlier there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from ...anatomy.measures import rounded
from ...geometry.mesh import Mesh
from ...shapes.space import Observations, ShapeSpace
from ...shapes.template import Shape, Template

MOST_MODES = 50
LEADING_SHARE = 0.9
FARTHEST_SD = 3.5
RAREST = 0.001
RESIDUAL_RATIO = 2.0
POINT_VARIANCE_MM2, NOISE_SHARE = 1.0, 1e-4
"""A point's noise; but at most this share of the model's variance, or a tiny structure's scores would shrink."""


@dataclass(frozen=True)
class Scores:
    standard: np.ndarray
    """(n, m) in standard deviations of each mode."""
    distances: np.ndarray
    """(n,) Mahalanobis, over the leading modes."""
    residuals: np.ndarray
    """(n,) root mean square millimetres, along the normals, that the leading modes leave unexplained."""
    outliers: list[str]
    """Why each case is one; empty if it is not."""

    def row(self, case: int) -> dict[str, float | str]:
        return {
            "outlier": self.outliers[case],
            "mahalanobis_distance": round(self.distances[case], 3),
            "residual_mm": rounded(self.residuals[case]),
        } | {f"mode_{mode}_sd": round(score, 4) for mode, score in enumerate(self.standard[case], 1)}


def score_shapes(pca: ShapeSpace, template: Template, shapes: Sequence[Shape]) -> Scores:
    """Scores of aligned shapes, from their seen points alone."""
    space, normals = pca.truncate(MOST_MODES), Mesh(pca.mean, template.faces).normals
    # The last modes of a small training set are its members' own quirks, and no measure of what is usual.
    leading = min(
        int(np.sum(pca.variances.cumsum() < LEADING_SHARE * pca.variances.sum())) + 1, pca.rank // 2, MOST_MODES
    )
    coefficients, residuals, noise = [], [], min(POINT_VARIANCE_MM2, NOISE_SHARE * pca.variances.sum()) or 1.0
    for shape in shapes:
        seen = np.flatnonzero(shape.seen)
        fit = space.posterior(Observations.of_points(seen, shape.points[seen], noise)).coefficients
        gaps = np.einsum("pi,pi->p", shape.points - space.instance(fit * (np.arange(space.rank) < leading)), normals)
        coefficients.append(fit)
        residuals.append(np.sqrt(np.mean(gaps[shape.seen & ~template.cut_cap] ** 2)))
    standard = np.array(coefficients) / np.sqrt(space.variances)
    distances = np.linalg.norm(standard[:, :leading], axis=1)
    along_normals = pca.design(np.arange(len(normals)), normals, False)[~template.cut_cap, leading:]
    usual = max(np.sqrt(np.mean(along_normals**2 @ pca.variances[leading:])), np.median(residuals))
    outliers = [
        _why_outlier(scores[:leading], residual, usual) for scores, residual in zip(standard, residuals, strict=True)
    ]
    return Scores(standard, distances, np.array(residuals), outliers)


def _why_outlier(scores: np.ndarray, residual: float, usual_residual: float) -> str:
    reasons = [f"mode {mode} is at {score:+.1f} SD" for mode, score in enumerate(scores, 1) if abs(score) > FARTHEST_SD]
    if not reasons and len(scores) and scores @ scores > chdtri(len(scores), RAREST):
        reasons.append("an unusual combination of modes")
    if residual > RESIDUAL_RATIO * usual_residual:
        reasons.append(f"lies {residual:.1f} mm from the model's shapes, where {usual_residual:.1f} mm is usual")
    return "; ".join(reasons)
