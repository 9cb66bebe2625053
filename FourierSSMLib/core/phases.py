"""The table's `phase` column: which moment of a cycle a row shows."""

import re
from collections.abc import Sequence

from .cases import Case

_DIASTOLE = re.compile(r"ed[vf]?|(end)?dia(st(ol(e|ic))?)?")
_SYSTOLE = re.compile(r"es[vf]?|(end)?sys(t(ol(e|ic))?)?")
_FRAME = re.compile(r"(frame|phase|t)?\d+")


def standard_phase(phase: object) -> str | None:
    """ED or ES, however it is spelled; None for any other phase."""
    spelled = _letters_and_digits(phase)
    return "ED" if _DIASTOLE.fullmatch(spelled) else "ES" if _SYSTOLE.fullmatch(spelled) else None


def _letters_and_digits(phase: object) -> str:
    return re.sub(r"[\W_]", "", str(phase).lower())


def phase_of(case: Case) -> str:
    return standard_phase(case.phase) or case.phase or ""


def are_numbered_frames(phases: Sequence[object]) -> bool:
    """Whether each phase is another number, as in 3, t3 or frame 3."""
    frames = set(map(_letters_and_digits, phases))
    return len(frames) == len(phases) and all(map(_FRAME.fullmatch, frames))
