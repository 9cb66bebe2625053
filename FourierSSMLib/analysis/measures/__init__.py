"""Measurements of one segmented case. Each column's name ends in its unit."""

from ...anatomy.femur import femur_index
from ...geometry.volume import Volume
from ...shapes.template import Shape, Template
from .femur import femur_measures
from .function import Cine, add_cardiac_function, cine_function
from .heart import heart_measures
from .plots import bulls_eye, volume_curve
from .record import Measures
from .size import size_measures

__all__ = [
    "Cine",
    "Measures",
    "add_cardiac_function",
    "bulls_eye",
    "cine_function",
    "is_cut",
    "measure",
    "volume_curve",
]


def measure(anatomy: str, template: Template, shape: Shape, labels: Volume) -> Measures:
    """Every structure's size, then the anatomy's own measures. In `labels`, n is the nth structure."""
    sizes = Measures()
    for structure in range(len(template.structures)):
        sizes |= size_measures(template, shape, labels, structure, is_cut(anatomy, template, structure))
    if anatomy == "distal-femur":
        return sizes | femur_measures(template, shape)
    if anatomy == "heart":
        return sizes | heart_measures(template, shape, labels, sizes)
    return sizes


def is_cut(anatomy: str, template: Template, structure: int) -> bool:
    """Whether a structure ends where the scan does, so that its size says as much about the scan as about it."""
    is_femur = anatomy == "distal-femur" and structure == femur_index(template.structures)
    return is_femur or bool(template.lid[template.members(structure)].any())
