from dataclasses import replace

import numpy as np
import pytest
from lumps import CENTRES, PARTS, cohort, labelled, lump
from scipy.spatial.transform import Rotation

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.registration_spheres import folded_faces
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.model.shaping import matched_shape, training_shapes

REGISTRATION = Settings(correspondence="registration")
SIZES = (1.0, 0.9, 1.1, 1.0)


def correspond(training, settings):
    return training_shapes(training, settings)[0]


@pytest.fixture(scope="module")
def lumps():
    random = np.random.default_rng(0)
    return cohort(lump(f"lump{number}", random, size=size) for number, size in enumerate(SIZES))


@pytest.fixture(scope="module")
def registered(lumps):
    return correspond(lumps, REGISTRATION)


def test_registered_shapes_repaint_their_labels_without_folds(lumps, registered):
    for shape, case in zip(registered.shapes, lumps.cases, strict=True):
        labels = case.reference.labels
        painted = registered.template.labels(shape.pose.to_world(shape.points), labels).voxels
        assert (painted != labels.voxels).sum() < 0.06 * np.count_nonzero(labels.voxels)
        assert not folded_faces(Mesh(shape.points, registered.template.faces)).any()


def test_a_fold_is_noticed(registered):
    points, faces = registered.shapes[0].points.copy(), registered.template.faces
    a, b, c = faces[0]
    points[a] = points[b] + points[c] - points[a]
    assert folded_faces(Mesh(points, faces))[0]


def test_the_same_point_lands_on_the_same_part_and_size_is_kept(registered):
    unscaled = [s.pose.to_world(s.points) / size for s, size in zip(registered.shapes, SIZES, strict=True)]
    assert np.linalg.norm(unscaled - np.mean(unscaled, 0), axis=2).mean() < 0.8


def test_the_template_is_evenly_meshed(registered):
    corners = np.mean([shape.points for shape in registered.shapes], 0)[registered.template.faces]
    edges = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=2)
    assert edges.std() < 0.3 * edges.mean()


@pytest.mark.parametrize("method", ["fourier", "registration"])
def test_a_new_case_matches_alike_in_any_pose_and_mirrored(lumps, method):
    found = correspond(lumps, Settings(correspondence=method))
    mean = np.mean([shape.points for shape in found.shapes], 0)
    pose = Pose(-Rotation.from_rotvec([2, 0.4, -1]).as_matrix(), np.array([30.0, -80, 5]))
    shape = matched_shape(found.template, mean, Settings("generic"), {}, lump("new", np.random.default_rng(0), pose))
    assert shape.pose.mirrored
    assert np.linalg.norm(shape.points - found.shapes[0].points, axis=1).mean() < 1.2


@pytest.mark.parametrize("settings", [Settings(), REGISTRATION])
def test_what_a_scan_cuts_off_is_missing_rather_than_flat(settings):
    def club(places):
        shaft = (np.linalg.norm(places[..., :2], axis=-1) < 6) & (places[..., 2] > -15)
        return shaft | (np.linalg.norm((places - CENTRES[2]) / (9, 12, 8), axis=-1) < 1)

    cases = [labelled("club", club, window=np.s_[0:end, 0:, 0:]) for end in (44, 44, 32)]
    found = correspond(cohort(cases, PARTS[:1]), settings)
    whole, _, short = found.shapes
    heights = short.pose.to_world(short.points)[:, 2]
    assert heights[short.seen].max() < 11.5 < 20 < heights.max()
    assert heights[found.template.cut_cap].min() > 18
    assert np.linalg.norm(short.points - whole.points, axis=1).mean() < 1


def test_the_stack_is_chosen_for_what_slices_well(lumps):
    found = correspond(lumps, Settings())
    assert found.method == "fourier"
    assert len(found.notes) == 1


def test_registration_is_chosen_for_a_ring_and_the_note_says_why():
    def ring(places):
        return np.hypot(np.linalg.norm(places[..., :2] / (1, 0.8), axis=-1) - 18, places[..., 2]) < 5

    found = correspond(cohort([labelled("ring", ring)] * 2, PARTS[:1]), Settings())
    assert found.method == "registration"
    assert found.notes[0].startswith("Correspondence by registration, because")
    assert max(found.errors_mm) < 0.4


def test_a_case_of_something_else_is_named(lumps):
    def ball(places):
        return (np.linalg.norm(places, axis=-1) < 14) * np.where(places[..., 2] > 8, 1, 2)

    found = correspond(replace(lumps, cases=(*lumps.cases, labelled("stranger", ball))), REGISTRATION)
    assert [note.split()[1] for note in found.notes[1:]] == ["stranger"]


def test_an_unknown_correspondence_is_refused(lumps):
    with pytest.raises(InputError, match="fourier, registration"):
        correspond(lumps, Settings(correspondence="spharm"))


def test_a_case_that_lacks_a_structure_is_refused(registered):
    head = labelled("head", lambda places: np.linalg.norm(places, axis=-1) < 9)
    with pytest.raises(InputError, match="no tail"):
        matched_shape(registered.template, registered.shapes[0].points, Settings("generic"), {}, head)
