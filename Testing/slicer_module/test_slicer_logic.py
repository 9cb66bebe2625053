import numpy as np
import pytest
import slicer
from slicer_harness import user

from FourierSSMLib.cli import main
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.geometry.mesh import Mesh


@pytest.fixture(scope="module")
def by_command_line(knee_model_file, unseen, tmp_path_factory):
    output = tmp_path_factory.mktemp("command") / "out.seg.nrrd"
    assert main(["segment", knee_model_file, unseen.images[0], "--landmarks", unseen.landmarks, "-o", output]) == 0
    return read_scan(output)


def agreement(segmentation, volume, labels):
    """Slicer may reverse a volume's slices on loading, so compare in space."""
    from FourierSSMSlicer.scene.frame import scanOf

    return user.dice(user.mask_of(segmentation, volume), labels.resampled(scanOf(volume)).voxels > 0)


def test_result_is_the_command_lines_with_names_colours_and_a_closed_surface(
    logic, knee_model, knee_model_file, loaded, by_command_line
):
    node = logic.segment(knee_model_file, *loaded)
    assert agreement(node, loaded[0], by_command_line) >= 0.999
    segment = node.GetSegmentation().GetNthSegment(0)
    assert (segment.GetName(), segment.GetColor()) == ("femur", pytest.approx(knee_model.structures[0].colour))

    (surface,) = logic.surfaces(node)
    mesh = Mesh.from_polydata(surface.GetPolyData())
    _, uses = np.unique(
        np.sort(np.c_[mesh.faces.ravel(), np.roll(mesh.faces, 1, 1).ravel()]), axis=0, return_counts=True
    )
    assert (uses == 2).all() and mesh.volume > 0
    assert surface.GetDisplayNode().GetActiveScalarName() == "uncertainty_mm"
    assert node.CreateClosedSurfaceRepresentation()
    drawn = np.array(node.GetClosedSurfaceInternalRepresentation("femur").GetBounds())
    assert np.allclose(drawn[2:5], surface.GetPolyData().GetBounds()[2:5], atol=3)
    assert logic.review(node)[0] in ("ok", "review")


def test_a_parent_transform_and_a_saved_scene_change_nothing(logic, knee_model_file, loaded, by_command_line, tmp_path):
    volume, landmarks = loaded
    parent = user.transform(volume, landmarks, matrix=user.turned_and_shifted())
    landmarks.HardenTransform()
    node = logic.segment(knee_model_file, volume, landmarks)
    assert agreement(node, volume, by_command_line) >= 0.999
    assert logic.surfaces(node)[0].GetParentTransformNode() is parent

    names = volume.GetName(), landmarks.GetName()
    user.reopen_scene(tmp_path / "scene.mrb")
    volume, landmarks = map(slicer.mrmlScene.GetFirstNodeByName, names)
    node = logic.resultFor(volume)
    assert agreement(node, volume, by_command_line) >= 0.999 and not logic.isEdited(node)
    assert logic.segment(knee_model_file, volume, landmarks, replacing=node) is node
    assert agreement(node, volume, by_command_line) >= 0.999


def test_a_mirroring_transform_changes_the_side_and_keeps_the_surface_outward(logic, knee_model_file, loaded, unseen):
    from FourierSSMSlicer.logic.record import Record

    user.transform(*loaded, matrix=np.diag([-1.0, 1, 1, 1]))
    node = logic.segment(knee_model_file, *loaded)
    assert {Record.of(node).side, unseen.side} == {"left", "right"}
    assert agreement_with_truth(node, loaded[0], unseen) > 0.9
    assert Mesh.from_polydata(logic.surfaces(node)[0].GetPolyData()).volume > 0


def agreement_with_truth(node, volume, case):
    truth = slicer.modules.volumes.logic().AddArchetypeVolume(str(case.segmentation), "truth", 1)
    return user.dice(user.mask_of(node, volume), slicer.util.arrayFromVolume(truth) == 1)


def test_a_reopened_result_can_still_be_corrected(logic, knee_model_file, loaded, tmp_path):
    name = logic.segment(knee_model_file, *loaded).GetName()
    user.reopen_scene(tmp_path / "scene.mrb")
    node = slicer.mrmlScene.GetFirstNodeByName(name)
    point = user.beside_surface(logic.surfaces(node)[0])
    logic.corrections(node).AddControlPoint(point.tolist())
    assert logic.correct(node) is node
    assert user.distance_to(logic.surfaces(node)[0], point) < 0.7


def test_a_result_is_not_corrected_or_learned_from_once_its_scan_has_changed(logic, knee_model_file, loaded, tmp_path):
    node = logic.segment(knee_model_file, *loaded)
    slicer.util.arrayFromVolume(loaded[0])[:] //= 2
    for action in (lambda: logic.correct(node), lambda: logic.addToTrainingSet(node, tmp_path / "cases.csv")):
        with pytest.raises(InputError, match="scan has since been changed"):
            action()
    assert not any(tmp_path.iterdir())


def test_bad_input_is_named_and_adds_nothing_to_the_scene(logic, knee_model_file, loaded, tmp_path):
    volume, landmarks = loaded
    count = slicer.mrmlScene.GetNumberOfNodes()
    with pytest.raises(InputError, match=r"missing\.fssm"):
        logic.segment(tmp_path / "missing.fssm", volume, landmarks)
    landmarks.UnsetNthControlPointPosition(2)
    with pytest.raises(InputError, match=f"^{landmarks.GetName()}: "):
        logic.segment(knee_model_file, volume, landmarks)
    assert slicer.mrmlScene.GetNumberOfNodes() == count


def test_a_moved_shape_lies_that_many_deviations_from_the_mean(logic, knee_model):
    mean = slicer.util.arrayFromModelPoints(logic.showShape(knee_model)[0]).copy()
    moved = slicer.util.arrayFromModelPoints(logic.showShape(knee_model, [0, 2])[0])
    assert np.allclose(mean * [-1, -1, 1], knee_model.pca.mean)
    assert np.linalg.norm(moved - mean) == pytest.approx(2 * knee_model.pca.variances[1] ** 0.5, rel=1e-3)
