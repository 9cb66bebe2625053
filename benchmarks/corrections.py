"""How much do three correction clicks mend on knee-mri, and how honest is the surface's uncertainty?"""

import time

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from FourierSSMLib import Result
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.isosurface import mask_surface
from FourierSSMLib.geometry.volume import Volume

from .datasets import EXPERIMENTS

CLICKS = 3


def border(labels: Volume) -> np.ndarray:
    mask = labels.voxels > 0
    return labels.to_world(np.argwhere(mask & ~ndimage.binary_erosion(mask, border_value=1)))


def worst_point(result: Result, truth: np.ndarray, both_ways: bool) -> tuple[float, np.ndarray]:
    """The worst distance between border voxels, and the true border voxel at which a user would click."""
    ours = border(result.indexed)
    (out, nearest), back = KDTree(truth).query(ours), KDTree(ours).query(truth)[0]
    if both_ways and back.max() > out.max():
        return back.max(), truth[back.argmax()]
    return out.max(), truth[nearest[out.argmax()]]


def clicked(result: Result, truth: np.ndarray, both_ways: bool) -> tuple[float, float, float]:
    """The worst distance before and after the clicks, and the seconds that the last refit took."""
    before, click = worst_point(result, truth, both_ways)
    clicks = []
    for _ in range(CLICKS):
        clicks.append(click)
        began = time.perf_counter()
        corrected = result.corrected(np.array(clicks))
        seconds = time.perf_counter() - began
        after, click = worst_point(corrected, truth, both_ways)
    return before, after, seconds


def main() -> None:
    experiment = EXPERIMENTS["knee-mri"]
    models, pairs, covered = experiment.models(), [], []
    for case in experiment.cases:
        result = models[case.id].segment(case.images[0], case.landmarks, side=case.side)
        truth = read_reference(case.segmentation, result.model.structures, result.scan).labels.resampled(result.scan)
        pairs.append((result, border(truth)))
        errors = SurfaceFinder(mask_surface(truth)).distance(result.fitted_points)
        covered.append((errors <= 2 * result.uncertainty)[result.shape.seen].mean())
    for both_ways, title in ((True, "either way"), (False, "result to reference")):
        before, after, seconds = np.array([clicked(*pair, both_ways) for pair in pairs]).T
        cut = 100 * (1 - after / before).mean()
        print(f"Worst distance, {title}: {before.mean():.1f} -> {after.mean():.1f} mm, a mean cut of {cut:.0f} %")
    print(f"Slowest refit through {CLICKS} points: {seconds.max():.2f} s")
    print(f"Errors within two stated standard deviations: {100 * np.mean(covered):.0f} %")


if __name__ == "__main__":
    main()
