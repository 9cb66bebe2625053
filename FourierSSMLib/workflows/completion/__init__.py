"""The likeliest whole shape, given a part of it."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...files.inputs import is_surface
from ...files.segmentations import read_reference
from ...files.surfaces import read_surface
from ...geometry.mesh import Mesh
from ...model.model import Model, load
from ...shapes.space import ShapeSpace
from ...shapes.template import Shape, Template
from ..export import write_shape
from .doubts import Assessment, Contest
from .fitting import Fitter
from .fragment import Fragment, Partial

SAMPLES_PER_RADIUS = 28
"""Sample spacings in the mean shape's radius, so that the density suits any size of anatomy."""
FLATNESS_PER_RADIUS = 0.003
"""How far a cut face may stray from its plane, as a share of the mean shape's radius."""
FLATNESS_PER_VOXEL = 0.3
"""The same as a share of the voxel, if that is more: a label map's cut has steps."""
LEAST_SHARE_GIVEN = 0.15
"""Of the given structures' points, those that the fragment must show for the result to be trusted."""
MOST_SHARE_OUTSIDE = 0.15
"""Samples clear of the fit, as a share of those that it explains; more suggests another anatomy."""
MOST_SHARE_OUTSIDE_THICK = 0.5
"""The same for thick slices, which step and may be shifted."""
FEWEST_SAMPLES = 100
"""A fragment with fewer is too small to place."""
UNNAMED = "The partial shape"


@dataclass(frozen=True)
class Completion:
    template: Template
    shape: Shape
    """`seen` is False where the surface was restored."""
    uncertainty: np.ndarray
    """(p,) one standard deviation along the normal, in millimetres."""
    doubts: tuple[str, ...] = ()
    """Why it must be checked."""

    @property
    def status(self) -> str:
        return "review" if self.doubts else "ok"

    @property
    def points(self) -> np.ndarray:
        """(p, 3) LPS, where the partial shape lies."""
        return self.shape.pose.to_world(self.shape.points)

    @property
    def restored(self) -> np.ndarray:
        """(p,) True on the surface that was missing."""
        return ~self.shape.seen & ~self.template.cut_cap

    @property
    def restored_share(self) -> float:
        areas = Mesh(self.shape.points, self.template.faces).point_areas
        return float(areas[self.restored].sum() / areas[~self.template.cut_cap].sum())

    def save(self, path: str | Path) -> None:
        arrays = {"uncertainty_mm": self.uncertainty, "restored": self.restored.astype(np.uint8)}
        write_shape(Path(path), self.template, self.points, self.shape.pose.mirrored, **arrays)


@dataclass(frozen=True)
class Completer:
    """What completion needs of a model."""

    template: Template
    space: ShapeSpace
    sided: bool

    def complete(self, partial: Partial, side: str | None = None, name: str | Path = UNNAMED) -> Completion:
        fitter, random = Fitter(self.template, self.space, partial.fixed_axis), np.random.default_rng(0)
        flatness = max(FLATNESS_PER_RADIUS * fitter.radius, FLATNESS_PER_VOXEL * partial.voxel)
        fragment = Fragment.of(partial.shells, fitter.radius / SAMPLES_PER_RADIUS, flatness, random)
        unlike = InputError(
            f"{name}: too little of it is like this model's shapes; "
            "is it the same anatomy, in millimetres, and of the part that the model holds?"
        )
        if len(fragment) < FEWEST_SAMPLES:
            raise unlike
        # A model that learned from one side alone does not know that there is another, so both are always tried.
        contest = Contest(fitter.rough_fits(fragment), side)
        rough = contest.best
        most_outside = MOST_SHARE_OUTSIDE_THICK if partial.thickness else MOST_SHARE_OUTSIDE
        if rough.outside.sum() >= most_outside * rough.explained.sum():
            raise unlike
        shape, deviation = fitter.restored(fragment, rough)
        assessment = Assessment(fitter, contest, shape)
        given = np.isin(self.template.owner, list(partial.shells)) & ~self.template.cut_cap
        # Thick slices fit poorly even in their true pose.
        is_lost = (
            assessment.fits_poorly and assessment.is_pose_open and not (partial.thickness or contest.contradicts_side)
        )
        if is_lost or shape.seen[given].mean() < LEAST_SHARE_GIVEN:
            raise unlike
        uncertainty = assessment.uncertainty(deviation, fitter.draws(fragment, rough, random), partial.thickness)
        return Completion(self.template, shape, uncertainty, tuple(assessment.doubts(uncertainty, self.sided)))


def complete(
    model: Model | str | Path, partial: str | Path | Mesh, side: str | None = None, structure: str | None = None
) -> Completion:
    """Restore a partial surface, open or closed, or a partial label map, in any pose.

    Without `side`, it takes the side that fits better. A surface is part of `structure`, by default the model's
    first. Flat faces left by a saw or by the edge of a scan are ignored.
    """
    model = model if isinstance(model, Model) else load(model)
    name = UNNAMED if isinstance(partial, Mesh) else partial
    if model.case_count < 2:
        raise InputError("Completing needs to know how shapes vary, and this model has one labelled case; label more.")
    if side not in (None, "left", "right"):
        raise InputError(f"The side must be left or right, not {side!r}.")
    given = _read(model, partial, structure, side)
    whole = Completer(model.template, model.space, model.sided).complete(given, side, name)
    if whole.doubts:
        logging.getLogger("FourierSSMLib").warning("%s: check the completion: %s.", name, "; ".join(whole.doubts))
    return whole


def _read(model: Model, partial: str | Path | Mesh, structure: str | None, side: str | None) -> Partial:
    names = [each.name for each in model.structures]
    if structure not in (None, *names):
        raise InputError(f"The model has no structure {structure!r}: it has {', '.join(names)}.")
    if isinstance(partial, Mesh) or is_surface(Path(partial)):
        surface = partial if isinstance(partial, Mesh) else read_surface(partial)
        return Partial({names.index(structure or names[0]): surface})
    return Partial.of_labels(read_reference(partial, model.structures, side=side).labels, model.template)
