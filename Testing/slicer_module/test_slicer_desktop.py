"""Where the desktop application's widgets, launcher and installer do what one would not expect."""

import subprocess
import sys

import pytest
import slicer
from slicer_harness import user


@pytest.fixture
def own_imports():
    """Whatever the test imports afresh is forgotten after it."""

    def forget():
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("FourierSSM")}

    usual = forget()
    yield
    forget()
    sys.modules.update(usual)


@pytest.fixture
def two_patients(panel, frozen_femur):
    """The second is chosen, with its own landmarks."""
    other, (scan, landmarks) = user.load_case(frozen_femur), user.load_case(frozen_femur)
    user.choose(panel.segment.scanBox, scan)
    user.choose(panel.segment.landmarksBox, landmarks)
    return other, (scan, landmarks)


def test_deleting_a_scans_landmarks_does_not_give_it_another_patients(panel, two_patients):
    slicer.mrmlScene.RemoveNode(two_patients[1][1])
    user.settle()
    assert panel.segment.landmarks() is None and panel.segment.landmarksBox.currentNode() is None


def test_importing_a_scene_changes_no_choice(panel, two_patients):
    (scan, landmarks), _ = two_patients
    user.choose(panel.segment.scanBox, scan)
    user.choose(panel.segment.landmarksBox, landmarks)
    slicer.mrmlScene.StartState(slicer.mrmlScene.ImportState)
    slicer.mrmlScene.EndState(slicer.mrmlScene.ImportState)
    user.settle()
    assert panel.segment.scanBox.currentNode() is scan and panel.segment.landmarksBox.currentNode() is landmarks


def test_a_path_counts_as_typed_whatever_its_suffix(panel, frozen_femur, tmp_path):
    (tmp_path / "CASES.CSV").write_text(f"id,segmentation\nknee,{frozen_femur.segmentation}\n")
    tab = panel.build
    user.open_tab(panel, "Build")
    user.enter_path(tab.source.tableEdit, tmp_path / "CASES.CSV")
    assert "where to save" in tab.reason.text
    user.enter_path(tab.outputEdit, tmp_path / "knee")
    assert tab.buildButton.enabled


def test_a_new_training_table_needs_no_suffix(femur_result, decline, tmp_path):
    user.enter_path(femur_result.tableEdit, tmp_path / "cases")
    user.press(femur_result.addButton)
    assert (tmp_path / "cases.csv").is_file()


def test_correcting_goes_on_after_a_measure_was_clicked(femur_result):
    box = femur_result
    user.press(box.correctButton)
    user.click_row(box.measures.widget, [row[0] for row in user.cells(box.measures.widget)].index("Notch width (mm)"))
    assert slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode") and box.correctButton.checked
    user.click_in_view(user.beside_surface(box.logic.surfaces(box.node())[0]))
    assert box.logic.corrections(box.node()).GetNumberOfDefinedControlPoints() == 1


def test_a_failed_installation_is_explained(panel, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise subprocess.CalledProcessError(1, "pip install")

    monkeypatch.setattr(slicer.packaging, "pip_ensure", offline)
    monkeypatch.setattr(slicer.app, "temporaryPath", str(tmp_path))
    user.press(panel.tryButton)
    assert "scikit-learn" in panel.session.message.text and "network" in panel.session.message.text


def test_the_self_test_installs_what_it_needs_on_a_clean_slicer(monkeypatch):
    from FourierSSM import FourierSSMLogic, FourierSSMTest

    def demo(_logic):
        raise InterruptedError(slicer.app.installed)

    monkeypatch.setattr(slicer.app, "installed", [])
    monkeypatch.setattr(FourierSSMLogic, "startDemo", demo)
    with pytest.raises(InterruptedError, match="scikit-learn"):
        FourierSSMTest().runTest()


def test_jobs_run_when_the_module_was_opened_before_slicer_had_named_its_python(own_imports, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "SlicerApp-real"))
    from FourierSSM import FourierSSMLogic
    from FourierSSMLib import InputError

    with pytest.raises(InputError, match=r"lost\.fssm"):
        FourierSSMLogic().startBatch(tmp_path / "lost.fssm", tmp_path, tmp_path / "results").wait()


def test_reload_reads_the_packages_again(own_imports):
    widget = user.open_module()
    before = {name: sys.modules[name] for name in ("FourierSSMSlicer.panel.form", "FourierSSMLib.model.model")}
    widget.onReload()
    reloaded = slicer.modules.FourierSSMWidget
    reloaded.cleanup()
    reloaded.parent.close()
    assert reloaded is not widget and all(sys.modules[name] is not module for name, module in before.items())
