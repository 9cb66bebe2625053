"""Make `starter:knee` again, from made-up shapes alone: python -m FourierSSMLib.workflows.starter_knee"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..core.progress import Progress, silent
from ..model.building import build
from ..model.model import Model
from ..model.starters import model_path
from ..shapes.space import ShapeSpace
from ..synthetic.varied_knees import write_varied_knees

KNEES, SEED, EFFORT = 40, 0, 1.2
MODES, PCA_MODES = 100, 20
"""Kept at half precision, these leave the file under 10 MB."""


def make_starter_knee(knees: int = KNEES, effort: float = EFFORT, progress: Progress = silent) -> Model:
    with TemporaryDirectory() as folder:
        cases = write_varied_knees(Path(folder), knees, SEED, progress)
        model = build(
            cases, "distal-femur", correspondence="fourier", modes=MODES, seed=SEED, effort=effort, progress=progress
        )
    return replace(model, space=_halved(model.space), pca=_halved(model.pca.truncate(PCA_MODES)), lineage=None)


def _halved(space: ShapeSpace) -> ShapeSpace:
    return replace(space, modes=space.modes.astype(np.float16))


if __name__ == "__main__":
    make_starter_knee().save(model_path("starter:knee"), overwrite=True)
