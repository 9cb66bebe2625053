"""What an anatomy is given to measure."""

from collections.abc import Callable
from dataclasses import dataclass

from ..geometry.standard import StandardLabels
from ..shapes.template import Shape, Template
from .stability import Perturbations


@dataclass(frozen=True)
class Specimen:
    template: Template
    labels: StandardLabels
    mirrored: bool
    """Whether it is taken for a left one."""
    matched: Callable[[], Shape]
    """The model's points on these labels. Slow, and seldom needed. May raise `InputError`."""
    perturbations: Perturbations | None = None
    """How else its surfaces might lie, if a search made them. They decide no value."""
