"""Which nodes belong together. Links are node references, so they are saved with the scene."""

from typing import Any

import slicer

PREFIX = "FourierSSM."


def link(node: slicer.vtkMRMLNode, role: str, other: slicer.vtkMRMLNode | None) -> None:
    node.SetNodeReferenceID(PREFIX + role, other.GetID() if other else None)


def linked(node: slicer.vtkMRMLNode | None, role: str) -> Any:
    """The node in that role, or None."""
    return node.GetNodeReference(PREFIX + role) if node else None


def linkedTo(other: slicer.vtkMRMLNode | None, role: str, className: str) -> list[slicer.vtkMRMLNode]:
    """The nodes of a class that have `other` in a role, oldest first."""
    return [node for node in slicer.util.getNodesByClass(className) if other and linked(node, role) is other]


def resultsOn(volumeNode: slicer.vtkMRMLNode | None) -> list[slicer.vtkMRMLSegmentationNode]:
    """The segmentations that were made from a scan, oldest first."""
    return linkedTo(volumeNode, "scan", "vtkMRMLSegmentationNode")


def part(owner: slicer.vtkMRMLNode, role: str, className: str, name: str) -> slicer.vtkMRMLNode:
    """The node that `owner` has in a role, made on first use."""
    node = linked(owner, role)
    if node is None:
        node = addNode(className, name)
        link(owner, role, node)
        link(node, "owner", owner)
    return node


def parts(owner: slicer.vtkMRMLNode, className: str = "vtkMRMLNode") -> list[slicer.vtkMRMLNode]:
    return linkedTo(owner, "owner", className)


def unusedName(name: str) -> str:
    """Slicer's own numbering also avoids the names of nodes that have been removed."""
    return slicer.mrmlScene.GenerateUniqueName(name) if slicer.mrmlScene.GetFirstNodeByName(name) else name


def addNode(className: str, name: str) -> slicer.vtkMRMLNode:
    node = slicer.mrmlScene.AddNewNodeByClass(className, unusedName(name))
    if node.IsA("vtkMRMLDisplayableNode"):
        node.CreateDefaultDisplayNodes()
    return node


def remove(owner: slicer.vtkMRMLNode) -> None:
    """Take a node and its parts out of the scene, with the display and storage nodes that only they use."""
    for node in [*parts(owner), owner]:
        helpers = [node.GetStorageNode()]
        if node.IsA("vtkMRMLDisplayableNode"):
            helpers += [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
        slicer.mrmlScene.RemoveNode(node)
        for helper in helpers:
            if helper and helper.GetScene():
                slicer.mrmlScene.RemoveNode(helper)


def setVisible(owner: slicer.vtkMRMLDisplayableNode, visible: bool) -> None:
    for node in [*parts(owner, "vtkMRMLDisplayableNode"), owner]:
        node.SetDisplayVisibility(visible)
