"""The bones of a made-up right knee, as signed distances: rounded solids melted together.

Millimetres, with x from lateral to medial, y backwards, z upwards and the origin between the condyles' centres.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

Coordinates = tuple[np.ndarray, np.ndarray, np.ndarray]


def coordinates(points: np.ndarray) -> Coordinates:
    x, y, z = np.moveaxis(points, -1, 0).astype(np.float32, order="C")
    return x, y, z


def ellipsoid(at: Coordinates, centre: Sequence[float], radii: Sequence[float], power: float = 2) -> np.ndarray:
    """Negative inside, and close to the true distance near the surface. A higher `power` is boxier."""
    parts = [np.abs((axis - float(c)) / float(r)) for axis, c, r in zip(at, centre, radii, strict=True)]
    return ((parts[0] ** power + parts[1] ** power + parts[2] ** power) ** (1 / power) - 1) * float(min(radii))


def melted(solids: Sequence[np.ndarray], reach: float) -> np.ndarray:
    """The union, with the creases filled over `reach` millimetres."""
    return reduce(lambda a, b: np.minimum(a, b) - np.maximum(reach - np.abs(a - b), 0) ** 2 / (4 * reach), solids)


def carved(solid: np.ndarray, hollow: np.ndarray, reach: float) -> np.ndarray:
    return -melted([-solid, hollow], reach)


def _shaft(across: np.ndarray, behind: np.ndarray, width: np.ndarray, depth: np.ndarray) -> np.ndarray:
    return (np.hypot(across / width, behind / depth) - 1) * depth


@dataclass(frozen=True)
class KneeBones:
    scale: np.ndarray
    """(3,) of the whole knee."""
    valgus: float
    """How far the femur's shaft leans laterally per millimetre of height."""
    girth: float
    notch_width: float
    groove_depth: float
    shifts: np.ndarray
    """(8, 3) of each of the femur's solids."""
    swellings: np.ndarray
    """(8, 3) factors on their radii."""
    notch_slope: float = 0
    """How far the notch's roof falls per millimetre forwards."""
    flare_depth: float = 8
    """Millimetres by which the shaft deepens, to the front and to the back, where it meets the condyles."""

    @classmethod
    def sample(cls, random: np.random.Generator, female: bool) -> "KneeBones":
        """Women's knees are smaller, narrower for their depth, and have a more slanted shaft."""
        size = random.normal(1, 0.03) * random.normal(1, 0.012, 3)
        return cls(
            scale=size * ((0.92, 0.95, 0.95) if female else (1.05, 1.04, 1.04)),
            valgus=float(np.tan(np.radians(random.normal(8.5 if female else 7, 1.2)))),
            girth=random.normal(1, 0.05),
            notch_width=random.normal(18.5, 1.2),
            groove_depth=random.normal(0, 0.7),
            shifts=random.normal(0, 0.6, (8, 3)),
            swellings=random.normal(1, 0.02, (8, 3)),
        )

    def distances(self, points: np.ndarray) -> list[np.ndarray]:
        """To the femur, the tibia, the patella and the skin from `points` (..., 3); negative inside."""
        x, y, z = coordinates(points / self.scale)
        patella = ellipsoid((x, y + 0.17 * np.hypot(x + 3, 3) - 0.1 * z, z), (-3, -47, 16), (21, 9.5, 19))
        flesh = np.maximum(z, 0)
        skin = _shaft(x + self.valgus * flesh, y + 7, 54 + 0.06 * flesh, 58 + 0.04 * flesh)
        return [self.femur(x, y, z), self._tibia(x, y, z), patella, skin]

    def landmarks(self, shaft_height: float) -> dict[str, np.ndarray]:
        height = shaft_height / self.scale[2]
        return {
            "medial": self.scale * (23, -2, 0),
            "lateral": self.scale * (-23, -2, 0),
            "shaft": self.scale * (*self._shaft_centre(height), height),
        }

    def _shaft_centre(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 1 - self.valgus * z, -16 + 11 * np.exp(-np.maximum(z - 8, 0) / 25)

    def femur(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        parts = [
            ((23.5, 7, -1), (14.5, 21.5, 21), 2.3),  # posterior condyles: medial, lateral
            ((-23, 5.5, -1), (14.5, 21.5, 20.5), 2.3),
            ((14, -14, 2), (14, 17, 21), 2),  # trochlear ridges: the lateral one is higher and further forward
            ((-18, -16, 5), (13.5, 19.5, 24), 2),
            ((-1, -11, 1), (12, 14.5, 14.5), 2),  # the floor of the groove between them
            ((34, 1, 7), (7.5, 9, 9), 2),  # epicondyles
            ((-32, 4, 5), (6.5, 9, 9), 2),
            ((26, 3, 18), (8, 8, 9), 2),  # adductor tubercle
        ]
        solids = [
            ellipsoid((x, y, z), centre + shift, radii * swelling, power)
            for (centre, radii, power), shift, swelling in zip(parts, self.shifts, self.swellings, strict=True)
        ]
        flare = np.exp(-np.maximum(z - 14, 0) / 27)
        across, behind = self._shaft_centre(z)
        shaft = _shaft(
            x - across, y - behind, 14.5 * self.girth + 19 * flare, 14 * self.girth + self.flare_depth * flare
        )
        shaft = carved(shaft, z + 4, 16)
        bone = melted([melted(solids[:5], 9), shaft], 7)
        bone = melted([bone, *solids[5:]], 5)
        notch = ellipsoid((x, y, z + self.notch_slope * (20 - y)), (0, 22, -15), (self.notch_width / 2, 29, 27), 3)
        # The trochlear groove is the V that a pulley has, round an axis across the front of the condyles.
        groove = (25.5 - self.groove_depth + 0.42 * np.hypot(x + 1, 3) - np.hypot(y + 3, z - 4)) * 0.9
        groove = np.maximum(groove + 0.035 * np.maximum(z - 12, 0) ** 2, y + 3)
        return carved(carved(bone, notch, 4), groove, 2)

    @staticmethod
    def _tibia(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        flare = np.exp(np.minimum(z + 36, 0) / 24)
        shaft = _shaft(x, y - 3 - 2 * flare, 14 + 23 * flare, 15 + 10 * flare)
        plateau = -27 + 7 * np.exp(-((x / 7) ** 2) - ((y - 6) / 11) ** 2)
        return carved(shaft, plateau - z, 5)
