import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.stack import FEMUR, difference, frame_figures, frame_of
from FourierSSMLib.anatomy.femur import DistalFemur
from FourierSSMLib.anatomy.femur.bones import femur_index
from FourierSSMLib.core.cases import Structure
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.synthetic.knee import make_knee

ANATOMY = DistalFemur()
USUAL = {"medial": np.array([21.0, 0, -2]), "lateral": np.array([-21.0, 0, 2]), "shaft": np.array([0, -3, 60.0])}


@pytest.fixture(scope="module")
def knee():
    return make_knee(np.random.default_rng(3))


@pytest.fixture(scope="module")
def pose(knee):
    return frame_of(knee.labels)


def test_a_right_knee_s_frame_points_medially_backwards_and_up(knee, pose):
    assert np.diag(pose.axes).min() > 0.9
    found = ANATOMY.frames([Reference(knee.labels)], FEMUR, [None], [None])[0][1]
    assert list(found) == list(ANATOMY.hints)
    assert all(knee.labels.sample(point[None], 0) == 1 for point in found.values())
    assert (found["medial"] - found["lateral"]) @ (knee.landmarks["medial"] - knee.landmarks["lateral"]) > 0


@pytest.mark.parametrize("seed", range(4))
def test_the_frame_follows_a_bone_that_is_moved_turned_or_mirrored(knee, pose, seed):
    random = np.random.default_rng(seed)
    move = Pose(Rotation.random(rng=random).as_matrix() * (-1) ** seed, random.uniform(-200, 200, 3))
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = move.axes.T, move.origin
    moved = Volume(knee.labels.voxels, affine @ knee.labels.affine)
    assert max(difference(frame_of(moved), move.after(pose))) < 0.5


def test_a_short_shaft_gives_nearly_the_same_frame(knee, pose):
    index = np.argwhere(knee.labels.voxels == 1)
    heights = pose.to_frame(knee.labels.to_world(index))[:, 2]
    voxels = knee.labels.voxels.copy()
    voxels[tuple(index[heights > heights.min() + 65].T)] = 0
    shift, angle = difference(frame_of(knee.labels.with_voxels(voxels)), pose)
    assert shift < 1
    assert angle < 2


def test_a_given_side_is_obeyed_but_questioned_if_the_shape_disagrees(knee, caplog):
    assert ANATOMY.frames([Reference(knee.labels)], FEMUR, [None], ["left"])[0][0].mirrored
    assert "given as left" in caplog.text


def test_swapped_condyle_landmarks_are_put_right(knee, caplog):
    swapped = knee.landmarks | {"medial": knee.landmarks["lateral"], "lateral": knee.landmarks["medial"]}
    pose, landmarks = ANATOMY.frames([Reference(knee.labels)], FEMUR, [swapped], [None])[0]
    assert not pose.mirrored
    assert landmarks["medial"] == pytest.approx(knee.landmarks["medial"])
    assert "wrong way round" in caplog.text


def test_a_speck_is_refused_as_a_femur(knee):
    speck = np.zeros_like(knee.labels.voxels)
    speck[5:9, 5:9, 5:9] = 1
    with pytest.raises(InputError, match=r"speck\.nrrd: the femur is too small"):
        ANATOMY.frames([Reference(knee.labels.with_voxels(speck), name="speck.nrrd")], FEMUR, [None], [None])


@pytest.mark.parametrize("height", [40, 60, 110, 300])
@pytest.mark.parametrize("flip", [1, -1])
def test_clicks_give_the_frame_whatever_the_height_of_the_shaft_s(knee, height, flip):
    truth = Pose(Rotation.from_rotvec([0.1, -0.2, 0.3]).as_matrix() * [flip, 1, 1], np.array([10.0, 20, 30]))
    clicks = {name: truth.to_world(point) for name, point in (USUAL | {"shaft": np.array([0, -3, height])}).items()}
    mirrored = ANATOMY.looks_mirrored(clicks, knee.scan)
    assert mirrored == truth.mirrored
    assert max(difference(ANATOMY.place(clicks, USUAL, knee.scan, mirrored), truth)) < 0.2


@pytest.mark.parametrize(
    ("names", "index"), [(["tibia", "Femur"], 1), (["femoral cartilage", "distal femur bone"], 1), (["a", "b"], 0)]
)
def test_the_femur_is_found_by_name(names, index):
    assert femur_index([Structure(name, 1, (1, 1, 1)) for name in names]) == index


@pytest.mark.parametrize("name", ["femur00", "femur20"])
def test_a_real_whole_femur_keeps_its_frame_when_moved_mirrored_or_cut(data, name):
    reference = read_reference(data / "femur-surfaces" / "surfaces" / f"{name}.vtp", FEMUR)
    pose = frame_of(reference.labels)
    figures = dict(frame_figures(reference.surface.in_frame(pose), pose, np.random.default_rng(0)))
    assert not pose.mirrored
    assert max(value for name, value in figures.items() if "as a surface" in name) < 0.5
    assert max(value for name, value in figures.items() if "as a label map" in name) < 1  # new voxels add noise
    assert figures["cut to 65 mm, degrees"] < 2
