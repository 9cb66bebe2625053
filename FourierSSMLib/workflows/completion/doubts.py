"""What a fragment leaves open: other poses, the other side, and how far off the restored surface may be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.mesh import Mesh
from ...shapes.template import Shape
from .fitting import Fit, Fitter

POOR_FIT = 0.7
"""Of `Fit.quality`. Bones in their true pose reach over 0.8, and in a false one at most 0.6."""
LEAST_MARGIN, MARGIN_PER_MISFIT = 0.15, 0.5
"""Another fit is a rival unless it scores less by this share of what the best explains, or by this share of the best
one's misfit if that is more. With a joint in view, the wrong side falls short by over 0.3."""
MOST_UNCERTAINTY_MM, MOST_UNCERTAINTY_RADII = 1.3, 0.1
"""A restored surface is doubted beyond the lesser of these. Its mean error was up to 2.3 times its uncertainty, and
3 mm is too far off to plan by."""
OTHER_POSE_RADII = 0.1
"""A rival whose restored surface lies this far off on average is another answer, not a variation of the same."""


@dataclass(frozen=True)
class Contest:
    """The rough fits of one fragment, from every likely pose on both sides."""

    fits: Sequence[Fit]
    """The best first."""
    side: str | None
    """As the user gave it."""

    @property
    def best(self) -> Fit:
        return next(fit for fit in self.fits if self.side in (None, fit.pose.side))

    @property
    def rivals(self) -> list[tuple[Fit, float]]:
        """The other fits that the fragment allows, each with its weight beside the best one's 1."""
        others = [fit for fit in self.fits if fit is not self.best and self.side in (None, fit.pose.side)]
        return [(fit, 1 - shortfall) for fit in others if (shortfall := self._shortfall(fit)) < 1]

    @property
    def contradicts_side(self) -> bool:
        return self._shortfall(self.fits[0]) < -1

    def _shortfall(self, fit: Fit) -> float:
        """In margins, how much less than the best one a fit scores."""
        best = self.best
        margin = max(LEAST_MARGIN, MARGIN_PER_MISFIT * (1 - best.quality))
        return (best.score - fit.score) / (margin * max(best.explained.sum(), 1))


@dataclass(frozen=True)
class Assessment:
    fitter: Fitter
    contest: Contest
    shape: Shape

    @property
    def is_pose_open(self) -> bool:
        limit = OTHER_POSE_RADII * self.fitter.radius
        return any(self._mean_restored(self.fitter.gaps(self.shape, fit)) > limit for fit, _ in self.contest.rivals)

    @property
    def fits_poorly(self) -> bool:
        return self.contest.best.quality < POOR_FIT

    def uncertainty(self, deviation: np.ndarray, draws: Sequence[Fit], thickness: float) -> np.ndarray:
        """(p,) millimetres: the posterior's `deviation`, widened on the restored surface by what it omits."""
        rivals, shape = self.contest.rivals, self.shape
        sliding = np.mean([self.fitter.gaps(shape, draw) ** 2 for draw in draws], 0)
        near = np.maximum(deviation**2, sliding) * max(1, self.contest.best.surprise)
        if self.fitter.template.separate_slices:
            # Such shapes step anywhere within a slice, and a flat end does not say whether one more slice follows.
            near += thickness**2 * (1 / 12 + Mesh(shape.points, self.fitter.template.faces).normals[:, 2] ** 2)
        # The largest, not the mean: the few rivals that were tried stand for many more.
        far = np.max([0 * near, *(weight * self.fitter.gaps(shape, fit) ** 2 for fit, weight in rivals)], 0)
        return np.where(shape.seen, deviation, np.sqrt(near + far))

    def doubts(self, uncertainty: np.ndarray, sided: bool) -> Iterator[str]:
        contest = self.contest
        if contest.contradicts_side:
            yield f"it is given as {contest.side}, but its mirror image fits clearly better"
        elif self.fits_poorly:
            yield "it fits the model poorly"
        if sided and any(fit.pose.mirrored != contest.best.pose.mirrored for fit, _ in contest.rivals):
            yield "it fits either side, so give the side"
        elif self.is_pose_open:
            yield "it fits the model in more than one way"
        usual = self._mean_restored(uncertainty)
        if usual > min(MOST_UNCERTAINTY_MM, MOST_UNCERTAINTY_RADII * self.fitter.radius):
            yield f"the restored surface is uncertain by {usual:.2g} mm"

    def _mean_restored(self, values: np.ndarray) -> float:
        template = self.fitter.template
        areas = Mesh(self.shape.points, template.faces).point_areas * (~self.shape.seen & ~template.cut_cap)
        return float(np.average(values, weights=areas)) if areas.any() else 0.0
