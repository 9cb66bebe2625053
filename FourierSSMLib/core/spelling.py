"""Telling when two cells of a table say the same, and when one says nothing."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from .cases import Case

MISSING = re.compile(
    r"[-\u2010-\u2015\u2212_.?*/ ]*|n[./] ?[dk]|\W*(n[./ ]*a|nan|null|unk(nown)?|undefined|unavailable|tb[acd]"
    r"|missing([ _]data|[ _]value)?|no[ _](data|value|answer)"
    r"|not[ _-]?(available|applicable|assessed|done|given|known|measured|recorded|reported|specified|stated))\W*"
)
SPREADSHEET_ERROR = re.compile(r"#[^\W\d].*[!?]|#¡.*|#n[/.]?[^\W\d]{1,3}|#getting_data|err:\d+")


def plain(text: str) -> str:
    """Without what typing and exporting add: letter case, spacing, control characters and a last stop."""
    return " ".join(re.sub(r"[\x00-\x1f]", " ", unicodedata.normalize("NFKC", text)).casefold().split()).rstrip(".,;")


def is_missing(text: str) -> bool:
    return bool(MISSING.fullmatch(plain(text)) or SPREADSHEET_ERROR.fullmatch(plain(text)))


def with_one_spelling(cases: Sequence[Case]) -> list[Case]:
    """`P1` and `p1` are one subject, and likewise phases. A row whose subject is blank or `?` is its own."""
    # Ids that are merely alike are still different people.
    named = {plain(case.subject) for case in cases if case.subject != case.id and not is_missing(case.subject)}
    subjects: dict[str, str] = {}
    phases: dict[str, str] = {}
    spelled = []
    for case in cases:
        subject = case.id if is_missing(case.subject) else case.subject
        if plain(subject) in named:
            subject = subjects.setdefault(plain(subject), subject)
        phase = None if not case.phase or is_missing(case.phase) else phases.setdefault(plain(case.phase), case.phase)
        spelled.append(replace(case, subject=subject, phase=phase))
    return spelled
