"""What a user's case is made of, before and after its files are read."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

Landmarks = dict[str, np.ndarray]
"""Lower-case name to LPS position."""


@dataclass(frozen=True)
class Case:
    """One row of a case table."""

    id: str
    images: tuple[Path, ...] = ()
    """The scan, then any further scans of the same moment."""
    segmentation: Path | None = None
    landmarks: Path | None = None
    side: str | None = None
    """left or right."""
    subject: str = ""
    """The id, where the table gives no subject."""
    phase: str | None = None
    covariates: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        """Every file that the row names."""
        return [file for file in (*self.images, self.segmentation, self.landmarks) if file is not None]


@dataclass(frozen=True)
class Structure:
    name: str
    value: int
    """Its label value in results."""
    colour: tuple[float, float, float]
    sources: tuple[int | str, ...] = ()
    """The label values or segment names that make it up in users' segmentations."""
