"""How an anatomy likes to be drawn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Camera:
    name: str
    eye: np.ndarray
    """In the frame, the direction from the shape to the viewer."""
    up: np.ndarray


@dataclass(frozen=True)
class MeasureChart:
    """Measures that read better as one picture than as rows of a table."""

    title: str
    columns: tuple[str, ...]
    draw: Callable[[Mapping[str, float | None]], "Figure"]
    note: str
