"""Quality metrics: what can be said about each structure of a result without knowing the answer.

Each is an array with a value per structure, and grows with the cause for doubt.

| Name | Is |
|---|---|
| dissent | 1 - Dice with the second opinion |
| missed, excess | What the second opinion is sure the labels lack, and what it is sure they should not hold |
| unsure | 1 - the Dice that the labels would score if the voxel pass's own probabilities were true |
| drift | 1 - Dice with the coarse fit, which stays in the shape space |
| edge_doubt, edge_gap | The finest stage's standard deviation, and how far it would still move, as lost Dice |
| unrecognised | 1 - the locator's score as a share of its usual one |
| dullness | 1 - the edges' sharpness as a share of the usual |
| blur, incoherence | The reciprocals of the edges' sharpness and coherence, which need no training scan |
| size | The volume's distance from the mean shape's, in standard deviations |
| oddness | The shape's distance from the mean one, as a share of its radius |
| outside | The share of the surface that the scan lacks, beyond what the training scans lack |
| contrast | 1 - the correlation with the likest training contrast |
| glare | The brightest spots against the training scans' worst |
"""

import numpy as np
from scipy.spatial import KDTree

from ...geometry.distance import edge_points
from ...geometry.mesh import Mesh, radius_of
from ...geometry.volume import Volume, dice
from ...shapes.space import ShapeSpace
from ...shapes.template import Template
from ..learned.search import Finding, LearnedSearch
from ..protocol import Problem
from .second_opinion import SecondOpinion
from .usual import Look, UsualLook

Metrics = dict[str, np.ndarray]

LEAST_SIZE_SPREAD = 0.15
"""Of the log of a volume, added to the model's own: a few training cases understate how people vary."""
FAINTEST = 0.1
"""Added to a sharpness or coherence before dividing by it."""


def quality_metrics(
    learned: LearnedSearch, usual: UsualLook, problem: Problem, space: ShapeSpace, found: Finding, recognition: float
) -> tuple[Metrics, np.ndarray]:
    """The metrics, and (p,) each point's standard deviation in millimetres before calibration.

    `space` is the model's whole one, and `recognition` is `Detector.recognition` at the result.
    """
    template = problem.point_features.template
    look = Look.of(problem.attempt.pyramid, template, found.points, found.pose, learned.viewpoint.resolution)
    of_the_scan = {
        "unrecognised": 1 - recognition,
        "contrast": 1 - (usual.contrasts @ look.profile).max(),
        "glare": look.glare / max(usual.glare, 1e-6),
    }
    metrics = {name: np.full(len(template.structures), value) for name, value in of_the_scan.items()}
    metrics |= {
        "blur": 1 / (look.sharpness + FAINTEST),
        "incoherence": 1 / (look.coherence + FAINTEST),
        "outside": (look.outside - usual.outside).clip(0),
    }
    if usual.sharpness is not None:
        metrics["dullness"] = 1 - (look.sharpness + FAINTEST) / (usual.sharpness + FAINTEST)
    grid = found.probabilities[0]
    labels = found.labels.cropped(found.labels.window(grid.corners, 0)).resampled(grid)
    metrics |= _own_doubts(problem, found, labels) | _shape_doubts(template, space, found)
    deviation = np.hypot(found.deviation, _off_labels(template, found, labels))
    if learned.second_opinion:
        opinion = SecondOpinion.of(learned.second_opinion, problem, found)
        metrics, deviation = metrics | opinion.metrics, np.hypot(deviation, opinion.disputed)
    return {name: values.astype(float) for name, values in metrics.items()}, deviation


def _off_labels(template: Template, found: Finding, labels: Volume) -> np.ndarray:
    """(p,) millimetres from each searched point to its labels' edge, beyond what the voxels' size explains."""
    gaps, index = np.zeros(len(found.points)), found.observed.index
    for structure in range(len(template.structures)):
        own = index[template.owner[index] == structure]
        # The margin of background closes a shell that reaches the grid's edge.
        edge = edge_points(Volume(np.pad(template.filled(labels.voxels, structure), 1), labels.affine))
        if len(edge):
            tree = KDTree(edge - labels.affine[:3, :3].sum(1), balanced_tree=False, compact_nodes=False)
            gaps[own] = tree.query(found.pose.to_world(found.points[own]))[0]
    return (gaps - np.median(labels.spacing) / 2).clip(0)


def _own_doubts(problem: Problem, found: Finding, labels: Volume) -> Metrics:
    """`labels` lie on the grid of the probabilities."""
    template, coarse = problem.point_features.template, problem.attempt.fit
    painted = template.labels(coarse.pose.to_world(coarse.points), labels).voxels
    observed, areas = found.observed, Mesh(found.points, template.faces).point_areas
    errors = np.array([np.sqrt(observed.variance), abs(observed.gaps(found.points))]) * areas[observed.index]
    rows = []
    for structure in range(len(template.structures)):
        mask = labels.voxels == structure + 1
        swept = errors[:, np.isin(observed.index, template.members(structure, with_cavities=True))].sum(1)
        lost = np.minimum(swept / (2 * max(mask.sum(), 1) * labels.voxel_volume), 1)
        agreements = dice(mask, found.probabilities[structure + 1].voxels), dice(mask, painted == structure + 1)
        rows.append([*(1 - np.array(agreements)), *lost])
    return dict(zip(("unsure", "drift", "edge_doubt", "edge_gap"), np.transpose(rows), strict=True))


def _shape_doubts(template: Template, space: ShapeSpace, found: Finding) -> Metrics:
    rows = []
    for structure in range(len(template.structures)):
        own = template.members(structure)
        mean, ours = (template.surface(points, structure) for points in (space.mean, found.points))
        growths = mean.point_areas @ space.design(own, mean.normals, False) / mean.volume
        spread = np.sqrt(growths**2 @ space.variances + LEAST_SIZE_SPREAD**2)
        size = abs(np.log(np.clip(ours.volume / mean.volume, 1e-3, None))) / spread
        rows.append([size, radius_of(ours.points - mean.points) / radius_of(mean.points)])
    return dict(zip(("size", "oddness"), np.transpose(rows), strict=True))
