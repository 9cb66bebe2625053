"""Sequences. A proxy is the node in the scene that shows whichever item a browser has selected."""

from collections.abc import Sequence
from dataclasses import dataclass

import slicer

from .links import addNode


@dataclass(frozen=True)
class Played:
    browser: slicer.vtkMRMLSequenceBrowserNode
    sequence: slicer.vtkMRMLSequenceNode

    @classmethod
    def behind(cls, proxy: slicer.vtkMRMLNode | None) -> "Played | None":
        """None unless the node shows one of several items."""
        browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(proxy) if proxy else None
        sequence = browser.GetSequenceNode(proxy) if browser else None
        return cls(browser, sequence) if sequence and sequence.GetNumberOfDataNodes() > 1 else None

    @property
    def items(self) -> list[slicer.vtkMRMLNode]:
        return [self.sequence.GetNthDataNode(number) for number in range(self.sequence.GetNumberOfDataNodes())]

    @property
    def indexValues(self) -> list[str]:
        return [self.sequence.GetNthIndexValue(number) for number in range(self.sequence.GetNumberOfDataNodes())]

    @property
    def frame(self) -> int:
        """The one on show, counted from 1."""
        value = self.browser.GetMasterSequenceNode().GetNthIndexValue(max(self.browser.GetSelectedItemNumber(), 0))
        return int(self.sequence.GetItemNumberFromIndexValue(value, False)) + 1

    def joinedBy(self, proxy: slicer.vtkMRMLNode, items: Sequence[slicer.vtkMRMLNode]) -> "Played":
        """A new sequence that plays with this one. Edits to `proxy` go to the item that it shows."""
        joined = Played(self.browser, addNode("vtkMRMLSequenceNode", f"{proxy.GetName()} frames"))
        joined.sequence.SetIndexName(self.sequence.GetIndexName())
        joined.sequence.SetIndexUnit(self.sequence.GetIndexUnit())
        joined.sequence.SetIndexType(self.sequence.GetIndexType())
        joined.fill(self.indexValues, items)
        with slicer.util.NodeModify(self.browser):  # Or it would make a proxy of its own first.
            slicer.modules.sequences.logic().AddSynchronizedNode(joined.sequence, proxy, self.browser)
        joined.updateProxies()  # Before changes are saved, or the empty proxy would be.
        self.browser.SetSaveChanges(joined.sequence, True)
        joined.updateProxies()
        return joined

    def fill(self, indexValues: Sequence[str], items: Sequence[slicer.vtkMRMLNode]) -> None:
        """With copies."""
        with slicer.util.NodeModify(self.sequence):
            for value, item in zip(indexValues, items, strict=True):
                self.sequence.SetDataNodeAtValue(item, value)

    def updateProxies(self) -> None:
        slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(self.browser)
