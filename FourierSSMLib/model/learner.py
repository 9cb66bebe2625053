"""Labelled cases made ready to train on, and the models that are learned from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..anatomy import anatomy_named
from ..core.cases import Landmarks
from ..core.parallel import seeded_in_threads
from ..core.progress import Progress
from ..core.settings import Settings
from ..correspondence.matching import Correspondence
from ..search.learned.deforming import deformed
from ..search.learned.encoding import Encoding
from ..search.learned.examples import Example
from ..search.learned.point_features import PointFeatures
from ..search.learned.preparing import Scanned, prepared, viewpoint_for
from ..search.learned.search import LearnedSearch, Viewpoint
from ..search.learned.training import Trainer
from ..search.nmi_profiles import learn_profiles
from ..search.padding import without_padding
from ..search.quality.calibration import Calibration, turn_bar_for
from ..search.quality.trials import Rehearsal, run_trials
from ..search.quality.usual import UsualLook
from ..shapes.enlargement import DEFAULT, shape_space
from ..shapes.space import ShapeSpace
from ..shapes.template import Template
from ..shapes.training_set import TrainingSet
from .model import Model
from .simulating import simulated_scans, simulated_viewpoint

ENOUGH_SUBJECTS = 5
"""With scans of fewer, deformed copies make up for the variety that they lack."""
SCANS_WITH_COPIES, COPIES_PER_EFFORT = 16, 50
"""The scans and their copies together; fewer for a training that is too short to use them."""
RELIT_OF_FEW = 0.2
"""Of the effort, in making further relit copies where there are deformed ones."""
CONTINUED_COPIES = 0.2
"""Of the effort, in making copies for networks that have seen many already."""
DRAFT_EFFORT = 0.12
"""Of the whole, in making relit copies of model-labelled scans, which is done again in each round."""
RECOGNITION_GAIN_OF_FEW = 2
"""`Calibration.recognition_gain` then."""
LABELLED_SHARE, COPIED_SHARE = 0.5, 0.3
"""Of what the networks see, at least, however many scans are model-labelled; and the same with deformed copies."""
SUBJECTS_WITH_DRAFTS = 3
"""So many labelled ones and `ENOUGH_SUBJECTS` model-labelled ones teach better without deformed copies."""


@dataclass(frozen=True)
class Learner:
    training: TrainingSet
    settings: Settings
    found: Correspondence
    landmarks: Sequence[Landmarks]
    viewpoint: Viewpoint
    examples: Sequence[Example]
    """Of the labelled scans, or of simulated ones if there are none."""
    copies: Sequence[Example]
    has_few_subjects: bool
    random: np.random.Generator

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        settings: Settings,
        found: Correspondence,
        landmarks: Sequence[Landmarks],
        viewpoint: Viewpoint | None,
        progress: Progress,
    ) -> "Learner":
        """`viewpoint` is an earlier model's, if its networks are to go on learning."""
        template, random, effort = found.template, np.random.default_rng(settings.seed), settings.effort
        effort *= CONTINUED_COPIES if viewpoint else 1
        mean, subjects = np.mean([shape.points for shape in found.shapes], 0), training.subjects
        scanned = [
            Scanned(without_padding(case.scans[0]), case.reference.labels, shape, clicks, subject)
            for case, shape, clicks, subject in zip(training.cases, found.shapes, landmarks, subjects, strict=True)
            if case.scans
        ]
        copies: list[Scanned] = []
        if not scanned:
            scanned = simulated_scans(
                anatomy_named(training.anatomy), template, found.shapes, subjects, effort, random, progress
            )
            viewpoint = viewpoint or simulated_viewpoint(mean)
        else:
            viewpoint = viewpoint or viewpoint_for(scanned, template, mean, Encoding())
            copies = _deformed_copies(scanned, template, viewpoint, effort, random, progress)
        effort *= RELIT_OF_FEW if copies else 1
        examples = prepared([*scanned, *copies], template, viewpoint, effort, random, progress)
        own, copied = examples[: len(scanned)], examples[len(scanned) :]
        return cls(training, settings, found, landmarks, viewpoint, own, copied, bool(copied), random)

    @property
    def template(self) -> Template:
        return self.found.template

    def finishing(self, drafts: Sequence[Example]) -> "Learner":
        """For the last round. Real scans' variety is truer than the copies', if there is enough of it."""
        labelled, unlabelled = (len({one.subject for one in some}) for some in (self.examples, drafts))
        return replace(self, copies=()) if labelled >= SUBJECTS_WITH_DRAFTS and unlabelled >= ENOUGH_SUBJECTS else self

    def examples_of(self, drafts: Sequence[Scanned], progress: Progress) -> list[Example]:
        effort = DRAFT_EFFORT * self.settings.effort
        return prepared(drafts, self.template, self.viewpoint, effort, self.random, progress) if drafts else []

    @property
    def is_sided(self) -> bool:
        named = {case.side for case in (*(one.case for one in self.training.cases), *self.training.unlabelled)}
        has_both = named >= {"left", "right"} or any(shape.pose.mirrored for shape in self.found.shapes)
        return anatomy_named(self.training.anatomy).sided or has_both

    def model(self, share: float, start: LearnedSearch | None, drafts: Sequence[Example], progress: Progress) -> Model:
        """Trained with a `share` of the whole effort, on the labelled cases and the `drafts`. It has had no trials."""
        shapes, template, settings = self.found.shapes, self.template, self.settings
        trainer = replace(self._trainer(drafts, share, set()), start=start)
        imaged = [(shape, case.scans) for shape, case in zip(shapes, self.training.cases, strict=True) if case.scans]
        look = UsualLook.of(self.examples, template, self.viewpoint.resolution)
        if drafts:  # they show what scans look like, but only true labels say how sharp an edge should be
            wider = UsualLook.of([*self.examples, *drafts], template, self.viewpoint.resolution)
            look = replace(look, contrasts=wider.contrasts, glare=wider.glare)
        pairs = list(zip(shapes, self.landmarks, strict=True))
        return Model(
            settings=replace(
                settings,
                anatomy=self.training.anatomy,
                correspondence=self.found.method,
                descriptors=template.descriptors or None,
                enlarge=settings.enlarge or DEFAULT,
            ),
            template=template,
            pca=ShapeSpace.from_shapes(np.array([shape.points for shape in shapes])),
            space=trainer.space,
            landmarks={name: np.mean([one.pose.to_frame(own[name]) for one, own in pairs], 0) for name in pairs[0][1]},
            coverage=np.mean([shape.seen for shape in shapes], 0),
            case_count=len(shapes),
            image_count=len(imaged),
            sided=self.is_sided,
            learned=trainer.train(self.random, progress, simulated=not imaged),
            calibration=Calibration(look, None, recognition_gain=self._recognition_gain),
            profiles=learn_profiles(template, *zip(*imaged, strict=True)) if len(imaged) > 1 else None,
            model_labelled_count=len(drafts),
            lineage=None,
        )

    def rehearsal(self, care: float, drafts: Sequence[Example], progress: Progress) -> Rehearsal | None:
        """Only labelled scans are a reference. The understudies learn from the `drafts` of other subjects too,
        with `care` times their usual effort."""
        turn_bar = turn_bar_for(self._recognition_gain)

        def understudy(share: float, without: set[str]) -> Trainer:
            return self._trainer(drafts, share * care, without).unclicked()

        return run_trials(understudy, self.examples, self.is_sided, turn_bar, self.random, progress)

    @property
    def _recognition_gain(self) -> float:
        return RECOGNITION_GAIN_OF_FEW if self.has_few_subjects else 1

    def _trainer(self, drafts: Sequence[Example], share: float, without: set[str]) -> Trainer:
        """With a share of the whole effort, of all but some subjects."""
        labelled, space = [*self.examples, *self.copies], self._space(drafts, without)
        least = COPIED_SHARE if self.copies else LABELLED_SHARE
        repeats = max(1, round(least / (1 - least) * len(drafts) / len(labelled)))
        point_features = PointFeatures(self.template, space.mean, self.viewpoint.encoding.codes)
        examples = [example for example in (*labelled * repeats, *drafts) if example.subject not in without]
        return Trainer(examples, self.viewpoint, point_features, space, share * self.settings.effort)

    def _space(self, drafts: Sequence[Example], without: set[str]) -> ShapeSpace:
        """The enlarged space that fits use, from all but some subjects."""
        shapes = [
            *zip(self.training.subjects, self.found.shapes, strict=True),
            *((one.subject, one.shape) for one in (*self.copies, *drafts) if not one.unlabelled),
        ]
        points = np.array([shape.points for subject, shape in shapes if subject not in without])
        return shape_space(points, self.template, self.settings.enlarge, self.settings.modes, self.random)


def _deformed_copies(
    scanned: Sequence[Scanned],
    template: Template,
    viewpoint: Viewpoint,
    effort: float,
    random: np.random.Generator,
    progress: Progress,
) -> list[Scanned]:
    count = int(np.clip(COPIES_PER_EFFORT * effort, 2, SCANS_WITH_COPIES)) - len(scanned)
    if len({case.subject for case in scanned}) >= ENOUGH_SUBJECTS or count < 1:
        return []
    jobs = [partial(deformed, scanned[number % len(scanned)], template, viewpoint) for number in range(count)]
    return seeded_in_threads(jobs, random, "Making deformed copies", progress)
