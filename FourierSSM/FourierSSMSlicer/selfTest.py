"""What Slicer's "Reload and Test" runs."""

import numpy as np
import slicer

from FourierSSMLib.files.scans import read_scan

from .dependencies import ensureInstalled
from .logic import FourierSSMLogic


def segmentDemoKnee() -> float:
    """Go from an empty scene to the demo's result, and return its Dice against the true femur."""
    ensureInstalled(evenWhileTesting=True)  # ctest runs this on a clean Slicer.
    slicer.mrmlScene.Clear()
    logic = FourierSSMLogic()
    demo = logic.startDemo().wait(slicer.app.processEvents)
    node = logic.segment(demo.model, demo.volumeNode, demo.markupsNode)
    femur = logic.loadModel(demo.model).structures[0]
    found = slicer.util.arrayFromSegmentBinaryLabelmap(node, femur.name, demo.volumeNode) > 0
    truth = read_scan(demo.case.segmentation).voxels == femur.value
    return float(2 * np.sum(found & truth) / (found.sum() + truth.sum()))
