"""The main job, on a synthetic knee that the model has not seen."""

import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from FourierSSMLib import InputError, build, load
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.synthetic.knee import write_knees
from FourierSSMLib.workflows.evaluation.overlap import agreement


@pytest.fixture(scope="module")
def case(knees):
    return read_cases(knees)[-1]


@pytest.fixture(scope="module")
def result(knee_model, case):
    return knee_model.segment(case.images[0], case.landmarks)


def dice(result, other):
    return agreement(result.indexed.voxels == 1, other.resampled(result.indexed).voxels == 1, other)["dice"]


def true_dice(result, case):
    return dice(result, read_scan(case.segmentation))


def test_three_clicks_give_the_femur_and_its_side(result, case):
    assert true_dice(result, case) > 0.95
    assert (result.side, result.review.status) == (case.side, "ok")
    assert np.allclose(Volume.from_image(result.labels).affine, read_scan(case.images[0]).affine)


def test_the_surface_faces_outwards_and_encloses_the_labels(result):
    mesh = Mesh.from_polydata(result.surfaces["femur"])
    assert mesh.volume > 0
    assert dice(result, result.scan.with_voxels(mesh.inside(result.scan))) > 0.98
    assert result.contours["femur"].shape == (*result.model.template.contours.shape, 3)


def test_no_clicks_give_the_same_femur_and_side(knee_model, result, case):
    found = knee_model.segment(case.images[0])
    assert found.side == case.side
    assert dice(found, result.indexed) > 0.99


def test_swapped_clicks_give_the_same_femur_and_say_so(knee_model, result, case, caplog):
    clicks = read_landmarks(case.landmarks)
    swapped = knee_model.segment(case.images[0], {**clicks, "medial": clicks["lateral"], "lateral": clicks["medial"]})
    assert dice(swapped, result.indexed) > 0.99
    assert "wrong way round" in caplog.text


def test_with_both_knees_in_view_the_side_chooses(knee_model, result):
    left = result.scan.ordered_like()
    assert result.side == "left"
    affine = left.affine.copy()
    affine[:3, 3] -= left.voxels.shape[2] * affine[:3, 2]
    both = Volume(np.concatenate([left.voxels[..., ::-1], left.voxels], 2), affine)
    with pytest.raises(InputError, match="both in view"):
        knee_model.segment(both)
    assert dice(knee_model.segment(both, side="left"), result.indexed) > 0.98
    assert dice(knee_model.segment(both, side="right"), result.indexed) == 0


def test_without_the_final_pass_the_shape_lies_in_the_model(knee_model, case):
    points = knee_model.segment(case.images[0], case.landmarks, final_pass=False, modes=3).shape.points
    assert np.allclose(knee_model.space.truncate(3).project(points), points, atol=0.01)


@pytest.mark.parametrize("clicked", [False, True])
@pytest.mark.parametrize("content", ["noise", "blank", "negative"])
def test_a_scan_without_the_usual_anatomy_is_never_ok(knee_model, result, case, content, clicked):
    voxels = result.scan.voxels
    other = {"noise": np.random.default_rng(0).random(voxels.shape), "blank": 0 * voxels, "negative": -1.0 * voxels}
    try:
        review = knee_model.segment(result.scan.with_voxels(other[content]), case.landmarks if clicked else None).review
    except InputError:
        assert content == "blank"
    else:
        assert review.status == "review"


def test_half_a_femur_is_flagged_and_less_certain_where_it_is_missing(knee_model, result):
    scan = result.scan.ordered_like()
    middle = round(scan.to_index(result.fitted_points.mean(0))[2])
    half = knee_model.segment(scan.cropped(np.s_[0:, 0:, middle:]), side=result.side)
    assert "outside the scan" in half.review.reason
    assert np.median(half.uncertainty[~half.shape.seen]) > 1.5 * np.median(half.uncertainty[half.shape.seen])


def test_a_header_in_metres_is_refused(knee_model, result):
    with pytest.raises(InputError, match="spacing"):
        knee_model.segment(Volume(result.scan.voxels, result.scan.affine * [1e-3, 1e-3, 1e-3, 1]))


@pytest.mark.parametrize("move", [4, -4])
def test_a_correction_draws_surface_and_labels_through_the_point_and_leaves_the_far_side(result, move):
    mesh = Mesh.from_polydata(result.surfaces["femur"])
    point = np.flatnonzero(result.shape.seen)[result.shape.points[result.shape.seen, 0].argmax()]
    click, normal = mesh.points[point] + move * mesh.normals[point], mesh.normals[point]
    corrected = result.corrected([click])
    assert SurfaceFinder(Mesh.from_polydata(corrected.surfaces["femur"])).distance(click[None]) < 0.1
    assert corrected.indexed.sample(np.array([click - 2 * normal, click + 2.5 * normal]), 0).tolist() == [1, 0]
    changed = result.scan.to_world(np.argwhere(corrected.indexed.voxels != result.indexed.voxels))
    assert KDTree([click]).query(changed)[0].max() < 30
    far = np.linalg.norm(result.fitted_points - click, axis=1) > 35
    assert np.allclose(corrected.fitted_points[far], result.fitted_points[far])


def test_a_saved_model_gives_the_same_result_and_names_no_case(knee_model, result, case, knees, tmp_path):
    knee_model.save(tmp_path / "copy.fssm")
    again = load(tmp_path / "copy.fssm").segment(case.images[0], case.landmarks)
    assert np.array_equal(again.indexed.voxels, result.indexed.voxels)
    manifest = zipfile.ZipFile(tmp_path / "copy.fssm").read("manifest.json").decode()
    assert not any(word in manifest for word in (str(knees.parent), *(one.id for one in read_cases(knees))))


def test_the_same_cases_and_seed_give_the_same_file(knees, tmp_path):
    cases = read_cases(knees)[:3]
    cases[2] = replace(cases[2], images=())  # a case with no scan still feeds the shape model
    for name in "ab":
        model = build(cases, "distal-femur", {"femur": 1}, effort=0.01)
        model.save(tmp_path / f"{name}.fssm")
    assert (model.case_count, model.image_count) == (3, 2)
    assert (tmp_path / "a.fssm").read_bytes() == (tmp_path / "b.fssm").read_bytes()


def test_one_model_learns_ct_and_mri_and_keeps_three_bones_apart(tmp_path):
    cases = read_cases(write_knees(tmp_path, 8, seed=1, modality="mixed"))
    model = build([cases[n] for n in (0, 1, 2, 3, 4, 6)], effort=0.15)
    for unseen in (cases[5], cases[7]):
        found, truth = model.segment(unseen.images[0], unseen.landmarks), read_scan(unseen.segmentation)
        scores = [agreement(found.indexed.voxels == n, truth.voxels == n, truth)["dice"] for n in (1, 2, 3)]
        assert min(scores) > 0.88


def test_five_real_hippocampi_segment_new_ones_by_the_independent_scorer(data, tools, tmp_path):
    from benchmarks.common import score
    from FourierSSMLib.files.cases import write_cases

    build(read_cases(data / "hippocampus" / "train.csv")[::5], effort=0.2).save(tmp_path / "model.fssm")
    write_cases(tmp_path / "test.csv", read_cases(data / "hippocampus" / "test.csv")[:6])
    command = ["-m", "FourierSSMLib", "segment", tmp_path / "model.fssm", tmp_path / "test.csv", "-o", tmp_path / "out"]
    subprocess.run([sys.executable, *command], check=True)
    scores = score(tmp_path / "test.csv", tmp_path / "out", "anterior=1", "posterior=2")
    assert min(figures["dice"] for figures in scores.values()) > 0.78
