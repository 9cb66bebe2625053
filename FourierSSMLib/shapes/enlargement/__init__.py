"""Artificial enlargement of a small training set: Lötjönen's seven techniques, and one of our own."""

from functools import partial

import numpy as np

from ...core.errors import InputError
from ..modes import Modes, check_modes, leading_modes, mode_count, modes_needed
from ..space import ShapeSpace
from ..template import Template
from .bands import fourier_bands
from .base import Enlargement, Examples, deformed_copies
from .fem import vibrations
from .focus import adaptive_focus
from .multiscale import multiscale
from .noise import noisy_copies, plus_identity
from .spheres import nonrigid_movement, nonrigid_scaling

ENLARGEMENTS: dict[str, Enlargement] = {
    "none": lambda examples, random: examples.deviations,
    "fem": vibrations,
    "adaptive-focus": adaptive_focus,
    "nonrigid-scaling": partial(deformed_copies, nonrigid_scaling),
    "nonrigid-movement": partial(deformed_copies, nonrigid_movement),
    "fourier-bands": fourier_bands,
    "noise": partial(deformed_copies, noisy_copies),
    "noise-covariance": plus_identity,
    "multiscale": multiscale,
}
DEFAULT = "multiscale"
DEFAULT_MODES = 140
MODES_PER_BODY = 20
"""Further ones, lest separate bodies' own moves crowd out their shapes."""
PCA_SHARE = 0.98
"""Berg's choice, and the default without enlargement."""


def check_enlargement(method: str | None, modes: Modes | None) -> None:
    """Refuse what `shape_space` would, before any long work is done."""
    if method is not None and method not in ENLARGEMENTS:
        raise InputError(f"enlarge: {method!r} is not one of {', '.join(ENLARGEMENTS)}")
    check_modes(modes)


def shape_space(
    shapes: np.ndarray, template: Template, method: str | None, modes: Modes | None, random: np.random.Generator
) -> ShapeSpace:
    """The model of aligned shapes (n, p, d), about their real mean, with variances in square millimetres.

    It has fewer modes than were asked for if the technique makes no more. For contours in a plane (d = 2) the
    template has contours and no faces.
    """
    check_enlargement(method, modes)
    if modes is None:
        modes = PCA_SHARE if method == "none" else DEFAULT_MODES + MODES_PER_BODY * len(template.separate_bodies)
    examples = Examples(np.asarray(shapes, float), template, modes_needed(modes))
    deviations = ENLARGEMENTS[method or DEFAULT](examples, random)
    space = leading_modes(examples.mean, deviations, examples.modes_needed, random)
    total = float(np.einsum("kpi,kpi->k", deviations, deviations).sum(dtype=float))
    return space.truncate(mode_count(space.variances, modes, total))
