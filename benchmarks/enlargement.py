"""What enlargement costs, and what it gains on femurs: python -m benchmarks.enlargement"""

import resource
import time

import numpy as np
from scipy.spatial import ConvexHull

from FourierSSMLib.core.cases import Structure
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.geometry.mesh import unit
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.shapes.enlargement import DEFAULT, shape_space
from FourierSSMLib.shapes.template import Template
from FourierSSMLib.workflows.evaluation.comparison import Experiment, generalisation_rows, wilcoxon_rows
from FourierSSMLib.workflows.evaluation.folds import cross_validation
from FourierSSMLib.workflows.evaluation.report import as_text

from .common import data_folder

FEMURS = 19


def cost() -> None:
    """25 synthetic shapes of 2,000 points, enlarged 100-fold, to 250 modes. The memory is the whole process's peak."""
    random, owner = np.random.default_rng(0), np.zeros(2000, int)
    sphere = unit(random.standard_normal((2000, 3)))
    hull = ConvexHull(sphere).simplices
    faces = np.where(np.linalg.det(sphere[hull])[:, None] > 0, hull, hull[:, ::-1])
    template = Template((Structure("ellipsoid", 1, (1, 1, 1)),), ((),), faces, owner, owner > 0, np.zeros((0, 0), int))
    shapes = 50 * sphere @ random.normal(np.eye(3), 0.1, (25, 3, 3)) + random.normal(0, 0.2, (25, 2000, 3))
    for method in ("nonrigid-movement", DEFAULT):
        wall, cpu = time.perf_counter(), time.process_time()
        rank = shape_space(shapes, template, method, 250, random).rank
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{method}: {rank} modes in {wall:.2f} s ({cpu:.2f} s of CPU), peak {peak:.0f} MB")


def femurs() -> None:
    """Leave one out, so that 18 are trained on."""
    cases = read_cases(data_folder() / "femur-surfaces/cases.csv")[:FEMURS]
    matched, _ = training_shapes(read_training_set(cases, anatomy="distal-femur", images=False), Settings())
    subjects = [case.subject for case in cases]
    folds = cross_validation(subjects, FEMURS, np.random.default_rng(0))
    errors = Experiment(matched.template, matched.shapes, subjects).errors(
        ["none", "nonrigid-movement", DEFAULT], folds
    )
    print(as_text([row for row in generalisation_rows(errors) if row["modes"] in (5, 12, 17, 100, 250)]))
    print(as_text(wilcoxon_rows(errors, FEMURS - 2)))
    ratio = errors[DEFAULT].at(250)[:, 1].mean() / errors["none"].values[..., 1].mean(0).min()
    print(f"Point-to-surface error of {DEFAULT} at 250 modes over standard PCA's best: {ratio:.3f}")


if __name__ == "__main__":
    cost()
    femurs()
