"""A training set put into correspondence, and a new case matched to it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..shapes.missing import fill_unseen
from ..shapes.procrustes import aligned, mutually_aligned
from ..shapes.template import Shape, Template
from ..shapes.training_set import LabelledCase, TrainingSet
from .choice import Chooser
from .plan import SlicingPlan
from .registration import Registration
from .registration_target import targets_of
from .stack import stack_shape
from .stack_tube import NotSliceable

METHODS = {"fourier": "the Fourier stack", "registration": "registration"}
OUTLYING = 3.0
"""A case is named when it is this many times further off than the median case."""


@dataclass(frozen=True)
class Correspondence:
    method: str
    template: Template
    shapes: tuple[Shape, ...]
    """Rigidly aligned to each other, with the unseen points filled in."""
    errors_mm: tuple[float, ...]
    """Each case's mean distance from its labels to its shape, for its worst structure."""
    notes: tuple[str, ...]
    """For the user: first which method was used and why, then each case that corresponds badly."""


def correspond(
    training: TrainingSet, poses: Sequence[Pose], plan: SlicingPlan, progress: Progress = silent
) -> Correspondence:
    """Put a training set into correspondence, given each case's frame."""
    if plan.settings.correspondence not in (None, *METHODS):
        raise InputError(f"Unknown correspondence {plan.settings.correspondence!r}: choose from {', '.join(METHODS)}.")
    cases, chooser = training.cases, Chooser(training, poses, plan)
    method, reason = chooser.choose(progress)
    fitted, errors = zip(*method.fits(range(len(cases)), silent if method.name == "fourier" else progress), strict=True)
    template = replace(method.template, bodies=chooser.bodies)
    shapes = fill_unseen(template, mutually_aligned(template, fitted))
    notes = (
        f"Correspondence by {METHODS[method.name]}, {reason}. The shapes lie {np.mean(errors):.2f} mm from the labels.",
        *_doubts(cases, shapes, np.array(errors), chooser.voxel),
    )
    return Correspondence(method.name, template, tuple(shapes), errors, notes)


def match(template: Template, mean: np.ndarray, reference: Reference, pose: Pose, plan: SlicingPlan) -> Shape:
    """A new case's shape on a model's template, from its frame, aligned to the model's `mean` (p, 3)."""
    shape = None
    if template.contours.size:
        # A stack's points can be registered too, to what no stack holds, such as a structure with a gap.
        with suppress(NotSliceable):
            shape = stack_shape(template, reference, pose, plan)
    shape = shape or Registration(template, mean).shape(targets_of(reference, pose, template.encloses, plan), pose)
    if not shape.seen.any():
        raise InputError(f"{reference.name}: it shows too little of what the model describes.")
    return aligned(template, shape, mean)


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
