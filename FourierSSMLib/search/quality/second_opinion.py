"""A result set against the region classifier, which never saw its surfaces."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.mesh import Mesh, radius_of
from ...geometry.volume import dice
from ..learned.region import RegionClassifier, box_round
from ..learned.search import Finding
from ..protocol import Problem

PROBES = 4000
"""Places at which a structure is compared with the second opinion. More did not rank results any better."""
EVEN_STEPS = 1.22074408460576 ** -np.arange(1, 4)
"""Multiples of these, less their whole parts, fill a cube more evenly than random points (Roberts's R3 sequence)."""
ANCHORS = 80
"""So many points of a shell gather the disputed volume near them."""
SPREAD = 0.25
"""In radii of the structure: how far along the surface a dispute casts doubt."""


@dataclass(frozen=True)
class SecondOpinion:
    metrics: dict[str, np.ndarray]
    """`dissent`, `missed` and `excess`."""
    disputed: np.ndarray
    """(p,) millimetres: the thickness of the layer at each point that the disputed volume would make."""

    @classmethod
    def of(cls, classifier: RegionClassifier, problem: Problem, found: Finding) -> "SecondOpinion":
        pyramid, point_features, rows = problem.attempt.pyramid, problem.point_features, []
        template, disputed = point_features.template, np.zeros(len(found.points))
        areas = Mesh(found.points, template.faces).point_areas
        for structure in range(len(template.structures)):
            own = template.members(structure)
            low, high = box_round(np.r_[found.points[own], point_features.mean[own]])
            probes = low + (high - low) * (np.outer(np.arange(PROBES), EVEN_STEPS) % 1)
            shown = pyramid.scan.contains(found.pose.to_world(probes))
            probes = probes[shown & template.short_of_cut_caps(found.points, structure, probes[:, 2])]
            probabilities = classifier.probabilities(pyramid, point_features, found.pose, probes)
            labels = found.labels.sample(found.pose.to_world(probes), 0)
            ours, theirs = labels == structure + 1, probabilities[:, structure + 1]
            shares = (theirs - ours) ** 2 / (theirs.sum() + ours.sum() + 1e-9)
            rows.append([1 - dice(ours, theirs > 0.5), shares[~ours].sum(), shares[ours].sum()])
            within = template.membership[structure]
            volumes = (probabilities @ within - within[labels]) ** 2 * np.prod(high - low) / PROBES
            disputed[own] = _thickness(found.points[own], areas[own], probes, volumes)
        return cls(dict(zip(("dissent", "missed", "excess"), np.transpose(rows), strict=True)), disputed)


def _thickness(points: np.ndarray, areas: np.ndarray, probes: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    anchors = np.random.default_rng(0).permutation(points)[:ANCHORS]
    volume, area = (
        np.bincount(cdist(places, anchors, "sqeuclidean").argmin(1), amounts, len(anchors))
        for places, amounts in ((probes, volumes), (points, areas))
    )
    nearness = np.exp(-cdist(points, anchors, "sqeuclidean") / (2 * (SPREAD * radius_of(points)) ** 2))
    return nearness @ volume / (nearness @ area + 1e-12)
