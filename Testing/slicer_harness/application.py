"""Puts `slicer.app`, `slicer.mrmlScene`, `slicer.modules`, `qt` and `ctk` in place, as the desktop application does."""

import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
import slicer.util
import vtk
from PySide6 import QtWidgets

from . import launcher, scripted, widgets
from .pythonqt import Proxy, module_of, qt_module

MODULE_FOLDER = Path(__file__).resolve().parents[2] / "FourierSSM"


class Application:
    """The members of qSlicerApplication that we or slicer.util use. Those in snake case record what was asked."""

    applicationName = "Slicer"

    def __init__(self, logic, folder):
        self._logic, self._folder, self._options = logic, folder, SimpleNamespace()
        self._qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
        self.temporaryPath = folder.name
        self.slice_logics = vtk.vtkCollection()
        self.exit_status = self.current_module = None
        self.editor = SimpleNamespace(segmentation=None, source=None)
        self.ensured, self.installed = [], []

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return SimpleNamespace(mrmlSliceLogics=lambda: self.slice_logics)

    def topLevelWidgets(self):
        selector = SimpleNamespace(selectModule=lambda name: setattr(self, "current_module", name))
        return [SimpleNamespace(objectName="qSlicerMainWindow", moduleSelector=lambda: selector)]

    def processEvents(self):
        self._qt.processEvents()

    def testingEnabled(self):
        """slicer.util then opens no dialogs."""
        return True

    def commandOptions(self):
        return self._options

    def exit(self, status):
        self.exit_status = status


@cache
def start():
    """Once per process. Returns `slicer.app`."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    logic = slicer.vtkSlicerApplicationLogic()
    app = slicer.app = Application(logic, tempfile.TemporaryDirectory(prefix="slicer-"))
    logic.SetMRMLScene(scene)
    logic.SetTemporaryPath(app.temporaryPath)
    logic.SetHomeDirectory(app.temporaryPath)
    logic.SetShareDirectory("share")
    Path(app.temporaryPath, "share", "ColorFiles").mkdir(parents=True)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    _add_modules(app)
    launcher.install(app.temporaryPath)

    sys.modules["qt"] = qt_module()
    sys.modules["ctk"] = module_of("ctk", {name: value for name, value in vars(widgets).items() if name[:3] == "ctk"})
    slicer.qMRMLNodeComboBox = Proxy(widgets.qMRMLNodeComboBox)
    packaging = ModuleType("slicer.packaging")
    packaging.pip_ensure = _pip_ensure
    for name, module in {"ScriptedLoadableModule": scripted, "packaging": packaging}.items():
        sys.modules[f"slicer.{name}"] = module
        setattr(slicer, name, module)

    # From the repository's root, the module's folder passes for a namespace package of the same name.
    sys.modules.pop("FourierSSM", None)
    sys.path.append(str(MODULE_FOLDER))
    return app


def _pip_ensure(requirements, *, requester=None, skip_in_testing=True):
    slicer.app.ensured.append(requirements)
    if not (skip_in_testing and slicer.app.testingEnabled()):
        slicer.app.installed.extend(requirements)


def _add_modules(app):
    logics = {
        "Colors": slicer.vtkSlicerColorLogic(),
        "Markups": slicer.vtkSlicerMarkupsLogic(),
        "Models": slicer.vtkSlicerModelsLogic(),
        "Plots": slicer.vtkSlicerPlotsLogic(),
        "RemoteIO": slicer.vtkMRMLRemoteIOLogic(),
        "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        "Sequences": slicer.vtkSlicerSequencesLogic(),
        "Tables": slicer.vtkSlicerTablesLogic(),
        "Volumes": slicer.vtkSlicerVolumesLogic(),
    }
    slicer.modules = SimpleNamespace()
    for name, logic in logics.items():
        logic.SetMRMLApplicationLogic(app.applicationLogic())
        logic.SetMRMLScene(slicer.mrmlScene)
        app.applicationLogic().SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    logics["RemoteIO"].GetCacheManager().SetRemoteCacheDirectory(f"{app.temporaryPath}/cache")  # For .mrb files.
    logics["RemoteIO"].AddDataIOToScene()
    editor = SimpleNamespace(
        setSegmentationNode=lambda node: setattr(app.editor, "segmentation", node),
        setSourceVolumeNode=lambda node: setattr(app.editor, "source", node),
    )
    widget = SimpleNamespace(self=lambda: SimpleNamespace(editor=editor))
    slicer.modules.segmenteditor = SimpleNamespace(widgetRepresentation=lambda: widget)
