"""The kinds of anatomy. Importing this is quick: the command line and Slicer's panel read the table."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ..core.errors import InputError

if TYPE_CHECKING:
    from .base import Anatomy


class Kind(NamedTuple):
    title: str
    definition: str
    """The `Anatomy` subclass, as package:Class."""


ANATOMIES = {
    "distal-femur": Kind("Distal femur", "femur:DistalFemur"),
    "femur": Kind("Whole femur", "femur:WholeFemur"),
    "heart": Kind("Heart", "heart:Heart"),
    "generic": Kind("Anything else", "generic:Generic"),
}
DEFAULT_ANATOMY = "generic"


@cache
def anatomy_named(name: str) -> "Anatomy":
    if name not in ANATOMIES:
        raise InputError(f"Unknown anatomy {name!r}: choose from {', '.join(ANATOMIES)}.")
    package, definition = ANATOMIES[name].definition.split(":")
    return getattr(import_module(f"{__name__}.{package}"), definition)()
