"""How many contours each structure gets, how many points they have, and which structures end in a lid."""

from collections.abc import Sequence

import numpy as np

from ..anatomy.base import Anatomy
from ..anatomy.femur import SLICE_SPACING, SLICES, DistalFemur, femur_index, modelled_length
from ..cases import Reference, Structure
from ..errors import InputError
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..settings import Settings
from ..shapes.template import Template
from .stack_tube import CAP, NotSliceable, tube_faces

DESCRIPTORS = 32
FIRST_PLANE = 60.0
"""Millimetres above the femur's tip, clear of its condyles. Below, the sheets are bent."""
BENT_SPAN = 111.0
"""About how many millimetres of surface lie between the trochlear groove and that plane."""
SHORTEST_FEMUR = 45.0
POINT_BUDGET = 2900
CASES_CONSULTED = 25


def femur_of(structures: Sequence[Structure], anatomy: Anatomy) -> int | None:
    return femur_index(structures) if isinstance(anatomy, DistalFemur) else None


def femur_plan(settings: Settings) -> tuple[int, np.ndarray]:
    """The number of bent contours, and the plane ones' heights in millimetres above the tip."""
    spacing = settings.slice_spacing or SLICE_SPACING
    heights = spacing * np.arange(1, (settings.slices or SLICES) + 1)
    if not len(heights) or heights[-1] < SHORTEST_FEMUR:
        raise InputError(f"slices times slice spacing must be at least {SHORTEST_FEMUR:g} mm, to hold the condyles.")
    return max(round(BENT_SPAN / spacing), 12), heights[heights >= min(FIRST_PLANE, heights[-1])]


def stack_template(
    structures: Sequence[Structure],
    encloses: Sequence[Sequence[int]],
    references: Sequence[Reference],
    poses: Sequence[Pose],
    anatomy: Anatomy,
    settings: Settings,
) -> Template:
    """Choose the number and size of the contours from the training set, where `settings` leaves them open."""
    femur, counts, lengths, widths = femur_of(structures, anatomy), [], [], []
    for index, structure in enumerate(structures):
        if index == femur:
            bent, heights = femur_plan(settings)
            counts.append(bent + len(heights) + CAP)
            lengths.append(float(heights[-1]))
            continue
        members = [member + 1 for member in (index, *encloses[index])]
        cases = zip(references[:CASES_CONSULTED], poses, strict=False)
        surveys = np.array([_survey(reference.labels, members, pose, structure.name) for reference, pose in cases])
        across, along, extent, cut = np.median(surveys, 0)
        widths.append(across)
        if abs(cut) == 1 and not anatomy.shifted_slices:
            longest = surveys[:, 2].max() if femur is None else min(surveys[:, 2].max(), modelled_length(settings))
            lengths.append(float(cut * longest))
            counts.append((settings.slices if femur is None and settings.slices else 34) + CAP)
        else:
            lengths.append(0.0)
            count = np.clip(2 * along, 12, 20 if anatomy.shifted_slices else 28)
            counts.append(int(settings.slices or count if femur is None else np.clip(extent / 2.2, 12, 32)) + 2 * CAP)
    n = 72 if femur is not None else int(np.clip(min(POINT_BUDGET / sum(counts), 2.5 * max(widths)), 32, 64)) // 4 * 4
    descriptors = settings.descriptors or min(DESCRIPTORS, 3 * n // 4)
    if descriptors < 4 or min(counts) < 2 * CAP + 2:
        raise InputError("A stack needs at least 4 descriptors and 2 slices.")
    n = max(n, descriptors)
    sizes = np.array(counts) * n + 2
    tubes = list(zip(counts, sizes.cumsum() - sizes, strict=True))
    lid = np.zeros(sizes.sum(), bool)
    for end in sizes.cumsum()[np.flatnonzero(lengths)]:
        lid[end - 2 - CAP * n : end - 2] = lid[end - 1] = True
    return Template(
        tuple(structures),
        tuple(map(tuple, encloses)),
        np.vstack([tube_faces(count, n) + start for count, start in tubes]),
        np.repeat(np.arange(len(structures)), sizes),
        lid,
        np.vstack([np.arange(count * n).reshape(count, n) + start for count, start in tubes]),
        descriptors,
        tuple(lengths),
    )


def _survey(labels: Volume, members: list[int], pose: Pose, name: str) -> tuple[float, float, float, int]:
    """A shell's span in voxels across and along the frame's z, its length in mm, and the end that the scan cuts off.

    That is 1 for the top, -1 for the bottom, and 0 for neither or both.
    """
    mask = np.isin(labels.voxels, members, kind="table")
    shown = [np.flatnonzero(mask.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
    if not len(shown[0]):
        raise NotSliceable(f"{name} is empty in one of the cases")
    slopes = pose.axes[2] @ labels.affine[:3, :3]
    axis = int(np.abs(slopes / labels.spacing).argmax())
    spans = np.array([np.ptp(planes) + 1 for planes in shown])
    first, last = (np.count_nonzero(mask.take(end, axis)) > 0.15 * mask.sum() / spans[axis] for end in (0, -1))
    length = (
        np.ptp(np.argwhere(mask[::2, ::2, ::2]) @ (2 * slopes)) if first or last else abs(slopes[axis]) * spans[axis]
    )
    return np.delete(spans, axis).mean(), spans[axis], length, (int(last) - int(first)) * np.sign(slopes[axis])
