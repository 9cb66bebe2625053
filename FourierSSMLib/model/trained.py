"""Everything that a model has learned. `Model` adds what users do with it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..anatomy import anatomy_named
from ..anatomy.base import Anatomy
from ..core.cases import Landmarks, Structure
from ..core.settings import Settings
from ..search.learned.point_features import PointFeatures
from ..search.learned.search import LearnedSearch
from ..search.nmi import NmiSearch
from ..search.nmi_profiles import MeanProfiles
from ..search.protocol import Search
from ..search.quality.calibration import Calibration
from ..search.snake import SnakeSearch
from ..shapes.space import ShapeSpace
from ..shapes.template import Template
from .lineage import Lineage

MOST_LENIENCY = 2
WEAK_DICE = 0.75
"""With a mean below this, many results are too poor to measure."""


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    settings: Settings
    template: Template
    pca: ShapeSpace
    """Standard PCA of the training shapes: the measure of what is normal."""
    space: ShapeSpace
    """The enlarged space that fits use."""
    landmarks: Landmarks
    """The training cases' mean landmarks in the frame, in their documented order."""
    coverage: np.ndarray
    """(p,) the share of the training cases that showed each point."""
    case_count: int
    image_count: int
    sided: bool
    """Whether there is a left and a right one."""
    learned: LearnedSearch
    calibration: Calibration
    profiles: MeanProfiles | None
    """None with fewer than two training scans."""
    model_labelled_count: int
    """Unlabelled scans that it segmented itself and then learned from. `pca` holds none of them."""
    lineage: Lineage | None
    """None in models of format 1."""

    def __repr__(self) -> str:
        return f"<Model: {', '.join(one.name for one in self.structures)}; {self.case_count} cases>"

    @property
    def structures(self) -> tuple[Structure, ...]:
        return self.template.structures

    @property
    def anatomy(self) -> Anatomy:
        return anatomy_named(str(self.settings.anatomy))

    @property
    def hints(self) -> dict[str, str]:
        """The landmarks in their documented order, each with where to click."""
        return {name: self.anatomy.hints.get(name, f"Where {name} is in the training cases") for name in self.landmarks}

    @cached_property
    def point_features(self) -> PointFeatures:
        return PointFeatures(self.template, self.space.mean, self.learned.viewpoint.encoding.codes)

    @property
    def radius(self) -> float:
        """Millimetres, root mean square, from the mean shape's centre to its points."""
        return self.point_features.radius

    @cached_property
    def leniency(self) -> list[float]:
        """How much further than usual each structure's expected Dice may fall short of its trials'. Real scans are
        harder than simulated ones, and the same error in millimetres costs a thinner structure more."""
        shells = [self.template.surface(self.space.mean, one) for one in range(len(self.structures))]
        thinness = np.array([shell.area / shell.volume for shell in shells])
        return np.clip(thinness / thinness.min(), 1, MOST_LENIENCY if self.learned.simulated else 1).tolist()

    @property
    def searches(self) -> dict[str, Search]:
        """Those of `SEARCHES` that this model can run."""
        searches: dict[str, Search] = {"learned": self.learned, "snake": SnakeSearch()}
        return searches | ({"nmi": NmiSearch(self.profiles)} if self.profiles else {})

    def describe(self) -> dict[str, str]:
        contours = self.template.contours
        stack = f"{len(contours)} contours of {self.template.descriptors} descriptors, " if contours.size else ""
        simulated = "; learned from simulated scans" if self.learned.simulated else ""
        learned_from = f"{self.model_labelled_count}, which taught the search but are not in the PCA model"
        return {
            "Anatomy": self.anatomy.name,
            "Structures": ", ".join(f"{one.name} ({one.value})" for one in self.structures),
            "Training cases": f"{self.case_count}, of which {self.image_count} had a scan",
            **({"Model-labelled scans": learned_from} if self.model_labelled_count else {}),
            "Correspondence": f"{self.settings.correspondence}: {stack}{len(self.template.owner)} points",
            "Modes": f"{self.space.rank} (enlargement: {self.settings.enlarge}); {self.pca.rank} in the PCA model",
            "Searches": ", ".join(self.searches) + simulated,
            **self._expectations(),
            **(
                {f"Landmark {name}": hint for name, hint in self.hints.items()}
                or {"Landmarks": "none; one point within a structure may say where to look"}
            ),
        }

    @property
    def expected_dice(self) -> dict[str, float]:
        """Each structure's mean Dice on new scans with no clicks. Empty if nothing could tell."""
        mean = self.calibration.mean_dice
        return {} if mean is None else {one.name: float(dice) for one, dice in zip(self.structures, mean, strict=True)}

    def _expectations(self) -> dict[str, str]:
        trials, unlabelled = self.calibration.trials, self.calibration.unlabelled_dice
        if trials:
            scans = (
                "simulated scans, which are easier than real ones"
                if self.learned.simulated
                else "scans, with no clicks"
            )
            lines = {"Tried on": f"{len(trials.dice)} unseen {scans}"}
        elif unlabelled is not None:
            lines = {"Tried on": f"no labelled scan, so these are estimates from {len(unlabelled)} unlabelled ones"}
        else:
            return {"Expected Dice": "unknown; build it again, with two subjects or with unlabelled scans, to find out"}
        for name, dice in self.expected_dice.items():
            weak = "; weak, so check every result or label more cases" if dice < WEAK_DICE else ""
            lines[f"Expected Dice of {name}"] = f"{dice:.2f} on new scans{weak}"
        return lines
