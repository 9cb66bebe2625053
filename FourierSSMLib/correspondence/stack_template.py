"""How many contours each structure gets, how many points they have, and which structures end in a cut cap."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from ..core.errors import InputError
from ..geometry.cuts import cut_faces, section_areas
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..geometry.volume import Volume
from ..shapes.template import Template
from .plan import SlicingPlan, Survey
from .stack_tube import CAP, NotSliceable, tube_faces

DESCRIPTORS = 32
"""Berg's choice."""
DESCRIPTORS_PER_POINT = 0.75
"""At most, so that a small contour still loses the harmonics that are its voxels' steps."""
CASES_CONSULTED = 25
"""Enough for a steady median."""


def stack_template(
    encloses: Sequence[Sequence[int]],
    references: Sequence[Reference],
    poses: Sequence[Pose],
    plan: SlicingPlan,
) -> Template:
    """Choose the number and size of the contours from the training set, where the settings leave them open."""
    structures, cases = plan.structures, list(zip(references[:CASES_CONSULTED], poses, strict=False))

    def survey(structure: int) -> Survey:
        members = [member + 1 for member in (structure, *encloses[structure])]
        spans = np.array([_spans(reference.labels, members, pose, plan) for reference, pose in cases])
        across, along, length, cut_end = np.median(spans, 0).tolist()
        return Survey(across, along, length, float(spans[:, 2].max()), int(cut_end))

    surveys = [cache(partial(survey, structure)) for structure in range(len(structures))]
    counts, lengths = zip(*(plan.contours(*pair) for pair in enumerate(surveys)), strict=True)
    n = plan.points_per_contour(sum(counts), surveys)
    descriptors = plan.settings.descriptors or min(DESCRIPTORS, int(DESCRIPTORS_PER_POINT * n))
    if descriptors < 4 or min(counts) < 2 * CAP + 2:
        raise InputError("A stack needs at least 4 descriptors and 2 slices.")
    n = max(n, descriptors)
    sizes = np.array(counts) * n + 2
    tubes = list(zip(counts, sizes.cumsum() - sizes, strict=True))
    cut_cap = np.zeros(sizes.sum(), bool)
    for end in sizes.cumsum()[np.flatnonzero(lengths)]:
        cut_cap[end - 2 - CAP * n : end - 2] = cut_cap[end - 1] = True
    return Template(
        tuple(structures),
        tuple(map(tuple, encloses)),
        np.vstack([tube_faces(count, n) + start for count, start in tubes]),
        np.repeat(np.arange(len(structures)), sizes),
        cut_cap,
        np.vstack([np.arange(count * n).reshape(count, n) + start for count, start in tubes]),
        descriptors,
        tuple(lengths),
        plan.separate_slices,
    )


def _spans(labels: Volume, members: list[int], pose: Pose, plan: SlicingPlan) -> tuple[float, float, float, int]:
    """A shell's span in voxels across and along the frame's z, its length in mm, and the end that the scan cuts off.

    That is 1 for the top, -1 for the bottom, and 0 for neither or both. The shell's own label is the first member.
    """
    structure, mask = members[0] - 1, np.isin(labels.voxels, members, kind="table")
    shown = [np.flatnonzero(areas) for areas in section_areas(mask)]
    if not len(shown[0]):
        raise NotSliceable(f"{plan.structures[structure].name} is empty in one of the cases")
    slopes = pose.axes[2] @ labels.affine[:3, :3]
    axis = int(np.abs(slopes / labels.spacing).argmax())
    spans = np.array([np.ptp(planes) + 1 for planes in shown])
    first, last = cut_faces(labels.with_voxels(mask))[axis]
    end = (int(last) - int(first)) * np.sign(slopes[axis]) or plan.sawn_end(structure, labels.with_voxels(mask), pose)
    is_cut = first or last or end
    length = np.ptp(np.argwhere(mask[::2, ::2, ::2]) @ (2 * slopes)) if is_cut else abs(slopes[axis]) * spans[axis]
    return np.delete(spans, axis).mean(), spans[axis], length, end
