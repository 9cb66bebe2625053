from dataclasses import replace

import numpy as np
import pytest
from lumps import CENTRES, PARTS, labelled, lump
from scipy.spatial.transform import Rotation

from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.heart.chambers import CardiacRoles, cardiac_roles
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.nesting import find_nesting
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.synthetic.heart import STRUCTURES, make_heart

HEART, GENERIC = anatomy_named("heart"), anatomy_named("generic")
NAMELESS = tuple(replace(structure, name=f"label_{structure.value}") for structure in STRUCTURES)


@pytest.fixture(scope="module")
def heart():
    return make_heart(np.random.default_rng(0))


def random_pose(random, mirrored=False):
    return Pose(Rotation.random(rng=random).as_matrix() * (-1 if mirrored else 1), random.normal(0, 50, 3))


def generic_frames(cases):
    columns = zip(*[(case.reference, case.landmarks, case.case.side) for case in cases], strict=True)
    references, landmarks, sides = columns
    return GENERIC.frames(references, PARTS, landmarks, sides)


def test_an_unknown_anatomy_is_refused_with_the_choices():
    with pytest.raises(InputError, match="distal-femur, femur, heart, generic"):
        anatomy_named("liver")


def test_breathing_does_not_tilt_the_frame_of_a_thick_stack(heart):
    normal = heart.short_axis.slice_normal(0)
    shifted = {**heart.landmarks, "apex": heart.landmarks["apex"] + 8 * np.cross(normal, (0, 0, 1))}
    pose = HEART.place(shifted, {}, heart.short_axis, False)
    assert pose.axes[2] @ normal == pytest.approx(1)
    assert pose.to_frame(shifted["rv"])[0] > 30
    assert not pose.mirrored


def test_a_long_axis_scan_takes_its_frame_from_the_clicks(heart):
    pose = HEART.place(heart.landmarks, {}, heart.long_axis, False)
    assert pose.to_frame(heart.landmarks["base"])[:2] == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize(("name", "onto"), [("apex", "base"), ("rv", "apex")])
def test_heart_clicks_that_give_no_frame_are_refused(heart, name, onto):
    with pytest.raises(InputError, match=name):
        HEART.place({**heart.landmarks, name: heart.landmarks[onto]}, {}, heart.short_axis, False)


@pytest.mark.parametrize("values", [(1, 2, 3, 4, 5), (4, 5, 1, 3, 2)])
def test_chambers_are_told_apart_whatever_their_values(heart, values):
    labels = heart.labels.with_voxels(np.array([0, *values], np.uint8)[heart.labels.voxels])
    roles = cardiac_roles(NAMELESS, find_nesting([labels], 5), labels)
    assert roles == CardiacRoles(values[0] - 1, values[4] - 1, values[1] - 1)


@pytest.mark.parametrize("storage", ["as made", "reversed", "thin slices"])
def test_a_heart_without_landmarks_gets_the_frame_that_clicks_give(heart, storage):
    labels = heart.labels
    if storage == "reversed":
        affine = labels.affine @ np.diag([-1, 1, 1, 1])
        affine[:3, 3] = labels.to_world(np.array([len(labels.voxels) - 1, 0, 0]))
        labels = Volume(labels.voxels[::-1], affine)
    if storage == "thin slices":
        labels = labels.resampled(Volume.around(labels.corners, 2.5, 0))
    [(found, _)] = HEART.frames([Reference(labels)], NAMELESS, [None], [None])
    clicked = HEART.place(heart.landmarks, {}, heart.short_axis, False)
    assert np.diag(found.axes @ clicked.axes.T).min() > 0.95
    assert np.linalg.norm(found.origin - clicked.origin) < 8


def test_a_left_ventricle_alone_has_its_base_at_the_wide_end(heart):
    labels = heart.labels.with_voxels((heart.labels.voxels == 1).astype(np.uint8))
    [(_, found)] = HEART.frames([Reference(labels)], NAMELESS[:1], [None], [None])
    assert np.linalg.norm(found["base"] - heart.landmarks["base"]) < 8


def test_labels_in_any_pose_and_of_either_side_share_one_frame():
    random = np.random.default_rng(1)
    poses = [random_pose(random, mirrored) for mirrored in (False, True, False, False, True)]
    frames = generic_frames([lump("case", random, pose) for pose in poses])
    centres = [frame.to_frame(pose.to_world(CENTRES)) for (frame, _), pose in zip(frames, poses, strict=True)]
    assert np.ptp(centres, axis=0).max() < 2.5
    assert [frame.mirrored for frame, _ in frames] == [pose.mirrored for pose in poses]
    assert all(landmarks == {} for _, landmarks in frames)


def test_a_given_side_is_obeyed():
    random = np.random.default_rng(2)
    frames = generic_frames([lump("case", random, side=side) for side in ("right", "left")])
    assert [frame.mirrored for frame, _ in frames] == [False, True]


def test_named_landmarks_place_the_frame_and_are_supplied_where_missing():
    random = np.random.default_rng(3)
    poses = [random_pose(random) for _ in range(3)]
    clicks = [dict(zip("abc", pose.to_world(CENTRES), strict=True)) for pose in poses]
    cases = [
        lump("case", random, pose, landmarks=given) for pose, given in zip(poses, [*clicks[:2], None], strict=True)
    ]
    (first, _), _, (last, supplied) = generic_frames(cases)
    assert max(np.linalg.norm(supplied[name] - clicks[2][name]) for name in "abc") < 2
    usual = {name: first.to_frame(point) for name, point in clicks[0].items()}
    assert GENERIC.place(clicks[2], usual, cases[2].reference.labels, False).axes == pytest.approx(last.axes, abs=0.15)


def test_two_landmarks_are_too_few():
    case = lump("case", np.random.default_rng(0), landmarks=dict(zip("ab", CENTRES, strict=False)))
    with pytest.raises(InputError, match="2 names in common"):
        generic_frames([case, case])


def test_a_symmetric_structure_has_no_side_though_some_cases_lean_the_other_way():
    random = np.random.default_rng(0)

    def jaw(lean):
        radii = random.normal((20, 16, 7), 1)

        def paint(places):
            x, y, z = np.moveaxis(places, -1, 0)
            ring = np.hypot(x / radii[0], y / radii[1])
            return (
                (abs(ring - 1) < 0.2) & (y < 4) & (z > -radii[2]) & (z < radii[2] + (y > -4) * (8 + lean * np.sign(x)))
            )

        return labelled(str(lean), paint).reference

    cases = [jaw(lean) for lean in (2, 2, 2, 2, 2, 2, -4)]
    frames = anatomy_named("generic").frames(cases, PARTS[:1], [None] * len(cases), [None] * len(cases))
    assert not any(pose.mirrored for pose, _ in frames)
