"""The likeliest whole shape, given a part of it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...files.inputs import is_surface
from ...files.segmentations import read_reference
from ...files.surfaces import read_surface
from ...geometry.isosurface import mask_surface
from ...geometry.mesh import Mesh, radius_of
from ...model.model import Model, load
from ...shapes.template import Shape, Template
from ..export import write_shape
from .fitting import restored, rough_fit
from .fragment import Fragment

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
FEWEST_SAMPLES = 100
"""A fragment with fewer is too small to place."""


@dataclass(frozen=True)
class Completion:
    template: Template
    shape: Shape
    """`seen` is False where the surface was restored."""
    uncertainty: np.ndarray
    """(p,) one standard deviation along the normal, in millimetres."""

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


def complete(
    model: Model | str | Path, partial: str | Path | Mesh, side: str | None = None, structure: str | None = None
) -> Completion:
    """Restore a partial surface, open or closed, or a partial label map, in any pose.

    Without `side`, a model of a paired structure takes the side that fits better. A surface is part of `structure`,
    by default the model's first. Flat faces left by a saw or by the edge of a scan are ignored.
    """
    model = model if isinstance(model, Model) else load(model)
    name = "the partial shape" if isinstance(partial, Mesh) else partial
    if side not in (None, "left", "right"):
        raise InputError(f"The side must be left or right, not {side!r}.")
    radius = radius_of(model.space.mean)
    shells, voxel = _shells(model, partial, structure, side)
    flatness = max(FLATNESS_PER_RADIUS * radius, FLATNESS_PER_VOXEL * voxel)
    fragment = Fragment.of(shells, radius / SAMPLES_PER_RADIUS, flatness, np.random.default_rng(0))
    unlike = InputError(
        f"{name}: too little of it is like this model's shapes; is it the same anatomy, in millimetres?"
    )
    if len(fragment) < FEWEST_SAMPLES:
        raise unlike
    mirrors = [False, True] if model.sided and not side else [side == "left"]
    rough = rough_fit(model.space, model.template, fragment, mirrors)
    completion = Completion(model.template, *restored(model.space, model.template, fragment, rough))
    given = np.isin(model.template.owner, list(shells)) & ~model.template.cut_cap
    if (
        completion.shape.seen[given].mean() < LEAST_SHARE_GIVEN
        or rough.outside.sum() > MOST_SHARE_OUTSIDE * rough.explained.sum()
    ):
        raise unlike
    return completion


def _shells(
    model: Model, partial: str | Path | Mesh, structure: str | None, side: str | None
) -> tuple[dict[int, Mesh], float]:
    """The given surfaces by structure, and the size of the voxels that they came from, if any."""
    names = [each.name for each in model.structures]
    if structure not in (None, *names):
        raise InputError(f"The model has no structure {structure!r}: it has {', '.join(names)}.")
    if isinstance(partial, Mesh) or is_surface(Path(partial)):
        return {names.index(structure or names[0]): partial if isinstance(partial, Mesh) else read_surface(partial)}, 0
    labels = read_reference(partial, model.structures, side=side).labels
    present = [index for index in range(len(names)) if (labels.voxels == index + 1).any()]
    shells = {index: mask_surface(labels.with_voxels(model.template.filled(labels.voxels, index))) for index in present}
    return shells, float(np.median(labels.spacing))
