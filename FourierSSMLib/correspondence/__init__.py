"""From labelled cases to shapes whose points correspond, by Berg's Fourier stack or by Lötjönen's registration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anatomy import anatomy_named
from ..anatomy.alignment import Outline
from ..anatomy.generic import Generic, locate
from ..cases import Landmarks
from ..errors import InputError
from ..labelled import LabelledCase, TrainingSet
from ..progress import Progress, silent
from ..settings import Settings
from ..shapes.missing import fill_unseen
from ..shapes.template import Shape, Template
from .choice import Chooser
from .procrustes import aligned, mutually_aligned
from .registration import Registration
from .registration_target import targets_of
from .stack import NotSliceable, stack_shape

METHODS = {"fourier": "the Fourier stack", "registration": "registration"}
OUTLYING = 3.0
"""A case is named when it is this many times further off than the median case."""


@dataclass(frozen=True)
class Correspondence:
    template: Template
    shapes: tuple[Shape, ...]
    """Rigidly aligned to each other, with the unseen points filled in."""
    landmarks: tuple[Landmarks, ...]
    """In LPS: the user's, or else found from the labels."""
    settings: Settings
    """With the anatomy, the correspondence and the count of descriptors filled in."""
    errors_mm: tuple[float, ...]
    """Each case's mean distance from its labels to its shape, for its worst structure."""
    notes: tuple[str, ...]
    """For the user: first which method was used and why, then each case that corresponds badly."""


def correspond(training: TrainingSet, settings: Settings, progress: Progress = silent) -> Correspondence:
    """Put a training set into correspondence."""
    if settings.correspondence not in (None, *METHODS):
        raise InputError(f"Unknown correspondence {settings.correspondence!r}: choose from {', '.join(METHODS)}.")
    anatomy, cases = anatomy_named(training.anatomy), training.cases
    progress("Finding frames", 0, 1)
    references, clicks, sides = zip(*[(case.reference, case.landmarks, case.case.side) for case in cases], strict=True)
    poses, landmarks = zip(*anatomy.frames(references, training.structures, clicks, sides), strict=True)
    progress("Finding frames", 1, 1)
    chooser = Chooser(training, poses, settings)
    method, reason = chooser.choose(progress)
    fitted, errors = zip(*method.fits(range(len(cases)), silent if method.name == "fourier" else progress), strict=True)
    template = method.template
    shapes = fill_unseen(template, mutually_aligned(fitted, anatomy.shifted_slices))
    notes = (
        f"Correspondence by {METHODS[method.name]}, {reason}. The shapes lie {np.mean(errors):.2f} mm from the labels.",
        *_doubts(cases, shapes, np.array(errors), chooser.voxel),
    )
    settings = replace(
        settings, anatomy=anatomy.name, correspondence=method.name, descriptors=template.descriptors or None
    )
    return Correspondence(template, tuple(shapes), landmarks, settings, errors, notes)


def match(
    template: Template, mean: np.ndarray, settings: Settings, usual_landmarks: Landmarks, labelled: LabelledCase
) -> Shape:
    """A new case's shape on a model's template, aligned to the model's `mean` (p, 3)."""
    anatomy, reference, side = anatomy_named(str(settings.anatomy)), labelled.reference, labelled.case.side
    for number, structure in enumerate(template.structures, 1):
        if not (reference.labels.voxels == number).any():
            raise InputError(f"{labelled.case.segmentation}: it has no {structure.name}, which the model needs.")
    if isinstance(anatomy, Generic):
        model, case = Outline.of_shape(template, mean), Outline.of_labels(reference.labels)
        pose = locate(model, case, usual_landmarks, labelled.landmarks, side, None)
    else:
        [(pose, _)] = anatomy.frames([reference], template.structures, [labelled.landmarks], [side])
    if settings.correspondence == "registration":
        targets = targets_of(reference, pose, template.structures, template.encloses, anatomy, settings)
        shape = Registration(template, mean).shape(targets, pose)
    else:
        try:
            shape = stack_shape(template, reference, pose, anatomy, settings)
        except NotSliceable as fault:
            raise InputError(f"{labelled.case.segmentation}: the model's contours cannot hold it: {fault}.") from None
    return aligned(shape, mean, anatomy.shifted_slices)


def _doubts(cases: Sequence[LabelledCase], shapes: Sequence[Shape], errors: np.ndarray, voxel: float) -> Iterator[str]:
    points = np.array([shape.points - shape.points.mean(0) for shape in shapes])
    sizes = points.std((1, 2), keepdims=True)
    points *= np.median(sizes) / sizes
    gaps = np.linalg.norm(points - np.median(points, 0), axis=2).mean(1)
    for case, error, gap in zip(cases, errors, gaps, strict=True):
        if error > max(OUTLYING * np.median(errors), voxel / 2):
            fault = f"its shape lies {error:.1f} mm from its labels, where {np.median(errors):.1f} mm is usual"
        elif gap > max(OUTLYING * np.median(gaps), voxel):
            fault = f"its points lie {gap:.1f} mm from the other cases', where {np.median(gaps):.1f} mm is usual"
        else:
            continue
        yield f"Case {case.case.id} corresponds badly: {fault}. Check its labels, landmarks and side."
