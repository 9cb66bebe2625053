"""A labelled scan as another person's might be: bent, stretched and relit, with its labels, shape and clicks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...geometry.mesh import radius_of
from ...geometry.resampling import blurred, coarser_grid, interpolated, resized
from ...geometry.volume import Volume
from ...shapes.procrustes import aligned
from ...shapes.template import Template
from .examples import wave_field
from .preparing import Scanned
from .search import Viewpoint

Field = Callable[[np.ndarray], np.ndarray]

GROWTH, STRAIN = 0.11, 0.09
"""Standard deviations: of the log of the whole size, and of each term of a further linear change."""
BENDS = ((4.0, 0.09), (1.8, 0.045))
"""Each bend's wavelength and standard deviation, in radii of the shape."""
NODES_PER_RADIUS = 5
"""Of the grid on which the smooth fields are worked out."""
INVERTING_STEPS = 12
SHADING, SHADING_LENGTH = 0.15, 3
"""The standard deviation of the log of a smooth gain, and its wavelength in radii."""
OWN_GAIN = 0.15
"""The standard deviation of the log of each structure's own."""
DETAILS = ((1.0, (-0.2, 2.2)), (2.2, (0.5, 1.7)))
"""For the finest detail and then the next: its width in pixels, and the range of its gain."""
RIM, RIM_LENGTH = 0.22, 2.5
"""A wall is bright in one scan and dark in the next. The standard deviation of a line along the labels' edge, as a
share of the tissue's range, and the wavelength in radii over which it changes."""
MOST_NOISE = 0.06
"""As a share of the tissue's range."""


def deformed(case: Scanned, template: Template, viewpoint: Viewpoint, random: np.random.Generator) -> Scanned:
    """Thick slices keep their content: along their normal only the spacing changes."""
    scan, points, radius = case.scan, case.points, radius_of(case.shape.points)
    if scan.spacing.min() < viewpoint.resolution / 2:
        scan = resized(scan, np.maximum(scan.spacing, viewpoint.resolution / 2))
    centre, nodes = points.mean(0), coarser_grid(scan, radius / NODES_PER_RADIUS)
    normal = np.zeros(3) if scan.thick_axis is None else scan.slice_normal(scan.thick_axis)
    linear = random.normal(0, GROWTH) * np.eye(3) + random.normal(0, STRAIN, (3, 3))
    bends = [(wave_field(random, length * radius), size * radius) for length, size in BENDS]

    def pull(places: np.ndarray) -> np.ndarray:
        """From a place in the copy to where its content comes from."""
        moves = (places - centre) @ linear + sum(size * waves(places - centre) for waves, size in bends)
        return moves - np.outer(moves @ normal, normal)

    stretch = np.eye(4)
    stretch[:3, :3] += np.expm1(-normal @ linear @ normal) * np.outer(normal, normal)
    stretch[:3, 3] = centre - stretch[:3, :3] @ centre

    def carried(places: np.ndarray) -> np.ndarray:
        moved = places
        for _ in range(INVERTING_STEPS):
            moved = (moved + places - pull(moved)) / 2
        return moved @ stretch[:3, :3].T + stretch[:3, 3]

    sources = _spread(lambda places: places + pull(places), nodes, scan)
    labels = _labels_at(case.labels, sources, scan.window(case.labels.corners, radius))
    voxels = _rescanned(scan.with_voxels(scan.sample(sources)), labels, nodes, points, viewpoint, random)
    shape = replace(case.shape, points=case.shape.pose.to_frame(carried(points)))
    clicks = {name: carried(place[None])[0] for name, place in case.landmarks.items()}
    affine = stretch @ scan.affine
    return Scanned(
        Volume(voxels, affine),
        Volume(labels, affine),
        aligned(template, shape, case.shape.points),
        clicks,
        case.subject,
    )


def _labels_at(labels: Volume, sources: np.ndarray, window: tuple[slice, ...]) -> np.ndarray:
    """At places (..., 3), of which only a window's can have any. Edges are interpolated, to hide their steps."""
    found, places = np.zeros(sources.shape[:-1], np.uint8), sources[window]
    near = labels.sample(places, 0) * labels.contains(places)
    edge = ndimage.maximum_filter(near, 3) != ndimage.minimum_filter(near, 3)
    masks = (labels.with_voxels((labels.voxels == label).view(np.uint8)) for label in range(labels.voxels.max() + 1))
    near[edge] = np.argmax([mask.sample(places[edge]) for mask in masks], 0) * labels.contains(places[edge])
    found[window] = near
    return found


def _spread(field: Field, nodes: Volume, grid: Volume) -> np.ndarray:
    """A smooth field's values (..., c) on a grid, by way of coarser nodes."""
    values = field(nodes.to_world(np.argwhere(nodes.voxels == 0))).T.reshape(-1, *nodes.voxels.shape)
    return np.stack([interpolated(nodes.with_voxels(part), grid).voxels for part in values], -1)


def _rescanned(
    scan: Volume,
    labels: np.ndarray,
    nodes: Volume,
    points: np.ndarray,
    viewpoint: Viewpoint,
    random: np.random.Generator,
) -> np.ndarray:
    """With other shading, walls, sharpness and noise. The grey mapping's own scale keeps CT's soft tissue apart."""
    mapping, tissue = viewpoint.encoding.grey, viewpoint.encoding.tissue(scan, points)
    compander, pixel = mapping.compander(tissue), float(np.median(scan.spacing))
    dark, bright = compander.compressed(np.percentile(tissue, mapping.percentiles)).tolist()

    def smooth(voxels: np.ndarray, pixels: float) -> np.ndarray:
        return blurred(scan.with_voxels(voxels.astype(np.float32, copy=False)), pixels * pixel, scan.thick_axis)

    def waves(radii: float) -> np.ndarray:
        field = wave_field(random, radii * radius_of(points))
        return _spread(lambda places: field(places - points.mean(0))[:, :1], nodes, scan)[..., 0]

    own = np.r_[0, random.normal(0, OWN_GAIN, labels.max())].astype(np.float32)
    grey = compander.compressed(scan.voxels) - dark
    grey *= np.exp(mapping.variation * (SHADING * waves(SHADING_LENGTH) + smooth(own[labels], 1)))
    details = np.zeros_like(grey)
    for pixels, gains in DETAILS:
        coarser = smooth(grey, pixels)
        details, grey = details + random.uniform(*gains) * (grey - coarser), coarser
    inside = smooth(labels > 0, 1)
    rim = np.square(4 * inside * (1 - inside)) * (random.normal() + waves(RIM_LENGTH) / 2)
    noise = MOST_NOISE * random.random() * random.standard_normal(grey.shape, np.float32)
    return compander.expanded(grey + details + dark + (bright - dark) * (mapping.variation * RIM * rim + noise))
