"""Lötjönen's model-to-shape fit (section 2.4): how well a model represents shapes that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.distance import SurfaceFinder
from ...geometry.mesh import Mesh
from ...shapes.missing import fill_unseen
from ...shapes.procrustes import aligned, mutually_aligned
from ...shapes.space import Observations, ShapeSpace
from ...shapes.template import Shape, Template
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
    def of(cls, template: Template, shapes: Sequence[Shape], fold: Fold) -> "Trial":
        """Align and fill the training shapes afresh, then align the targets to their mean."""
        training = fill_unseen(template, mutually_aligned(template, [shapes[row] for row in fold.train]))
        points = np.array([shape.points for shape in training])
        shown = np.any([shape.seen for shape in training], 0)
        mean, tested = points.mean(0), [replace(shapes[row], seen=shapes[row].seen & shown) for row in fold.test]
        targets = np.reshape([aligned(template, shape, mean).points for shape in tested], (-1, *mean.shape))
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
            scored = _some(np.isin(np.arange(len(target)), faces) & ~self.template.cut_cap)
            # Eq. 4 and 5, fitted to the known points only.
            fit = space.posterior(Observations.of_points(np.flatnonzero(known), target[known], 1.0), prior=False)
            fits = np.array([space.instance(fit.truncated(min(count, space.rank)))[scored] for count in counts])
            to_points = np.linalg.norm(fits - target[scored], axis=-1)
            to_outline = self._to_outline(fits, scored, _as_mesh(target, faces))
            errors.append(np.stack([to_points.mean(1), to_outline.mean(1)], 1))
        return np.array(errors)

    def specificity(self, space: ShapeSpace, counts: Sequence[int], random: np.random.Generator) -> np.ndarray:
        """(counts,): the mean point-to-point distance in mm from the model's random shapes to the nearest real one."""
        scored = _some(~self.template.cut_cap)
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


def _outline(template: Template) -> np.ndarray:
    """The faces; in 2D, the contours' segments."""
    segments = np.c_[template.contours.ravel(), np.roll(template.contours, 1, 1).ravel()]
    return template.faces if len(template.faces) else segments


def _as_mesh(points: np.ndarray, cells: np.ndarray) -> Mesh:
    """Segments in a plane become upright triangles, which lie just as far from any point of that plane."""
    if cells.shape[1] == 3:
        return Mesh(points, cells)
    floor = _in_space(points)
    return Mesh(np.r_[floor, floor + np.eye(3)[2]], np.c_[cells, cells[:, 1] + len(points)])


def _some(allowed: np.ndarray) -> np.ndarray:
    """Drawn at random, as a fixed stride could follow the same few lines along a stack; but always the same draw."""
    return np.random.default_rng(0).permutation(np.flatnonzero(allowed))[:SCORED_POINTS]


def _in_space(points: np.ndarray) -> np.ndarray:
    flat = points.reshape(-1, points.shape[-1])
    return np.pad(flat, [(0, 0), (0, 3 - flat.shape[1])])
