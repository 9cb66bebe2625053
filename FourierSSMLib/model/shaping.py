"""From labels to corresponding points: the anatomy gives the frames and the plan, and correspondence does the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..anatomy import anatomy_named
from ..core.cases import Landmarks
from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..core.settings import Settings
from ..correspondence.incomplete import with_incomplete, with_stand_ins
from ..correspondence.matching import Correspondence, correspond, match
from ..geometry.cuts import flat_faces
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..geometry.standard import StandardLabels
from ..shapes.template import Shape, Template
from ..shapes.training_set import LabelledCase, TrainingSet


def training_shapes(
    training: TrainingSet, settings: Settings, progress: Progress = silent
) -> tuple[Correspondence, tuple[Landmarks, ...]]:
    """The cases in correspondence, and each one's landmarks in LPS: the user's, or else found from its labels."""
    poses, landmarks = training_frames(training, progress)
    return corresponding_shapes(training, poses, settings, progress), landmarks


def training_frames(training: TrainingSet, progress: Progress) -> tuple[Sequence[Pose], tuple[Landmarks, ...]]:
    anatomy, cases = anatomy_named(training.anatomy), training.cases
    if not training.complete:
        raise InputError("No case has every structure, so nothing shows how they lie together.")
    progress("Finding frames", 0, 1)
    references, clicks, sides = zip(*[(case.reference, case.landmarks, case.case.side) for case in cases], strict=True)
    poses, landmarks = zip(*anatomy.frames(references, training.structures, clicks, sides), strict=True)
    progress("Finding frames", 1, 1)
    return poses, landmarks


def corresponding_shapes(
    training: TrainingSet, poses: Sequence[Pose], settings: Settings, progress: Progress
) -> Correspondence:
    plan, complete = anatomy_named(training.anatomy).plan(training.structures, settings), training.complete
    found = correspond(training.only(complete), [poses[number] for number in complete], plan, progress)
    return with_incomplete(found, training, poses, plan)


def matched_shape(
    template: Template, mean: np.ndarray, settings: Settings, usual_landmarks: Landmarks, labelled: LabelledCase
) -> Shape:
    """An existing segmentation as points that correspond to a model's. Only its labels and its side decide them."""
    return reference_shape(template, mean, settings, labelled.reference, labelled.case.side)


def reference_shape(
    template: Template, mean: np.ndarray, settings: Settings, reference: Reference, side: str | None
) -> Shape:
    anatomy, labels = anatomy_named(str(settings.anatomy)), StandardLabels.of(reference.labels)
    if lacking := [number for number in range(len(template.structures)) if not labels.mask(number).voxels.any()]:
        if not template.may_lack(lacking):
            raise InputError(
                f"{reference.name}: it has no {template.structures[lacking[0]].name}, which the model needs."
            )
        placed = anatomy.frame_of(reference, template, mean, side).to_world(mean)
        shape = reference_shape(template, mean, settings, with_stand_ins(reference, template, placed, lacking), side)
        return replace(shape, seen=shape.seen & ~template.points_of(lacking))
    surface = reference.surface and reference.surface.in_frame(labels.placement)
    # Until there is a pose to lay the model over them, every flat end may be a cut.
    flat = np.any([flat_faces(labels.mask(number)) for number in range(len(template.structures))], 0)
    pose = anatomy.frame_of(Reference(labels.padded(flat), surface, reference.name), template, mean, side)
    cut = anatomy.cut_faces(labels, template, pose.to_world(mean))
    reference = Reference(labels.padded(cut), surface, reference.name)
    shape = match(template, mean, reference, pose, anatomy.plan(template.structures, settings))
    return replace(shape, pose=labels.placement.after(shape.pose))
