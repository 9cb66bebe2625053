from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.phantoms import femur_phantom, heart_phantom
from FourierSSMLib import load
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.femur.measures import femur_measures
from FourierSSMLib.anatomy.stability import Perturbations
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.tidying import bounds
from FourierSSMLib.geometry.volume import Volume

FROZEN = Path(__file__).parents[1] / "formats" / "1"
MIRROR = Pose(np.diag([-1.0, 1, 1]), np.zeros(3))


def segmented(kind):
    return load(FROZEN / kind / "model.fssm").segment(FROZEN / kind / "scan.nrrd")


@pytest.fixture(scope="module")
def knee():
    return segmented("femur")


@pytest.fixture(scope="module")
def phantom():
    return femur_phantom(np.random.default_rng(1), 0.8)


def test_a_wrong_side_is_called_out_on_a_result_and_on_its_labels(knee):
    wrong = replace(knee, shape=replace(knee.shape, pose=knee.shape.pose.after(MIRROR)))
    assert not knee.measurements.doubts
    assert wrong.review.status == "review"
    assert f"measured as a {wrong.side} femur, but shaped like the other side's" in wrong.review.reason
    doubts = knee.model.anatomy.measure(knee.model.template, wrong.shape, knee.indexed).doubts
    assert "other side" in doubts["medial_condyle_depth_mm"]
    assert "notch_width_mm" not in doubts


def test_a_whole_bone_is_measured_at_its_lower_end(phantom):
    """Here the shaft goes on to a head that lies far to one side."""
    grid = phantom.labels.padded(np.array([(0, 120), (0, 0), (0, 0)]))
    index = np.moveaxis(np.indices(grid.voxels.shape, np.float32), 0, -1)
    x, y, z = np.moveaxis(phantom.shape.pose.to_frame(grid.to_world(index)), -1, 0)
    centre = phantom.shape.points[phantom.shape.points[:, 2] > 90].mean(0)
    shaft = (np.hypot(x - centre[0] - (z - 135).clip(0), y - centre[1]) < 14) & (z > 95) & (z < 175)
    whole = grid.with_voxels((grid.voxels | shaft).astype(np.uint8))
    values = anatomy_named("distal-femur").measure(phantom.template, phantom.shape, whole).values
    assert values["joint_line_angle_deg"] == pytest.approx(phantom.truth["joint_line_angle_deg"], abs=1)


@pytest.mark.parametrize("side", [-1, 1])
def test_an_osteophyte_on_the_rim_is_no_epicondyle(phantom, side):
    mesh = phantom.template.surface(phantom.shape.points, 0)
    rim = mesh.points[np.linalg.norm(mesh.points - (side * 36, -13.5, 17.5), axis=1).argmin()]
    bump = 10 * (1 - (np.linalg.norm(mesh.points - rim, axis=1) / 4) ** 2).clip(0)
    spurred = Mesh(mesh.points + np.outer(bump, [side, 0, 0]), mesh.faces)
    twist = femur_measures(spurred, phantom.shape.seen, phantom.shape.pose).values["condylar_twist_angle_deg"]
    assert twist == pytest.approx(phantom.truth["condylar_twist_angle_deg"], abs=0.5)


def test_an_impossible_size_is_called_out_by_name():
    heart = heart_phantom(np.random.default_rng(0))
    doubled = Volume(heart.labels.voxels, np.diag([2, 2, 2, 1]) @ heart.labels.affine)
    measures = anatomy_named("heart").measure(heart.template, heart.shape, doubled)
    value = measures.values["lv_cavity_volume_ml"]
    assert f"lv_cavity_volume_ml: {value:.4g} is outside the plausible 1 to 800" in measures.concerns


@pytest.mark.parametrize("kind", ["femur", "heart"])
def test_measures_are_unstable_only_under_a_large_uncertainty_and_keep_their_values(kind):
    result = segmented(kind)
    sure, unsure = (replace(result, uncertainty=np.full_like(result.uncertainty, mm)) for mm in (0.3, 8))
    assert not sure.measurements.doubts
    assert unsure.measures == sure.measures
    assert unsure.review.status == "review"
    assert all(column in unsure.review.reason for column in unsure.measurements.doubts)
    assert "within the surface's uncertainty" in unsure.review.reason


def test_perturbations_are_smooth_and_as_large_as_the_uncertainty(phantom):
    points, faces = phantom.shape.points, phantom.template.faces
    moves = Perturbations(points, phantom.template.owner, np.full(len(points), 2.0)).moves(0, points)
    assert moves.std() == pytest.approx(2, rel=0.2)
    assert np.diff(moves[:, faces[:, :2]]).std() < 0.3


def test_a_structure_that_the_scan_cuts_has_no_size_and_its_cut_face_is_unseen():
    result = segmented("generic")
    window = list(bounds(result.indexed.voxels))
    window[0] = slice(0, (window[0].start + 2 * window[0].stop) // 3)
    window[1:] = np.s_[0:, 0:]
    cut = replace(result, indexed=result.indexed.cropped(tuple(window)))
    assert set(cut.measures.values()) == {None}
    assert "does not cover" in cut.measurements.row["not_measured"]
    assert not cut.indexed.contains(cut.points).all()


def test_a_size_is_doubted_if_the_fit_goes_far_beyond_the_scan():
    result = segmented("generic")
    larger = replace(result.shape, points=1.2 * result.shape.points, seen=result.shape.points[:, 2] < 0)
    assert "seems to go on beyond the scan" in replace(result, shape=larger).review.reason
