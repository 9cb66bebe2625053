"""A 4D scan: every frame, the volume curve, and the two phases."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from ...anatomy.base import Anatomy
from ...anatomy.measures import Cycle, Measures
from ...core.parallel import in_threads
from ...core.progress import Progress
from ...files.imprints import imprints_of
from ...files.output import atomic, copy_file
from ...files.provenance import Labels
from ...files.tables import write_table
from ...model.result import Result
from ..review.sheet import Sheet
from .outputs import CURVE_PICTURE, CURVE_TABLE, files_of, frame_file, frames_folder, picture_file, save
from .rows import (
    EXPECTED_DICE,
    FRAME_COUNT_COLUMN,
    NOTE_COLUMN,
    PHASE_FRAME,
    Row,
    expected_dice_in,
    joined,
    remarks_in,
    row_of,
)

_NUMBER = re.compile(r"(?<![\w.])-?\d+(\.\d+)?")


def save_cine(results: Sequence[Result], output: Path, progress: Progress) -> tuple[Row, Labels]:
    """Write each frame's files in a folder beside `output`, and those of its first phase under `output`'s own name."""
    model, names = results[0].model, [frame_file(output, number) for number in range(1, len(results) + 1)]

    def saved(number: int) -> Row:
        save(results[number], names[number])
        Sheet.of(results[number]).save(picture_file(names[number]))
        return {"frame": number + 1} | row_of(results[number])

    rows, measures = in_threads(saved, range(len(results)), "Saving", progress), [one.measurements for one in results]
    labels = {name: imprints_of(one.indexed, model.structures) for name, one in zip(names, results, strict=True)}
    cycle = save_curve(model.anatomy, rows, measures, output)
    shown = next(iter(cycle.phases.values()), 0)
    originals, copies = ([*files_of(name, model.structures), picture_file(name)] for name in (names[shown], output))
    for original, copy in zip(originals, copies, strict=True):
        copy_file(original, copy)
    labels[output] = labels[names[shown]]
    by_name = {name.relative_to(output.parent).as_posix(): imprints for name, imprints in labels.items()}
    return cine_row(rows, cycle, measures[shown], results[0].scan.note), by_name


def save_curve(anatomy: Anatomy, rows: Sequence[Row], measures: Sequence[Measures], output: Path) -> Cycle:
    """Write the frames' table and plot, and return what their measures say together."""
    cycle = anatomy.cycle(measures)
    write_table(frames_folder(output) / CURVE_TABLE, rows)
    if cycle.curves and find_spec("matplotlib"):
        from .curve import volume_curve

        with atomic(frames_folder(output) / CURVE_PICTURE) as temporary:
            volume_curve(cycle).savefig(temporary, dpi=150)
    return cycle


def cine_row(rows: Sequence[Row], cycle: Cycle, shown: Measures, scan_note: str = "") -> Row:
    """One row for all the frames. A cine is as doubtful as its worst frame."""
    dice, lowest, where = [expected_dice_in(row) for row in rows], {}, []
    for column in (column for column in rows[0] if column.endswith(EXPECTED_DICE)):
        name = column.removesuffix(EXPECTED_DICE)
        known = [(frame[name], number) for number, frame in enumerate(dice, 1) if name in frame]
        lowest[column] = min(known)[0] if known else None
        where += [f"frame {min(known)[1]} for {name}"] if known else []
    reason = joined(*cycle.measures.concerns, _gathered(rows, "reason"))
    notes = joined(scan_note, _gathered(rows, NOTE_COLUMN))
    return (
        {"status": "review" if reason else "ok", "reason": reason, "side": rows[0]["side"] or None}
        | lowest
        | {NOTE_COLUMN: joined(notes, f"expected Dice is lowest in {', '.join(where)}" if where else "", *cycle.notes)}
        | {FRAME_COUNT_COLUMN: len(rows)}
        | {phase.lower() + PHASE_FRAME: frame + 1 for phase, frame in cycle.phases.items()}
        | (shown | cycle.measures).row
    )


def _gathered(rows: Sequence[Row], column: str) -> str:
    """Each remark once, with its frames. Of those that differ only in their figures, the worst frame's is given."""
    kinds: dict[str, dict[int, str]] = {}
    for number, row in enumerate(rows, 1):
        for remark in remarks_in(row.get(column)):
            kinds.setdefault(_NUMBER.sub("", remark), {})[number] = remark
    gathered = []
    for by_frame in kinds.values():
        worst = min(by_frame, key=lambda number: min(expected_dice_in(rows[number - 1]).values(), default=1))
        frames = "every frame" if len(by_frame) == len(rows) else _ranges(list(by_frame))
        example = f", as in frame {worst}" if len(set(by_frame.values())) > 1 else ""
        gathered.append(f"{frames}{example}: {by_frame[worst]}")
    return joined(*gathered)


def _ranges(numbers: Sequence[int]) -> str:
    """As in: frames 1-4, 9."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{'frames' if len(numbers) > 1 else 'frame'} {spans}"
