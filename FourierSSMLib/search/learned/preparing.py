"""From training scans to examples, and how a model will look at scans like them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.cases import Landmarks
from ...core.parallel import seeded_in_threads
from ...core.progress import Progress
from ...geometry.mesh import radius_of
from ...geometry.resampling import resized
from ...geometry.volume import Volume
from ...shapes.template import Shape, Template
from ..slices import slices_of
from .encoding import Encoding
from .examples import LONE_RELIT_SHARE, RELIT_SHARE, Example
from .retouching import emptied, relit
from .search import Viewpoint, clicked_slices

WITHIN_CLICKS, MOSTLY = 0.98, 0.7
"""Clicks mark the end slices if this share of the labels lies between them, in more than this share of the cases."""
DETAILS_PER_RADIUS = 45
"""Finer detail than this adds time and no accuracy, however small the voxels."""
LARGE_RADIUS = 20
"""In units of the resolution. A smaller shape is quickly gone over, and a coarse first pass would miss thin parts."""
MARGIN, LEAST_MARGIN = 0.8, 12
"""Kept round a first guess, which a fit does not leave: radii of the shape, and at least so many resolutions."""
LABEL_MARGIN = 4
"""In units of the resolution: how much of the labels is kept round a shape, for what it does not quite hold."""
COPIES, MOST_COPIES_EACH = 24, 4
"""Relit copies, in all and of one case."""
APART_GAIN, RELIT_PER_EMPTIED = 3, 5
"""Separate bodies are lit in many more ways together, so they get so many times the copies; and some emptied ones."""
EFFORT_GAIN = 2
"""A training of less than the reciprocal of this effort could not use them all."""
COPIED_VOXELS = 2e8
"""In all the copies, to bound memory."""


@dataclass(frozen=True)
class Scanned:
    """A training case that has a scan, real or simulated."""

    scan: Volume
    labels: Volume
    shape: Shape
    landmarks: Landmarks
    subject: str
    doubted: np.ndarray | None = None
    """`Example.doubted`."""

    @property
    def points(self) -> np.ndarray:
        return self.shape.pose.to_world(self.shape.points)


def resolution_for(scans: Sequence[Volume], points: np.ndarray) -> float:
    """The finest detail worth seeing of a shape (p, 3) in such scans, in millimetres."""
    return max(float(np.median([np.median(scan.spacing) for scan in scans])), radius_of(points) / DETAILS_PER_RADIUS)


def prepared(
    cases: Sequence[Scanned],
    template: Template,
    viewpoint: Viewpoint,
    effort: float,
    random: np.random.Generator,
    progress: Progress,
) -> list[Example]:
    gain = APART_GAIN if template.separate_bodies else 1
    count = min(
        gain * COPIES * min(1, EFFORT_GAIN * effort),
        np.ceil(COPIED_VOXELS / np.mean([case.scan.voxels.size for case in cases])),
    )
    count *= not viewpoint.encoding.is_for_any_contrast  # those scans are lit in every way already
    shares = np.diff(np.linspace(0, count, len(cases) + 1).round().astype(int)).clip(0, gain * MOST_COPIES_EACH)
    jobs = [
        partial(_example, viewpoint, template, case, range(first, first + copies))
        for case, first, copies in zip(cases, np.cumsum(shares) - shares, shares, strict=True)
    ]
    return seeded_in_threads(jobs, random, "Preparing the scans", progress)


def viewpoint_for(cases: Sequence[Scanned], template: Template, mean: np.ndarray, encoding: Encoding) -> Viewpoint:
    """With the `encoding`'s grey mapping suited to the cases."""
    within = [
        np.count_nonzero(case.labels.voxels[clicked_slices(case.labels, case.landmarks)])
        >= WITHIN_CLICKS * np.count_nonzero(case.labels.voxels)
        for case in cases
        if case.landmarks and slices_of(case.labels, template).fixed_axis is not None
    ]
    resolution = resolution_for([case.scan for case in cases], mean)
    grey = encoding.grey.learned([encoding.tissue(case.scan, case.points) for case in cases])
    margin = max(MARGIN * radius_of(mean), LEAST_MARGIN * resolution)
    first_step = encoding.first_step if radius_of(mean) > LARGE_RADIUS * resolution else None
    encoding = replace(encoding, grey=grey, first_step=first_step)
    return Viewpoint(resolution, margin, encoding, bool(within and np.mean(within) > MOSTLY))


def _example(
    viewpoint: Viewpoint, template: Template, case: Scanned, copies: range, random: np.random.Generator
) -> Example:
    """`copies` numbers the retouched ones to be made, among those of all the cases."""
    points, encoding, bodies = case.points, viewpoint.encoding, template.separate_bodies
    clicks = [case.landmarks, None] if viewpoint.trims else [None]
    pyramids = tuple(viewpoint.pyramid(case.scan, template, points, given) for given in clicks)
    labels = case.labels.cropped(case.labels.window(points, LABEL_MARGIN * viewpoint.resolution))
    spacing = pyramids[0].slices.spacing(labels, viewpoint.resolution / 2, encoding.most_upsampling)
    masks = [labels.voxels == label for label in range(len(template.structures) + 1)]
    shares = [resized(labels.with_voxels(mask), spacing) for mask in masks]
    smooth = shares[0].with_voxels(np.argmax([share.voxels for share in shares], 0).astype(np.uint8))
    unlabelled = tuple(structure for structure, mask in enumerate(masks[1:]) if not mask.any())
    example = Example(case.scan, labels, smooth, case.shape, pyramids, case.subject, unlabelled)
    example = replace(example, relit_share=RELIT_SHARE if bodies else LONE_RELIT_SHARE, doubted=case.doubted)
    if not copies:
        return example
    window = case.scan.window(labels.corners, viewpoint.margin)
    part = case.scan.cropped(window)
    under, compander = labels.resampled(part), encoding.grey.compander(encoding.tissue(part, points))

    def copy(retouched: Volume, own: Volume) -> Example:
        scan = case.scan.with_voxels(case.scan.voxels.astype(np.float32))
        scan.voxels[window] = retouched.voxels
        return replace(example, scan=scan, labels=own, pyramids=(viewpoint.pyramid(scan, template, points, None),))

    gone = [
        bodies[number // RELIT_PER_EMPTIED % len(bodies)]
        for number in copies
        if bodies and not number % RELIT_PER_EMPTIED
    ]
    return replace(
        example,
        relit=tuple(copy(relit(part, under, template.bodies, compander, random), labels) for _ in copies),
        emptied=tuple(
            copy(emptied(part, under, body), labels.with_voxels(labels.voxels * ~np.isin(labels.voxels, body + 1)))
            for body in gone
            if not template.cut_cap[template.points_of(body)].any()
        ),
    )
