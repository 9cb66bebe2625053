"""Which of a knee's structures is the femur."""

from collections.abc import Sequence

from ...core.cases import Structure


def femur_index(structures: Sequence[Structure]) -> int:
    """The index of the structure named femur, else of one named like it, else 0."""
    names = [structure.name.lower() for structure in structures]
    alike = [index for index, name in enumerate(names) if "femur" in name or "femor" in name]
    return min(alike, key=lambda index: ("cart" in names[index], len(names[index])), default=0)
