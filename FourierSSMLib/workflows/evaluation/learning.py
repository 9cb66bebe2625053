"""The learning curve: how a score depends on the number of labelled subjects, and what more of them would bring."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class LearningCurve:
    sizes: np.ndarray
    """(s,) subjects trained on, ascending."""
    scores: np.ndarray
    """(subjects, s): every subject is tested at every size."""

    @property
    def means(self) -> np.ndarray:
        return self.scores.mean(0)

    def change_on_doubling(self) -> tuple[float, float]:
        """How the score would change from all the subjects to twice as many, and half its 95 % interval.

        Each subject's scores are fitted with a + b / sqrt(size). The interval covers the choice of test subjects only.
        """
        count = len(self.scores)
        changes = np.polyfit(self.sizes**-0.5, self.scores.T, 1)[0] * ((2 * count) ** -0.5 - count**-0.5)
        return float(changes.mean()), float(stats.t.ppf(0.975, count - 1) * stats.sem(changes))

    def advice(self, name: str, worthwhile: float) -> str:
        """Whether more labels would help. `worthwhile` is the least change that matters: negative for an error."""
        if len(self.sizes) < 2:
            return "Would more labels help? Almost certainly: there are too few subjects even to draw a learning curve."
        change, margin = self.change_on_doubling()
        gain, doubt = change / worthwhile, abs(margin / worthwhile)
        if gain + doubt < 1:
            answer = "Hardly"
        elif gain - doubt <= 0:
            answer = "These cases cannot tell"
        else:
            answer = "Yes" if gain >= 1 else "A little"
        steps = ", ".join(f"{mean:.3f} with {size:.3g}" for mean, size in zip(self.means, self.sizes, strict=True))
        return (
            f"Would more labels help? {answer}. The mean {name} is {steps} subjects. Going from your "
            f"{len(self.scores)} to {2 * len(self.scores)} should change it by about {change:+.3f} "
            f"(between {change - margin:+.3f} and {change + margin:+.3f})."
        )
