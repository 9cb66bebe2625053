"""The heart's measures at one moment. The frame has z from apex to base and x towards the right ventricle."""

from functools import partial

import numpy as np

from ...geometry.pose import Pose
from ...geometry.standard import StandardLabels
from ...geometry.volume import Volume, indices_in
from ..measures import Measures, NotMeasurable
from ..specimen import Specimen
from ..stability import Perturbations, unstable
from .chambers import cardiac_roles
from .frame import label_frame

MYOCARDIUM_G_PER_ML = 1.05
MASS_COLUMN = "myocardial_mass_g"
_SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
RINGS = {"basal": _SIX, "mid": _SIX, "apical": ("anterior", "septal", "inferior", "lateral")}
"""The American Heart Association's segments 1 to 16, counter-clockwise seen from the apex."""
WALL_COLUMNS = tuple(
    f"wall_{number:02}_{name}_mm"
    for number, name in enumerate((f"{ring}_{side}" for ring, sides in RINGS.items() for side in sides), 1)
)
LEVELS = np.array([[0.88, 0.8, 0.72], [0.6, 0.5, 0.4], [0.3, 0.23, 0.16]])
"""For each ring, shares of the cavity's length from the apex; clear of the outflow tract and of the apical cap."""
CLEAR_LEAN = 0.1
"""A unitless `_lean` below minus this shows a mirrored header; a weaker one leaves the header trusted."""
RAYS = 48
"""Rays in each plane: a multiple of six and of four, so that a ring's segments get equal numbers."""
STEP_MM = 0.5
"""Between samples along a ray, which is the resolution of its thickness."""
THICKEST_WALL_MM = 30
"""How far the rays go beyond the cavity, so as to cross the whole wall."""
SKEW_DIVISOR = 2
"""In the lean, the right ventricle's thinning counts as its winding does, over this."""
PLAUSIBLE = {
    "lv_cavity_volume_ml": (1, 800),
    "rv_cavity_volume_ml": (1, 800),
    MASS_COLUMN: (3, 600),
} | dict.fromkeys(WALL_COLUMNS, (1, 45))
"""From an infant's heart at end-systole, and a scarred wall, to the most dilated and the most hypertrophied."""
TOLERANCES = dict.fromkeys(WALL_COLUMNS, 6.0)
"""Millimetres: what separates a normal wall from a hypertrophied one."""
WIDEST_SLICE_STEP_MM, FEWEST_SLICES = 13.0, 4
"""Routine stacks step by 12 mm at most. Beyond that the base descends by less than a slice, or by a whole one."""


def cavity_column(ventricle: str) -> str:
    return f"{ventricle}_cavity_volume_ml"


VOLUME_COLUMNS = (cavity_column("lv"), cavity_column("rv"), MASS_COLUMN)


def sparse_slice_doubts(labels: StandardLabels) -> dict[str, str]:
    """About the volumes, if too few slices were summed for them."""
    axis = labels.voxels.spacing.argmax()
    step, count = labels.voxels.spacing[axis], labels.voxels.voxels.shape[axis]
    if round(step, 1) > WIDEST_SLICE_STEP_MM:
        return dict.fromkeys(VOLUME_COLUMNS, f"slices {step:.3g} mm apart are too sparse for a volume")
    if count < FEWEST_SLICES:
        return dict.fromkeys(VOLUME_COLUMNS, f"fewer than {FEWEST_SLICES} slices are too sparse for a volume")
    return {}


def heart_measures(specimen: Specimen, sizes: Measures) -> Measures:
    """Whatever the model's structures allow. `sizes` holds their volumes."""
    template, labels = specimen.template, specimen.labels.padded()
    roles = cardiac_roles(template.structures, template.encloses, labels)
    left, wall = roles.left_cavity, roles.wall

    def volume(structure: int) -> float:
        column = f"{template.structures[structure].name}_volume_ml"
        if (value := sizes.values[column]) is None:
            raise NotMeasurable(sizes.reasons[column])
        return value

    measures = Measures()
    for ventricle, cavity in (("lv", left), ("rv", roles.right_cavity)):
        if cavity is not None:
            measures |= Measures.of(cavity_column(ventricle), partial(volume, cavity))
    if wall is None:
        return measures
    if len(template.encloses[wall]) > 1:
        return measures | Measures.missing([MASS_COLUMN, *WALL_COLUMNS], "the wall is not the left ventricle's alone")
    measures |= Measures.of(MASS_COLUMN, lambda: MYOCARDIUM_G_PER_ML * volume(wall))
    if left is None:
        return measures
    if reason := measures.reasons.get(cavity_column("lv")):
        return measures | Measures.missing(WALL_COLUMNS, reason)
    try:
        pose = label_frame(labels, roles)
    except NotMeasurable as fault:
        return measures | Measures.missing(WALL_COLUMNS, str(fault))
    if roles.right_cavity is not None and _lean(labels, pose, left + 1, roles.right_cavity + 1) < -CLEAR_LEAN:
        pose = Pose(pose.axes * np.array([[1], [-1], [1]]), pose.origin)
    return measures | _wall_thickness(labels, pose, left + 1, wall + 1, specimen.perturbations)


def _voxels(labels: Volume, pose: Pose, value: int) -> np.ndarray:
    return pose.to_frame(labels.to_world(indices_in(labels.voxels == value)))


def _lean(labels: Volume, pose: Pose, left: int, right: int) -> float:
    """Positive if y is anterior, as it is unless the header is mirrored, which stacks of slices often are.

    The right ventricle winds forwards round the left as it rises to its outflow tract, and thins out that way.
    """
    ours, theirs = _voxels(labels, pose, right), _voxels(labels, pose, left)
    x, y, z = (ours - theirs.mean(0)).T
    angle, height = ((each - each.mean()) / (each.std() + 1e-6) for each in (np.arctan2(y, x), z))
    return float(np.mean(angle * height + angle**3 / SKEW_DIVISOR))


def _wall_thickness(
    labels: Volume, pose: Pose, cavity: int, wall: int, perturbations: Perturbations | None
) -> Measures:
    """Along rays from the cavity's centre in each short-axis plane, so that shifted slices do no harm."""
    blood = _voxels(labels, pose, cavity)
    half_slice = abs(pose.axes[2] @ labels.affine[:3, :3]).sum() / 2
    z = blood[:, 2]
    levels = z.min() - half_slice + LEVELS.ravel() * (np.ptp(z) + 2 * half_slice)
    gaps = abs(z - levels[:, None])
    nearest = gaps <= gaps.min(1, keepdims=True) + half_slice / 2
    centres = nearest @ blood / nearest.sum(1, keepdims=True)
    # The first ray is half a step past anterior (y), and they turn towards the septum (x).
    angles = (np.arange(RAYS) + 0.5) * 2 * np.pi / RAYS
    directions = np.c_[np.sin(angles), np.cos(angles), np.zeros(RAYS)]
    reach = np.linalg.norm(blood[:, :2] - centres[:, :2].mean(0), axis=1).max() + THICKEST_WALL_MM
    rays = directions[:, None] * np.arange(0, reach, STEP_MM)[:, None]
    met = labels.sample(pose.to_world(centres[:, None, None] + rays), order=0)
    # Papillary muscle has blood behind it, and is not wall.
    behind_blood = ~np.logical_or.accumulate(met[..., ::-1] == cavity, axis=-1)[..., ::-1]
    muscle = (met == wall) & behind_blood
    thickness, crossed = muscle.sum(-1) * STEP_MM, muscle.any(-1)
    numbers = _segments(angles)
    segments = {column: crossed & (numbers == number) for number, column in enumerate(WALL_COLUMNS)}
    measures = Measures()
    for column, own in segments.items():
        measures |= (
            Measures({column: float(thickness[own].mean())})
            if own.any()
            else Measures.missing([column], "no myocardium is segmented there")
        )
    if not perturbations:
        return measures
    inner = centres[:, None] + (muscle.argmax(-1) * STEP_MM)[..., None] * directions
    outer = inner + thickness[..., None] * directions
    inward, outward = (
        perturbations.moves(value - 1, pose.to_world(places.reshape(-1, 3)))
        for value, places in ((cavity, inner), (wall, outer))
    )
    changes = {column: (outward - inward)[:, own.ravel()].mean(1) for column, own in segments.items() if own.any()}
    return measures.doubting(unstable(changes, TOLERANCES))


def _segments(angles: np.ndarray) -> np.ndarray:
    """(planes, rays): each ray's segment, counted from 0."""
    counts = np.array([len(sides) for sides in RINGS.values()])[:, None]
    rings = np.round(angles / (2 * np.pi) * counts) % counts + counts.cumsum(0) - counts
    return rings.repeat(LEVELS.shape[1], 0)
