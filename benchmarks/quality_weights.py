"""Fit the weights that turn quality metrics into expected Dice. Only training tables are read.

Models of five subjects and of half of them segment the rest of their table: as it is, spoilt, and with the snake.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import least_squares

from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.search.quality.estimator import Estimator, Estimators, term_of

from .common import data_folder
from .datasets import EXPERIMENTS, Experiment
from .quality_runs import ANOTHER, NAMES, Run, Task, runs
from .spoiling import SPOILERS

MOST_CASES, MOST_SPOILT = 30, 6
OWN = ("unsure", "drift", "edge_doubt", "edge_gap", "unrecognised", "size", "outside", "contrast")
CANDIDATES = {
    "full": ("dissent", "gross_dissent", "missed", "excess", "dullness", *OWN),
    "unaided": OWN,
    "blind": ("blur", "incoherence", "oddness", "size", "outside"),
}
SHARES = {
    "full": {"plain": 1, "spoilt": 0.3, "snake": 0.1},
    "unaided": {"plain": 1, "spoilt": 0.3, "snake": 0.1},
    "blind": {"plain": 0.2, "spoilt": 0.3, "snake": 1},
}
"""How much each kind of run counts. Every data set counts alike."""
RIDGE = 0.004
"""On each weight times its term's spread: with six data sets, even weights carry over better than the best-fitting."""
USUAL_ERROR = 0.02
"""Of Dice. Larger errors count in proportion, not squared."""


def experiments() -> dict[str, list[Experiment]]:
    halves = {
        name: replace(EXPERIMENTS[name], name=f"{name}-half", subjects=slice(1, None, 2), options={"effort": 0.5})
        for name in NAMES
    }
    knees = replace(
        EXPERIMENTS["knee-mri-tibia"], name="knee-mri-3", test="", subjects=slice(3), options={"effort": 0.5}
    )
    return {name: [EXPERIMENTS[f"{name}-5"], halves[name]] for name in NAMES} | {"knee-mri": [knees]}


def held_out_runs(experiment: Experiment) -> dict[str, list[Run]]:
    seen = {case.subject for case in experiment.training}
    cases = [case for case in read_cases(data_folder() / experiment.train) if case.subject not in seen][:MOST_CASES]
    few = [cases[number * len(cases) // MOST_SPOILT] for number in range(MOST_SPOILT)]
    tasks = {
        "plain": list(map(Task, cases)),
        "spoilt": list(map(Task, few, [*list(SPOILERS)[1:], ANOTHER])),
        "snake": [Task(case, ("untouched", "inverted")[n % 2], "snake", clicked=n < 4) for n, case in enumerate(few)]
        + [Task(case, "untouched", "snake", True, True) for case in few if case.landmarks],
    }
    return {kind: list(filter(None, runs(experiment, f"training-{kind}", some))) for kind, some in tasks.items()}


@cache
def all_runs() -> dict[str, list[dict[str, list[Run]]]]:
    return {name: list(map(held_out_runs, some)) for name, some in experiments().items()}


def fitted(kind: str, without: str | None) -> Estimator:
    """Through the calibration that a model would apply, but none for `unaided`, whose models have no trials."""
    terms, groups = CANDIDATES[kind], []
    for name, models in all_runs().items():
        for sort, some in (pair for model in models for pair in model.items() if pair[1] and name != without):
            metrics = {metric: np.array([run.metrics[metric] for run in some]) for metric in some[0].metrics}
            dice, calibration = np.array([run.dice for run in some]), some[0].calibration
            calibration = replace(calibration, trials=None) if kind == "unaided" else calibration
            groups.append((calibration, metrics, dice, SHARES[kind][sort] / dice.size / len(models)))
    spreads = np.array([np.concatenate([term_of(group[1], term).ravel() for group in groups]).std() for term in terms])

    def estimator(values: np.ndarray) -> Estimator:
        return Estimator(values[0], dict(zip(terms, values[1:], strict=True)))

    def misses(values: np.ndarray) -> np.ndarray:
        parts = []
        for calibration, metrics, dice, share in groups:
            errors = (calibration.expected_dice(metrics, estimator(values)) - dice).ravel()
            parts.append(errors * np.sqrt(share / np.hypot(errors, USUAL_ERROR)))
        return np.concatenate([*parts, np.sqrt(RIDGE * len(all_runs())) * spreads * values[1:]])

    lowest = np.r_[-np.inf, np.zeros(len(terms))]
    values = least_squares(misses, np.full(len(lowest), 0.2), bounds=(lowest, np.inf), ftol=1e-4).x.round(2).tolist()
    return Estimator(values[0], {term: weight for term, weight in zip(terms, values[1:], strict=True) if weight})


@cache
def fitted_estimators(without: str | None = None) -> Estimators:
    """`without` names a data set to leave out."""
    return Estimators(**{kind: fitted(kind, without) for kind in CANDIDATES})


if __name__ == "__main__":
    print(fitted_estimators())
