"""A 4D scan: every frame, the volume curve, and the two phases."""

import shutil
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from ...core.progress import Progress, counted
from ...files.scans import Scan, read_frames
from ...files.tables import write_table
from ...model.model import Model
from ...model.result import Result
from .outputs import Row, files_of, frames_folder, row_of, save, stem_of

FRAME_COUNT_COLUMN = "frames"
FURTHEST_MOVE = 0.5
"""How far a surface can plausibly be from its place in the first frame, on average, in radii of the shape."""


def save_cine(
    model: Model, case: Case, frames: Sequence[Scan], output: Path, options: dict[str, Any], progress: Progress
) -> Row:
    """Write each frame's files in a folder beside `output`, and those of its first phase under `output`'s own name."""
    folder, ending = frames_folder(output), output.name.removeprefix(stem_of(output))
    names = [folder / f"frame{number:02}{ending}" for number in range(1, len(frames) + 1)]
    rows, measures = [], []
    for number, result in enumerate(counted(_fits(model, case, frames, options), "Frames", len(frames), progress)):
        save(result, names[number])
        rows.append({"frame": number + 1} | row_of(result))
        measures.append(result.measurements)
    cycle = model.anatomy.cycle(measures)
    write_table(folder / "volume_curve.csv", rows)
    if cycle.curves and find_spec("matplotlib"):
        from .curve import volume_curve

        volume_curve(cycle).savefig(folder / "volume_curve.png", dpi=150)
    shown = next(iter(cycle.phases.values()), 0)
    for source, copy in zip(*(files_of(name, model.structures) for name in (names[shown], output)), strict=True):
        shutil.copyfile(source, copy)
    return (
        _review(rows)
        | {"side": rows[0]["side"], FRAME_COUNT_COLUMN: len(frames)}
        | {f"{phase.lower()}_frame": frame + 1 for phase, frame in cycle.phases.items()}
        | (measures[shown] | cycle.measures).row
    )


def _fits(model: Model, case: Case, frames: Sequence[Scan], options: dict[str, Any]) -> Iterator[Result]:
    views = [read_frames(path) for path in case.images[1:]]
    for path, view in zip(case.images[1:], views, strict=True):
        if len(view) != len(frames):
            raise InputError(f"{path}: has {len(view)} frames, but {case.images[0]} has {len(frames)}")
    moments = zip(frames, *views, strict=True)
    frame, *others = next(moments)
    first = model.segment(frame, case.landmarks, side=case.side, other_images=others, **options)
    yield first
    # Clicks belong to the first frame: the base of a heart moves a centimetre or more in one beat. In the others
    # they are only the second choice, for when the model cannot find the structure or finds it somewhere else.
    options = options | {"side": first.side, "corrections": None}
    for frame, *others in moments:
        result = model.segment(frame, other_images=others, **options)
        if case.landmarks and _has_strayed(result, first):
            result = model.segment(frame, case.landmarks, other_images=others, **options)
        yield result


def _has_strayed(result: Result, first: Result) -> bool:
    moves = np.linalg.norm(result.points - first.points, axis=1)
    return bool(moves.mean() > FURTHEST_MOVE * first.model.radius)


def _review(rows: Sequence[Row]) -> Row:
    """Each reason once, with the frames that gave it."""
    doubts: dict[str, list[str]] = {}
    for row in rows:
        if row["status"] != "ok":
            doubts.setdefault(row["reason"], []).append(str(row["frame"]))
    reasons = [f"frame {', '.join(frames)}: {reason}" for reason, frames in doubts.items()]
    return {"status": "review" if reasons else "ok", "reason": "; ".join(reasons)}
