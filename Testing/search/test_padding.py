"""What lies outside a scanner's field of view, or far from the anatomy, moves nothing."""

import numpy as np
import pytest

from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.geometry.volume import Volume, dice
from FourierSSMLib.search.padding import without_padding


def limb(random, dtype=np.int16):
    """A round field of air with a noisy limb and bone in it, and which voxels lie outside that field."""
    radius = np.broadcast_to(np.hypot(*(np.mgrid[:64, :64] - 31.5)), (12, 64, 64))
    voxels = np.select([radius < 6, radius < 20], [900, 40], -1000) + random.normal(0, 12, radius.shape)
    return Volume(voxels.astype(dtype), np.eye(4)), radius > 32


@pytest.mark.parametrize("value", [-1500, -2048, -3024, -32768, 32767])
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_padding_of_any_value_becomes_air_and_nothing_else_changes(value, dtype):
    scan, outside = limb(np.random.default_rng(0), dtype)
    mended = without_padding(scan.with_voxels(np.where(outside, dtype(value), scan.voxels))).voxels
    assert np.array_equal(mended[~outside], scan.voxels[~outside]) and mended.dtype == dtype
    assert mended[outside] == pytest.approx(-1000, abs=15)


def test_padding_round_a_field_that_holds_no_air_becomes_air_too():
    scan, outside = limb(np.random.default_rng(0))
    in_fat = np.where(scan.voxels < -500, scan.voxels + 900, scan.voxels)
    assert set(without_padding(scan.with_voxels(np.where(outside, -3024, in_fat))).voxels[outside]) == {-1000}


def test_a_scan_without_padding_is_left_as_it_is():
    random = np.random.default_rng(0)
    scan, _ = limb(random)
    body = scan.voxels > -500
    for voxels in (scan.voxels, body * 100, body * random.normal(100, 5, body.shape), 0 * scan.voxels):
        assert np.array_equal(without_padding(scan.with_voxels(voxels)).voxels, voxels)


@pytest.fixture(scope="module")
def scan(knees):
    return read_scan(read_cases(knees)[-1].images[0])


def in_a_wide_field(scan, corners=None, far=None):
    """With 120 mm of air all round each slice, padded outside a circle, or with something bright at the far edge."""
    air, affine = np.median(scan.voxels[:, :3, :3]), scan.affine.copy()
    voxels = np.pad(scan.voxels, ((0, 0), (100, 100), (100, 100)), constant_values=air)
    affine[:3, 3] = scan.to_world(np.array([0, -100, -100]))
    if corners is not None:
        j, i = np.indices(voxels.shape[1:]) / np.array(voxels.shape[1:])[:, None, None] - 0.5
        voxels[:, np.hypot(j, i) > 0.5] = corners
    if far is not None:
        voxels[:, 5:20, 60:-60] = far
    return Volume(voxels, affine)


def test_padded_corners_give_the_result_that_corners_of_air_give(knee_model, scan):
    clean, padded = (knee_model.segment(in_a_wide_field(scan, value)) for value in (None, -2048))
    assert dice(padded.indexed.voxels, clean.indexed.voxels) > 0.995
    assert padded.measures["epicondylar_width_mm"] == pytest.approx(clean.measures["epicondylar_width_mm"], abs=0.2)
    assert padded.review.status == "ok"


def test_air_and_something_bright_far_away_do_not_move_the_result(knee_model, scan):
    clean, cluttered = knee_model.segment(scan), knee_model.segment(in_a_wide_field(scan, far=3 * scan.voxels.max()))
    assert dice(cluttered.indexed.resampled(clean.indexed).voxels, clean.indexed.voxels) > 0.99
    assert cluttered.side == clean.side
    assert cluttered.measures["epicondylar_width_mm"] == pytest.approx(clean.measures["epicondylar_width_mm"], abs=1)
