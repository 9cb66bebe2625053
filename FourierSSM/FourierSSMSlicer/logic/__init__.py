"""Everything that the panel does, without the panel."""

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from .cine import CineLogic
from .cohort import CohortLogic
from .demo import DemoLogic
from .exploring import ExploringLogic
from .exporting import ExportingLogic
from .training import TrainingLogic


class FourierSSMLogic(
    CineLogic, ExportingLogic, TrainingLogic, ExploringLogic, CohortLogic, DemoLogic, ScriptedLoadableModuleLogic
):
    """A `model` is the path of a .fssm file, or a loaded model where no child process needs the file.

    Methods named `start...` run in a child process or a thread, and return a `Job`: call its `wait()` for the result.
    Bad input raises `FourierSSMLib.InputError`.
    """
