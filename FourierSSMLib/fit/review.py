"""Whether a result can be trusted, judged against the results that the training scans gave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .signs import Signs


@dataclass(frozen=True)
class Review:
    reasons: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        return "review" if self.reasons else "ok"

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)


@dataclass(frozen=True)
class Calibration:
    recognised: float
    edge_doubt: float
    expected_dice: float

    @classmethod
    def of(cls, signs: Sequence[Signs]) -> "Calibration":
        names = ("recognised", "edge_doubt", "expected_dice")
        return cls(*(float(np.median([getattr(one, name) for one in signs])) for name in names))

    def reasons(self, signs: Signs) -> list[str]:
        if signs.recognised < 0.25 * self.recognised:
            return ["the anatomy was not recognised in this scan"]
        return ["weak boundaries"] if 1 - signs.expected_dice > 2.5 * (1 - self.expected_dice) else []
