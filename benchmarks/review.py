"""Are the bad results flagged, and the good ones left alone? Each test scan is run as it is and spoilt in six ways."""

import argparse
from functools import partial

import numpy as np

from FourierSSMLib import InputError, Model
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.parallel import in_threads
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.workflows.evaluation.overlap import agreement

from .datasets import EXPERIMENTS, Experiment
from .spoiling import SPOILERS

NAMES = ("heart", "hippocampus", "knee-mri")
ANOTHER = "another anatomy"
BAD_DICE = 0.75


def trial(experiment: Experiment, strangers: list[Case], job: tuple[int, Case, Model, str]) -> tuple[float, bool]:
    """The mean Dice, and whether the result was flagged or refused. No landmarks are given."""
    number, case, model, spoiler = job
    random = np.random.default_rng(number)
    scan, truth = read_scan(case.images[0]), read_scan(case.segmentation)
    if spoiler == ANOTHER:
        scan = read_scan(strangers[random.integers(len(strangers))].images[0])
    else:
        scan, truth = SPOILERS[spoiler](scan, truth, random)
    try:
        result = model.segment(scan)
    except InputError:
        return 0, True
    found = result.indexed.resampled(truth).voxels
    pairs = enumerate(experiment.values.values(), 1)
    scores = [agreement(found == index, truth.voxels == value, truth)["dice"] for index, value in pairs]
    return 0 if spoiler == ANOTHER else float(np.mean(scores)), result.review.status != "ok"


def tally(title: str, outcomes: list[tuple[float, bool]]) -> None:
    dice, flagged = np.array(outcomes).T
    bad = dice < BAD_DICE
    counts = (f"{flagged[group].sum():3.0f} of {group.sum():3}" for group in (bad, ~bad))
    print(f"{title:32} Dice {dice.mean():.3f}; flagged: {next(counts)} bad, {next(counts)} others", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="use only every nth heart and hippocampus")
    every, outcomes = parser.parse_args().every, []
    for name in NAMES:
        experiment, models = EXPERIMENTS[name], EXPERIMENTS[name].models()
        cases = experiment.cases[:: 1 if name == "knee-mri" else every]
        strangers = [case for other in NAMES if other != name for case in EXPERIMENTS[other].cases[:7]]
        for spoiler in (*SPOILERS, ANOTHER):
            jobs = [(number, case, models[case.id], spoiler) for number, case in enumerate(cases)]
            found = in_threads(partial(trial, experiment, strangers), jobs)
            tally(f"{name}, {spoiler}", found)
            outcomes += found
    tally("all", outcomes)


if __name__ == "__main__":
    main()
