from dataclasses import replace

import numpy as np
import pytest

from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.search import nmi
from FourierSSMLib.search.nmi_profiles import learn_profiles
from FourierSSMLib.shapes.enlargement import shape_space
from FourierSSMLib.shapes.template import Shape
from FourierSSMLib.shapes.training_set import LabelledCase, TrainingSet
from FourierSSMLib.synthetic.heart import STRUCTURES, make_heart


@pytest.fixture(scope="module")
def hearts():
    return [make_heart(random) for random in np.random.default_rng(0).spawn(5)]


@pytest.fixture(scope="module")
def scans(hearts):
    return [(heart.short_axis, heart.long_axis) for heart in hearts]


@pytest.fixture(scope="module")
def found(hearts):
    cases = tuple(LabelledCase(Case("heart"), Reference(heart.labels), heart.landmarks, ()) for heart in hearts[:4])
    return training_shapes(TrainingSet("heart", STRUCTURES, cases), Settings(correspondence="registration"))[0]


@pytest.fixture(scope="module")
def space(found):
    points = np.array([shape.points for shape in found.shapes])
    return shape_space(points, found.template, None, None, np.random.default_rng(0))


@pytest.fixture(scope="module")
def profiles(found, scans):
    return learn_profiles(found.template, found.shapes, scans[:4])


@pytest.fixture(scope="module")
def start(hearts, space):
    pose = anatomy_named("heart").place(hearts[4].landmarks, {}, hearts[4].short_axis, False)
    return Shape(space.mean, np.ones(len(space.mean), bool), pose)


def mislabelled(template, shape, heart):
    painted = template.labels(shape.pose.to_world(shape.points), heart.labels).voxels
    return (painted != heart.labels.voxels).sum() / np.count_nonzero(heart.labels.voxels)


def inverted(views):
    return tuple(scan.with_voxels(500 - 3 * scan.voxels) for scan in views)


def test_the_fit_raises_the_nmi_and_finds_an_unseen_heart(found, space, profiles, scans, hearts, start):
    fitted = nmi.fit_nmi(space, found.template, profiles, scans[4], start.pose)
    before, after = (nmi.profile_nmi(found.template, profiles, scans[4], shape) for shape in (start, fitted))
    assert 1 < before < after < 2
    assert mislabelled(found.template, fitted, hearts[4]) < 0.2 < mislabelled(found.template, start, hearts[4])


def test_the_long_axis_scan_helps_where_the_short_axis_one_is_blank(found, space, profiles, scans, hearts, start):
    blank = scans[4][0].with_voxels(np.zeros_like(scans[4][0].voxels))
    alone = nmi.fit_nmi(space, found.template, profiles, [blank], start.pose)
    both = nmi.fit_nmi(space, found.template, profiles, [blank, scans[4][1]], start.pose)
    assert mislabelled(found.template, both, hearts[4]) < 0.7 * mislabelled(found.template, alone, hearts[4])


def test_the_gradient_is_the_nmis_own(found, profiles, scans, start):
    views = nmi._views(found.template, profiles, scans[4], start.points, start.pose, 2, 1)
    still = np.zeros((len(profiles.index), 3))
    gradient = nmi._nmi_and_gradient(views, still)[1]
    step = 0.02 * gradient / np.abs(gradient).max()
    ahead, behind = (nmi._nmi_and_gradient(views, move)[0] for move in (step, -step))
    assert (ahead - behind) / 2 == pytest.approx((gradient * step).sum(), rel=0.03)


def test_two_contrasts_are_averaged_apart_and_both_are_found(found, space, scans, hearts, start):
    mixed = learn_profiles(found.template, found.shapes, [*scans[:2], *map(inverted, scans[2:4])])
    assert [len(kinds) for kinds in mixed.views] == [2, 2]
    for views in (scans[4], inverted(scans[4])):
        fitted = nmi.fit_nmi(space, found.template, mixed, views, start.pose)
        assert mislabelled(found.template, fitted, hearts[4]) < 0.2


def test_one_subjects_grey_values_are_never_kept(found, scans):
    lone_long_axis = learn_profiles(found.template, found.shapes[:2], [scans[0], scans[1][:1]])
    assert [len(kinds) for kinds in lone_long_axis.views] == [1, 0]
    low = found.shapes[1].points[:, 2] < 0
    shapes = found.shapes[0], replace(found.shapes[1], seen=low)
    partly_shared = learn_profiles(found.template, shapes, scans[:2])
    assert np.isnan(partly_shared.views[0][0, ~low[partly_shared.index]]).all()


def test_a_model_without_scans_or_placed_outside_the_scan_is_refused(found, space, profiles, scans, start):
    with pytest.raises(InputError, match="at least two cases with scans"):
        nmi.fit_nmi(space, found.template, learn_profiles(found.template, found.shapes, [()] * 4), scans[4], start.pose)
    with pytest.raises(InputError, match="outside the scan"):
        nmi.fit_nmi(space, found.template, profiles, scans[4], Pose(np.eye(3), np.full(3, 900.0)))
