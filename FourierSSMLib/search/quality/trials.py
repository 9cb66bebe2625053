"""Trials of understudies: quicker copies of the search, each tried on training subjects that it never saw.

A trial is what a user's run is: no clicks, no true pose, and no side unless both are in view.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.crew import in_crew
from ...core.errors import InputError
from ...core.progress import Progress, titled
from ..learned.examples import Example
from ..learned.search import LearnedSearch
from ..learned.training import Trainer
from ..locating import Detector
from ..protocol import Problem
from .metrics import Metrics, quality_metrics
from .truth import surface_errors, true_dice
from .usual import UsualLook

FOLDS = 3
ENOUGH_TRIALS, MOST_TRIALS = 12, 24
"""No further understudy is trained once there are enough trials, and none is tried on more than the most."""
UNDERSTUDY_EFFORT = 0.3
"""Of the search's own training, for all the understudies together."""
QUANTILES = (np.arange(40) + 0.5) / 40
"""At which each trial's errors are kept."""


@dataclass(frozen=True)
class Trials:
    """One row per trial and one column per structure. They name no case, and hold nothing of its shape or scan."""

    dice: np.ndarray
    metrics: dict[str, np.ndarray]
    error_ratios: np.ndarray
    """(t, s, q): quantiles of the surface's error over the search's own standard deviation."""


@dataclass(frozen=True)
class Rehearsal:
    trials: Trials
    understudy: LearnedSearch
    """The last one. Its trials are over, so it may go on to learn from everyone."""
    share: float
    """Of the whole training, that it has had."""


def held_out_folds(subjects: Sequence[str], random: np.random.Generator) -> list[set[str]]:
    """The subjects that each understudy is tried on, given each scan's. None if there is only one."""
    names = random.permutation(sorted(set(subjects))).tolist()
    most = max(1, MOST_TRIALS * len(names) // len(subjects))
    folds: list[set[str]] = []
    for fold in range(min(FOLDS, len(names)) if len(names) > 1 else 0):
        if sum(subject in held for subject in subjects for held in folds) < ENOUGH_TRIALS:
            folds.append(set(names[fold::FOLDS][:most]))
    return folds


def run_trials(
    trainer_for: Callable[[float, set[str]], Trainer],
    labelled: Sequence[Example],
    sided: bool,
    turn_bar: float,
    random: np.random.Generator,
    progress: Progress,
) -> Rehearsal | None:
    """Only the truly `labelled` examples are judged. `trainer_for` takes a share of effort and whom to leave out."""
    judged = [example for example in labelled if not example.unlabelled]
    folds = held_out_folds([example.subject for example in judged], random)
    if not folds:
        return None
    rows, share = [], UNDERSTUDY_EFFORT / len(folds)
    for number, held in enumerate(folds, 1):
        step = f"Checking on unseen cases ({number}/{len(folds)})"
        understudy = trainer_for(share, held)
        learned = understudy.train(random, titled(progress, step))
        usual = UsualLook.of(understudy.examples, understudy.point_features.template, understudy.viewpoint.resolution)
        unseen = [example for example in judged if example.subject in held][:MOST_TRIALS]
        trials = [partial(_trial, understudy, learned, usual, sided, turn_bar, example) for example in unseen]
        rows += in_crew(trials, step, progress)
    dice, metrics, ratios = zip(*rows, strict=True)
    by_name = {name: np.array([one[name] for one in metrics]) for name in metrics[0]}
    return Rehearsal(Trials(np.array(dice), by_name, np.array(ratios)), learned, share)


def _trial(
    understudy: Trainer, learned: LearnedSearch, usual: UsualLook, sided: bool, turn_bar: float, example: Example
) -> tuple[np.ndarray, Metrics, np.ndarray]:
    scan, point_features, space = example.scan.ordered_like(), understudy.point_features, understudy.space
    template = point_features.template
    detector = Detector(learned.locator, scan, template, sided, turn_bar)
    try:
        starts = detector.starts(None, "")
    except InputError:
        starts = detector.starts(example.shape.pose.side, "")
    attempt = min(learned.attempts(scan, None, starts, point_features, space), key=lambda attempt: attempt.cost)
    problem = Problem((scan,), point_features, space, attempt, final_pass=True)
    found = learned.finish(problem, learned.fit(problem), space, decide=True)
    metrics, deviation = quality_metrics(learned, usual, problem, space, found, detector.recognition(found.pose))
    ratios = [
        np.quantile(errors / deviation[index], QUANTILES) if len(index) else np.zeros(len(QUANTILES))
        for index, errors in surface_errors(template, found.points, found.pose, scan, example.labels)
    ]
    return (
        true_dice(template, found.points, found.pose, found.labels, example.labels),
        metrics,
        np.array(ratios, np.float32),
    )
