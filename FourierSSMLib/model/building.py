"""From labelled cases to a model."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.cases import Case
from ..core.crew import crew_on_call
from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..core.settings import Settings
from ..files.structures import Wanted
from ..geometry.pose import Pose
from ..search.quality.estimator import ESTIMATORS
from ..search.quality.trials import Rehearsal
from ..shapes.enlargement import DEFAULT, check_enlargement
from ..shapes.training_set import TrainingSet
from .drafts import some_of
from .labelled import read_training_set
from .learner import Learner
from .lineage import Lineage
from .model import Model
from .screening import misfits
from .self_training import MOST_SCANS, self_trained
from .shaping import corresponding_shapes, training_frames

CONTINUED_EFFORT = 0.3
"""Of the whole, for networks that have learned most of the cases already."""
CONTINUED_CARE = 0.2
"""Of the understudies' usual effort, when the search's own is that short. Weaker ones only make it cautious."""
CARRIED_OVER = 0.5
"""How much of an understudy's training the search is spared by going on from it. The rest is lost in the restart."""
LEAST_CREW_EFFORT = 0.2
"""A shorter training is over before worker processes would have paid for starting."""
SELF_ASSURANCE = 0.15
"""Log odds of lost Dice by which networks that learned from their own labels overrate a result."""

log = logging.getLogger("FourierSSMLib")


def build(
    cases: str | Path | Sequence[Case],
    anatomy: str | None = None,
    structures: Wanted | None = None,
    *,
    correspondence: str | None = None,
    descriptors: int | None = None,
    slices: int | None = None,
    slice_spacing: float | None = None,
    enlarge: str | None = None,
    modes: int | float | str | None = None,
    seed: int = 0,
    effort: float = 1.0,
    earlier: Model | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a model from a case table, or from a folder of scans and labels with matching names.

    `structures` maps each name to its label values or segment names; by default, those that half the cases have.
    `Settings` explains the other options, which are chosen from the data when left out.
    Rows with a scan and no segmentation are learned from too. If the cases only add to those of an `earlier` model,
    training goes on from it, which is quicker.
    """
    check_enlargement(enlarge, modes)
    settings = Settings(anatomy, correspondence, descriptors, slices, slice_spacing, enlarge, modes, seed, effort)
    training = read_training_set(cases, structures, anatomy, progress)
    return train(training, settings, progress, earlier)


def train(
    training: TrainingSet, settings: Settings, progress: Progress = silent, earlier: Model | None = None
) -> Model:
    """Learn a model from cases that have been read."""
    anchor = _anchor(earlier, training, settings) if earlier else None
    earlier = earlier if anchor else None
    learner, frame = _learner(training, settings, anchor, earlier, progress)
    pool = some_of(training.unlabelled, MOST_SCANS, settings.seed)
    # An earlier model's trials still hold, and a few more cases can only make them cautious.
    trials = earlier.calibration.trials if earlier else None
    with crew_on_call() if settings.effort >= LEAST_CREW_EFFORT else nullcontext():
        model, examples, drafts = self_trained(learner, pool, earlier, progress) if pool else (None, [], [])
        rehearsal = None if trials else learner.rehearsal(CONTINUED_CARE if earlier else 1, examples, progress)
        model = model or _finished(learner, earlier, rehearsal, progress)
    calibration = replace(
        model.calibration,
        trials=rehearsal.trials if rehearsal else trials,
        untried_offset=SELF_ASSURANCE if examples else 0,
    )
    if drafts and not calibration.trials:
        expected = [calibration.expected_dice(draft.metrics, ESTIMATORS.full) for draft in drafts]
        calibration = replace(calibration, unlabelled_dice=np.array(expected))
    lineage = Lineage.of(training, pool, frame, earlier.lineage if earlier else None)
    return replace(model, calibration=calibration, lineage=lineage)


def _finished(learner: Learner, earlier: Model | None, rehearsal: Rehearsal | None, progress: Progress) -> Model:
    """Going on from whatever has been learned already."""
    if earlier:
        return learner.model(CONTINUED_EFFORT, earlier.learned, (), progress)
    if rehearsal:
        return learner.model(1 - CARRIED_OVER * rehearsal.share, rehearsal.understudy, (), progress)
    return learner.model(1, None, (), progress)


def _anchor(earlier: Model, training: TrainingSet, settings: Settings) -> tuple[int, Pose] | None:
    """A case's number and its frame in an earlier model, if training can go on from that."""
    old, has_scans = earlier.settings, any(labelled.scans for labelled in training.cases)
    is_alike = (
        (old.anatomy, [one.name for one in earlier.structures], earlier.learned.simulated)
        == (training.anatomy, [one.name for one in training.structures], not has_scans)
        and (old.seed, old.enlarge) == (settings.seed, settings.enlarge or DEFAULT)
        and old.effort >= settings.effort
    )
    if not is_alike or not earlier.lineage or (number := earlier.lineage.anchor_case(training)) is None:
        return None
    log.info("The cases add to the earlier model's %d, so training goes on from it.", earlier.case_count)
    return number, earlier.lineage.anchor


def _learner(
    training: TrainingSet,
    settings: Settings,
    anchor: tuple[int, Pose] | None,
    earlier: Model | None,
    progress: Progress,
) -> tuple[Learner, Pose]:
    """And the first case's frame. What is wrong with any case is said here, before the long work."""
    complete = training.only(training.complete)
    try:
        poses, landmarks = training_frames(training, progress)
        if anchor:  # a frame that comes from the data may have moved, and the networks know the old one
            poses = [pose.after(poses[anchor[0]].inverse().after(anchor[1])) for pose in poses]
        found = corresponding_shapes(training, poses, settings, progress)
    except InputError as error:
        raise InputError("\n".join([str(error), *misfits(complete)])) from error
    method, *doubts = found.notes
    log.info(method)
    for case, names in training.lacks():
        log.warning("Case %s has no %s, so only its other structures are learned from.", case.id, names)
    for line in misfits(complete, [found.shapes[n] for n in training.complete], found.template, doubts):
        log.warning(line)
    viewpoint = earlier.learned.viewpoint if earlier else None
    return Learner.of(training, settings, found, landmarks, viewpoint, progress), poses[0]
