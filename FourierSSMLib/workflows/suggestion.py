"""`suggest`: which unlabelled scans to label next, with a draft of each to correct."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import count as counting
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform

from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..files.cases import CaseSource, read_cases, write_cases
from ..files.drafts import FOLDER, TRAINING_TABLE
from ..files.output import refuse_overwriting
from ..files.provenance import draft_of, refuse_replacing
from ..files.writable import check_writable
from ..model.drafts import LEAST_DICE, Draft, drafted, some_of
from ..model.model import Model, load
from .batch.cohort import segment_cases
from .batch.outputs import output_for

MOST_SCANS = 100
"""Of the pool, at random. The best few of so many are about as good as those of thousands."""
WORST_DICE = 0.6
"""A poorer result counts as no more needy: the odd hopeless scan must not outweigh a whole kind of fair ones."""
NEARNESS = 0.8
"""The length over which shapes count as alike, as a share of the median distance between two."""
MOST_NAMED = 10

log = logging.getLogger("FourierSSMLib")


@dataclass(frozen=True)
class Suggestion:
    id: str
    draft: Path
    """The model's own labels, to be corrected in place."""
    expected_dice: float
    """Of the draft, averaged over the structures."""


def suggest(
    model: Model | str | Path,
    cases: CaseSource,
    folder: str | Path | None = None,
    count: int = 3,
    *,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> list[Suggestion]:
    """The `count` unlabelled cases whose labels would help most, the best first.

    `folder`, by default a new one, gets their drafts, and training.csv: all the cases, to build from next.
    """
    if count < 1:
        raise InputError(f"count: {count!r} is not a whole number of 1 or more")
    loaded, rows = model if isinstance(model, Model) else load(model), read_cases(cases)
    table = Path(folder or _unused_folder()).absolute() / TRAINING_TABLE
    pool = [case for case in rows if case.images and not case.segmentation]
    if not pool:
        raise InputError("Every case has a segmentation already. List the unlabelled scans as rows without one.")
    check_writable(table.parent, folder=True)
    inputs = [cases if isinstance(cases, str | Path) else None, *(file for case in rows for file in case.files)]
    refuse_overwriting([table, *(output_for(table.parent, case.id) for case in pool)], inputs)
    if not overwrite:
        refuse_replacing(table)
    drafts, faults = drafted(loaded, some_of(pool, MOST_SCANS, 0), "Trying the scans", progress, with_scans=False)
    for name, fault in faults.items():
        log.warning("Case %s is left out: %s", name, fault)
    if not drafts:
        raise InputError("None of the unlabelled scans could be segmented.")
    if strange := [draft.case.id for draft in drafts if not _is_found(draft)]:
        names = ", ".join(strange[:MOST_NAMED]) + ", ..." * (len(strange) > MOST_NAMED)
        log.warning(
            "The anatomy was not recognised in %d scans; if they do show it, label one: %s", len(strange), names
        )
    chosen = most_helpful(list(filter(_is_found, drafts)) or drafts, count)
    results = segment_cases(
        model, [draft.case for draft in chosen], table.parent, executor=executor, overwrite=overwrite, progress=progress
    )
    written = {row["id"]: output_for(table.parent, row["id"]) for row in results if row["status"] != "failed"}
    with draft_of(table, overwrite) as staged:
        write_cases(staged, [replace(case, segmentation=written.get(case.id, case.segmentation)) for case in rows])
    return [
        Suggestion(draft.case.id, written[draft.case.id], float(draft.expected_dice.mean()))
        for draft in chosen
        if draft.case.id in written
    ]


def _is_found(draft: Draft) -> bool:
    """Nobody should spend an hour on a scan of something else."""
    return draft.is_recognised and bool(draft.expected_dice.max() > LEAST_DICE)


def most_helpful(drafts: Sequence[Draft], count: int) -> list[Draft]:
    """Each in turn is the one most like the scans that are still poorly served. A subject comes once, if it can."""
    distances = pdist([draft.shape.points.ravel() for draft in drafts])
    width = NEARNESS * np.median(distances) if distances.any() else 1
    likeness = np.exp(-((squareform(distances) / width) ** 2))
    need = 1 - np.array([draft.expected_dice.mean() for draft in drafts]).clip(WORST_DICE)
    subjects, chosen = [draft.case.subject or draft.case.id for draft in drafts], list[int]()
    for _ in range(min(count, len(drafts))):
        gains, taken = need * (likeness @ need), [subjects[number] for number in chosen]
        chosen.append(max(range(len(drafts)), key=lambda n: (n not in chosen, subjects[n] not in taken, gains[n])))
        need = need * (1 - likeness[chosen[-1]])
    return [drafts[number] for number in chosen]


def _unused_folder() -> Path:
    names = (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in counting(1))
    return next(path for path in map(Path, names) if not path.exists())
