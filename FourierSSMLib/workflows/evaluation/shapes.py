"""`evaluate --shapes`: how well the shape model alone represents a new case. It needs no images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.cases import Case
from ...core.progress import Progress, silent
from ...core.settings import Settings
from ...files.cases import read_cases
from ...files.structures import Wanted
from ...model.labelled import read_training_set
from ...model.shaping import training_shapes
from ...shapes.enlargement import DEFAULT, ENLARGEMENTS, check_enlargement
from ...shapes.modes import knee
from .comparison import MEASURES, Errors, Experiment, generalisation_rows, wilcoxon_rows
from .folds import Fold, cross_validation, smaller_trainings, training_size
from .learning import LearningCurve
from .report import Evaluation, Row, check_outputs, plot, staging

MOST_FOLDS = 30
"""Up to this many subjects, one is left out at a time."""
WORTHWHILE_MM = 0.05

MODES = ("modes", "Modes")
ERRORS = {"pp_mm": "Point-to-point error (mm)", "pcs_mm": "Point-to-curve/surface error (mm)"}
PLOTS = {
    "generalisation": (MODES, ERRORS),
    "compactness": (MODES, {"variance_mm2": "Cumulative variance (mm² per point)", "share": "Share of the variance"}),
    "specificity": (MODES, {"specificity_mm": "Random shape to nearest real one (mm)"}),
    "learning_curve": (("subjects", "Subjects trained on"), ERRORS),
}
OUTPUTS = [*(name + kind for name in PLOTS for kind in (".csv", ".png")), "summary.csv", "wilcoxon.csv", "verdict.txt"]


def evaluate_shapes(
    cases: str | Path | Sequence[Case],
    folder: str | Path,
    anatomy: str | None = None,
    structures: Wanted | None = None,
    *,
    folds: int | None = None,
    learning_curve: bool = True,
    section: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Evaluation:
    """Leave each subject out in turn, fit each technique's model to its shapes, and write tables and plots.

    `options` are `build`'s. With `enlarge`, only that technique and standard PCA are tried; `modes` is the most to try.
    `section` uses the 2D contours of a long section in place of the surfaces.
    """
    settings, rows, folder = Settings(anatomy, **options), read_cases(cases), Path(folder)
    check_enlargement(settings.enlarge, settings.modes)
    check_outputs(folder, OUTPUTS, cases, rows, overwrite)
    training = read_training_set(rows, structures, anatomy, progress, images=False)
    subjects, random = training.subjects, np.random.default_rng(settings.seed)
    splits = cross_validation(subjects, MOST_FOLDS if folds is None else folds, random)
    smaller = smaller_trainings(subjects, training_size(splits), random) if learning_curve else None

    matched, _ = training_shapes(training, settings, progress)
    modes = settings.modes or Experiment.modes
    experiment = Experiment(matched.template, matched.shapes, subjects, modes, section, settings.seed)
    evaluation = compare(experiment, settings.enlarge, splits, smaller, progress)
    with staging(folder, OUTPUTS, overwrite) as staged:
        evaluation.save(staged)
        for name in PLOTS.keys() & evaluation.tables.keys():
            plot(staged / f"{name}.png", evaluation.tables[name], "method", *PLOTS[name])
    return evaluation


def compare(
    experiment: Experiment,
    method: str | None,
    folds: Sequence[Fold],
    smaller: Sequence[Sequence[Fold]] | None,
    progress: Progress = silent,
) -> Evaluation:
    """Standard PCA beside one technique, or beside all. `smaller` holds the learning curve's other folds."""
    chosen = method or DEFAULT
    pair = list(dict.fromkeys(["none", chosen]))
    errors = experiment.errors(pair if method else list(ENLARGEMENTS), folds, progress)
    equal = min(min(len(fold.train) for fold in folds) - 1, errors["none"].counts[-1])
    tables = {"summary": summary_rows(errors, equal), "generalisation": generalisation_rows(errors)}
    tables["compactness"], tables["specificity"] = experiment.qualities(list(errors))
    if len(errors) > 1:
        tables["wilcoxon"] = wilcoxon_rows(errors, equal)
    verdict = [_verdict(errors, chosen)]
    if smaller is not None:
        sizes = np.array([training_size(split) for split in (*smaller, folds)])
        steps = [*(experiment.errors(pair, split, progress) for split in smaller), errors]
        tables["learning_curve"] = [
            {"method": name, "subjects": size} | _with_all_modes(step[name])
            for name in pair
            for size, step in zip(sizes, steps, strict=True)
        ]
        curve = LearningCurve(sizes, np.stack([step[chosen].values[:, -1, 1] for step in steps], 1))
        verdict.append(curve.advice("distance in mm", -WORTHWHILE_MM))
    return Evaluation(tables, "\n".join(verdict))


def _with_all_modes(errors: Errors) -> Row:
    return {"modes": errors.counts[-1]} | dict(zip(MEASURES, errors.values[:, -1].mean(0), strict=True))


def summary_rows(errors: dict[str, Errors], equal: int) -> list[Row]:
    """Each technique at `equal` modes and with all of its own, and the corner of its error curve; the best first."""
    rows = []
    for method, curve in errors.items():
        counts = np.arange(curve.counts[0], curve.counts[-1] + 1)
        corner = counts[knee(np.interp(counts, curve.counts, curve.values[..., 0].mean(0)))]
        at_equal = dict(zip((f"equal_{name}" for name in MEASURES), curve.at(equal).mean(0), strict=True))
        rows.append(
            {"method": method, "equal_modes": equal} | at_equal | _with_all_modes(curve) | {"knee": int(corner)}
        )
    return sorted(rows, key=lambda row: row["pcs_mm"])


def _verdict(errors: dict[str, Errors], chosen: str) -> str:
    ours, pca = errors[chosen], errors["none"]
    distances = ours.values[:, -1, 1]
    beside = f" Without enlargement it is {pca.values[:, -1, 1].mean():.2f} mm." if ours is not pca else ""
    return (
        f"Is the shape model good enough? With enlargement '{chosen}' and {ours.counts[-1]} modes it comes within "
        f"{distances.mean():.2f} mm of a new subject's shape on average, and {distances.max():.2f} mm for the hardest."
        f"{beside} If that is less than your scans' pixel size, the shape model is not what limits a segmentation."
    )
