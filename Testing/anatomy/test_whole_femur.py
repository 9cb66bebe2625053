from dataclasses import replace

import numpy as np
import pytest

from benchmarks.phantoms import whole_femur_phantom
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.femur.measures import COLUMNS
from FourierSSMLib.anatomy.femur.whole_measures import WHOLE_MEASURES
from FourierSSMLib.anatomy.specimen import Specimen
from FourierSSMLib.anatomy.stability import Perturbations
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.fidelity import shape_error
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.standard import StandardLabels
from FourierSSMLib.model.shaping import reference_shape, training_shapes
from FourierSSMLib.shapes.training_set import LabelledCase, TrainingSet

FEMUR = anatomy_named("femur")
HIP = {"head_diameter_mm", "neck_shaft_angle_deg", "femoral_offset_mm"}


@pytest.fixture(scope="module", params=[0, 2])
def femur(request):
    return whole_femur_phantom(np.random.default_rng(request.param), 1.2)


def one_end(phantom, end):
    labels, index = phantom.labels, np.argwhere(phantom.labels.voxels)
    z = phantom.shape.pose.to_frame(labels.to_world(index))[:, 2]
    voxels = labels.voxels.copy()
    voxels[tuple(index[z < z.max() - 170 if end == "hip" else z > 120].T)] = 0
    return labels.with_voxels(voxels)


def measured(phantom, labels=None):
    return FEMUR.measure(phantom.template, phantom.shape, labels or phantom.labels)


def framed(phantom, labels):
    return FEMUR.frames([Reference(labels)], phantom.template.structures, [None], [None])[0]


def test_lengths_are_within_half_a_millimetre_and_angles_within_a_degree(femur):
    measures = measured(femur)
    for column in WHOLE_MEASURES:
        assert measures.values[column] == pytest.approx(femur.truth[column], abs=1 if "deg" in column else 0.5), column
    assert not measures.reasons and not measures.doubts


@pytest.mark.parametrize(("end", "columns"), [("hip", HIP), ("knee", set(COLUMNS))])
def test_one_end_alone_has_its_side_and_its_own_measures_and_no_others(femur, end, columns):
    whole, part = measured(femur).values, measured(femur, one_end(femur, end))
    taken = {column: value for column, value in part.values.items() if value is not None}
    assert taken == pytest.approx({column: whole[column] for column in columns}, abs=1.5)
    assert "do not show" in part.reasons["anteversion_deg"] and not part.doubts
    assert framed(femur, one_end(femur, end))[0].mirrored == femur.shape.pose.mirrored


def test_the_wrong_side_and_a_loose_surface_are_doubted(femur):
    labels, mirrored = StandardLabels.of(femur.labels), femur.shape.pose.mirrored
    wrong = Specimen(femur.template, labels, not mirrored, lambda: femur.shape)
    assert "other side" in FEMUR.examine(wrong).doubts["anteversion_deg"]
    loose = Perturbations(labels.voxels.corners, np.zeros(8, int), np.full(8, 4.0))
    assert (
        "uncertainty"
        in FEMUR.examine(replace(wrong, mirrored=mirrored, perturbations=loose)).doubts["head_diameter_mm"]
    )


def test_a_search_that_has_lost_the_hip_within_the_scan_is_doubted(femur):
    labels = StandardLabels.of(one_end(femur, "knee"))
    exact = Perturbations(labels.voxels.corners, np.zeros(8, int), np.zeros(8))
    found = Specimen(femur.template, labels, femur.shape.pose.mirrored, lambda: femur.shape, exact)
    assert "round head" in FEMUR.examine(found).doubts["epicondylar_width_mm"]


def test_a_head_that_lacks_its_top_is_still_found_and_is_doubted(femur):
    labels, index = femur.labels, np.argwhere(femur.labels.voxels)
    z, voxels = femur.shape.pose.to_frame(labels.to_world(index))[:, 2], labels.voxels.copy()
    voxels[tuple(index[z > z.max() - 17].T)] = 0
    measures = measured(femur, labels.with_voxels(voxels))
    assert measures.values["head_diameter_mm"] == pytest.approx(femur.truth["head_diameter_mm"], abs=0.5)
    assert "off its sphere" in measures.doubts["femur_length_mm"]


def test_clicks_give_the_frame_that_the_labels_do(femur):
    pose, clicks = framed(femur, femur.labels)
    usual = {name: pose.to_frame(point) for name, point in clicks.items()}
    assert list(clicks) == list(FEMUR.hints) and pose.mirrored == femur.shape.pose.mirrored
    assert FEMUR.place(clicks, usual, femur.labels, pose.mirrored).axes == pytest.approx(pose.axes)


@pytest.mark.parametrize("correspondence", [None, "fourier"])
def test_a_whole_bone_is_held_and_a_hip_alone_gets_the_same_points(correspondence):
    solid = whole_femur_phantom(np.random.default_rng(0), 2.0)
    whole = Reference(solid.labels)
    training = TrainingSet("femur", solid.template.structures, (LabelledCase(Case("a"), whole, None, ()),))
    found, _ = training_shapes(training, Settings("femur", correspondence))
    template, (shape,) = found.template, found.shapes
    assert found.method == (correspondence or "registration") and shape_error(template, shape, whole) < 0.7
    hip = reference_shape(
        template, shape.points, Settings("femur", found.method), Reference(one_end(solid, "hip")), None
    )
    gaps = np.linalg.norm(hip.pose.to_world(hip.points) - shape.pose.to_world(shape.points), axis=1)
    assert gaps[hip.seen].mean() < 2 and not hip.seen[shape.points[:, 2] < 150].any()
