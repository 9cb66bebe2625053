"""The synthetic demo, brought into the scene."""

from dataclasses import dataclass
from pathlib import Path

import slicer

from FourierSSMLib import __version__
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.workflows.demo import MODEL_FILE, TEST_LANDMARKS, TEST_SCAN, TEST_TABLE, TRAIN_TABLE

from ..dependencies import ensureInstalled
from ..job import Steps, command, job
from ..scene.display import addPoints
from ..scene.frame import WORLD, addScan
from ..scene.links import link


@dataclass(frozen=True)
class Demo:
    model: Path
    training: Path
    test: Path
    """Case tables: of the knees that the model learned from, and of those that it did not."""
    case: Case
    """The test case that is in the scene."""
    volumeNode: slicer.vtkMRMLScalarVolumeNode
    markupsNode: slicer.vtkMRMLMarkupsFiducialNode


class DemoLogic:
    @job
    def startDemo(self) -> Steps[Demo]:
        """Load a synthetic knee and its landmarks. Their model is built once, in Slicer's temporary folder."""
        folder = Path(slicer.app.temporaryPath, f"FourierSSM-demo-{__version__}")
        if not all((folder / name).is_file() for name in (MODEL_FILE, TRAIN_TABLE, TEST_TABLE, TEST_SCAN)):
            ensureInstalled()
            yield from command("demo", output=folder, overwrite=True)
        case = read_cases(folder / TEST_TABLE)[0]
        volumeNode = addScan(read_scan(folder / TEST_SCAN), "Synthetic knee")
        markupsNode = addPoints("Synthetic knee landmarks", read_landmarks(folder / TEST_LANDMARKS), WORLD)
        link(volumeNode, "landmarks", markupsNode)
        return Demo(folder / MODEL_FILE, folder / TRAIN_TABLE, folder / TEST_TABLE, case, volumeNode, markupsNode)
