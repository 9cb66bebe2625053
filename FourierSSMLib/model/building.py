"""From labelled cases to a model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..anatomy import anatomy_named
from ..core.cases import Case
from ..core.errors import InputError
from ..core.parallel import seeded_in_threads
from ..core.progress import Progress, silent
from ..core.settings import Settings
from ..files.structures import Wanted
from ..geometry.pose import Pose
from ..search.learned.preparing import Scanned
from ..search.learned.simulation import simulate_ct
from ..search.learned.training import Trainer
from ..search.nmi_profiles import learn_profiles
from ..search.quality.calibration import Calibration
from ..search.quality.trials import run_trials
from ..search.quality.usual import UsualLook
from ..shapes.enlargement import DEFAULT, check_enlargement, shape_space
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape, Template
from ..shapes.training_set import TrainingSet
from .labelled import read_training_set
from .model import Model
from .screening import misfits
from .shaping import training_shapes

SIMULATED_SCANS = 20
"""About as many as users label."""
SCANS_PER_EFFORT = 100
"""A very short training could not use them all."""
FEWEST_SCANS = 3
"""With fewer, the networks learn one scanner's look and little else."""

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
    progress: Progress = silent,
) -> Model:
    """Learn a model from a case table, or from a folder of scans and labels with matching names.

    `structures` maps each name to its label values or segment names; by default every one present is modelled.
    `Settings` explains the other options, which are chosen from the data when left out.
    """
    check_enlargement(enlarge, modes)
    settings = Settings(anatomy, correspondence, descriptors, slices, slice_spacing, enlarge, modes, seed, effort)
    training = read_training_set(cases, structures, anatomy, progress)
    return train(training, settings, progress)


def train(training: TrainingSet, settings: Settings, progress: Progress = silent) -> Model:
    """Learn a model from cases that have been read."""
    if len(training.cases) < 2:
        raise InputError("A model needs at least two labelled cases; five or more work well.")
    complete = training.only(training.complete)
    try:
        found, landmarks = training_shapes(training, settings, progress)
    except InputError as error:
        raise InputError("\n".join([str(error), *misfits(complete)])) from error
    method, *doubts = found.notes
    log.info(method)
    for case, names in training.lacks():
        log.warning("Case %s has no %s, so only its other structures are learned from.", case.id, names)
    for line in misfits(complete, [found.shapes[n] for n in training.complete], found.template, doubts):
        log.warning(line)
    template, shapes, anatomy = found.template, found.shapes, anatomy_named(training.anatomy)
    random, points = np.random.default_rng(settings.seed), np.array([shape.points for shape in shapes])
    space = shape_space(points, template, settings.enlarge, settings.modes, random)
    pairs = list(zip(shapes, landmarks, strict=True))
    imaged = [(case, *pair) for case, pair in zip(training.cases, pairs, strict=True) if case.scans]
    profiles, subjects = None, [case.case.subject for case in training.cases]
    if len(imaged) > 1:
        profiles = learn_profiles(template, [shape for _, shape, _ in imaged], [case.scans for case, *_ in imaged])
    scanned = [
        Scanned(case.scans[0], case.reference.labels, shape, own, case.case.subject) for case, shape, own in imaged
    ]
    if not scanned:
        log.info("No case has a scan, so the search is learned from CT simulated from the shapes.")
        scanned = _simulated(template, shapes, subjects, settings.effort, random, progress)
    elif len(scanned) < FEWEST_SCANS:
        log.warning("Only %d of the cases had a scan, which is little to learn the search from.", len(scanned))
    trainer = Trainer.of(scanned, template, space, progress, settings.effort, random)
    learned = trainer.train(random, simulated=not imaged)
    sided = anatomy.sided or any(shape.pose.mirrored for shape in shapes)

    def space_without(held_out: set[str]) -> ShapeSpace:
        others = points[[subject not in held_out for subject in subjects]]
        return shape_space(others, template, settings.enlarge, settings.modes, random)

    look = UsualLook.of(trainer.examples, template, learned.viewpoint.resolution)
    calibration = Calibration(look, run_trials(trainer, space_without, sided, random))
    return Model(
        settings=replace(
            settings,
            anatomy=anatomy.name,
            correspondence=found.method,
            descriptors=template.descriptors or None,
            enlarge=settings.enlarge or DEFAULT,
        ),
        template=template,
        pca=ShapeSpace.from_shapes(points),
        space=space,
        landmarks={name: np.mean([one.pose.to_frame(own[name]) for one, own in pairs], 0) for name in landmarks[0]},
        coverage=np.mean([shape.seen for shape in shapes], 0),
        case_count=len(shapes),
        image_count=len(imaged),
        sided=sided,
        learned=learned,
        calibration=calibration,
        profiles=profiles,
    )


def _simulated(
    template: Template,
    shapes: Sequence[Shape],
    subjects: Sequence[str],
    effort: float,
    random: np.random.Generator,
    progress: Progress,
) -> list[Scanned]:
    def scanned(number: int, random: np.random.Generator) -> Scanned:
        shape = Shape(shapes[number].points, ~template.cut_cap, Pose.identity())
        return Scanned(*simulate_ct(template, shape, random), shape, {}, subjects[number])

    count = int(np.clip(effort * SCANS_PER_EFFORT, FEWEST_SCANS, SIMULATED_SCANS))
    order = np.resize(random.permutation(len(shapes)), count).tolist()
    return seeded_in_threads([partial(scanned, number) for number in order], random, "Simulating CT", progress)
