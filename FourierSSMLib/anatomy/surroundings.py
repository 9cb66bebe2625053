"""What lies round a shape in the body, drawn roughly enough to simulate a scan of it. Millimetres, in its frame."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..shapes.template import Template

# Of a shape that nothing is known about, in shares of its longest extent. A pair is the range of a uniform draw.
LIMB_RADIUS, LIMB_SPREAD, MUSCLE_SHARE = (0.45, 0.7), 0.04, (0.5, 1)
CONTACT_RADIUS, CONTACT_OFFSET, CONTACT_STRETCH = (0.05, 0.15), 0.05, (1, 2)
SHAFT_REACH = (0.65, 0.9)
"""From a cut end, over which shaft turns into joint."""
CONTACTS, CONTACT_POWER = 4, 4
"""How many bones press against it, drawn by this power of the distance from a cut end."""


@dataclass(frozen=True)
class Rod:
    """A tapering solid with round ends."""

    start: np.ndarray
    end: np.ndarray
    radii: np.ndarray
    """At the start and at the end."""
    stretch: np.ndarray
    """(3,) of its section along each of the frame's axes, at least 1."""

    @classmethod
    def of(cls, start: ArrayLike, end: ArrayLike, radii: ArrayLike, stretch: ArrayLike = 1) -> "Rod":
        return cls(np.array(start, float), np.array(end, float), np.full(2, radii, float), np.full(3, stretch, float))

    @classmethod
    def ball(cls, centre: ArrayLike, radius: float, stretch: ArrayLike = 1) -> "Rod":
        return cls.of(centre, centre, radius, stretch)

    def depth(self, places: np.ndarray) -> np.ndarray:
        """About how far `places` (3, ...) lie within it: exact across its thinnest direction, and negative outside."""
        start, span, scales = np.array([self.start, (self.end - self.start) / self.stretch, 1 / self.stretch], "f")
        arms = [(part - at) * scale for part, at, scale in zip(places, start, scales, strict=True)]
        along = (np.tensordot(span, arms, 1) / (span @ span + np.float32(1e-6))).clip(0, 1)
        gaps = np.sqrt(sum((arm - along * step) ** 2 for arm, step in zip(arms, span, strict=True)))
        first, last = self.radii.tolist()
        return first + (last - first) * along - gaps

    def placed(self, pose: Pose, scale: float) -> "Rod":
        """Its section does not turn, so the pose should turn only a little."""
        start, end = pose.to_world(scale * np.array([self.start, self.end]))
        return replace(self, start=start, end=end, radii=scale * self.radii)


Rods = tuple[Rod, ...]


@dataclass(frozen=True)
class Surroundings:
    """Each tissue is the union of its rods, and gives way to the shape's own bones."""

    skin: Rods = ()
    muscles: Rods = ()
    tendons: Rods = ()
    """And ligaments and menisci, which look the same."""
    bones: Rods = ()
    joints: Rods = ()
    """Within these, cartilage coats every bone."""
    shafts: Rods = ()
    """The cortex thickens from the surface of one of these to its axis."""
    regions: Rods = ()
    """What a scan that shows less than everything is centred on: the start of one, out to about its radius."""

    def __or__(self, other: "Surroundings") -> "Surroundings":
        return Surroundings(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))

    def placed(self, pose: Pose, scale: float) -> "Surroundings":
        return Surroundings(*(tuple(rod.placed(pose, scale) for rod in rods) for rods in vars(self).values()))


def any_surroundings(template: Template, points: np.ndarray, random: np.random.Generator) -> Surroundings:
    """A limb along z, and a few rounded bones that press against the shape, most of them far from any cut end."""
    size, centre = float(np.ptp(points, axis=0).max()), points.mean(0)
    ends = [points[template.cut_cap & (template.owner == one)] for one in np.unique(template.owner[template.cut_cap])]
    weights = KDTree(np.vstack(ends)).query(points)[0] ** CONTACT_POWER if ends else np.ones(len(points))
    contacts = random.choice(len(points), CONTACTS, p=weights / weights.sum())
    beside = points[contacts] + CONTACT_OFFSET * size * Mesh(points, template.faces).normals[contacts]
    bones = [Rod.ball(at, size * random.uniform(*CONTACT_RADIUS), random.uniform(*CONTACT_STRETCH, 3)) for at in beside]
    axis = centre + random.normal(0, LIMB_SPREAD * size, 3) + np.outer([-size, size], [0, 0, 1])
    limb = Rod.of(axis[0], axis[1], size * random.uniform(*LIMB_RADIUS))
    return Surroundings(
        skin=(limb,),
        muscles=(replace(limb, radii=limb.radii * random.uniform(*MUSCLE_SHARE)),),
        bones=tuple(bones),
        joints=tuple(bones),
        shafts=tuple(Rod.ball(end.mean(0), size * random.uniform(*SHAFT_REACH)) for end in ends),
    )
