"""Berg's Algorithm 1: snakes and a projection onto the shape space take turns. It needs no trained appearance."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..appearance.view import resized
from ..correspondence.fourier import smooth
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.space import Observations, ShapeSpace
from ..shapes.template import Shape, Template

REACHES = (0.26, 0.15, 0.09, 0.055)
"""How far the snakes look, coarse to fine, as shares of the shape's radius."""
OFFSETS = np.linspace(-1, 1, 15)
"""Where the edge energy is sampled along each normal, as shares of the reach."""
ALPHA, BETA = 1.0, 1.0
"""Eq. 10's elasticity and rigidity."""
SNAKE_STEPS = 5
"""Algorithm 1's h."""
MOST_ROUNDS = 6
CONVERGED = 0.02
"""Eq. 8's threshold, as a root-mean-square move of the points in shares of the reach."""
NOISE = 2.0
WINDOW = 0.5
SATURATION = 1.0
FIRST = 0.0
FINAL = 0.055


@dataclass(frozen=True)
class _State:
    coefficients: np.ndarray
    pose: Pose
    edges: np.ndarray
    """For each structure, the mean strength of the edges that its snakes last came to rest on."""


def fit_snake(space: ShapeSpace, template: Template, scan: Volume, pose: Pose, final_pass: bool) -> Shape:
    """Fit the model to a scan, starting from its mean at `pose`. Without `final_pass` the result is in the space."""
    return Snakes.on(scan, template, space.mean, pose).fit(space, pose, final_pass)


@dataclass(frozen=True)
class Snakes:
    """All of a shape's snakes on one scan."""

    template: Template
    scan: Volume
    views: tuple[Volume, ...]
    """The scan round the shape, blurred to suit each of `reaches`."""
    reaches: np.ndarray
    """Millimetres."""
    average: sparse.csr_array
    """(p, p): the mean of each point and its neighbours."""
    core: int

    @classmethod
    def on(cls, scan: Volume, template: Template, mean: np.ndarray, pose: Pose) -> "Snakes":
        radius = np.sqrt(np.mean([mean[template.owner == one].var(0).sum() for one in np.unique(template.owner)]))
        reaches = np.maximum(np.multiply(REACHES, radius), 2 * scan.spacing.min())
        points = pose.to_world(mean)
        part = scan.cropped(scan.window(points, 2.5 * reaches[0]))
        if not part.voxels.size:
            part = scan
        # Air, metal and bright fluid would otherwise give the strongest edges.
        centre = points.mean(0)
        near = part.sample(centre + np.multiply.outer([0.5, 0.8, 0.9, 1, 1.1, 1.2], points[::5] - centre), 0)
        part = part.with_voxels(part.voxels.astype(np.float32).clip(*np.percentile(near, CLIP).astype(np.float32)))
        views = tuple(resized(part, np.maximum(reach / 7, part.spacing)) for reach in reaches)
        links = template.neighbours + 2 * sparse.eye_array(len(mean))
        return cls(
            template,
            scan,
            views,
            reaches,
            (sparse.diags_array(1 / links.sum(1)) @ links).tocsr(),
            np.sign(np.median(near[0]) - np.median(near[-2:])),
        )

    def fit(self, space: ShapeSpace, pose: Pose, final_pass: bool) -> Shape:
        count = len(self.template.structures)
        state = _State(np.zeros(space.rank), pose, np.zeros(count))
        # Whether a structure is brighter or darker than what surrounds it depends on the scan, so try both.
        trials = [
            self._converged(space, self._converged(space, state, 0, np.full(count, sign)), 1, np.full(count, sign))
            for sign in (-1, 1)
        ]
        polarity = np.where(trials[0].edges * 1.3**self.core >= trials[1].edges, -1, 1)
        if DEBUG:
            print(self.core, np.round([t.edges for t in trials], 2).ravel(), end=" ")
        state = trials[int(polarity[0] > 0)]
        for level in range(2 if len(set(polarity)) == 1 else 0, len(self.reaches)):
            state = self._converged(space, state, level, polarity)
        points = space.instance(state.coefficients)
        if final_pass:
            normals, moves, _, _ = self._deformed(points, state.pose, len(self.reaches) - 1, polarity)
            points = smooth(self.template, points + moves[:, None] * normals)
        return Shape(points, self._shown(points, state.pose), state.pose)

    def _shown(self, points: np.ndarray, pose: Pose) -> np.ndarray:
        return self.scan.contains(pose.to_world(points)) & ~self.template.lid

    def _converged(self, space: ShapeSpace, state: _State, level: int, polarity: np.ndarray) -> _State:
        """Steps 2 to 6, at one reach."""
        reach, owner = self.reaches[level], self.template.owner
        for _ in range(MOST_ROUNDS):
            points = space.instance(state.coefficients)
            normals, moves, trust, strength = self._deformed(points, state.pose, level, polarity)
            index = np.flatnonzero(trust > 0.01)[::2]
            variance = (NOISE * reach) ** 2 * len(points) / 4000 / trust[index]
            observed = Observations(index, (points + moves[:, None] * normals)[index], normals[index], variance)
            posterior = space.posterior(observed, (0.1, self.reaches[0]))
            change = np.sum((posterior.coefficients - state.coefficients) ** 2)
            change += np.sum((posterior.motion.to_world(points) - points) ** 2)
            edges = np.bincount(owner, strength) / np.bincount(owner)
            state = _State(posterior.coefficients, state.pose.after(posterior.motion), edges)
            if change < len(points) * (CONVERGED * reach) ** 2:
                break
        return state

    def _deformed(self, points, pose, level, polarity):
        """Step 2."""
        reach, normals = self.reaches[level], Mesh(points, self.template.faces).normals
        places = np.r_[2 * OFFSETS[0] - OFFSETS[1], OFFSETS, 2 * OFFSETS[-1] - OFFSETS[-2]] * reach
        grey = self.average @ self.views[level].sample(
            pose.to_world(points[:, None] + places[:, None] * normals[:, None])
        )
        shown = self._shown(points, pose)
        slope = (grey[:, 2:] - grey[:, :-2]) * (polarity[self.template.owner] * shown)[:, None]
        energy = slope.clip(0) ** 2
        usual = np.median(energy[shown].max(1)) + 1e-20 if shown.any() else 1
        if FIRST:
            energy = energy * np.exp(-FIRST * (slope.clip(0).cumsum(1) - slope.clip(0)) / np.sqrt(usual) / 4)
        peak = energy.max(1, keepdims=True)
        pull = energy / (peak + SATURATION * usual)
        moves = np.zeros(len(points))
        for width in np.linspace(WINDOW, WINDOW / 3, SNAKE_STEPS):
            near = pull * np.exp(-0.5 * ((OFFSETS - moves[:, None]) / width) ** 2)
            force = (near @ OFFSETS - near.sum(1) * moves) / (near.sum(1) + 0.1)
            moves = self._stiffened(moves + force)
        rest = (
            np.arange(len(points)),
            np.rint((moves + 1) / 2 * (len(OFFSETS) - 1)).astype(int).clip(0, len(OFFSETS) - 1),
        )
        return normals, moves * reach, pull[rest], np.sqrt(energy[rest])

    def _stiffened(self, moves: np.ndarray) -> np.ndarray:
        contours = self.template.contours
        if not len(contours):
            return self.average @ (self.average @ moves)
        bend = 2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(contours.shape[1]))
        stiff = self.average @ moves
        stiff[contours] = np.fft.irfft(
            np.fft.rfft(moves[contours]) / (1 + ALPHA * bend + BETA * bend**2), contours.shape[1]
        )
        return stiff


CLIP = [3, 97]
DEBUG = False
