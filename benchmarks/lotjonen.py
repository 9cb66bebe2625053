"""Lötjönen et al.'s experiments on 25 hearts at end-diastole: python -m benchmarks.lotjonen"""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import stats

from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.core.parallel import in_threads
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.matching import Correspondence
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.tables import write_table
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.search.nmi import fit_nmi, profile_nmi
from FourierSSMLib.search.nmi_profiles import learn_profiles
from FourierSSMLib.shapes.enlargement import DEFAULT, ENLARGEMENTS, shape_space
from FourierSSMLib.shapes.training_set import TrainingSet
from FourierSSMLib.workflows.evaluation.comparison import Experiment, generalisation_rows, wilcoxon_rows
from FourierSSMLib.workflows.evaluation.folds import Fold, cross_validation
from FourierSSMLib.workflows.evaluation.report import Row, as_text, plot
from FourierSSMLib.workflows.evaluation.shapes import PLOTS, summary_rows

from .common import data_folder, output_folder

EQUAL_MODES = 23
WINNER = "nonrigid-movement"
IMAGE_FITS = {"none": (23,), WINNER: (23, 100, 250), DEFAULT: (23, 100, 250)}


def model_to_shape(experiment: Experiment, folds: list[Fold], stem: Path) -> None:
    """Figs. 2 and 3, and the tests at 23 modes."""
    errors = experiment.errors(list(ENLARGEMENTS), folds)
    rows, tests = generalisation_rows(errors), wilcoxon_rows(errors, EQUAL_MODES)
    write_table(stem.with_suffix(".csv"), rows)
    plot(stem.with_suffix(".png"), rows, "method", *PLOTS["generalisation"])
    print(f"\n{stem.name}\n{as_text(summary_rows(errors, EQUAL_MODES))}")
    print(as_text([row for row in rows if row["modes"] == 100]))
    print(as_text([test for test in tests if {test["method"], test["other"]} & {WINNER, DEFAULT}]))


def fit_to_image(training: TrainingSet, matched: Correspondence, fold: Fold) -> list[tuple[float, float]]:
    """The left-out heart's point-to-surface error and NMI for each of `IMAGE_FITS`, starting from its clicks."""
    template, shapes = matched.template, [matched.shapes[row] for row in fold.train]
    case, truth = training.cases[fold.test[0]], matched.shapes[fold.test[0]]
    assert case.landmarks
    profiles = learn_profiles(template, shapes, [training.cases[row].scans for row in fold.train])
    clicks = [(matched.shapes[row].pose, matched.landmarks[row]) for row in fold.train]
    usual = {name: np.mean([pose.to_frame(own[name]) for pose, own in clicks], 0) for name in case.landmarks}
    start = anatomy_named(training.anatomy).place(case.landmarks, usual, case.scans[0], False)
    structures = range(len(template.structures))
    finders = [SurfaceFinder(template.surface(truth.pose.to_world(truth.points), n)) for n in structures]
    figures = []
    for method, counts in IMAGE_FITS.items():
        points = np.array([shape.points for shape in shapes])
        space = shape_space(points, template, method, max(counts), np.random.default_rng(0))
        for count in counts:
            fit = fit_nmi(space.truncate(count), template, profiles, case.scans, start)
            found = fit.pose.to_world(fit.points)
            gaps = np.concatenate([finders[n].distance(found[template.members(n)]) for n in structures])
            figures.append((gaps.mean(), profile_nmi(template, profiles, case.scans, fit)))
    return figures


def model_to_image(training: TrainingSet, matched: Correspondence, folds: list[Fold]) -> None:
    """The table in fig. 3."""
    names = [f"{method} {count}" for method, counts in IMAGE_FITS.items() for count in counts]
    figures = np.array(in_threads(lambda fold: fit_to_image(training, matched, fold), folds))
    rows: list[Row] = [
        {"model": name, "pcs_mm": pcs, "pcs_sd_mm": spread, "nmi": nmi}
        for name, (pcs, nmi), spread in zip(names, figures.mean(0), figures[..., 0].std(0, ddof=1), strict=True)
    ]
    print(f"\nModel to image\n{as_text(rows)}")
    tests = []
    for first, second in combinations(range(len(names)), 2):
        pcs, nmi = stats.wilcoxon(figures[:, first], figures[:, second]).pvalue
        tests.append({"model": names[first], "other": names[second], "p_pcs": pcs, "p_nmi": nmi})
    print(as_text(tests))


def main() -> None:
    cases = [case for case in read_cases(data_folder() / "heart/train.csv") if case.phase == "ED"]
    training, folder = read_training_set(cases), output_folder("lotjonen")
    matched, _ = training_shapes(training, Settings(correspondence="registration"))
    subjects = [case.subject for case in cases]
    folds = cross_validation(subjects, len(subjects), np.random.default_rng(0))
    experiment = Experiment(matched.template, matched.shapes, subjects)
    model_to_shape(replace(experiment, section=True), folds, folder / "enlargement-2d")
    model_to_shape(experiment, folds, folder / "enlargement-3d")
    model_to_image(training, matched, folds)
    print(f"Tables and plots are in {folder}")


if __name__ == "__main__":
    main()
