"""From the last pass's probabilities to clean labels, and from those back to corresponding points."""

from collections.abc import Sequence

import numpy as np

from ...geometry.resampling import blurred
from ...geometry.tidying import specks
from ...geometry.volume import Volume
from ...shapes.template import Template
from ..slices import Slices
from .patches import lattice
from .point_features import PointFeatures
from .voxels import Band, VoxelClassifier

LARGEST_HOLE = 0.004
"""As a share of the background round the structures."""
SNAP_SAMPLES = 7
"""Along each normal. The probabilities are smooth, so the edge between two samples is found by interpolation."""
OWN_WEIGHT = 3
"""Of a point's own move, beside each neighbour's: enough smoothing to hide the voxels' steps."""


def predict(classifier: VoxelClassifier, band: Band, point_features: PointFeatures) -> list[Volume]:
    """The probability of background, then of each structure, over the band's whole grid; lightly smoothed."""
    grid, blur, maps = band.painted, band.pyramid.encoding.vote_blur * classifier.window.resolution, []
    for label, column in enumerate(classifier.probabilities(band, point_features).T):
        voxels = (grid.voxels == label).astype(np.float32)
        voxels.reshape(-1)[band.flat_index] = column
        maps.append(grid.with_voxels(blurred(grid.with_voxels(voxels), blur, grid.thick_axis)))
    return maps


def decided(maps: list[Volume], scan: Volume, slices: Slices) -> Volume:
    """The likeliest label of each voxel of the scan, without specks and without gaps between neighbours."""
    window = scan.window(maps[0].to_world(lattice(*[[0, size - 1] for size in maps[0].voxels.shape])), 0)
    part = scan.cropped(window)
    if part.voxels.shape != maps[0].voxels.shape:
        maps = [one.resampled(part, 1, None) for one in maps]
    probabilities = np.stack([one.voxels for one in maps])
    labels = probabilities.argmax(0).astype(np.uint8)
    # Where two structures split the vote, background must not win between them.
    doubtful = (labels == 0) & (probabilities[0] < 0.5)
    labels[doubtful] = probabilities[1:, doubtful].argmax(0) + 1
    for one, its_probabilities in (*slices.planes(labels, probabilities), (labels, probabilities)):
        _tidy(one, its_probabilities)
    whole = np.zeros(scan.voxels.shape, np.uint8)
    whole[window] = labels
    return scan.with_voxels(whole)


def _tidy(labels: np.ndarray, probabilities: np.ndarray) -> None:
    """In place, in 2D or 3D: specks take their next likeliest label, and pin-holes their likeliest structure."""
    for label in range(1, len(probabilities)):
        stray = specks(labels == label)
        probabilities[label, stray] = -1
        labels[stray] = probabilities[:, stray].argmax(0)
    holes = specks(np.pad(labels == 0, 1, constant_values=True), LARGEST_HOLE, diagonals=False)
    holes = holes[(slice(1, -1),) * labels.ndim]
    labels[holes] = probabilities[1:, holes].argmax(0) + 1


def shell_probability(maps: Sequence[Volume], template: Template, structure: int) -> Volume:
    """The probability of lying within a structure's shell."""
    labels = np.flatnonzero(template.membership[structure]).tolist()
    return maps[0].with_voxels(np.sum([maps[label].voxels for label in labels], 0))


def snapped(band: Band, maps: list[Volume], template: Template, reach: float) -> np.ndarray:
    """The fit's points, in the frame, moved along their normals onto the labels' edges where those are near."""
    ray = np.linspace(-reach, reach, SNAP_SAMPLES)
    moves = np.zeros_like(band.points)
    movable = ~template.cut_cap & band.pyramid.scan.contains(band.pose.to_world(band.points))
    for structure in range(len(template.structures)):
        index = np.flatnonzero((template.owner == structure) & movable)
        shell = shell_probability(maps, template, structure)
        normals = band.axes[index, 0]
        within = shell.sample(band.pose.to_world(band.points[index, None] + ray[:, None] * normals[:, None])) - 0.5
        exits = (within[:, :-1] > 0) & (within[:, 1:] <= 0)
        places = ray[:-1] + (ray[1] - ray[0]) * within[:, :-1] / np.where(exits, -np.diff(within), 1)
        nearest = np.where(exits, abs(places), np.inf).argmin(1)
        moves[index] = (places[np.arange(len(index)), nearest] * exits.any(1))[:, None] * normals
    links = template.neighbours
    return band.points + (OWN_WEIGHT * moves + links @ moves) / (OWN_WEIGHT + links.sum(1)[:, None])


def second_band(band: Band, maps: list[Volume], point_features: PointFeatures, resolution: float) -> Band:
    """The band round the surfaces that a first pass found."""
    points = snapped(band, maps, point_features.template, band.pyramid.encoding.second_reach * resolution)
    return Band.round(band.pyramid, point_features, points, band.pose, resolution).after(maps)
