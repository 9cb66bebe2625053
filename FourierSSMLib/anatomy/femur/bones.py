"""Which of a knee's structures are its long bones."""

import re
from collections.abc import Sequence

from ...core.cases import Structure


def is_named_shin_bone(structure: Structure) -> bool:
    """Whether its name is that of the tibia or the fibula itself, and not of a cartilage or ligament on one."""
    words = set(re.findall("[a-z]+", structure.name.lower()))
    return bool(words & {"tibia", "fibula"}) and words <= {"tibia", "fibula", "bone", "left", "right", "l", "r"}


def femur_index(structures: Sequence[Structure]) -> int:
    """The index of the structure named femur, else of one named like it, else 0."""
    names = [structure.name.lower() for structure in structures]
    alike = [index for index, name in enumerate(names) if "femur" in name or "femor" in name]
    return min(alike, key=lambda index: ("cart" in names[index], len(names[index])), default=0)
