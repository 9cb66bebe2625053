from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stack import FEMUR, frame_of, stack_figures
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.registration_target import targets_of
from FourierSSMLib.correspondence.stack import stack_shape
from FourierSSMLib.correspondence.stack_template import stack_template
from FourierSSMLib.correspondence.stack_tube import NotSliceable
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.geometry.isosurface import mask_surface
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.shapes.fourier import smooth
from FourierSSMLib.synthetic.knee import STRUCTURES, make_knee


def stacked(reference, anatomy="distal-femur", structures=FEMUR, encloses=None, pose=None, **options):
    pose = pose or (frame_of(reference.labels) if anatomy == "distal-femur" else Pose.identity())
    plan = anatomy_named(anatomy).plan(structures, Settings(**options))
    template = stack_template(encloses or [()] * len(structures), [reference], [pose], plan)
    return template, stack_shape(template, reference, pose, plan)


def dice(template, shape, labels, value=1):
    ours, theirs = template.labels(shape.pose.to_world(shape.points), labels).voxels == value, labels.voxels == value
    return 2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum())


def grid(spacing):
    shape = (60 / np.array(spacing)).astype(int)
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = np.eye(3)[:, ::-1] * spacing, -30
    volume = Volume(np.zeros(shape, np.uint8), affine)
    return volume, *np.moveaxis(volume.to_world(np.moveaxis(np.indices(shape), 0, -1)), -1, 0)


@pytest.fixture(scope="module")
def knee():
    return make_knee(np.random.default_rng(5), "left").labels


@pytest.fixture(scope="module")
def whole(knee):
    return stacked(Reference(knee), structures=STRUCTURES)


def test_every_shell_is_closed_and_faces_outwards(whole):
    template, shape = whole
    edges = np.c_[template.faces.ravel(), np.roll(template.faces, 1, 1).ravel()]
    assert len(np.unique(edges, axis=0)) == len(edges)
    assert np.array_equal(np.unique(edges, axis=0), np.unique(edges[:, ::-1], axis=0))
    assert all(template.surface(shape.points, structure).volume > 0 for structure in range(3))


def test_the_stacks_hold_femur_tibia_and_patella_with_the_notch_open(knee, whole):
    template, shape = whole
    assert min(dice(template, shape, knee, value) for value in (1, 2, 3)) > 0.96
    across = shape.pose.to_world(np.array([[-23, 18, 0], [0, 18, 0], [23, 18, 0]]))
    assert template.labels(shape.pose.to_world(shape.points), knee).sample(across, 0).tolist() == [1, 0, 1]


def test_only_the_long_bones_have_cut_caps_and_at_their_far_ends(whole):
    template, shape = whole
    assert np.sign(template.cut_lengths).tolist() == [1, -1, 0]
    for structure, end in ((0, np.max), (1, np.min)):
        own = template.owner == structure
        assert shape.points[own & template.cut_cap, 2] == pytest.approx(end(shape.points[own, 2]), abs=0.5)


@pytest.mark.parametrize("name", ["tibia", "label_2"])
def test_a_tibia_whose_labels_end_inside_the_scan_is_cut_there(knee, name):
    structures = (STRUCTURES[0], replace(STRUCTURES[1], name=name), STRUCTURES[2])
    reference = Reference(knee.padded(np.full((3, 2), 6)))
    template, shape = stacked(reference, structures=structures)
    assert np.sign(template.cut_lengths).tolist() == [1, -1, 0]
    plan = anatomy_named("distal-femur").plan(structures, Settings())
    assert [one.cut_share > 0.05 for one in targets_of(reference, shape.pose, [()] * 3, plan)[1:]] == [True, False]


def test_a_shape_is_exactly_what_its_descriptors_hold(whole):
    template, shape = whole
    assert smooth(template, shape.points) == pytest.approx(shape.points)


@pytest.mark.parametrize("length", [50, 70])
def test_a_short_shaft_is_continued_as_unseen_and_never_capped(knee, length):
    template, full = stacked(Reference(knee))
    tip, index = full.points[:, 2].min(), np.argwhere(knee.voxels == 1)
    voxels = knee.voxels.copy()
    voxels[tuple(index[full.pose.to_frame(knee.to_world(index))[:, 2] > tip + length].T)] = 0
    _, short = stacked(Reference(knee.with_voxels(voxels)), pose=full.pose)
    assert np.ptp(short.points[:, 2]) == pytest.approx(120, abs=1)
    assert length - 6 < short.points[short.seen, 2].max() - tip < length
    assert np.linalg.norm(short.points - full.points, axis=1)[short.seen].mean() < 0.5
    assert np.ptp(short.points[template.contours[-3], :2], axis=0).min() > 20


def test_a_condyle_cut_by_the_scan_s_edge_is_unseen_and_rounded_off_beyond_it(knee):
    last = np.flatnonzero((knee.voxels == 1).any((0, 1)))[-1]
    cut = knee.cropped((slice(0, None), slice(0, None), slice(0, last - 6)))
    _, shape = stacked(Reference(cut))
    low = shape.points[:, 2] < 30
    beyond = cut.to_index(shape.pose.to_world(shape.points))[:, 2] - (last - 6.5)
    assert beyond[low & shape.seen].max() < 0.1
    assert beyond[low & ~shape.seen].max() > 1


def test_an_open_surface_stacks_like_a_closed_one(knee):
    template, full = stacked(Reference(knee))
    surface = mask_surface(knee.with_voxels(knee.voxels == 1))
    opened = surface.part(full.pose.to_frame(surface.points)[:, 2] < 60)
    _, shape = stacked(Reference(knee, opened), pose=full.pose)
    assert 52 < shape.points[shape.seen, 2].max() < 60
    assert np.linalg.norm(shape.points - full.points, axis=1)[shape.seen & ~template.cut_cap].mean() < 0.2


def test_the_paper_s_settings_can_be_changed(knee):
    template, shape = stacked(Reference(knee), descriptors=12, slices=20, slice_spacing=4.0)
    assert template.descriptors == 12
    assert np.ptp(shape.points[:, 2]) == pytest.approx(80, abs=1)
    assert np.diff(shape.points[template.contours[-6:-2], 2].mean(1)) == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("options", [{"slices": 5}, {"descriptors": 2}, {"slice_spacing": -1.0}])
def test_settings_that_cannot_hold_a_femur_are_refused(knee, options):
    with pytest.raises(InputError, match="at least"):
        stacked(Reference(knee), **options)


def test_a_plain_stack_s_points_lie_on_an_ellipsoid_to_its_poles():
    volume, x, y, z = grid([1.0, 1, 1])
    labels = volume.with_voxels(((x / 20) ** 2 + (y / 14) ** 2 + (z / 25) ** 2 < 1).astype(np.uint8))
    _, shape = stacked(Reference(labels), "generic")
    assert np.linalg.norm(shape.points / [20, 14, 25], axis=1) == pytest.approx(1, abs=0.05)
    assert shape.seen.all()


def test_shifted_thick_slices_keep_their_own_outlines_and_a_crescent_its_own_extent():
    volume, x, y, z = grid([7.5, 1, 1])
    x = x + np.random.default_rng(0).uniform(-4, 4, len(x))[:, None, None]
    radius = np.hypot(x, y)
    voxels = np.select([radius < 9, radius < 14, (np.hypot(x - 8, y) < 16) & (z > -10)], [1, 2, 3]).astype(np.uint8)
    labels = volume.with_voxels(voxels)
    template, shape = stacked(Reference(labels), "heart", STRUCTURES, [(), (0,), ()])
    assert min(dice(template, shape, labels, value) for value in (1, 2, 3)) > 0.95
    assert [shape.points[template.owner == one, 2].min() for one in (1, 2)] == pytest.approx([-33.75, -11.25])
    assert shape.seen.all()
    assert not template.cut_cap.any()


def test_two_separate_lumps_are_not_sliceable():
    volume, x, y, z = grid([1.0, 1, 1])
    labels = volume.with_voxels((x**2 + y**2 + (abs(z) - 17) ** 2 < 81).astype(np.uint8))
    with pytest.raises(NotSliceable, match="femur is missing"):
        stacked(Reference(labels), "generic")


def test_a_real_femur_is_held_within_a_fifth_of_a_millimetre(data):
    reference = read_reference(data / "femur-surfaces" / "surfaces" / "femur01.vtp", FEMUR)
    template, shape = stacked(reference)
    bone = reference.surface.in_frame(shape.pose)
    figures = dict(stack_figures(bone, template.surface(shape.points, 0), template.cut_cap, 120))
    assert figures["stack, mean mm"] < 0.2
    assert figures["stack, worst mm"] < 1.5
    assert figures["stack, folded triangles"] == 0
