from dataclasses import replace

import numpy as np
import pytest

from benchmarks.phantoms import femur_phantom, heart_phantom
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.heart.function import add_cardiac_function, cine_function
from FourierSSMLib.anatomy.heart.plots import bulls_eye
from FourierSSMLib.anatomy.measures import Measures
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.workflows.batch.curve import volume_curve


@pytest.fixture(scope="module", params=[0, 1])
def femur(request):
    return femur_phantom(np.random.default_rng(request.param))


@pytest.fixture(scope="module", params=[0, 1, 2])
def heart(request):
    return heart_phantom(np.random.default_rng(request.param))


def measured(anatomy, phantom, **changes):
    return anatomy_named(anatomy).measure(phantom.template, replace(phantom.shape, **changes), phantom.labels)


def test_femur_lengths_are_within_half_a_millimetre_and_angles_within_a_degree(femur):
    values = measured("distal-femur", femur).values
    for column, truth in femur.truth.items():
        assert values[column] == pytest.approx(truth, abs=1 if column.endswith("deg") else 0.5), column


def test_femur_measures_do_not_depend_on_where_the_origin_is(femur):
    moved = measured("distal-femur", femur, points=femur.shape.points + np.array([30, -50, 200]))
    assert moved.values == pytest.approx(measured("distal-femur", femur).values, abs=1e-3)


def test_femur_measures_keep_their_points_in_the_scan(femur):
    measures = measured("distal-femur", femur)
    surface = SurfaceFinder(femur.template.surface(femur.shape.pose.to_world(femur.shape.points), 0))
    assert set(measures.points) == set(femur.truth)
    for column in ("epicondylar_width_mm", "notch_width_mm", "sulcus_angle_deg", "condylar_twist_angle_deg"):
        assert surface.distance(measures.points[column]).max() < 0.5
    for column in (column for column in measures.points if column.endswith("mm")):
        assert np.linalg.norm(np.subtract(*measures.points[column])) == pytest.approx(measures.values[column])


def test_what_the_scan_does_not_cover_is_empty_with_the_reason(femur):
    x, _, z = femur.shape.points.T
    measures = measured("distal-femur", femur, seen=(x < x.max() - 4) & (z < 60))
    assert set(measures.reasons) == {
        "epicondylar_width_mm",
        "condylar_twist_angle_deg",
        "joint_line_angle_deg",
        "distal_50mm_volume_ml",
    }
    assert all((value is None) == (column in measures.reasons) for column, value in measures.values.items())
    assert "joint_line_angle_deg: the scan shows too little of the shaft" in measures.row["not_measured"]
    assert measures.values["femur_area_mm2"] < measured("distal-femur", femur).values["femur_area_mm2"] - 3000


def test_the_distal_volume_is_that_of_the_lowest_50_mm(femur):
    z = femur.shape.pose.to_frame(femur.labels.to_world(np.argwhere(femur.labels.voxels)))[:, 2]
    counted = (z < femur.shape.points[:, 2].min() + 50).sum() * femur.labels.voxel_volume / 1000
    assert measured("distal-femur", femur).values["distal_50mm_volume_ml"] == pytest.approx(counted, rel=0.01)


def test_only_a_bone_with_a_cut_end_depends_on_the_field_of_view(heart):
    template = replace(heart.template, cut_cap=(heart.template.owner == 1) & (heart.shape.points[:, 2] > 30))
    assert [anatomy_named("distal-femur").is_cut(template, structure) for structure in range(3)] == [True, True, False]


def test_a_shape_that_is_no_femur_gets_reasons_and_no_error(heart):
    measures = measured("distal-femur", heart)
    assert measures.values["notch_width_mm"] is None
    assert measures.reasons["notch_width_mm"]


def test_heart_walls_and_volumes_match_the_phantom(heart):
    values = measured("heart", heart).values
    for column, truth in heart.truth.items():
        assert values[column] == pytest.approx(truth, abs=0.5 if column.endswith("mm") else 0.01 * truth), column


def test_anterior_is_told_from_the_right_ventricle_when_the_header_is_mirrored(heart):
    mirror = Pose(np.diag([1.0, -1, 1]), np.zeros(3))
    mirrored = measured("heart", heart, points=mirror.to_frame(heart.shape.points), pose=heart.shape.pose.after(mirror))
    assert mirrored.values == pytest.approx(measured("heart", heart).values, abs=0.05)


def test_half_a_heart_has_no_volume(heart):
    voxels = heart.labels.voxels.copy()
    voxels[6:] = 0
    measures = measured(
        "heart", replace(heart, labels=heart.labels.with_voxels(voxels)), seen=heart.shape.points[:, 2] < 0
    )
    assert set(measures.values.values()) == {None}
    assert measures.reasons["lv_cavity_volume_ml"] == "the scan does not cover the whole lv"


def row(subject, phase, left, right=100.0):
    volumes = {"lv_cavity_volume_ml": left, "rv_cavity_volume_ml": right, "myocardial_mass_g": left}
    return {"id": f"{subject}{phase}", "subject": subject, "phase": phase, **volumes}


@pytest.mark.parametrize("phases", [("ED", "ES"), ("end-diastole", "End Systole"), ("diastolic", "sys")])
def test_rows_pair_by_subject_and_phase(phases):
    diastole, systole = phases
    rows = [row("a", systole, 60, 40), row("b", diastole, "200"), row("a", diastole, 150), row("b", systole, "160")]
    add_cardiac_function(rows)
    assert [each["lv_ejection_fraction_percent"] for each in rows] == [60, 20, 60, 20]
    assert [rows[0][column] for column in ("rv_ejection_fraction_percent", "lv_stroke_volume_ml", "lv_mass_g")] == [
        60,
        90,
        150,
    ]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([row("a", "ED", 150), row("b", "ES", 60)], "one with phase ES"),
        ([row("a", "ED", 150), row("a", "ED", 140), row("a", "ES", 60)], "one row with phase ED"),
        ([row("a", "before", 150), row("a", "after", 60)], "one row with phase ED"),
        ([row("a", "ED", 60), row("a", "ES", 150)], "larger at ES"),
        ([row("a", "ED", 150), row("a", "ES", None)], "both phases"),
    ],
)
def test_no_ejection_fraction_is_guessed(rows, reason):
    add_cardiac_function(rows)
    once = [dict(each) for each in rows]
    add_cardiac_function(rows)
    assert rows == once
    assert rows[0]["lv_ejection_fraction_percent"] is None
    assert reason in rows[0]["not_measured"]


def test_a_cine_finds_its_own_phases():
    volumes = [140.0, 150.0, 100.0, 60.0, 90.0]
    cine = cine_function([Measures({"lv_cavity_volume_ml": volume}) for volume in volumes])
    assert (cine.phases, cine.measures.values["lv_ejection_fraction_percent"]) == ({"ED": 1, "ES": 3}, 60)
    assert list(volume_curve(cine).axes[0].lines[0].get_ydata()) == volumes
    rows = [row("a", f"frame{frame:02}", volume) for frame, volume in enumerate(volumes)]
    add_cardiac_function(rows)
    assert rows[0]["lv_ejection_fraction_percent"] == 60


def test_the_bulls_eye_has_the_septum_on_the_left():
    axes = bulls_eye({"wall_14_apical_septal_mm": 12.34}).axes[0]
    label = next(text for text in axes.texts if text.get_text() == "12.3")
    assert axes.transData.transform(label.get_position())[0] < axes.transData.transform((0, 0))[0] - 10
