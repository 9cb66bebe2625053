"""Everything that the panel does, without the panel."""

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from .cohort import CohortLogic
from .demo import DemoLogic
from .exploring import ExploringLogic
from .exporting import ExportingLogic
from .segmenting import SegmentingLogic
from .training import TrainingLogic


class FourierSSMLogic(
    SegmentingLogic, ExportingLogic, TrainingLogic, ExploringLogic, CohortLogic, DemoLogic, ScriptedLoadableModuleLogic
):
    """A `model` is the path of a .fssm file, or a loaded model where no child process needs the file.

    Methods named `start...` run in a child process and return a `Job`: call its `wait()` for the result.
    Bad input raises `FourierSSMLib.InputError`.
    """
