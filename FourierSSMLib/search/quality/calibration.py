"""Learning what good results look like, and how far off they really are, from the training scans alone."""

import numpy as np

from ...core.parallel import in_threads
from ...geometry.distance import SurfaceFinder
from ..learned.search import LearnedSearch
from ..learned.training import Trainer
from ..placing import Start
from ..protocol import Problem
from .metrics import QualityMetrics
from .usual import Calibration

TRIALS = 12


def calibrate(search: LearnedSearch, trainer: Trainer, random: np.random.Generator) -> Calibration:
    point_features, space, template = trainer.point_features, trainer.space, trainer.point_features.template

    def trial(number: int) -> tuple[QualityMetrics, np.ndarray]:
        example = trainer.examples[number]
        truth, clicks = example.shape, trainer.cases[number].landmarks if number % 2 else None
        [attempt] = search.attempts(example.scan, clicks, [Start(truth.pose)], point_features, space)
        pyramid, fit = attempt.pyramid, search.fit(Problem((example.scan,), point_features, space, attempt, True))
        found = search.finish(
            example.scan, pyramid, search.locator.picture(example.scan), fit, point_features, space, True
        )
        points, errors = truth.pose.to_frame(found.pose.to_world(found.points)), np.zeros(len(found.points))
        for structure in range(len(template.structures)):
            own = template.members(structure)
            errors[own] = SurfaceFinder(template.surface(truth.points, structure)).distance(points[own])
        return found.metrics, (errors / found.deviation)[truth.seen]

    chosen = random.permutation(len(trainer.cases))[:TRIALS].tolist()
    metrics, ratios = zip(*in_threads(trial, chosen, "Calibrating", trainer.progress), strict=True)
    # Two standard deviations should cover 95 % of the errors.
    return Calibration.of(metrics, float(np.quantile(np.concatenate(ratios), 0.95)) / 2)
