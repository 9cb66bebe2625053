from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.phantoms import femur_phantom, heart_phantom
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.femur.measures import femur_measures
from FourierSSMLib.anatomy.heart.chambers import CardiacRoles
from FourierSSMLib.anatomy.heart.frame import label_frame
from FourierSSMLib.anatomy.heart.function import add_cardiac_function, cine_function
from FourierSSMLib.anatomy.heart.plots import bulls_eye
from FourierSSMLib.anatomy.measures import Measures
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.workflows.batch.curve import volume_curve


@pytest.fixture(scope="module", params=[0, 1])
def femur(request):
    return femur_phantom(np.random.default_rng(request.param))


@pytest.fixture(scope="module", params=[0, 1, 2])
def heart(request):
    return heart_phantom(np.random.default_rng(request.param))


def measured(anatomy, phantom, voxels=None):
    labels = phantom.labels if voxels is None else phantom.labels.with_voxels(voxels.astype(np.uint8))
    return anatomy_named(anatomy).measure(phantom.template, phantom.shape, labels)


def places(phantom):
    """x, y and z in the phantom's frame, of every voxel."""
    index = np.moveaxis(np.indices(phantom.labels.voxels.shape, np.float32), 0, -1)
    return np.moveaxis(phantom.shape.pose.to_frame(phantom.labels.to_world(index)), -1, 0)


def exactly(phantom, shift=0):
    mesh = phantom.template.surface(phantom.shape.points + shift, 0)
    return femur_measures(mesh, phantom.shape.seen, phantom.shape.pose).values


def test_on_an_exact_surface_lengths_are_within_half_a_millimetre_and_angles_within_a_degree(femur):
    values = exactly(femur)
    for column, truth in femur.truth.items():
        assert values[column] == pytest.approx(truth, abs=1 if column.endswith("deg") else 0.5), column
    assert exactly(femur, np.array([30, -50, 200])) == pytest.approx(values, abs=1e-3)


def test_from_labels_they_are_as_close_and_nothing_is_doubted(femur):
    measures = measured("distal-femur", femur)
    for column, truth in femur.truth.items():
        assert measures.values[column] == pytest.approx(truth, abs=1.5 if column.endswith("deg") else 0.5), column
    assert not measures.doubts


def test_femur_measures_keep_their_points_in_the_scan(femur):
    measures = measured("distal-femur", femur)
    surface = SurfaceFinder(femur.template.surface(femur.shape.pose.to_world(femur.shape.points), 0))
    assert set(measures.points) == set(femur.truth)
    for column in ("epicondylar_width_mm", "notch_width_mm", "sulcus_angle_deg", "condylar_twist_angle_deg"):
        assert surface.distance(measures.points[column]).max() < 0.7
    for column in (column for column in measures.points if column.endswith("mm")):
        assert np.linalg.norm(np.subtract(*measures.points[column])) == pytest.approx(measures.values[column])


def test_what_the_labels_do_not_cover_is_empty_with_the_reason(femur):
    voxels = femur.labels.voxels * (places(femur)[2] < 62)
    voxels[..., np.flatnonzero(voxels.any((0, 1)))[-6] :] = 0
    measures = measured("distal-femur", femur, voxels)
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
    z = places(femur)[2][femur.labels.voxels > 0]
    counted = (z < femur.shape.points[:, 2].min() + 50).sum() * femur.labels.voxel_volume / 1000
    assert measured("distal-femur", femur).values["distal_50mm_volume_ml"] == pytest.approx(counted, rel=0.03)


def test_only_a_bone_with_a_cut_end_depends_on_the_field_of_view(heart):
    template = replace(heart.template, cut_cap=(heart.template.owner == 1) & (heart.shape.points[:, 2] > 30))
    assert [anatomy_named("distal-femur").is_cut(template, structure) for structure in range(3)] == [True, True, False]


def test_a_shape_that_is_no_femur_gets_reasons_or_doubts(heart):
    measures = measured("distal-femur", heart)
    assert measures.doubts or all(measures.values[column] is None for column in measures.values if "condyl" in column)


@pytest.mark.parametrize("anatomy", ["distal-femur", "femur", "heart", "generic"])
@pytest.mark.parametrize("seed", range(8))
def test_garbage_gives_numbers_or_reasons(anatomy, seed):
    random, phantom = np.random.default_rng(seed), heart_phantom(np.random.default_rng(0))
    size = random.choice([1, 2, 9, 30], 3)
    noise = ndimage.gaussian_filter(random.normal(size=(4, *size)), (0, *[seed % 4] * 3))
    labels = Volume(noise.argmax(0).astype(np.uint8) * (seed > 0), np.diag([*random.choice([1, 2.5, 8], 3), 1]))
    measures = anatomy_named(anatomy).measure(phantom.template, phantom.shape, labels)
    for column, value in measures.values.items():
        assert measures.reasons[column] if value is None else np.isfinite(value), column


def test_heart_walls_and_volumes_match_the_phantom(heart):
    measures = measured("heart", heart)
    for column, truth in heart.truth.items():
        assert measures.values[column] == pytest.approx(truth, abs=0.5 if "wall" in column else 0.01 * truth), column
    assert not measures.doubts


def test_anterior_is_told_from_the_right_ventricle_when_the_header_is_mirrored(heart):
    mirrored = replace(heart, labels=Volume(heart.labels.voxels, np.diag([1, -1, 1, 1]) @ heart.labels.affine))
    assert measured("heart", mirrored).values == pytest.approx(measured("heart", heart).values, rel=0.01)


@pytest.mark.parametrize("window", [np.s_[4:9, 0:, 0:], np.s_[0:, 0:50, 0:]], ids=["along", "across"])
def test_half_a_heart_has_no_volume(heart, window):
    measures = measured("heart", replace(heart, labels=heart.labels.cropped(window)))
    assert {value for column, value in measures.values.items() if not column.startswith("rv")} == {None}
    assert measures.reasons["lv_cavity_volume_ml"] == "the scan does not cover the whole lv"


def test_an_aneurysm_at_the_apex_does_not_turn_the_heart_over():
    z, y, x = np.indices((10, 60, 90))
    from_axis, radius = np.hypot(x - 30, y - 30), np.where(z < 4, 16, 12)
    parts = [from_axis < radius, from_axis < radius + 5, np.hypot(x - 65, y - 30) < 4 + 1.5 * z]
    labels = Volume(np.select(parts, [1, 2, 3]), np.diag([8, 1.5, 1.5, 1]))
    assert label_frame(labels, CardiacRoles(0, 1, 2)).axes[2] == pytest.approx([1, 0, 0])


def test_an_empty_structure_has_no_size_and_the_others_keep_theirs(heart):
    measures = measured("heart", heart, heart.labels.voxels * (heart.labels.voxels != 3))
    assert measures.reasons["rv_cavity_volume_ml"] == "no rv is segmented"
    assert measures.values["myocardial_mass_g"] == pytest.approx(heart.truth["myocardial_mass_g"], rel=0.01)


def test_a_table_keeps_the_digits_of_a_tiny_value():
    row = Measures({"a_ml": 0.000123456, "b_ml": 0.0456789, "c_ml": 123.45678, "d_mm": 0.0, "e_mm": None}).row
    assert list(row.values()) == [0.0001235, 0.04568, 123.457, 0, None, ""]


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


def test_a_right_ventricle_that_fills_in_systole_has_no_ejection_fraction():
    rows = [row("a", "ED", 150, 80), row("a", "ES", 60, 90)]
    add_cardiac_function(rows)
    assert (rows[0]["lv_ejection_fraction_percent"], rows[0]["rv_ejection_fraction_percent"]) == (60, None)
    assert "the right ventricle is larger at ES" in rows[0]["not_measured"]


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


@pytest.mark.parametrize("count", [4, 15, 30])
def test_a_ventricle_whose_volume_jumps_between_frames_is_doubted(count):
    beat = np.interp(np.arange(count) / count, [0, 0.35, 0.45, 0.6, 0.85, 1], [150, 55, 55, 125, 130, 150])
    jumpy = beat - 40 * (np.arange(count) == 2)
    frames = [Measures({"lv_cavity_volume_ml": a, "rv_cavity_volume_ml": b}) for a, b in zip(beat, jumpy, strict=True)]
    doubts = cine_function(frames).measures.doubts
    assert not any(column.startswith("lv") for column in doubts)
    assert ("frame 3" in doubts.get("rv_ejection_fraction_percent", "")) == (count > 4)
