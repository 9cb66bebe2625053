"""Berg's correspondence: each structure is one tube of Fourier contours, taken in the canonical frame."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..anatomy.base import Anatomy
from ..cases import Reference, Structure
from ..geometry.isosurface import mask_surface
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..settings import Settings
from ..shapes.template import Shape, Template
from .fourier import smooth
from .stack_plain import rounded_tube, sliced_tube
from .stack_tube import CAP, NotSliceable, tube_faces

__all__ = ["NotSliceable", "stack_shape", "stack_template"]

DESCRIPTORS = 32
POINT_BUDGET = 2900


def stack_template(
    structures: Sequence[Structure],
    encloses: Sequence[Sequence[int]],
    references: Sequence[Reference],
    poses: Sequence[Pose],
    anatomy: Anatomy,
    settings: Settings,
) -> Template:
    """Choose the number and size of the contours from the training set, where `settings` leaves them open."""
    extents = np.median([_extent(ref.labels, pose) for ref, pose in zip(references, poses, strict=True)], 0)
    voxels_across, voxels_along = extents
    count = settings.slices or int(np.clip(2 * voxels_along, 12, 20 if anatomy.shifted_slices else 28))
    n = int(np.clip(min(POINT_BUDGET / len(structures) / (count + 2 * CAP), 2.5 * voxels_across), 32, 64)) // 4 * 4
    descriptors = settings.descriptors or min(DESCRIPTORS, 3 * n // 4)
    n, count = max(n, descriptors), count + 2 * CAP
    size = count * n + 2
    starts = size * np.arange(len(structures))
    return Template(
        tuple(structures),
        tuple(map(tuple, encloses)),
        np.vstack([tube_faces(count, n) + start for start in starts]),
        np.repeat(np.arange(len(structures)), size),
        np.zeros(size * len(structures), bool),
        np.vstack([np.arange(count * n).reshape(count, n) + start for start in starts]),
        descriptors,
    )


def stack_shape(template: Template, reference: Reference, pose: Pose, anatomy: Anatomy, settings: Settings) -> Shape:
    """One case's stack. Raises `NotSliceable` if a structure cannot be cut into contours."""
    labels, tubes = reference.labels, []
    for structure in range(len(template.structures)):
        mask = labels.with_voxels(template.filled(labels.voxels, structure))
        if not mask.voxels.any():
            raise NotSliceable(f"{template.structures[structure].name} is empty")
        count, n = template.contours[template.owner[template.contours[:, 0]] == structure].shape
        if anatomy.shifted_slices and labels.thick_axis is not None:
            tubes.append(sliced_tube(mask, pose, count - 2 * CAP, n))
        else:
            mesh = reference.surface or mask_surface(mask)
            tubes.append(rounded_tube(mesh.in_frame(pose), count - 2 * CAP, n))
    points = smooth(template, np.vstack([tube.points for tube in tubes]))
    return Shape(points, np.ones(len(points), bool), pose)


def _extent(labels: Volume, pose: Pose) -> tuple[float, float]:
    """About how many voxels the labels span across the frame's z, and along it."""
    box = ndimage.find_objects((labels.voxels > 0).astype(np.uint8))[0]
    sizes = np.array([part.stop - part.start for part in box])
    along = np.abs(pose.axes[2] @ labels.affine[:3, :3] / labels.spacing).argmax()
    return float(np.delete(sizes, along).mean()), float(sizes[along])
