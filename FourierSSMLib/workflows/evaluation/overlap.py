"""How closely a segmentation agrees with its reference."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...geometry.reference import Reference
from ...geometry.volume import Volume
from ...search.quality.truth import judged_voxels
from ...shapes.template import Shape, Template

SCORES = ("dice", "mean_mm", "p95_mm", "worst_mm")
MISSED = dict(zip(SCORES, (0.0, np.nan, np.nan, np.nan), strict=True))


def agreement(
    result: np.ndarray, reference: np.ndarray, grid: Volume, judged: np.ndarray | None = None
) -> dict[str, float]:
    """Dice, and distances in mm between the border voxels of two masks, looking only where `judged`.

    The mean pools both directions; the 95th percentile and the worst take the worse direction. The edge of the grid
    or of the judged region is no border. A score that does not exist is NaN.
    """
    judged = np.ones_like(result) if judged is None else judged
    result, reference = result & judged, reference & judged
    if not (result.any() or reference.any()):
        return dict.fromkeys(SCORES, np.nan)
    dice = float(2 * (result & reference).sum() / (result.sum() + reference.sum()))
    ours, theirs = (
        grid.to_world(np.argwhere(mask & ~ndimage.binary_erosion(mask | ~judged, mask=mask, border_value=1)))
        for mask in (result, reference)
    )
    if not (len(ours) and len(theirs)):
        return MISSED | {"dice": dice}
    gaps = KDTree(theirs).query(ours)[0], KDTree(ours).query(theirs)[0]
    p95, worst = np.max([np.percentile(gap, (95, 100)) for gap in gaps], 0).tolist()
    return dict(zip(SCORES, (dice, float(np.concatenate(gaps).mean()), p95, worst), strict=True))


def structure_scores(labels: Volume, reference: Reference, template: Template, shape: Shape) -> list[dict[str, float]]:
    """Each structure's `agreement`, on the grid of a result whose `labels` hold the structures' values."""
    found = np.argwhere(labels.voxels)
    labels = labels.cropped(labels.window(np.vstack([reference.labels.corners, labels.to_world(found)]), 3))
    truth = reference.labels.resampled(labels).voxels if reference.surface is None else reference.surface.inside(labels)
    scores = []
    for index, structure in enumerate(template.structures):
        mask = truth == index + 1
        judged = judged_voxels(labels, mask, template, shape.points, shape.pose, index)
        scores.append(agreement(labels.voxels == structure.value, mask, labels, judged))
    return scores
