from pathlib import Path

import numpy as np
import pytest
import qt
import slicer
from slicer_harness import user

from FourierSSMLib import load
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.model.labelled import read_training_set

FROZEN = Path(__file__).parents[1] / "formats" / "1" / "generic"


def draw_eggs(count):
    """Segmentations without scans, which make the quickest model: a small egg, and a speck beside it."""
    k, j, i = np.ogrid[-14:15, -12:13, -12:13]
    for number, (a, b, c) in enumerate(np.random.default_rng(0).uniform(0.85, 1.15, (count, 3)) * (11, 8, 6)):
        labels = ((k / a) ** 2 + (j / b) ** 2 + (i / c) ** 2 < 1).astype(np.uint8)
        labels[1:4, 1:4, 1:4] = 2
        labelmap = slicer.util.addVolumeFromArray(labels, None, "labels", "vtkMRMLLabelMapVolumeNode")
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"egg {number}")
        assert slicer.modules.segmentations.logic().ImportLabelmapToSegmentationNode(labelmap, node)
        slicer.mrmlScene.RemoveNode(labelmap)
        for index, name in enumerate(("shell", "speck")):
            node.GetSegmentation().GetNthSegment(index).SetName(name)


def untick(check_list, row):
    user.usable(check_list.widget).item(row, 0).setCheckState(qt.Qt.Unchecked)
    user.settle()


@pytest.fixture
def tab(panel):
    user.open_tab(panel, "Build")
    return panel.build


@pytest.fixture
def eggs(tab, quick_builds, tmp_path):
    draw_eggs(5)
    user.choose(tab.source.kindBox, "The scene")
    untick(tab.sceneCases, 4)
    untick(tab.structures, 1)
    tab.structures.widget.item(0, 0).setText("egg")
    user.enter_path(tab.outputEdit, tmp_path / "egg.fssm")


def test_a_tables_structures_are_listed_and_build_says_what_it_lacks(tab, knees, decline, tmp_path):
    assert "Choose a case table" in tab.reason.text
    user.enter_path(tab.source.tableEdit, knees)
    assert len(user.cells(tab.structures.widget)) == 3
    assert "where to save" in tab.reason.text
    (model := tmp_path / "mine.fssm").write_text("precious")
    user.enter_path(tab.outputEdit, model)
    user.press(tab.buildButton)
    assert decline == ["Replace mine.fssm?"] and tab.session.job is None
    for row in range(3):
        untick(tab.structures, row)
    assert "at least one structure" in tab.reason.text and not tab.buildButton.enabled


def test_a_folder_of_cases_is_read_like_a_table(tab, knees, tmp_path):
    for case in read_cases(knees)[:3]:
        for kind, file in (("images", case.images[0]), ("labels", case.segmentation)):
            (tmp_path / kind).mkdir(exist_ok=True)
            (tmp_path / kind / f"{case.id}.nrrd").write_bytes(file.read_bytes())
    user.choose(tab.source.kindBox, "A folder")
    user.enter_path(tab.source.folderEdit, tmp_path)
    assert len(user.cells(tab.structures.widget)) == 3 and not tab.source.tableEdit.visible


def test_the_scenes_cases_build_a_model_and_it_can_be_rebuilt(panel, tab, eggs, tmp_path):
    user.press(tab.buildButton)
    user.wait_for_job(panel)
    assert panel.modelEdit.currentPath == str(tmp_path / "egg.fssm"), panel.session.message.text
    model = load(tmp_path / "egg.fssm")
    assert ([structure.name for structure in model.structures], model.case_count) == (["egg"], 4)
    assert slicer.app.ensured

    rebuilt = tab.logic.startRebuild(tmp_path / "egg.fssm", tmp_path / "egg-cases" / "cases.csv").wait()
    assert rebuilt.model == tmp_path / "egg-2.fssm"
    assert (load(rebuilt.model).structures, load(rebuilt.model).settings) == (model.structures, model.settings)


def test_a_segmentation_drawn_on_a_scan_is_saved_with_it(logic, loaded, quick_builds, tmp_path):
    volume, _ = loaded
    user.transform(volume, matrix=user.turned_and_shifted())
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "../drawn")
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    mask = np.zeros_like(slicer.util.arrayFromVolume(volume), np.uint8)
    mask[10:20, 30:35, 5:25] = 1
    key = node.GetSegmentation().AddEmptySegment("", "bone")
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, node, key, volume)
    job = logic.startBuild([node], tmp_path / "bone.fssm")
    job.poll()
    (case,) = read_cases(tmp_path / "bone-cases" / "cases.csv")
    scan, labels = read_scan(case.images[0]), read_scan(case.segmentation)
    job.cancel()
    assert case.id == "../drawn" and tmp_path / "bone-cases" in case.segmentation.resolve().parents
    assert np.array_equal(scan.voxels, slicer.util.arrayFromVolume(volume))
    assert np.array_equal(labels.voxels, mask) and np.allclose(labels.affine, scan.affine)


def test_cross_validation_is_shown(panel, tab, eggs):
    user.press(tab.evaluateButton)
    user.wait_for_job(panel)
    assert tab.scores.widget.visible and tab.verdict.text, panel.session.message.text
    assert "none" in [row[0] for row in user.cells(tab.scores.widget)]


def test_cancelling_a_build_takes_its_saved_cases_away(panel, tab, eggs, tmp_path):
    user.press(tab.buildButton)
    user.wait_until((tmp_path / "egg-cases" / "cases.csv").exists)
    user.press(panel.session.cancelButton)
    assert not any(tmp_path.iterdir()) and not panel.modelEdit.currentPath


def test_one_labelled_scan_in_the_scene_is_built_with_the_unlabelled_ones(panel, tab, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "FourierSSMSlicer.job.PROGRAM", ("-c", "pass")
    )  # The library's own tests train on such a table.
    user.enter_path(panel.modelEdit, FROZEN / "model.fssm")
    scans = [slicer.modules.volumes.logic().AddArchetypeVolume(str(FROZEN / "scan.nrrd"), name, 0) for name in "abc"]
    _, checked = (tab.logic.segment(FROZEN / "model.fssm", scan) for scan in scans[:2])
    user.choose(tab.source.kindBox, "The scene")
    user.enter_path(tab.outputEdit, tmp_path / "new.fssm")
    assert "label at least one" in tab.reason.text
    tab.logic.acceptResult(checked)
    panel.refresh()
    assert ["unlabelled" in row[0] for row in user.cells(tab.sceneCases.widget)] == [False, True, True]
    user.press(tab.buildButton)
    user.wait_for_job(panel)
    cases = read_cases(tmp_path / "new-cases" / "cases.csv")
    assert [(case.id[0], bool(case.segmentation)) for case in cases] == [("b", True), ("a", False), ("c", False)]
    assert np.array_equal(read_scan(cases[2].images[0]).voxels, slicer.util.arrayFromVolume(scans[2]))


def test_label_this_next_opens_drafts_whose_corrections_join_the_next_build(panel, tab, tmp_path):
    scan, labels = FROZEN / "scan.nrrd", FROZEN / "expected-default.seg.nrrd"
    write_cases(tmp_path / "cases.csv", [Case("first", (scan,), labels), Case("a", (scan,)), Case("b", (scan,))])
    user.enter_path(panel.modelEdit, FROZEN / "model.fssm")
    user.enter_path(tab.source.tableEdit, tmp_path / "cases.csv")
    user.press(tab.suggestButton)
    user.wait_for_job(panel)
    assert panel.batch.results.widget.visible and len(user.cells(panel.batch.results.widget)) == 2
    opened = panel.segment.scan().GetName()
    user.press(panel.batch.review.acceptButton)
    training = read_training_set(tab.source.path())
    assert [labelled.case.id for labelled in training.cases] == ["first", opened] and len(training.unlabelled) == 1
