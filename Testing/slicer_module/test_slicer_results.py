"""What the logic says of a result, and does with a batch's. The tiny frozen model keeps these quick."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from dicom_forms import pictures, save_classic
from slicer_harness import user

from FourierSSMLib import InputError, Result, load, segment_cases
from FourierSSMLib.anatomy.measures import Measures
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.files.tables import read_table

FROZEN = Path(__file__).parents[1] / "formats" / "1"
MODEL, SCAN = FROZEN / "generic" / "model.fssm", FROZEN / "generic" / "scan.nrrd"
NOTE = "its slices are thicker than the training scans'"


@pytest.fixture
def expected():
    dice = load(MODEL).segment(SCAN).expected_dice
    return pytest.approx({name: value for name, value in dice.items() if value is not None}, abs=0.01)


@pytest.fixture
def volume():
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(SCAN), "scan", 0)


def batch(folder, scan=SCAN):
    with ThreadPoolExecutor(1) as thread:
        segment_cases(MODEL, [Case("a", (scan,))], folder, executor=thread)
    return folder


def judge(monkeypatch, *reasons):
    review = property(lambda result: replace(result.assessment, reasons=reasons, notes=(NOTE,)))
    monkeypatch.setattr(Result, "review", review)


def test_expected_dice_is_the_librarys_when_fresh_reopened_or_from_a_batch(logic, volume, expected, tmp_path):
    node = logic.segment(MODEL, volume)
    assert logic.expectedDice(node) == expected
    name = node.GetName()
    user.reopen_scene(tmp_path / "scene.mrb")
    assert logic.expectedDice(slicer.mrmlScene.GetFirstNodeByName(name)) == expected
    node = logic.openCase(MODEL, batch(tmp_path / "results"), "a")
    assert logic.expectedDice(node) == expected
    assert logic.measures(node).GetNumberOfRows() == len(load(MODEL).segment(SCAN).measures)


def test_a_scene_of_the_first_release_gets_an_estimate_only_for_the_same_labels(logic, volume, expected, tmp_path):
    from FourierSSMSlicer.logic.record import ATTRIBUTE

    model = Path(shutil.copy(MODEL, tmp_path))
    node = logic.segment(model, volume)
    record = json.loads(node.GetAttribute(ATTRIBUTE))
    del record["notes"], record["expectedDice"]
    node.SetAttribute(ATTRIBUTE, json.dumps(record))
    name = node.GetName()
    user.reopen_scene(tmp_path / "scene.mrb")
    node, volume = map(slicer.mrmlScene.GetFirstNodeByName, (name, "scan"))
    model.rename(model.with_name("away"))
    assert logic.expectedDice(node) == {}
    model.with_name("away").rename(model)
    assert logic.expectedDice(node) == expected
    elsewhere = np.roll(user.mask_of(node, volume, "patella"), 2, 2).astype(np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(elsewhere, node, "patella", volume)
    assert logic.expectedDice(node) == {}


def test_what_is_on_show_is_accepted_only_once_it_is_saved(logic, tmp_path, monkeypatch):
    judge(monkeypatch, "it looks odd")
    node = logic.openCase(MODEL, folder := batch(tmp_path), "a")
    assert logic.review(node) == ("review", "it looks odd")
    user.paint(node, slicer.util.getNode("a"), "patella")
    with pytest.raises(InputError, match="save your changes"):
        logic.accept(folder, ["a"])
    logic.saveCase(node)
    assert [row["status"] for row in logic.accept(folder, ["a"]) + logic.batchResults(folder)] == ["ok", "ok"]
    assert logic.review(node) == ("ok", "") and logic.expectedDice(node) == {} and not logic.isEdited(node)
    with pytest.raises(InputError, match="no result 'b'"):
        logic.accept(folder, "b")


def test_the_status_line_gives_the_notes(panel, logic, volume, monkeypatch):
    judge(monkeypatch)
    user.enter_path(panel.modelEdit, MODEL)
    user.apply(panel.segment)
    status = panel.segment.result.status.text
    assert status.startswith("OK") and NOTE in status and "nothing doubtful" not in status


def test_a_tiny_measure_keeps_its_digits_and_a_doubt_is_shown(volume):
    from FourierSSMSlicer.logic.results import showMeasures
    from FourierSSMSlicer.scene.display import rowsOf
    from FourierSSMSlicer.scene.links import linked

    showMeasures(volume, Measures({"a_volume_ml": 0.00041237}).doubting({"a_volume_ml": "too small"}))
    assert rowsOf(linked(volume, "measures")) == [{"measure": "a_volume_ml", "value": "0.0004124", "note": "too small"}]


def test_a_case_opens_on_the_block_of_its_labels(logic, tmp_path):
    scan, folder = read_scan(SCAN), batch(tmp_path / "results")
    count = len(scan.voxels)
    long = scan.with_voxels(np.pad(scan.voxels, ((0, 3 * count + 60), (0, 0), (0, 0))).astype(np.int16))
    save_classic(tmp_path / "dicom", pictures(long, [*range(count), *range(2 * count + 60, len(long.voxels))]))
    write_cases(folder / "cases.csv", [replace(read_cases(folder)[0], images=(tmp_path / "dicom",))])
    node = logic.openCase(MODEL, folder, "a")
    assert user.mask_of(node, slicer.util.getNode("a"), "patella").any()


def test_a_result_or_scene_that_is_cut_short_replaces_nothing(logic, tmp_path, monkeypatch):
    node = logic.openCase(MODEL, folder := batch(tmp_path), "a")
    before = {file: file.read_bytes() for file in folder.iterdir() if file.is_file()}

    class Cutting(slicer.vtkMRMLSegmentationStorageNode):
        def WriteData(self, _node):
            return Path(self.GetFileName()).write_bytes(before[folder / "a.seg.nrrd"][:-9])

    monkeypatch.setattr(slicer, "vtkMRMLSegmentationStorageNode", Cutting)
    monkeypatch.setattr(slicer.mrmlScene, "WriteToMRB", lambda path: Path(path).write_bytes(MODEL.read_bytes()[:-9]))
    monkeypatch.setattr(slicer.util, "setSliceViewerLayers", lambda **_: None)
    for save in (logic.saveCase, logic.saveScene):
        with pytest.raises(InputError, match="cannot be written"):
            save(node)
    assert {file: file.read_bytes() for file in folder.iterdir() if file.is_file()} == before


def test_nothing_is_saved_for_a_workbook(logic, volume, tmp_path):
    with pytest.raises(InputError, match="CSV"):
        logic.addToTrainingSet(logic.segment(MODEL, volume), tmp_path / "cases.xlsx")
    assert not any(tmp_path.iterdir())


def test_an_analysis_needs_no_model_and_takes_the_commands_options(logic, tmp_path):
    cases = [
        replace(case, id=f"c{n}", subject="", images=(), covariates={"arm": "ab"[n // 4], "age": str(50 + n * n % 7)})
        for n, case in enumerate(read_cases(FROZEN / "results" / "cases.csv") * 4)
    ]
    write_cases(tmp_path / "t.csv", cases)
    options = {"adjust": ("age",), "structure": {"cap": 3}, "include_review": True, "anatomy": "generic"}
    folder = logic.startAnalysis(None, tmp_path / "t.csv", tmp_path / "report", "arm", **options).wait()
    assert all(row["cap_volume_ml"] for row in read_table(folder / "measures.csv"))
    assert "age" in (folder / "methods.txt").read_text("utf-8").split("adjust", 1)[1]
