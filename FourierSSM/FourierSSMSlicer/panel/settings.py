"""The panel's choices. They live in the parameter node, and so are saved with the scene."""

import slicer

from ..logic import FourierSSMLogic
from ..scene.links import link, linked


class Settings:
    def __init__(self, logic: FourierSSMLogic) -> None:
        self._logic = logic

    def __getitem__(self, key: str) -> str:
        """Empty if it was never set."""
        return self._logic.getParameterNode().GetParameter(key)

    def __setitem__(self, key: str, value: object) -> None:
        self._logic.getParameterNode().SetParameter(key, str(value))

    def node(self, key: str) -> slicer.vtkMRMLNode | None:
        return linked(self._logic.getParameterNode(), f"chosen.{key}")

    def setNode(self, key: str, node: slicer.vtkMRMLNode | None) -> None:
        link(self._logic.getParameterNode(), f"chosen.{key}", node)
