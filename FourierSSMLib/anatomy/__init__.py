"""The kinds of anatomy: each one's landmarks and canonical frame."""

from ..errors import InputError
from .base import Anatomy
from .femur import DistalFemur
from .generic import Generic
from .heart import Heart

_KINDS: tuple[Anatomy, ...] = (DistalFemur(), Heart(), Generic())
ANATOMIES = {anatomy.name: anatomy for anatomy in _KINDS}


def anatomy_named(name: str) -> Anatomy:
    if name not in ANATOMIES:
        raise InputError(f"Unknown anatomy {name!r}: choose from {', '.join(ANATOMIES)}.")
    return ANATOMIES[name]
