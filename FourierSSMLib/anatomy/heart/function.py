"""How the heart pumps: measures that need two phases, or a whole cine."""

from collections.abc import MutableMapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.phases import are_numbered_frames, standard_phase
from ..measures import NOTE_COLUMN, REASON_COLUMN, Cycle, Measures
from .measures import MASS_COLUMN, VOLUME_COLUMNS, cavity_column

FEWEST_CINE_FRAMES = 3
FEWEST_SMOOTH_FRAMES, LARGEST_JUMP = 15, 0.15
"""With so many frames, none lies further than this share of the largest volume from the mean of its two neighbours.
The start of early filling, which is the sharpest bend in a beat, gives about 0.05 at 25 frames."""
STROKE_VOLUME_GAP = 0.2
"""As a share of the larger. Both ventricles pump the same blood, and careful contours agree to about half of this."""
UNEQUAL = "the stroke volumes are unequal"
_FUNCTION = ("edv_ml", "esv_ml", "stroke_volume_ml", "ejection_fraction_percent")
RV_EJECTION = ("rv_stroke_volume_ml", "rv_ejection_fraction_percent")

Row = MutableMapping[str, Any]


def cine_function(frames: Sequence[Measures]) -> Cycle:
    """One heartbeat's volume curves, the left ventricle's largest and smallest frames, and the function between."""
    cycle = _cine([frame.values for frame in frames])
    doubts: dict[str, str] = {}
    for ventricle, curve in cycle.curves.items():
        if frame := _jumping_frame(curve):
            doubt = f"the volume jumps at frame {frame}, as no heart's does"
            doubts |= {f"{ventricle}_{name}": doubt for name in _FUNCTION}
    return replace(cycle, measures=cycle.measures.doubting(doubts), notes=_unequal_strokes(cycle.measures.row))


def note_stroke_volumes(rows: Sequence[Row]) -> None:
    """Say in each row's note if its two are unequal, in place of whatever it said of them before."""
    for row in rows:
        others = [note for note in (row.get(NOTE_COLUMN) or "").split("; ") if note and not note.startswith(UNEQUAL)]
        if (notes := [*others, *_unequal_strokes(row)]) or row.get(NOTE_COLUMN):
            row[NOTE_COLUMN] = "; ".join(notes)


def _unequal_strokes(row: Row) -> tuple[str, ...]:
    """No doubt, because disease does this as well as wrong labels."""
    left, right = (_number(row, f"{ventricle}_stroke_volume_ml") for ventricle in ("lv", "rv"))
    if left is None or right is None or abs(left - right) <= STROKE_VOLUME_GAP * max(left, right):
        return ()
    causes = "check the basal slices, though a leaking valve or a shunt does this too"
    return (f"{UNEQUAL}, {left:.0f} mL on the left and {right:.0f} mL on the right: {causes}",)


def _jumping_frame(curve: Sequence[float | None]) -> int | None:
    """Counted from 1."""
    if len(curve) < FEWEST_SMOOTH_FRAMES or None in curve:
        return None
    volumes = np.array(curve)
    jumps = np.abs(np.diff(volumes, 2)) / 2
    return int(jumps.argmax()) + 2 if jumps.max() > LARGEST_JUMP * volumes.max() else None


def add_cardiac_function(rows: Sequence[Row]) -> None:
    """Give each row of a table its subject's function, pairing rows by `subject` and `phase`.

    Leaves a table that has no cavity volumes as it is. Calling it again changes nothing.
    """
    ventricles = _ventricles(rows)
    subjects: dict[str, list[Row]] = {}
    for row in rows if ventricles else ():
        subjects.setdefault(row.get("subject") or row["id"], []).append(row)
    for own in subjects.values():
        function = _subject_function(own, ventricles).row
        explained = str(function.pop(REASON_COLUMN))
        for row in own:
            earlier = [part for part in (row.pop(REASON_COLUMN, None) or "").split("; ") if _is_of_one_phase(part)]
            row.update(function)
            row[REASON_COLUMN] = "; ".join(filter(None, [*earlier, explained]))


def _is_of_one_phase(explanation: str) -> bool:
    return not explanation.startswith(FUNCTION_COLUMNS)


def _number(row: Row, column: str) -> float | None:
    return None if row.get(column) in (None, "") else float(row[column])


def _ventricles(rows: Sequence[Row]) -> list[str]:
    return [ventricle for ventricle in ("lv", "rv") if any(cavity_column(ventricle) in row for row in rows)]


def _columns(ventricles: Sequence[str]) -> list[str]:
    return [f"{ventricle}_{name}" for ventricle in ventricles for name in _FUNCTION] + ["lv_mass_g"]


FUNCTION_COLUMNS = tuple(_columns(["lv", "rv"]))
INDEXED_COLUMNS = (*VOLUME_COLUMNS, *(column for column in FUNCTION_COLUMNS if not column.endswith("_percent")))


def _subject_function(rows: Sequence[Row], ventricles: Sequence[str]) -> Measures:
    diastoles, systoles = ([row for row in rows if standard_phase(row.get("phase")) == end] for end in ("ED", "ES"))
    if len(diastoles) == len(systoles) == 1:
        return _function(diastoles[0], systoles[0], ventricles)
    if len(rows) >= FEWEST_CINE_FRAMES and are_numbered_frames([row.get("phase") for row in rows]):
        return _cine(rows, ventricles).measures
    reason = "needs one row with phase ED and one with phase ES for this subject"
    return _function(
        diastoles[0] if len(diastoles) == 1 else {}, systoles[0] if len(systoles) == 1 else {}, ventricles, reason
    )


def _cine(frames: Sequence[Row], ventricles: Sequence[str] = ()) -> Cycle:
    ventricles = ventricles or _ventricles(frames)
    volumes = {ventricle: [_number(frame, cavity_column(ventricle)) for frame in frames] for ventricle in ventricles}
    # A frame without a volume could be the very one that is sought.
    curve = [volume for volume in next(iter(volumes.values()), []) if volume is not None]
    if len(curve) < max(len(frames), 2):
        return Cycle(volumes, {}, Measures.missing(_columns(ventricles), "needs a volume in every frame"))
    largest, smallest = curve.index(max(curve)), curve.index(min(curve))
    return Cycle(volumes, {"ED": largest, "ES": smallest}, _function(frames[largest], frames[smallest], ventricles))


def _function(
    diastole: Row, systole: Row, ventricles: Sequence[str], reason: str = "needs a volume at both phases"
) -> Measures:
    values: dict[str, float | None] = dict.fromkeys(_columns(ventricles))
    reasons: dict[str, str] = {}
    for ventricle in ventricles:
        full, emptied = (_number(row, cavity_column(ventricle)) for row in (diastole, systole))
        values[f"{ventricle}_edv_ml"], values[f"{ventricle}_esv_ml"] = full, emptied
        if full and emptied is not None:
            if emptied > full and ventricle == "lv":
                return Measures.missing(list(values), "the left ventricle is larger at ES than at ED")
            if emptied > full:
                reasons = dict.fromkeys(RV_EJECTION, "the right ventricle is larger at ES than at ED")
                continue
            values[f"{ventricle}_stroke_volume_ml"] = full - emptied
            values[f"{ventricle}_ejection_fraction_percent"] = 100 * (full - emptied) / full
    values["lv_mass_g"] = _number(diastole, MASS_COLUMN)
    return Measures(values, {column: reason for column, value in values.items() if value is None} | reasons)
