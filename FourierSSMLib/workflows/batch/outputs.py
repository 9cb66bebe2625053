"""The files that one result becomes."""

from collections.abc import Sequence
from pathlib import Path

from ...core.cases import Structure
from ...files.cases import file_stem
from ...files.inputs import SURFACE_SUFFIXES, VOLUME_SUFFIXES, suffix_among
from ...model.result import Result

PAGE = "review.html"
CURVE_TABLE, CURVE_PICTURE = "volume_curve.csv", "volume_curve.png"


def output_for(folder: Path, case_id: str) -> Path:
    """The label map of a batch's case."""
    return folder / f"{file_stem(case_id)}.seg.nrrd"


def label_map_for(output: Path) -> Path:
    """One scan's label map: the output itself, or beside it if that is a surface."""
    return output.with_suffix(".seg.nrrd") if suffix_among(output, SURFACE_SUFFIXES) else output


def stem_of(output: Path) -> str:
    return output.name[: -len(suffix_among(output, VOLUME_SUFFIXES))]


def shape_file(output: Path) -> Path:
    return output.with_name(f"{stem_of(output)}.shape.npz")


def picture_file(output: Path) -> Path:
    return output.with_name(f"{stem_of(output)}.review.jpg")


def frames_folder(output: Path) -> Path:
    return output.with_name(f"{stem_of(output)}.frames")


def frame_file(output: Path, number: int) -> Path:
    """The label map of a cine's frame, counted from 1."""
    return frames_folder(output) / f"frame{number:02}{output.name.removeprefix(stem_of(output))}"


def export_file(output: Path, structure: Structure, kind: str) -> Path:
    """The surface of a structure's labels. The plain name in .vtp is that of the fitted surface."""
    return output.with_name(f"{stem_of(output)}_{structure.name}{'.labels' * (kind == 'vtp')}.{kind}")


def files_of(output: Path, structures: Sequence[Structure]) -> list[Path]:
    """The label map, its shape and its surfaces."""
    surfaces = [output.with_name(f"{stem_of(output)}_{structure.name}.vtp") for structure in structures]
    return [output, shape_file(output), *surfaces]


def at_risk(output: Path, structures: Sequence[Structure]) -> list[Path]:
    """Every file that writing a scan's or a cine's result to `output` could replace."""
    return [*files_of(output, structures), picture_file(output), *frames_folder(output).glob("*")]


def save(result: Result, output: Path) -> None:
    result.save(output)
    result.save_surfaces(output.parent, stem_of(output))
    result.save_shape(shape_file(output))
