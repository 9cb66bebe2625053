"""Does `ok` mean right? Test tables, with no clicks, judged by weights that were fitted without their data set."""

import argparse
from collections.abc import Sequence

import numpy as np
from scipy.stats import spearmanr

from FourierSSMLib.search.quality.estimator import Estimators

from .datasets import EXPERIMENTS
from .quality_runs import ANOTHER, NAMES, Run, Task, runs
from .quality_weights import all_runs, fitted_estimators
from .spoiling import SPOILERS

POOR_BY = 0.15
"""A result is poor if some structure's Dice is this far under that structure's median for the table."""
BAD_DICE = 0.75
"""A spoilt scan's result is bad if its mean Dice is under this."""
SPOILT_CASES = 7


def is_flagged(run: Run | None, estimators: Estimators) -> bool:
    return run is None or run.other_doubts or run.assessed(estimators)[0].status != "ok"


def figures(some: Sequence[Run], estimators: Estimators) -> dict[str, float]:
    dice, (reviews, scales) = (
        np.array([run.dice for run in some]),
        zip(*(run.assessed(estimators) for run in some), strict=True),
    )
    expected = np.array([list(review.expected_dice.values()) for review in reviews])
    poor, flagged = (
        (dice < np.median(dice, 0) - POOR_BY).any(1),
        np.array([is_flagged(run, estimators) for run in some]),
    )
    covered = [
        np.mean(ratios <= 2 * scale)
        for run, own in zip(some, scales, strict=True)
        for ratios, scale in zip(run.ratios, own, strict=True)
        if len(ratios)
    ]
    return {
        "results": len(some),
        "dice": dice.mean(),
        "promised": some[0].calibration.mean_dice.mean(),
        "poor": poor.sum(),
        "poor_flagged": flagged[poor].sum(),
        "others": (~poor).sum(),
        "others_flagged": flagged[~poor].sum(),
        "error": abs(expected - dice).mean(),
        "bias": (expected - dice).mean(),
        "spearman": np.mean([spearmanr(*pair)[0] for pair in zip(expected.T, dice.T, strict=True)]),
        "covered": np.mean(covered),
    }


def report(tables: dict[str, dict[str, float]]) -> None:
    columns = {column: np.array([row[column] for row in tables.values()]) for column in next(iter(tables.values()))}
    counts = ("results", "poor", "poor_flagged", "others", "others_flagged")
    totals = {
        title: {
            name: values.sum() if name in counts else np.average(values, weights=weights)
            for name, values in columns.items()
        }
        for title, weights in (("all results", columns["results"]), ("mean of tables", None))
    }
    print(" " * 18, *(f"{column:>9}" for column in columns))
    for title, row in (tables | totals).items():
        print(
            f"{title:18}",
            *(f"{value:{max(9, len(name))}.{0 if name in counts else 3}f}" for name, value in row.items()),
        )


def spoilt() -> None:
    bad = flagged = 0
    for name in ("heart", "hippocampus", "knee-mri"):
        experiment, estimators = EXPERIMENTS[name], fitted_estimators(name)
        cases = experiment.cases[:: len(experiment.cases) // SPOILT_CASES][:SPOILT_CASES]
        for spoiler in (*list(SPOILERS)[1:], ANOTHER):
            some = runs(experiment, spoiler, [Task(case, spoiler) for case in cases])
            flags = [is_flagged(run, estimators) for run in some if run is None or run.dice.mean() < BAD_DICE]
            print(f"{name}, {spoiler}: {sum(flags)} of {len(flags)} bad results flagged or refused", flush=True)
            bad, flagged = bad + len(flags), flagged + sum(flags)
    print(f"All: {flagged} of {bad}, {flagged / bad:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("test", "spoilt", "training"), default="test")
    part, tables = parser.parse_args().part, {}
    if part == "spoilt":
        return spoilt()
    for name in NAMES:
        if part == "training":  # where the thresholds were chosen
            found = {
                f"{name}-{size}": model["plain"] for size, model in zip(("5", "half"), all_runs()[name], strict=True)
            }
        else:
            both = EXPERIMENTS[f"{name}-5"], EXPERIMENTS[name]
            found = {one.name: runs(one, "test", list(map(Task, one.cases))) for one in both}
        for title, some in found.items():
            if None in some:
                print(f"{title}: {some.count(None)} scans were refused")
            tables[title] = figures(list(filter(None, some)), fitted_estimators(name))
    return report(tables)


if __name__ == "__main__":
    main()
