from dataclasses import replace

import numpy as np
import slicer
from slicer_harness import user

from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan, write_scan


def scans():
    return [node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")]


def test_a_batch_is_run_then_stepped_through_doubtful_first_without_losing_edits(ready, knees, tmp_path):
    tab, (first, second, *_) = ready.batch, read_cases(knees)
    scan = read_scan(first.images[0])
    write_scan(tmp_path / "noise.nrrd", scan.with_voxels(np.random.default_rng(0).permuted(scan.voxels)))
    noise = replace(first, id="noise", images=(tmp_path / "noise.nrrd",))
    write_cases(tmp_path / "cases.csv", [first, Case("lost", (tmp_path / "lost.nrrd",)), second, noise])
    user.open_tab(ready, "Batch")
    user.enter_path(tab.source.tableEdit, tmp_path / "cases.csv")
    assert "folder for the results" in tab.reason.text
    user.enter_path(tab.outputEdit, tmp_path / "results")
    user.press(tab.runButton)
    user.wait_for_job(ready)
    assert [row[:2] for row in user.cells(tab.results.widget)] == [
        ["noise", "review"],
        ["lost", "failed"],
        [first.id, "ok"],
        [second.id, "ok"],
    ]

    user.press(tab.nextButton)
    assert scans() == ["noise"] and not tab.previousButton.enabled
    user.press(tab.nextButton)
    assert scans() == [] and "lost.nrrd" in ready.session.message.text
    user.press(tab.nextButton)
    volume = slicer.util.getNode(first.id)
    mask = user.paint(tab.logic.resultFor(volume), volume)
    ready.refresh()
    user.press(tab.saveButton)
    assert np.array_equal(read_scan(tmp_path / "results" / f"{first.id}.seg.nrrd").voxels == 1, mask)

    user.press(tab.nextButton)
    assert scans() == [second.id] and not tab.nextButton.enabled and not tab.saveButton.enabled
    user.open_tab(ready, "Segment")
    result = ready.segment.result
    assert result.status.text.startswith("OK") and user.cells(result.measures.widget)
    user.press(result.correctButton)
    user.click_in_view(user.beside_surface(tab.logic.surfaces(result.node())[0]))
    user.open_tab(ready, "Batch")
    user.click_row(tab.results.widget, 0)
    assert len(scans()) == 2 and "unsaved changes" in ready.session.message.text


def test_a_batch_that_cannot_start_says_why(ready, tmp_path):
    (tmp_path / "empty").mkdir()
    user.open_tab(ready, "Batch")
    user.choose(ready.batch.source.kindBox, "A folder")
    user.enter_path(ready.batch.source.folderEdit, tmp_path / "empty")
    user.enter_path(ready.batch.outputEdit, tmp_path / "results")
    user.press(ready.batch.runButton)
    user.wait_for_job(ready)
    assert ready.session.message.text.startswith(str(tmp_path / "empty")) and ready.batch.runButton.enabled
