"""Scans that are simulated from shapes."""

from dataclasses import replace

import numpy as np
import pytest
from lumps import cohort, lump

from benchmarks.phantoms import whole_femur_phantom
from FourierSSMLib import load
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.surroundings import Rod
from FourierSSMLib.anatomy.views import Z
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.geometry.isosurface import mask_surface
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.model.simulating import ENCODING, TURNS
from FourierSSMLib.search.padding import without_faded_ends
from FourierSSMLib.search.simulation import simulate
from FourierSSMLib.search.simulation.contrasts import CONTRASTS


@pytest.fixture(scope="module")
def knee():
    model = load("starter:knee")
    return model.anatomy, model.template, model.pca.mean


def test_a_rod_s_depth_is_exact_across_its_thinnest_direction():
    rod = Rod.of((0, 0, 0), (0, 0, 10), (2, 4), (3, 1, 1))
    assert rod.depth(np.array([(0, 0, 5), (0, 5, 5), (9, 0, 5), (0, 0, 15)]).T) == pytest.approx(
        [3, -2, 0, -1], abs=1e-4
    )


@pytest.mark.parametrize(("contrast", "is_bright"), [("ct", True), ("bright-fat", True), ("dark-fat", False)])
def test_bone_is_bright_or_dark_as_its_contrast_says_and_only_ct_has_units(knee, contrast, is_bright):
    scan, labels, shape = simulate(*knee, contrast, np.random.default_rng(1))
    world = shape.pose.to_world(shape.points)
    bone = scan.voxels[labels.resampled(scan).voxels > 0]
    near = scan.cropped(scan.window(world, 0))
    assert (bone.mean() > near.voxels[labels.resampled(near).voxels == 0].mean()) == is_bright
    assert ENCODING.is_hounsfield(ENCODING.tissue(scan, world)) == (contrast == "ct")
    assert scan.contains(world[shape.seen]).all() and scan.spacing.max() < 6


def test_any_anatomy_is_simulated_in_every_contrast_and_the_seed_decides_the_scan():
    random = np.random.default_rng(0)
    found, _ = training_shapes(cohort([lump(name, random) for name in "ab"]), Settings())
    arguments = anatomy_named("generic"), found.template, found.shapes[0].points
    assert set(TURNS) == set(CONTRASTS)
    (one, labels, _), (same, *_), (other, *_) = (
        simulate(*arguments, "random", np.random.default_rng(seed)) for seed in (0, 0, 1)
    )
    assert np.array_equal(one.voxels, same.voxels) and not np.array_equal(one.voxels, other.voxels)
    assert set(np.unique(labels.voxels)) == {0, 1, 2}


def test_a_whole_femur_has_a_socket_above_its_head_and_a_tibia_below():
    phantom = whole_femur_phantom(np.random.default_rng(0), 3)
    points = phantom.shape.pose.to_frame(mask_surface(phantom.labels).points)
    template = replace(phantom.template, owner=np.zeros(len(points), int))
    bones = anatomy_named("femur").surroundings(template, points, np.random.default_rng(0)).bones
    top, tip, middle = points[points[:, 2].argmax()], points[points[:, 2].argmin()], points.mean(0)
    depths = np.max([rod.depth(np.array([top + 8 * Z, tip - 15 * Z, middle]).T) for rod in bones], 0)
    assert (depths > -3).tolist() == [True, True, False]


def test_planes_that_have_faded_to_black_are_left_out_and_dim_ones_are_kept():
    gains = np.r_[0.02, 0.05, 0.3, np.ones(9), 0.1]
    scan = Volume(gains[:, None, None] * np.random.default_rng(0).random((13, 30, 30)), np.eye(4))
    kept = without_faded_ends(scan)
    assert np.array_equal(kept.voxels, scan.voxels[2:12]) and kept.to_world(np.zeros(3))[0] == 2
