from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from test_analyze import point_arrays

from benchmarks.completion import errors_of, sawn
from benchmarks.phantoms import heart_phantom, random_pose
from FourierSSMLib import InputError, complete, load
from FourierSSMLib.cli import main
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.segmentations import read_reference, write_segmentation
from FourierSSMLib.files.surfaces import read_surface
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.isosurface import mask_surface
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.workflows.completion.fragment import Fragment, Partial


@pytest.fixture(scope="module")
def femur(knees, knee_model):
    """The left-out knee's labels, its surface in the model's frame, and that frame."""
    labelled = read_training_set(read_cases(knees)[-1:], {"femur": 1}, "distal-femur", images=False).cases[0]
    pose = knee_model.shape_of(labelled).pose
    return read_scan(labelled.case.segmentation), mask_surface(labelled.reference.labels).in_frame(pose), pose


def behind_the_saw(points, bone):
    x, y, _ = points.T
    return (x > bone.points[:, 0].mean()) & (y > bone.points[:, 1].max() - 20)


@pytest.mark.parametrize(("seed", "closed"), [(0, True), (1, False), (4, True)])
def test_a_resected_condyle_is_restored_in_any_pose_and_side(knee_model, femur, seed, closed):
    bone, pose = femur[1], random_pose(np.random.default_rng(seed))
    missing, points = behind_the_saw(bone.points, bone), bone.points.copy()
    points[missing, 1] = points[missing, 1].min()
    partial = Mesh(pose.to_world(points), bone.faces if closed else bone.faces[~missing[bone.faces].any(1)])
    whole = complete(knee_model, partial.flipped() if pose.mirrored else partial)
    restored = pose.to_frame(whole.points)
    distances = SurfaceFinder(Mesh(restored, knee_model.template.faces)).distance(bone.points)
    low = bone.points[:, 2] < bone.points[:, 2].min() + 50
    assert whole.shape.pose.mirrored == pose.mirrored and whole.status == "ok"
    assert distances[missing].mean() < 1.5
    assert distances[~missing & low].mean() < 0.25
    lacking = behind_the_saw(restored - 3, bone)
    assert whole.restored[lacking].mean() > 0.95
    assert whole.uncertainty[lacking].mean() > 2 * whole.uncertainty[whole.shape.seen].mean()


def test_a_short_label_map_gets_its_shaft_and_not_a_flat_cap(knee_model_file, femur, tmp_path):
    labels, bone, pose = femur
    heights = pose.to_frame(labels.to_world(np.moveaxis(np.indices(labels.voxels.shape), 0, -1)))[..., 2]
    top = bone.points[:, 2].min() + 45
    write_scan(tmp_path / "short.nrrd", labels.with_voxels(labels.voxels * (heights < top)))
    assert main(["complete", knee_model_file, tmp_path / "short.nrrd", "-o", tmp_path / "whole.vtp"]) == 0
    shaft = bone.points[(bone.points[:, 2] > top) & (bone.points[:, 2] < top + 20)]
    assert SurfaceFinder(read_surface(tmp_path / "whole.vtp").in_frame(pose)).distance(shaft).mean() < 1.5
    assert {"uncertainty_mm", "restored"} <= set(point_arrays(tmp_path / "whole.vtp"))


def test_the_side_picks_one_of_two_bones_under_one_label(knee_model, femur, tmp_path):
    labels = femur[0].ordered_like()
    bone = (labels.voxels == 1).astype(np.uint8)
    pair = labels.with_voxels(np.concatenate([bone[:, :, ::-1], bone], 2))
    write_scan(tmp_path / "both.nrrd", pair)
    with pytest.raises(InputError, match="--side"):
        complete(knee_model, tmp_path / "both.nrrd")
    left = complete(knee_model, tmp_path / "both.nrrd", "left")
    assert left.points[:, 0].min() > pair.corners[:, 0].mean()


def test_a_shaft_alone_is_refused_or_flagged(knee_model, femur):
    bone = femur[1]
    shaft = sawn(bone, (bone.points.min(0) + 55, np.array([0, 0, 1])))
    try:
        assert complete(knee_model, shaft).status == "review"
    except InputError as error:
        assert "the part that the model holds" in str(error)


def test_a_side_that_the_shape_contradicts_is_obeyed_and_flagged(knee_model, femur, caplog):
    whole = complete(knee_model, femur[1], "left")
    assert whole.shape.pose.mirrored and "given as left" in whole.doubts[0] and "given as left" in caplog.text


def test_a_model_that_knows_no_sides_keeps_a_left_bone_left(knee_model, femur):
    left = Mesh(femur[1].points * [-1, 1, 1], femur[1].faces).flipped()
    assert complete(replace(knee_model, sided=False), left).shape.pose.mirrored


def test_a_heart_that_lacks_thick_slices_is_flagged_with_an_uncertainty_that_covers_its_errors(tmp_path):
    folder = Path(__file__).parents[1] / "formats" / "1" / "heart"
    model = load(folder / "model.fssm")
    labels = read_reference(folder / "expected-default.seg.nrrd", model.structures).labels
    write_segmentation(
        tmp_path / "a.seg.nrrd",
        read_scan(folder / "expected-default.seg.nrrd").cropped(np.s_[3:, 0:, 0:]),
        model.structures,
    )
    whole = complete(model, tmp_path / "a.seg.nrrd")
    errors, uncertainty, areas = errors_of(whole, Partial.of_labels(labels, model.template).shells)
    assert whole.status == "review" and np.average(errors < 2 * uncertainty, weights=areas) > 0.8


def test_only_flat_cuts_are_dropped_from_a_fragment():
    phantom = heart_phantom(np.random.default_rng(0), 12)
    fragment = Fragment.of({0: phantom.template.surface(phantom.shape.points, 0)}, 1.5, 0.1, np.random.default_rng(0))
    assert (abs(fragment.normals[:, 2]) > 0.99).sum() == 0
    assert len(fragment) * 1.5**2 > 0.7 * phantom.template.surface(phantom.shape.points, 0).area


def test_another_anatomy_or_unit_is_refused(knee_model, femur):
    phantom = heart_phantom(np.random.default_rng(0))
    for mesh in (phantom.template.surface(phantom.shape.points, 1), Mesh(femur[1].points / 1000, femur[1].faces)):
        with pytest.raises(InputError, match="same anatomy"):
            complete(knee_model, mesh)
