"""How well shape tells two groups apart, in subjects that the classifier has not seen."""

import numpy as np

from .design import Design
from .permutation import compressed

FOLDS = 5
REPEATS = 20


def separation(design: Design, data: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> float | None:
    """The cross-validated area under the ROC curve of a ridge classifier, from the cases' displacements (n, p).

    Folds hold whole subjects and are scored one by one, since pooling their scores is biased downwards.
    The covariates are fitted in the training folds alone, and taken out of all.
    None if they leave nothing to learn in any.
    """
    means = design.unit_means(data)
    known = ~np.isnan(means)
    scores = compressed(np.where(known, means - np.nansum(means, 0) / known.sum(0).clip(1), 0), weights)
    nuisance, second = np.c_[np.ones(len(scores)), design.covariates], design.values == 1
    strata = design.values[np.unique(design.subjects, return_index=True)[1]]
    count, areas = min(FOLDS, *design.group_sizes.values()), []
    for _ in range(REPEATS):
        folds = (np.argsort(np.argsort(strata + random.random(len(strata)))) % count)[design.subjects]
        for held in folds == np.arange(count)[:, None]:
            target = second[~held] - second[~held].mean()
            if np.allclose(nuisance[~held] @ np.linalg.lstsq(nuisance[~held], target)[0], target):
                continue  # the covariates account for these subjects' groups, so every verdict would be rounding
            left = scores - nuisance @ np.linalg.lstsq(nuisance[~held], scores[~held])[0]
            kernel = left @ left[~held].T
            # A penalty of the mean eigenvalue needs no tuning, and so no inner folds.
            penalty = max(kernel[~held].diagonal().mean(), np.finfo(float).tiny)
            verdicts = kernel @ np.linalg.solve(kernel[~held] + penalty * np.eye(len(target)), target)
            areas.append(np.sign(verdicts[held & second, None] - verdicts[held & ~second]).mean() / 2 + 0.5)
    return float(np.mean(areas)) if areas else None
