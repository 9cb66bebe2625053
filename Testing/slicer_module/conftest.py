import sys
from pathlib import Path

import pytest
import slicer
import vtk
from slicer_harness import application, user

from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases

# At import, because the module's own imports need `qt`, `ctk` and Slicer's base classes.
application.start()

FROZEN_FEMUR = Path(__file__).parents[1] / "formats" / "1" / "femur"


@pytest.fixture(autouse=True)
def empty_scene_without_faults(monkeypatch):
    """Qt and VTK only print what a slot or an observer raises, and VTK only prints its own errors."""
    raised, log, usual = [], vtk.vtkStringOutputWindow(), vtk.vtkOutputWindow.GetInstance()
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: raised.append(error))
    vtk.vtkOutputWindow.SetInstance(log)
    yield
    slicer.mrmlScene.Clear()
    user.settle()
    vtk.vtkOutputWindow.SetInstance(usual)
    if raised:
        raise raised[0]
    assert "ERROR" not in log.GetOutput(), log.GetOutput()


@pytest.fixture
def logic():
    from FourierSSM import FourierSSMLogic

    return FourierSSMLogic()


@pytest.fixture
def panel():
    widget = user.open_module()
    yield widget.panel
    widget.cleanup()
    widget.parent.close()


@pytest.fixture(scope="session")
def unseen(knees):
    """The knee that `knee_model` was not trained on."""
    return read_cases(knees)[-1]


@pytest.fixture
def loaded(unseen):
    return user.load_case(unseen)


@pytest.fixture
def ready(panel, knee_model_file):
    """The panel, with the model chosen."""
    user.enter_path(panel.modelEdit, knee_model_file)
    return panel


@pytest.fixture
def frozen_femur():
    """A small knee that goes with a model that needs no training."""
    scan, labels, clicks = (
        FROZEN_FEMUR / name for name in ("scan.nrrd", "expected-default.seg.nrrd", "clicks.mrk.json")
    )
    return Case("knee", (scan,), labels, clicks)


@pytest.fixture
def femur_result(panel, frozen_femur):
    """The Segment tab's result box, after Apply on that knee."""
    user.enter_path(panel.modelEdit, FROZEN_FEMUR / "model.fssm")
    user.choose(panel.segment.landmarksBox, user.load_case(frozen_femur)[1])
    user.apply(panel.segment)
    return panel.segment.result


@pytest.fixture
def quick_builds(monkeypatch):
    """The real command in a real child, but with hardly any training. "Try it" trains in earnest."""
    words = "[*sys.argv[1:], '--enlarge=none', '--effort=0.001']"
    program = f"import sys; from FourierSSMLib import cli; sys.exit(cli.main({words}))"
    monkeypatch.setattr("FourierSSMSlicer.job.PROGRAM", ("-c", program))


@pytest.fixture
def decline(monkeypatch):
    """Answer no to every question; returns the questions."""
    asked = []
    monkeypatch.setattr(slicer.util, "confirmYesNoDisplay", lambda text: asked.append(text))
    return asked
