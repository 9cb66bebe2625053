"""From each case's scores to the summary, the learning curve and the answer in plain words."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from .folds import by_subject
from .learning import LearningCurve
from .overlap import SCORES
from .report import Evaluation, Row

WORTHWHILE_DICE = 0.005
FAIR_DICE = 0.8
POOR_DICE = 0.7


def summarise(
    steps: Mapping[float, Sequence[Row]], voxel_mm: float, learning_curve: bool, unaided: Sequence[Row] = ()
) -> Evaluation:
    """`steps` has the rows of scores.csv for each number of subjects trained on; the largest is the main result.

    `unaided` are the same folds' rows without the unlabelled scans, if there were any.
    """
    sizes = sorted(steps)
    scores = list(steps[sizes[-1]])
    tables = {"summary": _by_structure(scores), "scores": scores}
    verdict = [f"Is the model good enough? A voxel here is about {voxel_mm:.2f} mm across."]
    verdict += [f"  {row['structure']}: {_quality(row, voxel_mm)}" for row in tables["summary"]]
    verdict.append(f"  {_cases_to_check(scores)}")
    if unaided:
        for row, alone in zip(tables["summary"], _by_structure(unaided), strict=True):
            row["dice_without_unlabelled"] = alone["dice"]
        verdict.append(_what_unlabelled_added(scores, unaided))
    if learning_curve:
        tables["learning_curve"] = [{"subjects": size} | row for size in sizes for row in _by_structure(steps[size])]
        curve = LearningCurve(np.array(sizes), _dice_by_subject([steps[size] for size in sizes]))
        verdict.append(curve.advice("Dice", WORTHWHILE_DICE))
    return Evaluation(tables, "\n".join(verdict))


def _dice_by_subject(runs: Sequence[Sequence[Row]]) -> np.ndarray:
    """(subjects, runs) means, over the rows that have a Dice in every run."""
    dice = np.array([[row["dice"] for row in rows] for rows in runs]).T
    defined = np.isfinite(dice).all(1)
    return by_subject(dice[defined], [row["subject"] for row in compress(runs[-1], defined)])


def _what_unlabelled_added(scores: Sequence[Row], unaided: Sequence[Row]) -> str:
    means = _dice_by_subject([unaided, scores])
    (before, after), better = means.mean(0), int((means[:, 1] > means[:, 0]).sum())
    return (
        f"What did the unlabelled scans add? {after - before:+.3f} in mean Dice, from {before:.3f} to {after:.3f}. "
        f"{better} of {len(means)} subjects gained."
    )


def _by_structure(scores: Sequence[Row]) -> list[Row]:
    rows = []
    for structure in dict.fromkeys(row["structure"] for row in scores):
        values = np.ma.masked_invalid(
            [[row[name] for name in SCORES] for row in scores if row["structure"] == structure]
        )
        means = dict(zip(SCORES, values.mean(0).filled(np.nan).tolist(), strict=True))
        lowest, missed = float(values.min(0).filled(np.nan)[0]), int((values[:, 0] == 0).filled(False).sum())
        rows.append({"structure": structure, "cases": len(values)} | means | {"lowest_dice": lowest, "missed": missed})
    return rows


def _quality(row: Row, voxel_mm: float) -> str:
    if not np.isfinite(row["mean_mm"]):
        return "no. It was never found."
    if row["dice"] < POOR_DICE:
        answer = "no, not without correcting the results"
    elif row["mean_mm"] <= voxel_mm and row["dice"] >= FAIR_DICE and not row["missed"]:
        answer = "yes, on average it is within a voxel of your labels"
    else:
        answer = "only if you check each result"
    return f"{answer} (Dice {row['dice']:.3f}, mean distance {row['mean_mm']:.2f} mm)."


def _cases_to_check(scores: Sequence[Row]) -> str:
    statuses = list({row["id"]: row["status"] for row in scores}.values())
    hardest = min(scores, key=lambda row: np.nan_to_num(row["dice"], nan=1))
    return (
        f"Of {len(statuses)} cases, {statuses.count('failed')} failed and {statuses.count('review')} asked for review. "
        f"Look first at {hardest['id']} ({hardest['structure']}, Dice {hardest['dice']:.3f})."
    )
