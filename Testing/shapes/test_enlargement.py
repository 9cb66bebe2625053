from dataclasses import replace

import numpy as np
import pytest
from tubes import tubes

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.shapes.enlargement import DEFAULT, ENLARGEMENTS, shape_space
from FourierSSMLib.shapes.enlargement.bands import BANDS, fourier_bands
from FourierSSMLib.shapes.enlargement.base import HEART_RADIUS, Examples
from FourierSSMLib.shapes.enlargement.spheres import nonrigid_movement, sphere_weights
from FourierSSMLib.shapes.modes import leading_modes, mode_count
from FourierSSMLib.shapes.space import ShapeSpace

TEMPLATE, SHAPES = tubes(12, rings=8, around=16)
RING = TEMPLATE.contours[3]
KINDS = {
    "stack": (TEMPLATE, SHAPES),
    "mesh": (replace(TEMPLATE, contours=np.zeros((0, 0), int)), SHAPES),
    "2D": (
        replace(
            TEMPLATE,
            faces=np.zeros((0, 3), int),
            owner=TEMPLATE.owner[RING],
            cut_cap=TEMPLATE.cut_cap[RING],
            contours=TEMPLATE.contours[:1],
        ),
        SHAPES[:, RING, :2],
    ),
}


def model(method, modes=None, shapes=SHAPES[:6], template=TEMPLATE, seed=0):
    return shape_space(shapes, template, method, modes, np.random.default_rng(seed))


def error(space, shapes=SHAPES[6:]):
    return np.mean([np.linalg.norm(space.project(shape) - shape, axis=1) for shape in shapes])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ENLARGEMENTS)
def test_two_shapes_give_orthonormal_modes_about_their_mean(method, kind):
    template, shapes = KINDS[kind]
    space = model(method, 40, shapes[:2], template)
    modes = space.modes.reshape(-1, space.rank)
    assert space.rank == 1 if method == "none" else 1 < space.rank <= 40
    assert np.allclose(modes.T @ modes, np.eye(space.rank), atol=1e-4)
    assert (np.diff(space.variances) <= 0).all() and space.variances[-1] > 0
    assert np.allclose(space.mean, shapes[:2].mean(0))


@pytest.mark.parametrize("method", ENLARGEMENTS)
def test_a_shape_a_quarter_the_size_gets_the_same_model_scaled(method):
    large, small = model(method, 20), model(method, 20, SHAPES[:6] / 4)
    assert np.allclose(large.variances, 16 * small.variances, rtol=1e-2)


@pytest.mark.parametrize("method", ENLARGEMENTS)
def test_identical_shapes_are_no_error(method):
    space = model(method, None, SHAPES[[0, 0]])
    assert np.allclose(space.project(SHAPES[0]), SHAPES[0])


@pytest.mark.parametrize("method", ["nonrigid-scaling", "nonrigid-movement", "noise", "noise-covariance"])
def test_the_seed_decides_the_result(method):
    first, again, other = (model(method, 20, seed=seed).modes for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(np.abs(first), np.abs(other), atol=1e-3)


@pytest.mark.parametrize("method", ["fem", "nonrigid-scaling", "nonrigid-movement", "fourier-bands", DEFAULT])
def test_enlargement_represents_new_shapes_better_than_pca(method):
    assert error(model(method, 100)) < 0.85 * error(model("none", 100))


def test_without_enlargement_it_is_standard_pca_at_98_percent():
    plain, space = ShapeSpace.from_shapes(SHAPES), model("none", None, SHAPES)
    assert np.allclose(space.variances, plain.variances[: space.rank], rtol=1e-4)
    assert space.variances[:-1].sum() < 0.98 * plain.variances.sum() <= space.variances.sum()


def test_the_default_keeps_the_real_variation_at_full_strength():
    plain, space = ShapeSpace.from_shapes(SHAPES[:6]), model(None)
    along_first = np.square(space.coefficients(plain.mean + plain.modes[..., 0])) @ space.variances
    assert plain.variances[0] <= along_first < 2.5 * plain.variances[0]


def test_the_identity_adds_the_noises_variance_to_every_mode():
    shapes = SHAPES[:6] * HEART_RADIUS / Examples(SHAPES[:6], TEMPLATE, 1).radius
    expected = np.r_[ShapeSpace.from_shapes(shapes).variances, np.zeros(15)] + 4 / 3
    assert np.allclose(model("noise-covariance", 20, shapes).variances, expected, rtol=1e-3)


def test_a_spheres_weight_is_one_at_its_centre_and_zero_from_its_surface_outwards():
    weights = sphere_weights(np.zeros((1, 2)), np.array([[0, 0], [25, 0], [50, 0], [80, 0]]), 50)
    assert np.allclose(weights, [1, (np.exp(-0.5) - np.exp(-2)) / (1 - np.exp(-2)), 0, 0])


def test_a_hearts_movements_reach_25_mm():
    moves = nonrigid_movement(SHAPES[0], 500, 1, np.random.default_rng(0))
    assert 24.5 < np.linalg.norm(moves, axis=-1).max() <= 25


def test_on_a_contour_each_band_is_one_harmonic():
    template, shapes = KINDS["2D"]
    bands = fourier_bands(Examples(shapes, template, 1), np.random.default_rng(0))[len(shapes) :]
    power = np.abs(np.fft.rfft(bands.reshape(BANDS, *shapes.shape), axis=2)).sum((1, 3))
    assert np.array_equal(power > 1e-3, np.eye(*power.shape))


def test_the_leading_modes_of_a_tall_stack_match_the_exact_ones():
    random = np.random.default_rng(0)
    deviations = (random.standard_normal((900, 300)) / np.arange(1, 301)).astype(np.float32)
    space = leading_modes(np.zeros((100, 3)), deviations.reshape(900, 100, 3), 40, random)
    assert np.allclose(space.variances, np.linalg.svd(deviations)[1][:40] ** 2, rtol=0.02)


def test_modes_are_a_count_a_share_or_the_knee():
    variances = np.r_[[20.0] * 5, [0.002] * 95]
    assert [mode_count(variances, modes) for modes in (7, 500, 0.5, 1.0, "knee")] == [7, 100, 3, 100, 5]
    assert 1 < model(None, 0.5).rank < model(None, "knee").rank < model(None, 0.9999).rank


@pytest.mark.parametrize("modes", [0, -3, 0.0, 1.5, float("nan"), True, "many"])
def test_nonsense_modes_are_refused(modes):
    with pytest.raises(InputError, match="modes"):
        model(None, modes)


def test_an_unknown_technique_is_refused_with_the_choices():
    with pytest.raises(InputError, match="nonrigid-movement"):
        model("magic")
