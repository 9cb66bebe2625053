"""The choices that users make. Free of heavy imports: the command line reads its defaults here."""

from dataclasses import dataclass

from .errors import InputError

SEARCHES = ("learned", "snake", "nmi")


@dataclass(frozen=True)
class Settings:
    """`build`'s options. None means: choose from the data."""

    anatomy: str | None = None
    """One of `anatomy.ANATOMIES`."""
    correspondence: str | None = None
    """fourier or registration."""
    descriptors: int | None = None
    """Complex Fourier descriptors kept per contour."""
    slices: int | None = None
    slice_spacing: float | None = None
    """Millimetres between a long bone's contours; with `slices`, this sets the modelled length."""
    enlarge: str | None = None
    modes: int | float | str | None = None
    """A count, a share of the variance between 0 and 1, or "knee" for the corner of the L-curve."""
    seed: int = 0
    effort: float = 1.0
    """Scales how long the search is trained: less for a quick look, more for a little more accuracy."""

    def __post_init__(self) -> None:
        if not 0 < self.effort <= 100:
            raise InputError(f"effort: {self.effort!r} is not a number above 0 and up to 100.")

    @property
    def asks_for_stack(self) -> bool:
        return self.correspondence == "fourier" or bool(self.descriptors or self.slices)


MESH_FORMATS = ("vtp", "stl", "ply")
SURFACE_FORMATS = ("stl", "ply", "obj", "vtp")
"""Those in which `segment` exports the surfaces of its labels."""
EXPORTS = (*MESH_FORMATS, "particles", "descriptors")
DEFAULT_EXPORTS = ("vtp", "particles", "descriptors")
