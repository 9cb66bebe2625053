"""A model's own labels for unlabelled scans, and how much of each can be trusted."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.cases import Case, Landmarks
from ..core.errors import InputError
from ..core.parallel import in_threads
from ..core.progress import Progress
from ..geometry.reference import Reference
from ..geometry.tidying import bounds
from ..geometry.volume import Volume
from ..search.learned.preparing import Scanned
from ..search.padding import without_padding
from ..search.quality.metrics import Metrics
from ..shapes.procrustes import aligned
from ..shapes.template import Shape
from .labelled import ROOM_FOR_SCANS, neighbourhood
from .model import Model

DOUBTED_RATIO = 2.0
"""A point is not learned from if its uncertainty is so many times its structure's median."""
LEAST_DICE = 0.5
"""A structure whose expected Dice is less has not been found."""
LEAST_AGREEMENT, LEAST_RECOGNITION = 0.5, 0.1
"""With less Dice against the second opinion, or less of the locator's usual score, a scan shows something else."""


@dataclass(frozen=True)
class Draft:
    case: Case
    scan: Volume
    """Round the labels."""
    labels: Volume
    shape: Shape
    """Aligned to the labelled cases' mean."""
    uncertainty: np.ndarray
    expected_dice: np.ndarray
    metrics: Metrics

    @classmethod
    def of(cls, model: Model, case: Case) -> "Draft":
        with ROOM_FOR_SCANS:
            result = model.segment(case.images[0], case.landmarks, side=case.side, series=case.covariates.get("series"))
            if not result.indexed.voxels.any() or not result.shape.seen.any():
                raise InputError(f"{case.images[0]}: nothing was found in it")
            labels = result.indexed.cropped(bounds(result.indexed.voxels, 1))
            return cls(
                case,
                neighbourhood(result.scan, labels),
                labels.with_voxels(labels.voxels.copy()),
                aligned(model.template, result.shape, model.pca.mean),
                result.uncertainty,
                np.array(list(result.expected_dice.values())),
                dict(result.assessment.metrics),
            )

    @property
    def is_recognised(self) -> bool:
        agreement = 1 - self.metrics["dissent"].min() if "dissent" in self.metrics else 1
        return bool(agreement > LEAST_AGREEMENT and 1 - self.metrics["unrecognised"][0] > LEAST_RECOGNITION)

    def scanned(self, model: Model, trusted: np.ndarray) -> Scanned:
        """As a training case that has only the `trusted` structures (s,), without their most uncertain parts."""
        owner, labels = model.template.owner, self.labels
        labels = labels.with_voxels(labels.voxels * np.r_[False, trusted][labels.voxels])
        usual = np.array([np.median(self.uncertainty[owner == structure]) for structure in range(len(trusted))])
        shape = replace(self.shape, seen=self.shape.seen & trusted[owner])
        subject, doubted = self.case.subject or self.case.id, self.uncertainty > DOUBTED_RATIO * usual[owner]
        return Scanned(without_padding(self.scan), labels, shape, self._clicks(model), subject, doubted)

    def _clicks(self, model: Model) -> Landmarks:
        """Where a user would have clicked, for a search that learns what clicks say of the ends."""
        if not model.learned.viewpoint.trims:
            return {}
        try:
            return model.anatomy.frames([Reference(self.labels)], model.structures, [None], [self.case.side])[0][1]
        except InputError:
            return {}


def drafted(
    model: Model, cases: Sequence[Case], step: str, progress: Progress, with_scans: bool = True
) -> tuple[list[Draft], dict[str, str]]:
    """The drafts, and by id why any case has none."""

    def draft(case: Case) -> Draft | str:
        try:
            whole = Draft.of(model, case)
            return whole if with_scans else replace(whole, scan=whole.labels)
        except InputError as error:
            return str(error)

    outcomes = list(zip(cases, in_threads(draft, cases, step, progress), strict=True))
    drafts = [one for _, one in outcomes if isinstance(one, Draft)]
    return drafts, {case.id: one for case, one in outcomes if isinstance(one, str)}


def some_of(cases: Sequence[Case], most: int, seed: int) -> list[Case]:
    """A random choice that hardly changes when a few rows are added or labelled."""
    return sorted(cases, key=lambda case: hashlib.sha256(ascii((seed, case.id)).encode()).digest())[:most]
