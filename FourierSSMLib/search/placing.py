"""Where to start: the poses that a user's clicks allow."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from ..anatomy.base import Anatomy
from ..core.cases import Landmarks
from ..core.errors import InputError
from ..geometry.pose import Pose
from ..geometry.volume import Volume

SURPRISE = 0.15
"""The penalty of a start for each thing that the user or the scan's header must have got wrong."""
LARGEST_SIZE_RATIO = 4
"""Between the clicks' distances and the training cases'. Beyond it the units are wrong, not the patient unusual."""
LEAST_FIELD = 0.4
"""The share of the anatomy's length that a scan must span."""
LONGEST_RADII = 6
"""No shape is so many of its own radii long, but a long bone is so many of its end's, and a scan may show just that."""
FEWEST_VOXELS = 12
"""Along that length."""
COARSER_THAN_USUAL = 2
"""Pixels up to this many times the training scans' are never too coarse, however small the anatomy."""


@dataclass(frozen=True)
class Start:
    pose: Pose
    penalty: float = 0
    """How much better than the others its fit must be: more, the less the user's input supports it."""
    note: str = ""
    """What to tell the user if it wins."""


def check_size(
    scan: Volume,
    shown: np.ndarray,
    resolution: float,
    clicks: Landmarks | None,
    usual: Landmarks,
    name: str,
    radius: float = np.inf,
) -> None:
    """Refuse a scan whose header makes the anatomy an impossible size.

    `shown` is the part of the mean shape that training scans show, and their pixels are no wider than `resolution`.
    `radius` is the search's, which for a long bone is that of one end.
    """
    size, field = np.ptp(shown, axis=0), scan.spacing * scan.voxels.shape
    coarsest = max(size.max() / FEWEST_VOXELS, COARSER_THAN_USUAL * resolution)
    spacing = " x ".join(f"{step:.3g}" for step in scan.spacing[::-1])
    if field.max() < LEAST_FIELD * min(size.max(), LONGEST_RADII * radius) or np.median(scan.spacing) > coarsest:
        raise InputError(
            f"{name}: voxels of {spacing} mm in a field {field.max():.3g} mm long cannot show anatomy that is "
            f"{size.max():.0f} mm long. Check the spacing in its header."
        )
    if clicks and usual:
        ratio = np.median(pdist([clicks[label] for label in usual]) / pdist(list(usual.values())))
        if not 1 / LARGEST_SIZE_RATIO < ratio < LARGEST_SIZE_RATIO:
            raise InputError(
                f"{name}: the landmarks lie {ratio:.2g} times as far apart as in the training cases. "
                f"Check them, and the spacing in the scan's header ({spacing} mm)."
            )


def from_clicks(anatomy: Anatomy, clicks: Landmarks, usual: Landmarks, scan: Volume, side: str | None) -> list[Start]:
    """Three clicks fit either side. The scan's orientation says which is likelier, and the fit may overrule it."""
    starts = []
    for points, note in [(clicks, ""), *anatomy.misreadings(clicks)]:
        expected = anatomy.looks_mirrored(points, scan)
        for mirrored in [side == "left"] if side else [expected, not expected]:
            surprises = bool(note) + (mirrored != expected and (anatomy.sided or not side))
            starts.append(Start(anatomy.place(points, usual, scan, mirrored), SURPRISE * surprises, note))
    return sorted(starts, key=lambda start: start.penalty)
