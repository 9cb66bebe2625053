"""A segmentation that a user made."""

from dataclasses import dataclass

from .mesh import Mesh
from .volume import Volume


@dataclass(frozen=True)
class Reference:
    """A user's segmentation, reduced to the chosen structures."""

    labels: Volume
    """uint8: 0 is background and n is the nth structure. May be cropped, but keeps a margin of background
    wherever the file had one, so a structure that touches the grid's edge was cut by the edge of the scan."""
    surface: Mesh | None = None
    """The exact surface of the one structure, when the file was a surface; `labels` is then its voxelisation."""
    name: str = "The segmentation"
    """What messages call it: its file, if it came from one."""
