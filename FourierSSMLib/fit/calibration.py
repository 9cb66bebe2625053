"""Learning what good and bad results look like, from the training scans alone."""

import numpy as np

from ..appearance.locator import overview
from ..parallel import in_threads
from .placing import Start
from .review import Calibration
from .search import LearnedSearch
from .signs import Signs
from .training import Trainer

TRIALS = 10


def calibrate(search: LearnedSearch, trainer: Trainer, random: np.random.Generator) -> Calibration:
    def signs(number: int) -> Signs:
        example, places, space = trainer.examples[number], trainer.places, trainer.space
        view, picture = example.views[0], overview(example.scan, search.locator.cell)
        fit = search.refined(view, search.best_start(view, [Start(example.shape.pose)], places, space)[1], places, space, True)
        return search.finish(example.scan, view, picture, fit, places, space, True).signs

    chosen = random.permutation(len(trainer.cases))[:TRIALS].tolist()
    return Calibration.of(in_threads(signs, chosen, "Calibrating", trainer.progress))
