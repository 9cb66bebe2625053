"""Where to start: the poses that clicks or the locator allow, and the choice between them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from ..anatomy.base import Anatomy
from ..appearance.locator import Locator, Sighting, distinct, turned
from ..cases import Landmarks
from ..errors import InputError
from ..geometry.mesh import unit
from ..geometry.pose import Pose
from ..geometry.volume import Volume

CONVINCING = 0.6
"""A sighting with this share of the training scans' score ends the search."""
LARGEST_SIZE_RATIO = 2.5


@dataclass(frozen=True)
class Start:
    pose: Pose
    handicap: float = 0
    """How much better than the others its fit must be: more, the less the user's input supports it."""
    note: str = ""
    """What to tell the user if it wins."""


def check_size(scan: Volume, mean: np.ndarray, clicks: Landmarks | None, usual: Landmarks, name: str) -> None:
    """Refuse a scan whose header makes the anatomy an impossible size."""
    size, field = np.ptp(mean, axis=0), scan.spacing * scan.voxels.shape
    spacing = " x ".join(f"{step:.3g}" for step in scan.spacing[::-1])
    if field.max() < 0.4 * size.max() or np.median(scan.spacing) > size.max() / 12:
        raise InputError(
            f"{name}: voxels of {spacing} mm in a field {field.max():.3g} mm long cannot show anatomy that is "
            f"{size.max():.0f} mm long. Check the spacing in its header."
        )
    if clicks and usual:
        ratio = np.median(pdist([clicks[label] for label in usual]) / pdist(list(usual.values())))
        if not 1 / (2 * LARGEST_SIZE_RATIO) < ratio < 2 * LARGEST_SIZE_RATIO:
            raise InputError(
                f"{name}: the landmarks lie {ratio:.2g} times as far apart as in the training cases. "
                f"Check them, and the spacing in the scan's header ({spacing} mm)."
            )


def from_clicks(anatomy: Anatomy, clicks: Landmarks, usual: Landmarks, scan: Volume, side: str | None) -> list[Start]:
    """Three clicks fit either side. The scan's orientation says which is likelier, and the fit may overrule it."""
    readings = [(clicks, "")]
    if anatomy.sided:
        first, second = list(anatomy.hints)[:2]
        swapped = {**clicks, first: clicks[second], second: clicks[first]}
        readings.append((swapped, f"the landmarks {first} and {second} were the wrong way round, and were exchanged"))
    starts = []
    for points, note in readings:
        expected = anatomy.looks_mirrored(points, scan)
        for mirrored in [side == "left"] if side else [expected, not expected]:
            surprises = bool(note) + (mirrored != expected and (anatomy.sided or not side))
            starts.append(Start(anatomy.place(points, usual, scan, mirrored), SURPRISE * surprises, note))
    return sorted(starts, key=lambda start: start.handicap)


SURPRISE = 0.15


def from_scan(
    locator: Locator, picture: Volume, usual_score: float, across: np.ndarray | None, side: str | None, sided: bool
) -> list[Sighting]:
    """Where the anatomy may be, best first. `across` is the normal of slices that the frame's z must follow."""
    usual = [_level(axes, across) for axes in locator.orientations]
    other_side = [np.array([[-1], [1], [1]]) * axes if sided else axes * [-1, 1, 1] for axes in usual]
    other_side = [_level(axes, across) for axes in other_side]
    first = usual + other_side if sided or side else usual
    main = [usual[0], other_side[0]]
    sightings: list[Sighting] = []
    for orientations in (first, [axes for start in main for axes in turned(start, across)]):
        wanted = [axes for axes in distinct(orientations) if not side or (np.linalg.det(axes) < 0) == (side == "left")]
        peaks = sorted((peak for axes in wanted for peak in locator.peaks(picture, axes)), key=lambda peak: -peak.score)
        sightings += [settled(locator, picture, peak.pose, across) for peak in peaks[:8]]
        sightings.sort(key=lambda sighting: -sighting.score)
        if sightings[0].score > CONVINCING * usual_score:
            break
    return sightings


def settled(locator: Locator, picture: Volume, pose: Pose, across: np.ndarray | None) -> Sighting:
    """Let the patches under a pose move it until they agree with it."""
    for _ in range(4):
        pose = locator.judged(picture, pose)[1]
        pose = Pose(_level(pose.axes, across), pose.origin)
    return Sighting(pose, locator.judged(picture, pose)[0])


def _level(axes: np.ndarray, across: np.ndarray | None) -> np.ndarray:
    """The nearest orientation whose z lies along `across`."""
    if across is None:
        return axes
    z = across if axes[2] @ across >= 0 else -across
    x = max((axis - (axis @ z) * z for axis in (axes[0], 0.1 * axes[2])), key=np.linalg.norm)
    return np.array([unit(x), np.cross(z, unit(x)) * np.sign(np.linalg.det(axes)), z])


def one_of_a_pair(sightings: list[Sighting], radius: float, usual_score: float, side: str | None, name: str) -> list[Sighting]:
    """The sightings of one structure. Where a left and a right one are in view, `side` must say which."""
    best = sightings[0]
    here = [one for one in sightings if np.linalg.norm(one.pose.origin - best.pose.origin) < 1.5 * radius]
    beside = [
        one
        for one in sightings
        if one.score > max(0.6 * best.score, 0.45 * usual_score)
        and abs((one.pose.origin - best.pose.origin) @ best.pose.axes[0]) > 1.5 * radius
        and abs((one.pose.origin - best.pose.origin) @ best.pose.axes[2]) < 1.5 * radius
    ]
    if not beside:
        return here
    if not side:
        raise InputError(f"{name}: a left and a right one are both in view. Choose with --side, or give landmarks.")
    # A frame's x points to the body's midline, and so to the other one of the pair.
    return here if (beside[0].pose.origin - best.pose.origin) @ best.pose.axes[0] > 0 else beside
