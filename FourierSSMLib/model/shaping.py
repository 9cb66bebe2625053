"""From labels to corresponding points: the anatomy gives the frames and the plan, and correspondence does the rest."""

import numpy as np

from ..anatomy import anatomy_named
from ..core.cases import Landmarks
from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..core.settings import Settings
from ..correspondence.matching import Correspondence, correspond, match
from ..shapes.template import Shape, Template
from ..shapes.training_set import LabelledCase, TrainingSet


def training_shapes(
    training: TrainingSet, settings: Settings, progress: Progress = silent
) -> tuple[Correspondence, tuple[Landmarks, ...]]:
    """The cases in correspondence, and each one's landmarks in LPS: the user's, or else found from its labels."""
    anatomy, cases = anatomy_named(training.anatomy), training.cases
    progress("Finding frames", 0, 1)
    references, clicks, sides = zip(*[(case.reference, case.landmarks, case.case.side) for case in cases], strict=True)
    poses, landmarks = zip(*anatomy.frames(references, training.structures, clicks, sides), strict=True)
    progress("Finding frames", 1, 1)
    return correspond(training, poses, anatomy.plan(training.structures, settings), progress), landmarks


def matched_shape(
    template: Template, mean: np.ndarray, settings: Settings, usual_landmarks: Landmarks, labelled: LabelledCase
) -> Shape:
    """An existing segmentation as points that correspond to a model's."""
    anatomy, reference = anatomy_named(str(settings.anatomy)), labelled.reference
    for number, structure in enumerate(template.structures, 1):
        if not (reference.labels.voxels == number).any():
            raise InputError(f"{labelled.case.segmentation}: it has no {structure.name}, which the model needs.")
    pose = anatomy.frame_of(labelled, template, mean, usual_landmarks)
    return match(template, mean, reference, pose, anatomy.plan(template.structures, settings))
