"""What an analysis needs of a model, and how a cohort stands in for one."""

import random
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from statistics import median_high

import numpy as np

from ...anatomy import ANATOMIES, DEFAULT_ANATOMY, anatomy_named
from ...anatomy.base import Anatomy
from ...core.cases import Case, Structure
from ...core.errors import InputError
from ...core.parallel import in_threads
from ...core.progress import Progress
from ...core.settings import Settings
from ...files.segmentations import read_reference
from ...files.structures import Wanted, choose_structures
from ...geometry.volume import Volume
from ...model.labelled import IMPOSSIBLE_SIZE_RATIO, anatomy_of
from ...model.model import Model
from ...model.shaping import matched_shape, training_shapes
from ...shapes.space import ShapeSpace
from ...shapes.template import Shape, Template
from ...shapes.training_set import LabelledCase, TrainingSet

MOST_TEMPLATE_CASES = 20
"""With no model, this many settle the template and its mean. Every case is then matched to those."""
IMPOSSIBLE_VOLUME_RATIO = IMPOSSIBLE_SIZE_RATIO**3
UNNAMED = re.compile(r"(label|segment)[_ ]?\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Atlas:
    anatomy: Anatomy
    template: Template
    mean: np.ndarray
    """(p, 3) what shapes are aligned to."""
    coverage: np.ndarray
    """(p,) the share of its cases that showed each point."""
    case_count: int
    sided: bool
    shape_of: Callable[[LabelledCase], Shape]
    sought: tuple[Structure, ...]
    """The template's structures, with the labels that make them up in this cohort's files."""
    pca: ShapeSpace | None = None
    """A trained model's. None if the cohort stands in."""
    description: tuple[tuple[str, str], ...] = ()
    labels_given: bool = False
    """Whether the user chose `sought`'s labels for this cohort."""

    @classmethod
    def of_model(cls, model: Model, cases: Sequence[Case], wanted: Wanted | None) -> "Atlas":
        sought = _relabelled(model.structures, _chosen(cases, wanted)) if wanted else model.structures
        return cls(
            model.anatomy,
            model.template,
            model.pca.mean,
            model.coverage,
            model.case_count,
            model.sided,
            model.shape_of,
            sought,
            model.pca,
            tuple(model.describe().items()),
            bool(wanted),
        )

    @classmethod
    def of_cohort(
        cls, cases: Sequence[Case], anatomy: str | None, wanted: Wanted | None, progress: Progress
    ) -> "Atlas":
        """Correspondence alone: no search is trained. Cases that fail here are passed over, and fail again later."""
        kind, structures = anatomy_named(anatomy or anatomy_of(cases)), _chosen(cases, wanted)
        settings, sample = Settings(kind.name), _sample(cases, structures, progress)
        while True:
            try:
                found, _ = training_shapes(TrainingSet(kind.name, structures, tuple(sample)), settings, progress)
                break
            except InputError as error:
                others = [each for each in sample if each.reference.name not in str(error)]
                if len(others) in (0, len(sample)):
                    raise
                sample = others
        template, shapes = found.template, found.shapes
        mean = np.mean([shape.points for shape in shapes], 0)
        return cls(
            kind,
            template,
            mean,
            np.mean([shape.seen for shape in shapes], 0),
            len(shapes),
            kind.sided or any(case.side for case in cases) or any(shape.pose.mirrored for shape in shapes),
            partial(matched_shape, template, mean, replace(settings, correspondence=found.method), {}),
            structures,
        )

    @cached_property
    def volumes(self) -> np.ndarray:
        """Of each structure of the mean, in cubic millimetres."""
        return np.array([self.template.surface(self.mean, index, True).volume for index in range(len(self.sought))])

    @cached_property
    def radii(self) -> np.ndarray:
        """Likewise, root mean square millimetres from its centre."""
        return np.sqrt([self.mean[self.template.members(index)].var(0).sum() for index in range(len(self.sought))])

    @property
    def title(self) -> str:
        """What is studied, in the best words that there are."""
        names = [each.name.replace("_", " ") for each in self.template.structures if not UNNAMED.fullmatch(each.name)]
        if self.anatomy.name == DEFAULT_ANATOMY:
            return ", ".join(names) or f"{len(self.sought)} unnamed structure{'s' * (len(self.sought) > 1)}"
        title = ANATOMIES[self.anatomy.name].title.lower()
        return f"{title} ({', '.join(names)})" if len(names) > 1 else title

    @property
    def cut_sizes(self) -> set[str]:
        """The columns that depend on how much of a long bone each scan happened to show."""
        template = self.template
        cut = [each for index, each in enumerate(template.structures) if self.anatomy.is_cut(template, index)]
        return {f"{structure.name}_{size}" for structure in cut for size in ("volume_ml", "area_mm2")}


def labels_alone(case: Case, structures: Sequence[Structure]) -> LabelledCase:
    """With no scan and no landmarks, so that the same labels give the same shape whatever comes with them."""
    assert case.segmentation is not None
    try:
        return LabelledCase(case, read_reference(case.segmentation, structures, side=case.side), None, ())
    except InputError as error:
        if "has no label for" not in str(error) or "--structure" in str(error):
            raise
        raise InputError(f"{error}; say which to use with --structure") from error


def volume_of(labels: Volume) -> float:
    return np.count_nonzero(labels.voxels) * labels.voxel_volume


def _chosen(cases: Sequence[Case], wanted: Wanted | None) -> tuple[Structure, ...]:
    return choose_structures([case.segmentation for case in cases if case.segmentation], wanted)


def _relabelled(structures: Sequence[Structure], chosen: Sequence[Structure]) -> tuple[Structure, ...]:
    given = {each.name.casefold(): each for each in chosen}
    if len(structures) == len(chosen) == 1 and UNNAMED.fullmatch(structures[0].name):
        return tuple(chosen)
    if unknown := given.keys() - {each.name.casefold() for each in structures}:
        names = ", ".join(each.name for each in structures)
        raise InputError(f"--structure {given[min(unknown)].name}: the model has no such structure; it has {names}")
    sought = tuple(given.get(each.name.casefold(), each) for each in structures)
    taken = {source for each in chosen for source in each.sources}
    for kept in set(sought) - set(chosen):
        if shared := taken & set(kept.sources or (kept.value,)):
            raise InputError(f"--structure: label {shared.pop()!r} is also the model's {kept.name}; give its label too")
    return sought


def _sample(cases: Sequence[Case], structures: Sequence[Structure], progress: Progress) -> list[LabelledCase]:
    """Whole and readable cases of a usual size, drawn at random: tables are often sorted by group or phase."""

    def read(case: Case) -> LabelledCase | None:
        with suppress(InputError):
            labelled = labels_alone(case, structures)
            if np.isin(np.arange(len(structures)) + 1, labelled.reference.labels.voxels).all():
                return labelled
        return None

    drawn = sorted(cases, key=lambda case: case.id)
    random.Random(0).shuffle(drawn)
    for start in range(0, len(drawn), MOST_TEMPLATE_CASES):
        some = drawn[start : start + MOST_TEMPLATE_CASES]
        if sample := list(filter(None, in_threads(read, some, "Reading cases", progress))):
            sizes = np.log([volume_of(each.reference.labels) for each in sample])
            return list(compress(sample, abs(sizes - median_high(sizes)) <= np.log(IMPOSSIBLE_VOLUME_RATIO)))
    labels_alone(cases[0], structures)
    names = ", ".join(each.name for each in structures)
    raise InputError(f"no segmentation has all of {names}; choose what to analyse with --structure")
