"""From labelled cases to shapes whose points correspond, by Berg's Fourier stack or by Lötjönen's registration."""

from dataclasses import dataclass, replace

import numpy as np

from ..anatomy import anatomy_named
from ..anatomy.alignment import Outline
from ..anatomy.generic import Generic, locate
from ..cases import Landmarks
from ..geometry.nesting import find_nesting
from ..labelled import LabelledCase, TrainingSet
from ..parallel import in_threads
from ..progress import Progress, silent
from ..settings import Settings
from ..shapes.missing import fill_unseen
from ..shapes.template import Shape, Template
from .fidelity import shape_error
from .procrustes import aligned, mutually_aligned
from .stack import stack_shape, stack_template


@dataclass(frozen=True)
class Correspondence:
    template: Template
    shapes: tuple[Shape, ...]
    landmarks: tuple[Landmarks, ...]
    settings: Settings
    errors_mm: tuple[float, ...]
    notes: tuple[str, ...]


def correspond(training: TrainingSet, settings: Settings, progress: Progress = silent) -> Correspondence:
    anatomy, cases = anatomy_named(training.anatomy), training.cases
    references = [case.reference for case in cases]
    frames = anatomy.frames(references, training.structures, [c.landmarks for c in cases], [c.case.side for c in cases])
    poses, landmarks = zip(*frames, strict=True)
    encloses = find_nesting([reference.labels for reference in references[:8]], len(training.structures))
    template = stack_template(training.structures, encloses, references, poses, anatomy, settings)
    shapes = in_threads(lambda n: stack_shape(template, references[n], poses[n], anatomy, settings), range(len(cases)))
    errors = tuple(shape_error(template, *pair) for pair in zip(shapes, references, strict=True))
    shapes = fill_unseen(template, mutually_aligned(shapes, anatomy.shifted_slices))
    settings = replace(settings, anatomy=anatomy.name, correspondence="fourier", descriptors=template.descriptors)
    return Correspondence(template, tuple(shapes), landmarks, settings, errors, ())


def match(
    template: Template, mean: np.ndarray, settings: Settings, usual_landmarks: Landmarks, labelled: LabelledCase
) -> Shape:
    anatomy, reference, side = anatomy_named(str(settings.anatomy)), labelled.reference, labelled.case.side
    if isinstance(anatomy, Generic):
        order = np.random.default_rng(0).permutation(np.flatnonzero(~template.lid))
        model = Outline(mean[order], template.owner[order], bool(template.lid.any()))
        pose = locate(model, Outline.of_labels(reference.labels), usual_landmarks, labelled.landmarks, side, np.eye(3))
    else:
        pose = anatomy.frames([reference], template.structures, [labelled.landmarks], [side])[0][0]
    return aligned(stack_shape(template, reference, pose, anatomy, settings), mean, anatomy.shifted_slices)
