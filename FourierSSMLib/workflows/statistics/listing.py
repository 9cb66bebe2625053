"""Which cases an analysis is given, and which segmentations it must not pass over in silence."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...core.cases import Case
from ...core.errors import InputError
from ...files.cases import TABLE_NAME, CaseSource, read_cases
from ...files.folders import bare_name
from ...files.inputs import READABLE_SURFACE_SUFFIXES, SEGMENTS_SUFFIXES, VOLUME_SUFFIXES, suffix_among
from ...files.label_maps import read_label_map
from ...files.provenance import is_untouched
from ..batch.outputs import output_for

MOST_LABELS = 128
"""A volume with more different values, lying loose in a folder, is a scan."""


def list_cases(source: CaseSource) -> tuple[list[Case], list[str]]:
    """The cases, and the names of segmentations beside a batch's table that it does not lead to."""
    cases = read_cases(source)
    path = Path(source) if isinstance(source, str | Path) else None
    folder = path and (path if path.is_dir() else path.parent if path.name == TABLE_NAME else None)
    unlisted = []
    if folder and (folder / TABLE_NAME).is_file():
        cases = [_with_hand_work(case, folder) for case in cases]
    elif folder and not any(case.segmentation for case in cases):
        cases = _loose_labels(folder) or cases
    if folder:
        listed = {Path(case.segmentation).resolve() for case in cases if case.segmentation}
        unlisted = [file.name for file in _files(folder, SEGMENTS_SUFFIXES) if file.resolve() not in listed]
    if not any(case.segmentation for case in cases):
        raise InputError(
            f"{path or 'the cases'}: no case has a segmentation; run `fourierssm segment` and analyze its folder"
        )
    return cases, unlisted


def _with_hand_work(case: Case, folder: Path) -> Case:
    """A batch that refused to replace an edit has called its case failed, and left it out of the table."""
    file = output_for(folder.absolute(), case.id)
    edited = case.segmentation is None and file.is_file() and not is_untouched(file)
    return replace(case, segmentation=file) if edited else case


def _loose_labels(folder: Path) -> list[Case]:
    """Label maps have the same suffixes as scans, so only their content tells."""
    for file in _files(folder, VOLUME_SUFFIXES):
        with suppress(InputError):
            if len(read_label_map(file).segments) > MOST_LABELS:
                break
            files = _files(folder.absolute(), VOLUME_SUFFIXES + READABLE_SURFACE_SUFFIXES)
            return read_cases([Case(bare_name(each), segmentation=each) for each in files])
    return []


def _files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    return sorted(each for each in folder.iterdir() if suffix_among(each, tuple(suffixes)) and each.name[0] != ".")
