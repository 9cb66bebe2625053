"""Results set beside their true labels, kept so that they can be assessed again with other weights."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from FourierSSMLib import InputError, Model
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.parallel import in_threads
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.geometry.mesh import unit
from FourierSSMLib.model.model import load
from FourierSSMLib.search.quality.assessing import assess
from FourierSSMLib.search.quality.calibration import Calibration
from FourierSSMLib.search.quality.estimator import Estimators
from FourierSSMLib.search.quality.metrics import Metrics
from FourierSSMLib.search.quality.review import Review
from FourierSSMLib.search.quality.truth import surface_errors, true_dice

from .common import data_folder
from .datasets import EXPERIMENTS, Experiment, model_folder
from .spoiling import SPOILERS

NAMES = ("heart", "hippocampus", "abdomen", "head-neck", "left-atrium")
ASTRAY_RADII = 0.8
ANOTHER = "another anatomy"


@dataclass(frozen=True)
class Run:
    """One result."""

    dice: np.ndarray
    calibration: Calibration
    metrics: Metrics
    learned_fit: bool
    other_doubts: bool
    """Whether its side or its measures were questioned."""
    ratios: list[np.ndarray]
    """For each structure, its points' errors over the search's own standard deviations."""

    def assessed(self, estimators: Estimators) -> tuple[Review, np.ndarray]:
        names = [str(number) for number in range(len(self.dice))]
        return assess(self.metrics, self.calibration, names, self.learned_fit, estimators)


@dataclass(frozen=True)
class Task:
    case: Case
    spoiler: str = "untouched"
    search: str | None = None
    clicked: bool = False
    astray: bool = False
    """Whether the clicks are all moved off the anatomy."""


def runs(experiment: Experiment, title: str, tasks: Sequence[Task]) -> list[Run | None]:
    """None for a scan that was refused. They are kept beside the models."""
    file = model_folder() / f"{experiment.name}-{title}.pickle"
    if not file.exists():
        models = experiment.models() if experiment.train == experiment.test else None
        shared = None if models else load(experiment.model_file())
        found = in_threads(
            lambda pair: _run(experiment, shared or models[pair[1].case.id], *pair), list(enumerate(tasks))
        )
        file.write_bytes(pickle.dumps(found))
    return pickle.loads(file.read_bytes())


def _run(experiment: Experiment, model: Model, number: int, task: Task) -> Run | None:
    random, scan = np.random.default_rng(number), read_scan(task.case.images[0])
    truth = read_scan(task.case.segmentation)
    indexed = np.select(
        [truth.voxels == value for value in experiment.values.values()], range(1, len(experiment.values) + 1)
    )
    truth = truth.with_voxels(indexed.astype(np.uint8))
    if task.spoiler == ANOTHER:
        other = random.choice([name for name in ("heart", "hippocampus", "knee-mri") if name not in experiment.train])
        scan = read_scan(random.choice(read_cases(data_folder() / EXPERIMENTS[other].train)).images[0])
    else:
        scan, truth = SPOILERS[task.spoiler](scan, truth, random)
    clicks = read_landmarks(task.case.landmarks) if task.clicked and task.case.landmarks else None
    if clicks and task.astray:
        move = (
            ASTRAY_RADII * model.radius * unit(random.normal(size=3) * (np.arange(3) != scan.thick_axis)) / scan.spacing
        )
        clicks = {
            name: scan.to_world((scan.to_index(place) + move).clip(0, np.subtract(scan.voxels.shape, 1)))
            for name, place in clicks.items()
        }
    try:
        result = model.segment(scan, clicks, search=task.search)
    except InputError:
        return None
    metrics, fit = dict(result.assessment.metrics), (model.template, result.shape.points, result.shape.pose)
    review, scales = assess(metrics, model.calibration, list(experiment.values), task.search is None)
    dice, ratios = np.zeros(len(scales)), []
    if task.spoiler != ANOTHER:
        dice = true_dice(*fit, result.indexed.resampled(truth), truth)
    if task.spoiler == "untouched":
        pairs = zip(surface_errors(*fit, scan, truth), scales, strict=True)
        ratios = [errors / result.uncertainty[index] * scale for (index, errors), scale in pairs]
    return Run(
        dice,
        model.calibration,
        metrics,
        task.search is None,
        len(result.review.reasons) > len(review.reasons) or bool(result.absent),
        ratios,
    )
