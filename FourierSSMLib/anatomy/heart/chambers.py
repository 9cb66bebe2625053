"""Which of a heart's structures is which, and where its landmarks are, from the labels alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...core.cases import Landmarks, Structure
from ...geometry.mesh import unit
from ...geometry.volume import Volume, indices_in

LEFT_NAME = re.compile(r"(lv|left ?ventric\w*)( ?(cavity|blood ?pool|endo\w*))?( of heart)?")
RIGHT_NAME = re.compile(r"(rv|right ?ventric\w*)( ?(cavity|blood ?pool|endo\w*))?( of heart)?")
WALL_NAME = re.compile(r"myo|epi|wall")
WALL_REACH_MM = 12.0
"""How far from a cavity muscle is taken to be that cavity's wall."""
SHORT_AXIS_COSINE = np.cos(np.radians(40))
"""Slices whose normal is within this angle of the long axis are short-axis slices."""
RV_OFFSET_MM = 40
"""From the long axis to the guessed landmark of a right ventricle that is not labelled."""
PLUMPNESS_POWER = 1.25
"""The voxel count's exponent: over one, so that the larger of two equally solid bodies wins."""
LEAST_OPENING = 0.03
"""The share of the cavity's rim that must be free of muscle to be taken for the valves."""
APEX_QUANTILE = 0.97
"""Of the distance from the valves: the voxels beyond it give the apex, more steadily than the farthest alone."""


@dataclass(frozen=True)
class CardiacRoles:
    """Indices of structures; None for one that is not among them."""

    left_cavity: int | None
    wall: int | None
    """The myocardium, or an epicardium round several chambers."""
    right_cavity: int | None


def cardiac_roles(structures: Sequence[Structure], encloses: Sequence[Sequence[int]], labels: Volume) -> CardiacRoles:
    """Tell the structures apart by name, or else by build. In `labels`, n is the nth structure."""
    names = [re.sub(r"[\W_]+", " ", structure.name.lower()).strip() for structure in structures]
    left, right = (
        next((index for index, name in enumerate(names) if pattern.fullmatch(name)), None)
        for pattern in (LEFT_NAME, RIGHT_NAME)
    )
    walls = [index for index, inner in enumerate(encloses) if inner and index != right]
    walls = walls or [index for index, name in enumerate(names) if WALL_NAME.search(name)]
    wall = min(walls, key=lambda index: (left not in encloses[index], len(encloses[index])), default=None)
    present = [index for index in range(len(names)) if (labels.voxels == index + 1).any()]
    if left is None or left == wall:
        if wall is None:
            chambers = [index for index in present if index != right]
            left = max(chambers, key=lambda index: _plumpness(_voxels(labels, index)), default=None)
        else:
            chambers = [index for index in encloses[wall] if index != right]
            left = _most_muscular(labels, chambers, wall) if len(chambers) > 1 else next(iter(chambers), None)
    others = [index for index in range(len(names)) if index not in (left, wall) and "atri" not in names[index]]
    if right is None and len(others) > 1 and left in present:
        # Atria and vessels lie beyond the base; the right ventricle lies level with the left.
        up, middle = _long_axis(labels, left, wall), _voxels(labels, left).mean(0)
        others = sorted(set(others) & set(present), key=lambda index: ((_voxels(labels, index) - middle) @ up).mean())
    return CardiacRoles(left, wall, next(iter(others), None) if right is None else right)


def cardiac_landmarks(labels: Volume, roles: CardiacRoles) -> Landmarks:
    """Where a user would click, in LPS."""
    left = next((role for role in (roles.left_cavity, roles.wall, roles.right_cavity) if role is not None), 0)
    up, cavity = _long_axis(labels, left, roles.wall, roles.right_cavity), _voxels(labels, left)
    half_slice = np.abs(up @ labels.affine[:3, :3]).max() / 2
    heights = cavity @ up
    base = cavity[heights > heights.max() - half_slice].mean(0)
    apex = cavity[heights < heights.min() + half_slice].mean(0)
    third = base + (apex - base) / 3
    if roles.right_cavity in (None, left):
        # Nothing shows where the right ventricle is. It usually lies to the patient's right and front.
        return {"base": base, "apex": apex, "rv": third + RV_OFFSET_MM * unit(np.cross(up, np.cross([-1, -1, 0], up)))}
    right = _voxels(labels, roles.right_cavity)
    gaps = np.abs((right - third) @ up)
    return {"base": base, "apex": apex, "rv": right[gaps < gaps.min() + half_slice].mean(0)}


def short_axis_normal(scan: Volume, up: np.ndarray) -> np.ndarray:
    """The slices' normal nearest to the unit vector `up` if they are thick short-axis slices; else `up` itself."""
    if scan.thick_axis is None:
        return up
    normal = scan.slice_normal(scan.thick_axis)
    return normal * np.sign(normal @ up) if abs(normal @ up) > SHORT_AXIS_COSINE else up


def _voxels(labels: Volume, structure: int) -> np.ndarray:
    return labels.to_world(indices_in(labels.voxels == structure + 1))


def _plumpness(points: np.ndarray) -> float:
    """Larger for a big, solid body than for a crescent or a small one."""
    return len(points) ** PLUMPNESS_POWER / np.sqrt(np.linalg.det(np.cov(points.T, bias=True) + np.eye(3)))


def _most_muscular(labels: Volume, chambers: Sequence[int], wall: int) -> int:
    size = 2 * np.ceil(WALL_REACH_MM / 2 / labels.spacing).astype(int) + 1
    muscle = labels.voxels == wall + 1
    near = [ndimage.maximum_filter(labels.voxels == chamber + 1, size) for chamber in chambers]
    return chambers[int(np.argmax([(muscle & reach).sum() ** 2 / max(reach.sum(), 1) for reach in near]))]


def _long_axis(labels: Volume, left: int, wall: int | None, right: int | None = None) -> np.ndarray:
    """The unit vector from apex to base."""
    mask, cavity = labels.voxels == left + 1, _voxels(labels, left)
    muscle = cavity if wall is None else _voxels(labels, wall)
    if labels.thick_axis is not None:
        axis = labels.slice_normal(labels.thick_axis)
    else:
        axis = np.linalg.eigh(np.cov(cavity.T, bias=True))[1][:, -1]
    if wall not in (None, left):
        rim = ndimage.binary_dilation(mask) & ~mask
        opening = rim & (labels.voxels != wall + 1)
        if labels.thick_axis is None and opening.sum() > LEAST_OPENING * rim.sum():
            valves = labels.to_world(np.argwhere(opening).mean(0))
            depths = np.linalg.norm(cavity - valves, axis=1)
            return unit(valves - cavity[depths >= np.quantile(depths, APEX_QUANTILE)].mean(0))
    # The cavity tapers towards the apex, and there the wall reaches beyond it.
    heights = cavity @ axis
    reach = (muscle @ axis).clip(heights.min() - WALL_REACH_MM, heights.max() + WALL_REACH_MM)
    # The right ventricle widens towards the base too, which outweighs an aneurysm at the left one's apex.
    bulks = [heights.mean()] + ([] if right is None else [(_voxels(labels, right) @ axis).mean()])
    return axis if np.mean(bulks) > (reach.min() + reach.max()) / 2 else -axis
