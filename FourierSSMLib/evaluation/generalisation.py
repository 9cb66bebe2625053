"""Lötjönen's model-to-shape fit (section 2.4): how well a model represents shapes that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..correspondence.procrustes import aligned, mutually_aligned
from ..geometry.distance import SurfaceFinder
from ..geometry.mesh import Mesh
from ..shapes.missing import fill_unseen
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape, Template
from .folds import Fold
from .section import LongSection

SCORED_POINTS = 1000
"""Errors are averaged over at most this many of a shape's points."""
SPECIFICITY_SAMPLES = 50


@dataclass(frozen=True)
class Trial:
    """One fold's shapes, in a frame that its training shapes alone define."""

    template: Template
    training: np.ndarray
    """(n, p, d)"""
    targets: np.ndarray
    """(t, p, d)"""
    known: np.ndarray
    """(t, p) True where the target and some training shape were both seen."""

    @classmethod
    def of(cls, template: Template, shapes: Sequence[Shape], fold: Fold, about_z: bool) -> "Trial":
        """Align and fill the training shapes afresh, then align the targets to their mean."""
        training = fill_unseen(template, mutually_aligned([shapes[row] for row in fold.train], about_z))
        points, shown = (
            np.array([shape.points for shape in training]),
            np.sum([shape.seen for shape in training], 0) > 0,
        )
        mean, tested = points.mean(0), [replace(shapes[row], seen=shapes[row].seen & shown) for row in fold.test]
        targets = np.reshape([aligned(shape, mean, about_z).points for shape in tested], (-1, *mean.shape))
        return cls(template, points, targets, np.array([shape.seen for shape in tested], bool).reshape(-1, len(mean)))

    def in_section(self) -> "Trial":
        """The same in 2D."""
        cut = LongSection.through(self.template, self.training.mean(0))
        known = self.known[:, cut.corners].min(2)
        return Trial(cut.template, cut.contours(self.training), cut.contours(self.targets), known)

    def errors(self, space: ShapeSpace, counts: Sequence[int]) -> np.ndarray:
        """(t, counts, 2): mean point-to-point and point-to-curve/surface error in mm with so many leading modes."""
        errors, outline = [], _outline(self.template)
        for target, known in zip(self.targets, self.known, strict=True):
            faces = outline[known[outline].all(1)]
            scored = _some(np.isin(np.arange(len(target)), faces) & ~self.template.lid)
            fits = projections(space, target, known, counts)[:, scored]
            to_points = np.linalg.norm(fits - target[scored], axis=-1)
            to_outline = self._to_outline(fits, scored, Mesh(_in_space(target), faces))
            errors.append(np.stack([to_points.mean(1), to_outline.mean(1)], 1))
        return np.array(errors)

    def specificity(self, space: ShapeSpace, counts: Sequence[int], random: np.random.Generator) -> np.ndarray:
        """(counts,): the mean point-to-point distance in mm from the model's random shapes to the nearest real one."""
        scored = _some(~self.template.lid)
        weights = random.standard_normal((SPECIFICITY_SAMPLES, space.rank)) * np.sqrt(space.variances)
        real, modes = (self.training - space.mean)[:, scored], space.modes[scored]
        drawn = (np.tensordot(weights[:, :count], modes[..., :count], (1, 2)) for count in counts)
        gaps = [[np.linalg.norm(samples - shape, axis=-1).mean(1) for shape in real] for samples in drawn]
        return np.min(gaps, 1).mean(1)

    def _to_outline(self, fits: np.ndarray, scored: np.ndarray, target: Mesh) -> np.ndarray:
        """(counts, scored): each fitted point's distance to its own structure's surface or contour on the target."""
        owner, distances = self.template.owner, np.zeros(fits.shape[:2])
        for structure in np.unique(owner[scored]):
            finder = SurfaceFinder(Mesh(target.points, target.faces[owner[target.faces[:, 0]] == structure]))
            own = owner[scored] == structure
            distances[:, own] = finder.distance(_in_space(fits[:, own])).reshape(len(fits), -1)
        return distances


def projections(space: ShapeSpace, target: np.ndarray, known: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """(counts, p, d): eq. 4 and 5 with so many leading modes, fitted to the known points only."""
    modes = space.modes[known].reshape(known.sum() * target.shape[1], space.rank).astype(float)
    gram, overlap = modes.T @ modes + 1e-6 * np.eye(space.rank), (target - space.mean)[known].ravel() @ modes
    weights = np.zeros((len(counts), space.rank))
    for row, count in zip(weights, counts, strict=True):
        row[:count] = np.linalg.solve(gram[:count, :count], overlap[:count])
    return np.array([space.instance(row) for row in weights])


def _outline(template: Template) -> np.ndarray:
    """The faces; in 2D, the contours' segments as triangles of no area."""
    starts, ends = template.contours.ravel(), np.roll(template.contours, 1, 1).ravel()
    return template.faces if len(template.faces) else np.c_[starts, ends, ends]


def _some(allowed: np.ndarray) -> np.ndarray:
    """Drawn at random, as a fixed stride could follow the same few lines along a stack; but always the same draw."""
    return np.random.default_rng(0).permutation(np.flatnonzero(allowed))[:SCORED_POINTS]


def _in_space(points: np.ndarray) -> np.ndarray:
    flat = points.reshape(-1, points.shape[-1])
    return np.pad(flat, [(0, 0), (0, 3 - flat.shape[1])])
