"""Choosing between the Fourier stack and registration by how faithfully each holds the training shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.errors import InputError
from ..core.parallel import in_threads
from ..core.progress import Progress, silent
from ..geometry.nesting import find_bodies, find_nesting
from ..geometry.pose import Pose
from ..shapes.template import Shape, Template
from ..shapes.training_set import TrainingSet
from .fidelity import shape_error, voxel_size
from .plan import SlicingPlan
from .registration import Registration
from .registration_target import Target, targets_of
from .stack import stack_shape
from .stack_template import stack_template
from .stack_tube import NotSliceable

TRIAL_CASES = 8
"""Cases on which the methods are compared, so that only the chosen one is run on all."""
VOXEL_PRECISION = 0.35
"""As a share of the voxel. No method gets much closer to labels than this."""
CLEARLY_WORSE = 1.5
"""The ratio of the stack's error to registration's above which the stack is given up."""


@dataclass(frozen=True)
class Method:
    """One kind of correspondence, set up for a training set."""

    name: str
    template: Template
    fit: Callable[[int], tuple[Shape, float]]
    """The nth case's shape and its error in millimetres, worked out once."""

    def fits(self, cases: Sequence[int], progress: Progress = silent) -> list[tuple[Shape, float]]:
        return in_threads(self.fit, cases, "Finding corresponding points", progress)


class Chooser:
    """Sets the methods up for labelled cases with known frames, and tries them on a few."""

    def __init__(self, training: TrainingSet, poses: Sequence[Pose], plan: SlicingPlan) -> None:
        self._training, self._poses, self._plan = training, poses, plan
        self._references = [case.reference for case in training.cases]
        self._trial = np.linspace(0, len(poses) - 1, min(TRIAL_CASES, len(poses))).round().astype(int).tolist()
        some, count = [self._references[n].labels for n in self._trial], len(training.structures)
        self._encloses, self.bodies = find_nesting(some, count), find_bodies(some, count)
        self.voxel = voxel_size(self._references)

    def choose(self, progress: Progress) -> tuple[Method, str]:
        """The method, and why."""
        settings = self._plan.settings
        if settings.correspondence == "registration":
            return self._registration(), "as asked"
        asked = settings.correspondence or settings.descriptors or settings.slices
        try:
            stack = self._stack()
            error = self._trial_error(stack)
            reason = "as asked" if asked else "because it holds the labels to within their voxels' precision"
            if not asked and error > VOXEL_PRECISION * self.voxel:
                registration = self._registration()
                rival = self._trial_error(registration)
                reason = f"on trial cases the stack was {error:.2f} mm from the labels and registration {rival:.2f} mm"
                if error > CLEARLY_WORSE * rival:
                    return registration, f"because {reason}"
                reason = f"because it is preferred unless clearly worse, and {reason}"
            stack.fits(range(len(self._poses)), progress)
        except NotSliceable as fault:
            if asked:
                raise InputError(f"The Fourier stack cannot hold {fault}. Use --correspondence registration.") from None
            return self._registration(), f"because the Fourier stack cannot hold {fault}"
        return stack, reason

    def _trial_error(self, method: Method) -> float:
        return float(np.median([error for _, error in method.fits(self._trial)]))

    def _stack(self) -> Method:
        plan, references = self._plan, self._references
        template = stack_template(self._encloses, references, self._poses, plan)

        def shape(case: int) -> Shape:
            try:
                return stack_shape(template, references[case], self._poses[case], plan)
            except NotSliceable as fault:
                raise NotSliceable(f"case {self._training.cases[case].case.id}: {fault}") from None

        return self._method("fourier", template, shape)

    def _registration(self) -> Method:
        plan, encloses, poses = self._plan, self._encloses, self._poses

        def targets(case: int) -> list[Target]:
            return targets_of(self._references[case], poses[case], encloses, plan)

        ready = dict(zip(self._trial, in_threads(targets, self._trial), strict=True))
        registration = Registration.learn(plan, encloses, list(ready.values()), self.voxel)
        return self._method(
            "registration",
            registration.template,
            lambda case: registration.shape(ready.pop(case) if case in ready else targets(case), poses[case]),
        )

    def _method(self, name: str, template: Template, shape_of: Callable[[int], Shape]) -> Method:
        @cache
        def fit(case: int) -> tuple[Shape, float]:
            shape = shape_of(case)
            return shape, shape_error(template, shape, self._references[case])

        return Method(name, template, fit)
