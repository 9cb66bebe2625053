"""The classes that Slicer looks for. The work is done in FourierSSMSlicer, and the mathematics in FourierSSMLib."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Slicer puts only this folder on the path. In a source checkout the library is beside it, not in it.
_CHECKOUT = Path(__file__).resolve().parent.parent
if (_CHECKOUT / "FourierSSMLib" / "__init__.py").is_file() and str(_CHECKOUT) not in sys.path:
    sys.path.insert(0, str(_CHECKOUT))

HELP = """
<p>Learns the shape and look of a structure from 5 to 25 labelled scans, then segments new scans and measures them.
Press <b>Try it</b> to see it work on synthetic knees.</p>
<ul>
<li><b>Segment</b>: choose a model and a scan, place the landmarks if you wish, and press Apply.
Where the outline is wrong, press Correct and click where it should be.</li>
<li><b>Build</b>: make a model from your own labelled cases, and cross-validate it.</li>
<li><b>Explore</b>: see how the shape varies, compare groups, and complete a partial shape.</li>
<li><b>Batch</b>: segment a whole cohort, then look through it, doubtful cases first.</li>
</ul>
<p>For research; not a medical device.</p>
"""
ACKNOWLEDGEMENT = """
Implements Berg et al.'s shape model of Fourier descriptors, and Lötjönen et al.'s enlargement of small training sets.
"""


def __getattr__(name: str) -> Any:
    """Import FourierSSMLogic on first use, so that Slicer's start does not wait for scipy and SimpleITK."""
    if name != "FourierSSMLogic":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from FourierSSMSlicer.logic import FourierSSMLogic

    return FourierSSMLogic


class FourierSSM(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "FourierSSM"
        parent.categories = ["Segmentation"]
        parent.dependencies = ["Colors", "Markups", "Models", "Plots", "Segmentations", "Sequences"]
        parent.contributors = ["The FourierSSM contributors"]
        parent.helpText = HELP
        parent.acknowledgementText = ACKNOWLEDGEMENT


class FourierSSMWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from FourierSSMSlicer.logic import FourierSSMLogic
        from FourierSSMSlicer.panel import Panel

        super().setup()
        self.logic = FourierSSMLogic()
        self.panel = Panel(self.logic)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.refresh()

    def cleanup(self) -> None:
        self.panel.close()

    def onReload(self) -> None:
        """Slicer reads only this file again, so forget the packages that it imports."""
        for name in list(sys.modules):
            if name.partition(".")[0] in ("FourierSSMSlicer", "FourierSSMLib"):
                del sys.modules[name]
        super().onReload()


class FourierSSMTest(ScriptedLoadableModuleTest):
    def test_demo_knee_is_segmented(self) -> None:
        from FourierSSMSlicer.selfTest import segmentDemoKnee

        self.delayDisplay("Segmenting a synthetic knee. The first run builds a model, which takes a while.")
        self.assertGreater(segmentDemoKnee(), 0.9)
        self.delayDisplay("Passed")
