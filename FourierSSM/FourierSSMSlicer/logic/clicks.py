"""What the user clicks before Apply: the model's landmarks, or points that only say where to look."""

from collections.abc import Collection

import numpy as np
import slicer

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.landmarks import landmarks_name, read_landmarks
from FourierSSMLib.model.model import Model

from ..scene.frame import NodeSpace

ANY_STRUCTURE = "here"


def hintsOf(model: Model) -> dict[str, str]:
    """The points to ask for, each with where to click. A model without landmarks takes one."""
    if model.hints:
        return model.hints
    if len(model.structures) == 1:
        return {model.structures[0].name: f"Anywhere within the {model.structures[0].name}"}
    return {ANY_STRUCTURE: "Anywhere within one of the structures"}


def arePointers(model: Model, labels: Collection[str]) -> bool:
    """Whether points with these labels say where to look, and so are no landmarks."""
    names = {structure.name.lower() for structure in model.structures} - set(model.hints)
    areNamed = all(label.strip().lower().replace(" ", "_") in names for label in labels)
    return bool(labels) and (areNamed or not model.hints)


def clicksOf(model: Model, markupsNode: slicer.vtkMRMLMarkupsNode | None, space: NodeSpace) -> dict[str, np.ndarray]:
    points = space.pointsOf(markupsNode)
    if markupsNode is None or not points or arePointers(model, points):
        return points
    try:
        return read_landmarks(points, list(model.hints))
    except InputError as error:
        raise InputError(str(error).replace(landmarks_name(points), markupsNode.GetName(), 1)) from error
