import sys

import pytest
import slicer
import vtk
from slicer_harness import application, user

from FourierSSMLib.files.cases import read_cases

# At import, because the module's own imports need `qt`, `ctk` and Slicer's base classes.
application.start()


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
def quick_builds(monkeypatch):
    """The real command in a real child, but with hardly any training. "Try it" trains in earnest."""
    words = "[*sys.argv[1:], '--enlarge=none', '--effort=0.001']"
    program = f"import sys; from FourierSSMLib import cli; sys.exit(cli.main({words}))"
    monkeypatch.setattr("FourierSSMSlicer.job.PROGRAM", (sys.executable, "-c", program))


@pytest.fixture
def decline(monkeypatch):
    """Answer no to every question; returns the questions."""
    asked = []
    monkeypatch.setattr(slicer.util, "confirmYesNoDisplay", lambda text: asked.append(text))
    return asked
