"""The femur: its lower end, and the whole bone. A left one is mirrored."""

from .distal import DistalFemur
from .whole import WholeFemur

__all__ = ["DistalFemur", "WholeFemur"]
