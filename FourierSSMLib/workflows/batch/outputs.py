"""The files and the table row that one result becomes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.cases import Structure
from ...files.inputs import VOLUME_SUFFIXES, suffix_among
from ...model.result import Result

Row = dict[str, Any]

EXPECTED_DICE = "_expected_dice"
"""Follows a structure's name in its column."""
NOTE_COLUMN = "note"


def stem_of(output: Path) -> str:
    return output.name[: -len(suffix_among(output, VOLUME_SUFFIXES))]


def shape_file(output: Path) -> Path:
    return output.with_name(f"{stem_of(output)}.shape.npz")


def frames_folder(output: Path) -> Path:
    return output.with_name(f"{stem_of(output)}.frames")


def files_of(output: Path, structures: Sequence[Structure]) -> list[Path]:
    """The label map and the files that go with it."""
    surfaces = [output.with_name(f"{stem_of(output)}_{structure.name}.vtp") for structure in structures]
    return [output, shape_file(output), *surfaces]


def at_risk(output: Path, structures: Sequence[Structure]) -> list[Path]:
    """Every file that writing a scan's or a cine's result to `output` could replace."""
    return [*files_of(output, structures), *frames_folder(output).glob("*")]


def save(result: Result, output: Path) -> None:
    result.save(output)
    result.save_surfaces(output.parent, stem_of(output))
    result.save_shape(shape_file(output))


def row_of(result: Result) -> Row:
    review = result.review
    verdict = {"status": review.status, "reason": review.reason, "side": result.side}
    expected = {name + EXPECTED_DICE: dice and round(dice, 3) for name, dice in result.expected_dice.items()}
    return verdict | expected | {NOTE_COLUMN: "; ".join(review.notes)} | result.measurements.row
