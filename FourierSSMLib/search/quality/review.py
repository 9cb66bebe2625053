"""What users are told about a result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Review:
    reasons: tuple[str, ...] = ()
    """Why the result must be checked."""
    expected_dice: Mapping[str, float] = field(default_factory=dict)
    """By structure: the Dice that it would probably score against labels drawn like the training ones."""
    notes: tuple[str, ...] = ()
    """What is worth knowing, but no cause for doubt."""
    metrics: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)
    """The quality metrics that it rests on."""
    absent: tuple[str, ...] = ()

    def doubting(self, *reasons: str) -> "Review":
        return replace(self, reasons=(*self.reasons, *reasons))

    @property
    def status(self) -> str:
        return "review" if self.reasons else "ok"

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)
