"""What a model learns from when no labelled case has a scan."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..core.parallel import seeded_in_threads
from ..core.progress import Progress
from ..geometry.pose import Pose
from ..search.learned.encoding import Encoding
from ..search.learned.preparing import Scanned, viewpoint_for
from ..search.learned.search import Viewpoint
from ..search.learned.simulation import simulate_ct
from ..shapes.template import Shape, Template

SIMULATED_SCANS = 20
"""About as many as users label."""
SCANS_PER_EFFORT = 100
"""A very short training could not use them all."""
FEWEST_SCANS = 3
"""With fewer, the networks learn one scanner's look and little else."""


def simulated_viewpoint(cases: Sequence[Scanned], template: Template, mean: np.ndarray) -> Viewpoint:
    return viewpoint_for(cases, template, mean, Encoding())


def simulated_scans(
    template: Template,
    shapes: Sequence[Shape],
    subjects: Sequence[str],
    effort: float,
    random: np.random.Generator,
    progress: Progress,
) -> list[Scanned]:
    logging.getLogger("FourierSSMLib").info(
        "No case has a scan, so the search is learned from CT simulated from the shapes."
    )

    def scanned(number: int, random: np.random.Generator) -> Scanned:
        shape = Shape(shapes[number].points, ~template.cut_cap, Pose.identity())
        return Scanned(*simulate_ct(template, shape, random), shape, {}, subjects[number])

    count = int(np.clip(effort * SCANS_PER_EFFORT, FEWEST_SCANS, SIMULATED_SCANS))
    order = np.resize(random.permutation(len(shapes)), count).tolist()
    return seeded_in_threads([partial(scanned, number) for number in order], random, "Simulating CT", progress)
