"""Berg's Algorithm 1: snakes and a projection onto the shape space take turns. It needs no trained appearance."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.fourier import smooth
from ..shapes.space import Observations, ShapeSpace
from ..shapes.template import Shape, Template
from .learned.fitting import Fit
from .protocol import Problem
from .snake_contours import Snakes

DOUBT = (3.0, 1.2, 0.5, 0.5)
"""At each level, an edge's standard deviation in shares of the reach: the coarse levels lean on the prior."""
COUNTED_POINTS = 4000
"""Neighbouring points err together, so a denser shape is not taken to hold more evidence than this many."""
POLARITY_LEVELS = 2
"""The coarse levels that are run with both polarities before one is chosen."""
MOST_ROUNDS = 8
"""Of snakes and projection at each level, in case eq. 8 is never met."""
CONVERGED = 0.02
"""Eq. 8's threshold, as a root-mean-square move of the points in shares of the reach."""
FREE_LEVELS = (-2, -1)
"""The levels of the final pass: the finest, so that the snakes stay near the model's fit."""
LEAST_TRUST = 0.01
"""From 0 to 1: a point with no more has found no edge, and is not observed."""
POINT_STRIDE = 2
"""One trusted point in this many is observed, since neighbours say much the same."""
TURN_SPREAD = 0.1
"""Radians: the prior's standard deviation of the turn in one round."""


@dataclass(frozen=True)
class Solution:
    """A shape within the shape space."""

    coefficients: np.ndarray
    pose: Pose
    polarity: np.ndarray
    """For each structure, whether its edge brightens (1) or darkens (-1) outwards."""
    edges: np.ndarray
    """For each structure, the mean strength of the edges that its snakes last came to rest on."""


class SnakeSearch:
    reads_other_scans: ClassVar[bool] = False
    decides_voxels: ClassVar[bool] = False

    def fit(self, problem: Problem) -> Fit:
        template, start = problem.point_features.template, problem.attempt.start.pose
        shape = fit_snake(problem.space, template, problem.scans[0], start, problem.final_pass)
        return Fit(shape.points, shape.pose)


def fit_snake(space: ShapeSpace, template: Template, scan: Volume, pose: Pose, final_pass: bool) -> Shape:
    """Fit the model to a scan, starting from its mean at `pose`. Without `final_pass` the result is in the space."""
    snakes = Snakes.on(scan, template, space.mean, pose)
    return finished(snakes, space, solve(snakes, space, pose), final_pass)


def solve(snakes: Snakes, space: ShapeSpace, pose: Pose) -> Solution:
    """Steps 1 to 6b, coarse to fine. Both polarities are tried, and each structure keeps the one with better edges."""
    count, levels = len(snakes.template.structures), range(len(snakes.reaches))
    starts = [Solution(np.zeros(space.rank), pose, np.full(count, sign), np.zeros(count)) for sign in (-1, 1)]
    darkening, brightening = (_converged(snakes, space, start, levels[:POLARITY_LEVELS]) for start in starts)
    # A dark cortex between bright marrow and bright fat has an edge of each kind: the core's brightness decides.
    darkens = darkening.edges * np.exp(snakes.brightness) >= brightening.edges
    for wall, cavities in enumerate(snakes.template.encloses):
        if cavities:  # with its cavity's polarity, a wall's outer shell would settle on the cavity's edge
            darkens[wall] = not darkens[cavities[0]]
    if darkens.all() or not darkens.any():
        return _converged(snakes, space, darkening if darkens.all() else brightening, levels[POLARITY_LEVELS:])
    return _converged(snakes, space, replace(starts[0], polarity=np.where(darkens, -1, 1)), levels)


def finished(snakes: Snakes, space: ShapeSpace, solution: Solution, final_pass: bool) -> Shape:
    """Step 6a, if `final_pass`: the snakes move once more, and are turned into descriptors but not projected."""
    points, pose = space.instance(solution.coefficients), solution.pose
    if final_pass:
        for level in FREE_LEVELS:
            points = smooth(snakes.template, snakes.deformed(points, pose, level, solution.polarity).points)
    return Shape(points, snakes.shown(points, pose), pose)


def _converged(snakes: Snakes, space: ShapeSpace, solution: Solution, levels: range) -> Solution:
    owner = snakes.template.owner
    for level in levels:
        reach = snakes.reaches[level]
        for _ in range(MOST_ROUNDS):
            points = space.instance(solution.coefficients)
            rest = snakes.deformed(points, solution.pose, level, solution.polarity)
            index = np.flatnonzero(rest.trust > LEAST_TRUST)[::POINT_STRIDE]
            variance = (DOUBT[level] * reach) ** 2 * len(points) / COUNTED_POINTS / rest.trust[index]
            observed = Observations(index, rest.points[index], rest.normals[index], variance)
            posterior = space.posterior(observed, (TURN_SPREAD, snakes.reaches[0]))
            # Eq. 8, and the same sum for the change of pose, which the paper holds fixed.
            change = np.sum((posterior.coefficients - solution.coefficients) ** 2)
            change += np.sum((posterior.motion.to_world(points) - points) ** 2)
            edges = np.bincount(owner, rest.slope) / np.bincount(owner)
            solution = Solution(posterior.coefficients, solution.pose.after(posterior.motion), solution.polarity, edges)
            if change < len(points) * (CONVERGED * reach) ** 2:
                break
    return solution
