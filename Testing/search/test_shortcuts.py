"""Each quick way gives what the plain way does."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.resampling import along_axis
from FourierSSMLib.geometry.volume import Volume, dice
from FourierSSMLib.search.learned.encoding import Compander, Encoding
from FourierSSMLib.search.learned.network import Network, Whitening
from FourierSSMLib.search.learned.patches import surface_axes
from FourierSSMLib.search.learned.pyramid import Pyramid
from FourierSSMLib.search.learned.voxels import VoxelClassifier, _differs_within
from FourierSSMLib.search.slices import SeparateSlices
from FourierSSMLib.synthetic.knee import make_knee


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("width", [0, 2, 200])
def test_a_banded_matrix_is_applied_as_a_whole_one(random, axis, width):
    voxels = np.moveaxis(random.random((110, 3, 4), np.float32), 0, axis)
    matrix = random.random((130, 110)) * (abs(np.subtract.outer(np.arange(130), np.arange(110))) < width)
    expected = np.moveaxis(np.tensordot(matrix, voxels, (1, axis)), 0, axis)
    assert along_axis(matrix, voxels, axis) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("outside", [0, 9, None])
def test_labels_are_resampled_along_their_own_axes_as_along_any(random, outside):
    labels, affine = Volume(random.integers(5, size=(6, 7, 8)), np.eye(4)), np.diag([0.7, -1.3, 2.1, 1])
    affine[:3, 3] = -1.93, 8.26, -3.07
    grid, skew = Volume(np.zeros((14, 9, 7)), affine), np.eye(4, k=1) * 1e-6
    plain = labels.resampled(Volume(grid.voxels, affine + skew), outside=outside)
    assert np.array_equal(labels.resampled(grid, outside=outside).voxels, plain.voxels)


@pytest.mark.parametrize("size", [(1, 5, 7), (3, 1, 1), (9, 3, 5)])
def test_a_band_holds_the_voxels_whose_window_has_two_labels(random, size):
    labels = (random.random((4, 20, 20)) < 0.01) * random.integers(1, 4, (4, 20, 20), np.uint8)
    expected = ndimage.maximum_filter(labels, size) != ndimage.minimum_filter(labels, size)
    assert np.array_equal(_differs_within(labels, np.array(size)), expected)


def test_the_compander_is_an_arcsinh_that_expanding_undoes(random):
    values, compander = random.normal(0, 1, 500) * 10.0 ** random.integers(5, size=500), Compander(40, 60)
    assert compander.compressed(values) == pytest.approx(np.arcsinh((values - 40) / 60), abs=1e-5)
    assert compander.expanded(compander.compressed(values)) == pytest.approx(values, rel=1e-4, abs=1e-3)


def test_a_network_that_goes_on_learning_starts_as_it_was(random):
    features = (random.normal(size=(500, 6)) @ random.normal(size=(6, 10)) + 3).astype(np.float32)
    network = Network(tuple(random.normal(size=size) for size in ((10, 8), (8, 2))), (np.ones(8), np.ones(2)), True)
    whitening = Whitening.of(features, random)
    inner = Network(*whitening.unfolded(network), True)
    assert inner.logits(whitening.applied(features)) == pytest.approx(network.logits(features), abs=1e-2)
    outer = Network(*whitening.folded(inner.weights, inner.biases), True)
    assert outer.logits(features) == pytest.approx(network.logits(features), abs=1e-2)


def test_the_voxel_passes_shortcuts_halve_their_work_and_keep_the_labels(knee_model, monkeypatch):
    scan, asked, probabilities = make_knee(np.random.default_rng(77)).scan, [], VoxelClassifier.probabilities

    def counting(classifier, band, *others):
        asked[-1] += len(band.nearest)
        return probabilities(classifier, band, *others)

    def labels(**changes):
        asked.append(0)
        viewpoint = knee_model.learned.viewpoint
        viewpoint = replace(viewpoint, encoding=replace(viewpoint.encoding, **changes))
        return (
            replace(knee_model, learned=replace(knee_model.learned, viewpoint=viewpoint)).segment(scan).indexed.voxels
        )

    monkeypatch.setattr(VoxelClassifier, "probabilities", counting)
    assert dice(labels() > 0, labels(first_step=None, sure_enough=None) > 0) > 0.98
    assert asked[0] < 0.6 * asked[1]


@pytest.mark.parametrize("turn", [(1e-10, 0, 0), (0, 1e-10, 0)])
def test_rounding_does_not_turn_the_patches_on_a_stacks_ends(turn):
    scan = Volume(np.random.default_rng(0).random((4, 9, 9)), np.diag([8.0, 1, 1, 1])[[2, 1, 0, 3]])
    pyramid, up = Pyramid.of(SeparateSlices(scan), scan.corners, 1, Encoding(), None), np.array([[0.0, 0, 1]])
    level, turned = (Pose.about(np.zeros(3), np.array(one), np.zeros(3)) for one in ((0, 0, 0), turn))
    assert surface_axes(up, pyramid, turned) == pytest.approx(surface_axes(up, pyramid, level), abs=1e-6)
