import numpy as np
from scan_forms import agreements, reoriented

from FourierSSMLib import load
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.scans import read_scan


def test_every_form_of_a_scan_gives_the_clean_ones_segmentation(knee_model, knees, tmp_path):
    case = read_cases(knees)[-1]
    found = agreements(knee_model, read_scan(case.images[0]), read_landmarks(case.landmarks), tmp_path)
    assert min(found.values()) >= 0.99, found


def test_any_axis_order_and_flips_give_the_same_segmentation_without_clicks(knee_model, knees):
    scan, random = read_scan(read_cases(knees)[-1].images[0]), np.random.default_rng(0)
    clean = knee_model.segment(scan).indexed.voxels > 0
    for _ in range(3):
        turned = reoriented(scan, random.permutation(3), random.integers(2, size=3))
        found = knee_model.segment(turned).indexed.resampled(scan).voxels > 0
        assert 2 * (found & clean).sum() / (found.sum() + clean.sum()) >= 0.99


def test_a_model_saved_again_has_the_same_bytes_and_the_same_results(knee_model, knees, tmp_path):
    knee_model.save(tmp_path / "a.fssm")
    (again := load(tmp_path / "a.fssm")).save(tmp_path / "b.fssm")
    assert (tmp_path / "a.fssm").read_bytes() == (tmp_path / "b.fssm").read_bytes()
    case = read_cases(knees)[-1]
    first, second = (model.segment(case.images[0], case.landmarks) for model in (knee_model, again))
    np.testing.assert_array_equal(first.shape.points, second.shape.points)
