import numpy as np
import pytest

from FourierSSMLib.geometry.sections import Sections, area_and_centre, sheet
from FourierSSMLib.shapes.fourier import band_limited, contours, descriptors, evenly_spaced, frequencies


def ellipse(count, a=3.0, b=2.0):
    turn = 2 * np.pi * np.arange(count) / count
    return np.c_[a * np.cos(turn), b * np.sin(turn), np.zeros(count)]


def test_the_papers_32_descriptors_are_16_from_each_end():
    assert frequencies(32).tolist() == [*range(16), *range(-16, 0)]


def test_an_ellipse_is_its_centre_and_two_harmonics():
    found = descriptors(ellipse(40)[:, :2] + [5, 7], 4)[:, 0]
    assert found == pytest.approx([5 + 7j, 2.5, 0, 0.5])


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("n", [15, 16])
def test_all_descriptors_give_the_contour_back(dimensions, n):
    points = np.random.default_rng(n).normal(size=(4, n, dimensions))
    assert contours(descriptors(points, n), n) == pytest.approx(points)


@pytest.mark.parametrize("count", [7, 8])
def test_cutting_descriptors_off_is_an_orthogonal_projection(count):
    points = np.random.default_rng(count).normal(size=(5, 24, 3))
    kept = band_limited(points, count)
    assert band_limited(kept, count) == pytest.approx(kept)
    assert np.sum((points - kept) * kept) == pytest.approx(0, abs=1e-9)
    assert 24 * np.sum(np.abs(descriptors(points, count)) ** 2) == pytest.approx(np.sum(kept**2))


def test_padding_with_zeros_draws_the_same_curve_with_more_points():
    assert contours(descriptors(ellipse(12), 6), 60) == pytest.approx(ellipse(60))


@pytest.mark.parametrize("b", [3.0, 2.97, 1.0])
def test_resampling_does_not_depend_on_where_a_curve_starts_even_if_it_is_round(b):
    curve = ellipse(500, b=b)
    first = evenly_spaced(curve, 32)
    assert evenly_spaced(np.roll(curve, 137, 0), 32) == pytest.approx(first, abs=1e-6)
    assert first[0] == pytest.approx([3, 0, 0], abs=1e-3)
    steps = np.linalg.norm(np.diff(first, axis=0), axis=1)
    assert steps.std() < 0.02 * steps.mean()


def test_sections_come_longest_first_and_run_counter_clockwise_round_higher_ground():
    x, y = np.meshgrid(np.linspace(-6, 6, 90), np.linspace(-3, 3, 50))
    hills = np.maximum(2 - np.hypot(x + 3, y), 1 - np.hypot(x - 3, y))
    curves = Sections(sheet(np.stack([x, y, 0 * x], -1)), hills.ravel()).curves(0)
    areas, centres = zip(*map(area_and_centre, curves), strict=True)
    assert areas == pytest.approx([4 * np.pi, np.pi], rel=0.01)
    assert np.array(centres) == pytest.approx(np.array([[-3, 0, 0], [3, 0, 0]]), abs=0.01)
