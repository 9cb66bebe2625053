"""The enlargement techniques side by side: generalisation, compactness, specificity and the paper's tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from ...core.parallel import in_threads
from ...core.progress import Progress, silent
from ...shapes.enlargement import shape_space
from ...shapes.modes import Modes
from ...shapes.space import ShapeSpace
from ...shapes.template import Shape, Template
from .folds import Fold, by_subject
from .generalisation import Trial
from .report import Row

COUNTS = (1, 2, 3, 5, 8, 12, 17, 23, 35, 50, 75, 100, 130, 175, 250, 350, 500)
MEASURES = ("pp_mm", "pcs_mm")


@dataclass(frozen=True)
class Errors:
    """One technique's errors on left-out shapes."""

    counts: list[int]
    """Numbers of modes, ascending, up to the most that the technique gave in any fold."""
    values: np.ndarray
    """(subjects, counts, 2) millimetres: point to point, and point to curve or surface."""

    def at(self, count: int) -> np.ndarray:
        """(subjects, 2) with this many modes, or with all of them if there are fewer."""
        return self.values[:, self.counts.index(min(count, self.counts[-1]))]


@dataclass(frozen=True)
class Experiment:
    template: Template
    shapes: Sequence[Shape]
    subjects: Sequence[str]
    modes: Modes = 250
    """The most to try."""
    section: bool = False
    """Whether to use the 2D contours of a long section in place of the surfaces."""
    seed: int = 0

    def errors(self, methods: Sequence[str], folds: Sequence[Fold], progress: Progress = silent) -> dict[str, Errors]:
        """Each technique's errors over folds that test every row once."""
        pca_rank = min(len(fold.train) for fold in folds) - 1

        def run(fold: Fold) -> dict[str, dict[int, np.ndarray]]:
            trial, curves = self._trial(fold), {}
            for method in methods:
                space = self._space(trial, method)
                counts = _counts(space.rank, pca_rank)
                curves[method] = dict(zip(counts, trial.errors(space, counts).swapaxes(0, 1), strict=True))
            return curves

        results = in_threads(run, folds, "Fitting left-out shapes", progress)
        order, errors = np.argsort(np.concatenate([fold.test for fold in folds])), {}
        for method in methods:
            curves = [result[method] for result in results]
            counts = _counts(max(max(curve) for curve in curves), pca_rank)
            values = np.concatenate([np.stack([curve[min(n, max(curve))] for n in counts], 1) for curve in curves])
            errors[method] = Errors(counts, by_subject(values[order], self.subjects))
        return errors

    def qualities(self, methods: Sequence[str]) -> tuple[list[Row], list[Row]]:
        """The compactness and the specificity of each technique's model of all the shapes."""
        trial = self._trial(Fold(list(range(len(self.shapes))), [], len(set(self.subjects))))
        compactness, specificity = [], []
        for method in methods:
            space = self._space(trial, method)
            counts, held = _counts(space.rank, len(self.shapes) - 1), np.r_[0, space.variances.cumsum()]
            distances = trial.specificity(space, counts, np.random.default_rng(self.seed))
            for count, distance in zip(counts, distances, strict=True):
                row = {"method": method, "modes": count}
                share = held[count] / held[-1] if count else 1
                compactness.append(row | {"variance_mm2": held[count] / len(space.mean), "share": share})
                specificity.append(row | {"specificity_mm": distance})
        return compactness, specificity

    def _trial(self, fold: Fold) -> Trial:
        trial = Trial.of(self.template, self.shapes, fold)
        return trial.in_section() if self.section else trial

    def _space(self, trial: Trial, method: str) -> ShapeSpace:
        return shape_space(trial.training, trial.template, method, self.modes, np.random.default_rng(self.seed))


def generalisation_rows(errors: dict[str, Errors]) -> list[Row]:
    return [
        {"method": method, "modes": count} | dict(zip(MEASURES, means, strict=True))
        for method, curve in errors.items()
        for count, means in zip(curve.counts, curve.values.mean(0), strict=True)
    ]


def wilcoxon_rows(errors: dict[str, Errors], count: int) -> list[Row]:
    """Two-sided signed-rank tests between every two techniques at one number of modes, paired by subject."""
    rows = []
    for first, second in combinations(errors, 2):
        # Two techniques that share their modes differ by rounding alone, which is no evidence.
        differences = (errors[first].at(count) - errors[second].at(count)).round(5)
        for measure, difference in zip(MEASURES, differences.T, strict=True):
            p = stats.wilcoxon(difference).pvalue if difference.any() else 1.0
            pair = {"method": first, "other": second, "modes": count, "measure": measure}
            rows.append(pair | {"difference_mm": difference.mean(), "p": p})
    return rows


def _counts(rank: int, pca_rank: int) -> list[int]:
    return sorted({min(count, rank) for count in (*COUNTS, pca_rank, rank)})
