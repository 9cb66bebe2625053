"""From the last pass's probabilities to clean labels, and from those back to corresponding points."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ...core.parallel import on_spare_cores
from ...geometry.resampling import blurred, interpolated
from ...geometry.tidying import specks
from ...geometry.volume import Volume, dice
from ...shapes.template import Template
from ..slices import Slices
from .fitting import Fit
from .patches import lattice
from .point_features import PointFeatures
from .pyramid import Pyramid
from .survey import Survey
from .voxels import Band, VoxelClassifier, band_grid, first_grid

LARGEST_HOLE = 0.004
"""As a share of the background round the structures."""
LEAST_SCORE = 0.6
"""A structure that is more doubtful than this Dice is favoured no further."""
SNAP_SAMPLES = 7
"""Along each normal. The probabilities are smooth, so the edge between two samples is found by interpolation."""
OWN_WEIGHT = 3
"""Of a point's own move, beside each neighbour's: enough smoothing to hide the voxels' steps."""


def predict(classifier: VoxelClassifier, band: Band, point_features: PointFeatures) -> list[Volume]:
    """The probability of background, then of each structure, over the band's whole grid; lightly smoothed."""
    grid, painted, blur = band.grid, band.painted, band.pyramid.encoding.vote_blur * classifier.window.resolution
    columns = classifier.probabilities(band, point_features).T

    def map_of(label: int) -> Volume:
        votes = painted.with_voxels((painted.voxels == label).astype(np.float32))
        votes.voxels.reshape(-1)[band.flat_index] = columns[label]
        if band.is_coarse:
            return interpolated(votes, grid)
        return grid.with_voxels(blurred(votes, blur, grid.thick_axis))

    return on_spare_cores(map_of, range(len(columns)))


def favoured(maps: list[Volume], generosity: float) -> list[Volume]:
    """A structure whose Dice will be D scores best if it takes each voxel whose probability is above D / 2."""
    if not generosity:
        return maps
    scores = np.array([dice(one.voxels > 0.5, one.voxels) for one in maps[1:]]).clip(LEAST_SCORE)
    weighted = [
        one.voxels * gain for one, gain in zip(maps, [1, *((2 / scores - 1) ** generosity).tolist()], strict=True)
    ]
    total = sum(weighted) + np.float32(1e-12)
    return [maps[0].with_voxels(one / total) for one in weighted]


def likeliest(maps: Sequence[Volume]) -> Volume:
    labels, best = np.zeros(maps[0].voxels.shape, np.uint8), maps[0].voxels
    for label, one in enumerate(maps[1:], 1):
        labels[one.voxels > best], best = label, np.maximum(best, one.voxels)
    return maps[0].with_voxels(labels)


def without(maps: list[Volume], structures: Sequence[int]) -> list[Volume]:
    """With some structures' probability given to the background."""
    maps = list(maps)
    for label in np.add(structures, 1).astype(int).tolist():
        maps[0], maps[label] = (
            maps[0].with_voxels(maps[0].voxels + maps[label].voxels),
            maps[0].with_voxels(0 * maps[0].voxels),
        )
    return maps


def decided(maps: list[Volume], scan: Volume, slices: Slices) -> Volume:
    """The likeliest label of each voxel of the scan, without specks and without gaps between neighbours."""
    window = scan.window(maps[0].to_world(lattice(*[[0, size - 1] for size in maps[0].voxels.shape])), 0)
    part = scan.cropped(window)
    if part.voxels.shape != maps[0].voxels.shape:
        maps = [interpolated(one, part) for one in maps]
    probabilities = np.stack([one.voxels for one in maps])
    labels = likeliest(maps).voxels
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


def snapped(band: Band, maps: list[Volume], template: Template, reach: float) -> np.ndarray:
    """The fit's points, in the frame, moved along their normals onto the labels' edges where those are near."""
    ray = np.linspace(-reach, reach, SNAP_SAMPLES)
    moves = np.zeros_like(band.points)
    movable = ~template.cut_cap & band.pyramid.scan.contains(band.pose.to_world(band.points))
    for structure in range(len(template.structures)):
        index = np.flatnonzero((template.owner == structure) & movable)
        shell = template.shell_probability(maps, structure)
        normals = band.axes[index, 0]
        within = shell.sample(band.pose.to_world(band.points[index, None] + ray[:, None] * normals[:, None])) - 0.5
        exits = (within[:, :-1] > 0) & (within[:, 1:] <= 0)
        places = ray[:-1] + (ray[1] - ray[0]) * within[:, :-1] / np.where(exits, -np.diff(within), 1)
        nearest = np.where(exits, abs(places), np.inf).argmin(1)
        moves[index] = (places[np.arange(len(index)), nearest] * exits.any(1))[:, None] * normals
    links = template.neighbours
    return band.points + (OWN_WEIGHT * moves + links @ moves) / (OWN_WEIGHT + links.sum(1)[:, None])


def first_band(pyramid: Pyramid, point_features: PointFeatures, fit: Fit, resolution: float) -> Band:
    """The band round a fit's surfaces, on a grid that also holds what its survey is sure of."""
    template, world = point_features.template, fit.pose.to_world(fit.points)
    grid = band_grid(pyramid, np.vstack([world, fit.survey.sure_places]) if fit.survey else world, resolution)
    painted = template.labels(world, first_grid(pyramid, grid, resolution))
    band = Band.round(pyramid, point_features, fit.points, fit.pose, resolution, grid, painted)
    return band.first(len(template.structures))


def second_band(
    band: Band, maps: list[Volume], survey: Survey | None, point_features: PointFeatures, resolution: float
) -> Band:
    """The band round the surfaces that a first pass found. With a survey, round what the two say together."""
    pyramid, encoding, template = band.pyramid, band.pyramid.encoding, point_features.template
    points = snapped(band, maps, template, encoding.second_reach * resolution)
    doubtful: np.ndarray | bool = True
    if survey:
        asked = band.mask
        maps = survey.blended(maps, asked, encoding.opinion_share)
        grid, painted = band.grid, likeliest(maps)
        if encoding.sure_enough and pyramid.slices.allows_shortcuts:
            surest = reduce(np.maximum, (one.voxels for one in maps))
            doubtful = (surest < encoding.sure_enough) | (asked.resampled(grid).voxels == 0)
    else:
        world = band.pose.to_world(points)
        grid = band_grid(pyramid, world, resolution)
        painted = template.labels(world, grid)
    return Band.round(pyramid, point_features, points, band.pose, resolution, grid, painted, doubtful).after(maps)
