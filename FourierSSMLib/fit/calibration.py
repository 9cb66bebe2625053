"""Learning what good results look like, and how far off they really are, from the training scans alone."""

import numpy as np

from ..appearance.locator import overview
from ..geometry.distance import SurfaceFinder
from ..parallel import in_threads
from .placing import Start
from .review import Calibration
from .search import LearnedSearch
from .signs import Signs
from .training import Trainer

TRIALS = 12


def calibrate(search: LearnedSearch, trainer: Trainer, random: np.random.Generator) -> Calibration:
    places, space, template = trainer.places, trainer.space, trainer.places.template

    def trial(number: int) -> tuple[Signs, np.ndarray]:
        example = trainer.examples[number]
        truth, clicks = example.shape, trainer.cases[number].landmarks if number % 2 else None
        [attempt] = search.attempts(example.scan, clicks, [Start(truth.pose)], places, space)
        view, fit = attempt.view, search.refined(attempt.view, attempt.fit, places, space, free=True)
        found = search.finish(example.scan, view, overview(example.scan, search.locator.cell), fit, places, space, True)
        points, errors = truth.pose.to_frame(found.pose.to_world(found.points)), np.zeros(len(found.points))
        for structure in range(len(template.structures)):
            own = template.members(structure)
            errors[own] = SurfaceFinder(template.surface(truth.points, structure)).distance(points[own])
        return found.signs, (errors / found.deviation)[truth.seen]

    chosen = random.permutation(len(trainer.cases))[:TRIALS].tolist()
    signs, ratios = zip(*in_threads(trial, chosen, "Calibrating", trainer.progress), strict=True)
    # Two standard deviations should cover 95 % of the errors.
    return Calibration.of(signs, float(np.quantile(np.concatenate(ratios), 0.95)) / 2)
