"""What a model learns from when no labelled case has a scan."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..anatomy.base import Anatomy
from ..core.parallel import seeded_in_threads
from ..core.progress import Progress
from ..search.learned.encoding import Codes, Encoding, GreyMapping
from ..search.learned.preparing import DETAILS_PER_RADIUS, MARGIN, Scanned
from ..search.learned.search import Viewpoint
from ..search.simulation import simulate
from ..shapes.template import Shape, Template

SCANS_PER_EFFORT, SCAN_COUNTS = 60, (6, 150)
"""Each contrast needs some, a short training could not use many, and memory bounds the most."""
TURNS = (
    *("ct", "bright-fat", "dark-fat", "ct", "bright-fat", "random"),
    *("ct", "bright-fat", "dark-fat", "unscaled-ct", "bright-fat", "random", "ct"),
)
"""The contrasts, in the shares that they are needed. A prime number of them, so that each shape meets several."""
ENCODING = Encoding(
    grey=GreyMapping(softness=2.0),  # hardly bends MRI, and keeps the soft tissue of a CT that has lost its units
    codes=Codes(largest_radius=50),  # a knee's: the cortex is no thicker on a longer bone
    levels=(0.65, 1.5, 4.0),  # the first is hardly finer than the simulation, so real scans look no sharper
    most_voxels=5e6,
    widest_runs=3,  # a locator of many contrasts starts farther off, and so does the far end of a long bone
    oddness_weight=1 / 350,  # edges fit a mirror image almost as well, but it has to bend more
    hounsfield_tissue=(-120, -25, 50, 125, 1000),
)


def simulated_viewpoint(mean: np.ndarray) -> Viewpoint:
    radius = ENCODING.codes.radius(mean)
    return Viewpoint(radius / DETAILS_PER_RADIUS, MARGIN * radius, ENCODING, trims=False)


def simulated_scans(
    anatomy: Anatomy,
    template: Template,
    shapes: Sequence[Shape],
    subjects: Sequence[str],
    effort: float,
    random: np.random.Generator,
    progress: Progress,
) -> list[Scanned]:
    logging.getLogger("FourierSSMLib").info(
        "No case has a scan, so the search is learned from CT and MRI simulated from the shapes."
    )

    def scanned(number: int, contrast: str, random: np.random.Generator) -> Scanned:
        return Scanned(*simulate(anatomy, template, shapes[number].points, contrast, random), {}, subjects[number])

    count = int(np.clip(effort * SCANS_PER_EFFORT, *SCAN_COUNTS))
    order = np.resize(random.permutation(len(shapes)), count).tolist()
    jobs = [partial(scanned, number, TURNS[turn % len(TURNS)]) for turn, number in enumerate(order)]
    return seeded_in_threads(jobs, random, "Simulating scans", progress)
