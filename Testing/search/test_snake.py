from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from FourierSSMLib.anatomy.femur import DistalFemur
from FourierSSMLib.anatomy.femur.plan import KneePlan
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.stack import stack_shape
from FourierSSMLib.correspondence.stack_template import stack_template
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.search.snake import fit_snake, solve
from FourierSSMLib.search.snake_contours import Snakes
from FourierSSMLib.shapes.space import ShapeSpace
from FourierSSMLib.synthetic.knee import STRUCTURES, make_knee

ANATOMY = DistalFemur()


def model_of(structures):
    knees = [make_knee(np.random.default_rng(seed)) for seed in range(5)]
    references = [Reference(knee.labels) for knee in knees]
    poses = [pose for pose, _ in ANATOMY.frames(references, structures, [None] * 5, ["right"] * 5)]
    plan = KneePlan(structures, Settings())
    template = stack_template([()] * len(structures), references, poses, plan)
    shapes = [stack_shape(template, *pair, plan).points for pair in zip(references, poses, strict=True)]
    usual = {
        name: np.mean([pose.to_frame(knee.landmarks[name]) for pose, knee in zip(poses, knees, strict=True)], 0)
        for name in ANATOMY.hints
    }
    return ShapeSpace.from_shapes(np.array(shapes)), template, usual


@pytest.fixture(scope="module")
def model():
    return model_of(STRUCTURES[:1])


@pytest.fixture(scope="module")
def knee():
    return make_knee(np.random.default_rng(11), "left", modality="ct")


def fitted(model, knee, scan, final_pass=True):
    space, template, usual = model
    return fit_snake(space, template, scan, ANATOMY.place(knee.landmarks, usual, scan, True), final_pass)


def dice(model, shape, labels):
    ours, theirs = model[1].labels(shape.pose.to_world(shape.points), labels).voxels == 1, labels.voxels == 1
    top = np.flatnonzero(ours.any((1, 2)))[-1] - 8  # the synthetic shaft may outrun the model's
    return 2 * np.sum((ours & theirs)[:top]) / (ours[:top].sum() + theirs[:top].sum())


def painted(knee, greys):
    voxels = ndimage.gaussian_filter(np.array(greys, float)[knee.labels.voxels], 0.7)
    return knee.scan.with_voxels(voxels + np.random.default_rng(0).normal(0, 10, voxels.shape))


def test_without_the_final_pass_the_result_is_in_the_shape_space_and_with_it_closer_to_the_bone(model, knee):
    projected, free = (fitted(model, knee, knee.scan, final_pass) for final_pass in (False, True))
    assert model[0].project(projected.points) == pytest.approx(projected.points, abs=1e-6)
    assert dice(model, free, knee.labels) > max(0.95, dice(model, projected, knee.labels))


@pytest.mark.parametrize("greys", [(100, 0, 0, 0), (0, 100, 100, 100)])
def test_dark_and_bright_bones_are_both_found(model, knee, greys):
    assert dice(model, fitted(model, knee, painted(knee, greys)), knee.labels) > 0.97


def test_each_structure_finds_its_own_polarity(knee):
    space, template, usual = model_of(STRUCTURES[:2])
    scan, pose = painted(knee, (100, 200, 0, 100)), ANATOMY.place(knee.landmarks, usual, knee.scan, True)
    assert solve(Snakes.on(scan, template, space.mean, pose), space, pose).polarity.tolist() == [-1, 1]


def test_the_scale_of_the_grey_values_does_not_matter(model, knee):
    rescaled = knee.scan.with_voxels(knee.scan.voxels / 1024 + 2)
    assert fitted(model, knee, rescaled).points == pytest.approx(fitted(model, knee, knee.scan).points, abs=0.05)


def test_what_lies_outside_the_scan_is_unseen_and_does_not_pull(model, knee):
    window = (slice(0, np.flatnonzero((knee.labels.voxels == 1).any((1, 2)))[0] + 50), slice(0, None), slice(0, None))
    shape = fitted(model, knee, knee.scan.cropped(window))
    assert 0.4 < shape.seen.mean() < 0.8
    assert np.ptp(shape.points[:, 2]) > 110
    assert dice(model, shape, knee.labels.cropped(window)) > 0.95


def test_a_template_without_contours_is_fitted_too(model, knee):
    mesh = model[0], replace(model[1], contours=np.zeros((0, 0), int), descriptors=0), model[2]
    assert dice(mesh, fitted(mesh, knee, knee.scan), knee.labels) > 0.95


def test_a_blank_scan_leaves_the_mean_where_it_was_put(model, knee):
    assert fitted(model, knee, knee.scan.with_voxels(0 * knee.scan.voxels)).points == pytest.approx(model[0].mean)
