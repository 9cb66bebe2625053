"""Training cases that lack a structure, because it was removed or was not drawn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..shapes.missing import fill_unseen
from ..shapes.template import Shape, Template
from ..shapes.training_set import TrainingSet
from .fidelity import shape_error
from .matching import Correspondence, match
from .plan import SlicingPlan


def with_incomplete(
    found: Correspondence, training: TrainingSet, poses: Sequence[Pose], plan: SlicingPlan
) -> Correspondence:
    """The complete cases' correspondence, with the others in their places. What they lack counts as unseen."""
    if len(found.shapes) == len(training.cases):
        return found
    template, mean = found.template, np.mean([shape.points for shape in found.shapes], 0)
    matched = dict(zip(training.complete, zip(found.shapes, found.errors_mm, strict=True), strict=True))
    for number, case in enumerate(training.cases):
        if lacking := case.lacking(len(training.structures)):
            reference = with_stand_ins(case.reference, template, poses[number].to_world(mean), lacking)
            shape = match(template, mean, reference, poses[number], plan)
            shape = Shape(shape.points, shape.seen & ~template.points_of(lacking), shape.pose)
            matched[number] = shape, shape_error(template, shape, reference)
    shapes, errors = zip(*map(matched.get, range(len(matched))), strict=True)
    return replace(found, shapes=tuple(fill_unseen(template, shapes)), errors_mm=errors)


def with_stand_ins(reference: Reference, template: Template, placed: np.ndarray, lacking: Sequence[int]) -> Reference:
    """The mean shape's structures painted where the case has none, so that it can be matched like any other."""
    index, sizes = reference.labels.to_index(placed[template.points_of(lacking)]), reference.labels.voxels.shape
    beyond = np.c_[-index.min(0), index.max(0) + 1 - sizes]
    labels = reference.labels.padded(np.where(beyond > 0, np.ceil(beyond) + 1, 0).astype(int))
    guess = template.labels(placed, labels).voxels
    guessed = np.isin(guess, np.add(lacking, 1))
    # One that would be lost wholly under its neighbours takes their voxels.
    hidden = [one + 1 for one in lacking if not (labels.voxels[guess == one + 1] == 0).any()]
    guessed &= (labels.voxels == 0) | np.isin(guess, hidden)
    return replace(reference, labels=labels.with_voxels(np.where(guessed, guess, labels.voxels)))
