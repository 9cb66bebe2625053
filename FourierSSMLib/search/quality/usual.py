"""What the training scans look like at their labels. No network has a part in this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose
from ...shapes.template import Template
from ..learned.examples import Example
from ..learned.patches import lattice, surface_axes
from ..learned.pyramid import Pyramid, gather, placed

PROFILE = np.linspace(-4, 4, 9)
"""Where grey values are read along each normal, in units of the model's resolution."""
SAME_CONTRAST = 0.85
"""The correlation of two scans' profiles above which they are of one kind."""
MOST_EXAMPLES = 40
"""Enough for steady medians."""
GLARE_PERCENTILES = (10, 50, 80, 99.9)
"""Dark, middling and bright tissue, and the few voxels that metal or its streaks would take."""


@dataclass(frozen=True)
class Look:
    """How one scan looks across one shape's surfaces."""

    profile: np.ndarray
    """(s * 9,) the mean grey values across each shell, of zero mean and unit length."""
    sharpness: np.ndarray
    """(s,) how much steeper the grey values are on each shell than a little to either side of it."""
    coherence: np.ndarray
    """(s,) how far that edge goes the same way all over the shell: about 0 for a line drawn at random."""
    outside: np.ndarray
    """(s,) the share of each shell that lies outside the scan."""
    glare: float
    """How far the brightest voxels stand above the rest, in spreads of the rest."""

    @classmethod
    def of(cls, pyramid: Pyramid, template: Template, points: np.ndarray, pose: Pose, resolution: float) -> "Look":
        world, real = pose.to_world(points), ~template.cut_cap
        index = np.flatnonzero(real & pyramid.scan.contains(world))
        axes = pose.turned(surface_axes(Mesh(points, template.faces).normals[index], pyramid, pose))
        grey = gather(pyramid.levels[:1], placed(world[index], axes), lattice(PROFILE * resolution, [0], [0])).astype(
            float
        )
        means, slopes = shell_means(template, index), grey[:, 2:] - grey[:, :-2]
        profile, steepness, middle = (means @ grey).ravel(), means @ abs(slopes), slopes.shape[1] // 2
        dark, median, bright, top = np.percentile(pyramid.scan.voxels[::2, ::2, ::2], GLARE_PERCENTILES)
        # One grey level is added to each divisor, so that a blank scan has no edges at all.
        return cls(
            unit(profile - profile.mean()),
            steepness[:, middle] / (steepness[:, [0, -1]].mean(1) + 1),
            abs(means @ slopes)[:, middle - 1 : middle + 2].max(1) / (np.sqrt(means @ (slopes**2).mean(1)) + 1),
            shell_means(template, np.flatnonzero(real)) @ ~pyramid.slices.shows(world[real]),
            float((top - median) / max(bright - dark, 1e-20)),
        )


def shell_means(template: Template, index: np.ndarray) -> np.ndarray:
    """(s, n): the matrix that averages values at some of a shape's points over each shell."""
    shells = template.owner[index] == np.arange(len(template.structures))[:, None]
    return shells / shells.sum(1, keepdims=True).clip(1)


@dataclass(frozen=True)
class UsualLook:
    contrasts: np.ndarray
    """(kinds, s * 9): a `Look.profile` for each kind of contrast among the training scans."""
    outside: np.ndarray
    """(s,) what they usually leave out."""
    glare: float
    """The most in any of them."""
    sharpness: np.ndarray | None
    """(s,) medians. Models of format 1 did not record it."""

    @classmethod
    def of(cls, examples: Sequence[Example], template: Template, resolution: float) -> "UsualLook":
        examples = [example for example in examples if not example.unlabelled] or examples
        some = examples[:: len(examples) // (MOST_EXAMPLES + 1) + 1]
        looks = [Look.of(one.pyramids[-1], template, one.shape.points, one.shape.pose, resolution) for one in some]
        profiles = np.array([look.profile for look in looks])
        outside = np.array([look.outside for look in looks])
        # Simulated scans cut long bones in many ways on purpose, so all of those are usual.
        is_simulated = examples[0].pyramids[0].encoding.is_for_any_contrast
        return cls(
            unit(np.unique(profiles @ profiles.T > SAME_CONTRAST, axis=0) @ profiles),
            outside.max(0) if is_simulated else np.median(outside, 0),
            max(look.glare for look in looks),
            np.median([look.sharpness for look in looks], 0),
        )
