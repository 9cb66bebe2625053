"""From the last pass's probabilities to clean labels, and from those back to corresponding points."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..appearance.patches import lattice
from ..appearance.places import Places
from ..appearance.view import blurred
from ..appearance.voxels import Band, VoxelJudge
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.template import Template

SMALLEST_PIECE = 0.1
"""A piece smaller than this share of a structure's largest is a speck."""
LARGEST_HOLE = 0.004
"""As a share of the background round the structures."""
BLUR = 0.5
"""Voxels vote alone, so their votes are smoothed over this much of the resolution."""


def judged(judge: VoxelJudge, band: Band, places: Places) -> list[Volume]:
    """The probability of background, then of each structure, over the band's whole grid; lightly smoothed."""
    grid, resolution, maps = band.painted, judge.window.resolution, []
    for label, column in enumerate(judge.probabilities(band, places).T):
        voxels = (grid.voxels == label).astype(np.float32)
        voxels.reshape(-1)[band.flat_index] = column
        maps.append(grid.with_voxels(blurred(grid.with_voxels(voxels), BLUR * resolution, grid.thick_axis)))
    return maps


def decided(maps: list[Volume], scan: Volume, separate_slices: bool) -> Volume:
    """The likeliest label of each voxel of the scan, without specks and without gaps between neighbours."""
    window = scan.window(maps[0].to_world(lattice(*[[0, size - 1] for size in maps[0].voxels.shape])), 0)
    part = scan.cropped(window)
    if part.voxels.shape != maps[0].voxels.shape:
        maps = [one.resampled(part, 1, None) for one in maps]
    chances = np.stack([one.voxels for one in maps])
    labels = chances.argmax(0).astype(np.uint8)
    # Where two structures split the vote, background must not win between them.
    doubtful = (labels == 0) & (chances[0] < 0.5)
    labels[doubtful] = chances[1:, doubtful].argmax(0) + 1
    if separate_slices:
        axis = part.thick_axis or 0
        for one, its_chances in zip(np.moveaxis(labels, axis, 0), np.moveaxis(chances, axis + 1, 0), strict=True):
            _tidy(one, its_chances)
    _tidy(labels, chances)
    whole = np.zeros(scan.voxels.shape, np.uint8)
    whole[window] = labels
    return scan.with_voxels(whole)


def _tidy(labels: np.ndarray, chances: np.ndarray) -> None:
    """In place, in 2D or 3D: specks take their next likeliest label, and pin-holes their likeliest structure."""
    for label in range(1, len(chances)):
        specks = _specks(labels == label, np.ones((3,) * labels.ndim), SMALLEST_PIECE)
        chances[label, specks] = -1
        labels[specks] = chances[:, specks].argmax(0)
    holes = _specks(np.pad(labels == 0, 1, constant_values=True), None, LARGEST_HOLE)[(slice(1, -1),) * labels.ndim]
    labels[holes] = chances[1:, holes].argmax(0) + 1


def _specks(mask: np.ndarray, neighbours: np.ndarray | None, share: float) -> np.ndarray:
    pieces, count = ndimage.label(mask, neighbours)
    if count < 2:
        return np.zeros_like(mask)
    sizes = np.bincount(pieces[mask])
    return np.r_[False, sizes[1:] < share * sizes.max()][pieces]


def shell_chance(maps: Sequence[Volume], template: Template, structure: int) -> Volume:
    """The probability of lying within a structure's shell."""
    labels = np.flatnonzero(template.membership[structure]).tolist()
    return maps[0].with_voxels(np.sum([maps[label].voxels for label in labels], 0))


def snapped(band: Band, maps: list[Volume], template: Template, reach: float) -> np.ndarray:
    """The fit's points, in the frame, moved along their normals onto the labels' edges where those are near."""
    ray = np.linspace(-reach, reach, 7)
    moves = np.zeros_like(band.points)
    movable = ~template.lid & band.view.scan.contains(band.pose.to_world(band.points))
    for structure in range(len(template.structures)):
        index = np.flatnonzero((template.owner == structure) & movable)
        shell = shell_chance(maps, template, structure)
        normals = band.axes[index, 0]
        within = shell.sample(band.pose.to_world(band.points[index, None] + ray[:, None] * normals[:, None])) - 0.5
        exits = (within[:, :-1] > 0) & (within[:, 1:] <= 0)
        places = ray[:-1] + (ray[1] - ray[0]) * within[:, :-1] / np.where(exits, -np.diff(within), 1)
        nearest = np.where(exits, abs(places), np.inf).argmin(1)
        moves[index] = (places[np.arange(len(index)), nearest] * exits.any(1))[:, None] * normals
    links = template.neighbours
    return band.points + (3 * moves + links @ moves) / (3 + links.sum(1)[:, None])


def second_band(band: Band, maps: list[Volume], places: Places, resolution: float) -> Band:
    """The band round the surfaces that a first pass found."""
    points = snapped(band, maps, places.template, 4 * resolution)
    return Band.round(band.view, places, points, band.pose, resolution).after(maps)


def spanning(template: Template, points: np.ndarray, pose: Pose, labels: Volume) -> np.ndarray:
    """Points in the frame, with each shell stretched along z to span exactly the slices that it has labels on."""
    points, axis = points.copy(), labels.thick_axis or 0
    for structure in range(len(template.structures)):
        index = np.argwhere(template.filled(labels.voxels, structure))
        if len(index):
            heights, own = pose.to_frame(labels.to_world(index))[:, 2], template.owner == structure
            ends = heights.min() - labels.spacing[axis] / 2, heights.max() + labels.spacing[axis] / 2
            points[own, 2] = np.interp(points[own, 2], [points[own, 2].min(), points[own, 2].max()], ends)
    return points
