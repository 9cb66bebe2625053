"""Reports and review pages are shared, and the names of files and folders can be a patient's."""

import re
from pathlib import Path, PurePosixPath, PureWindowsPath

from ..core.cases import Case
from ..files.cases import file_stem
from ..files.folders import bare_name

_ROOT = r"(~?/(?=[^\s/])|//(?=\w)|[A-Za-z]:[\\/]|\\\\)"
_PATH = re.compile(rf"""(?<=['"]){_ROOT}.*(?=['"])|(?<![\w)\]]){_ROOT}.*?(?=: |$)""", re.MULTILINE)
"""Names may hold spaces, commas and apostrophes, so a path runs to the last quote, or to the colon that follows it."""
_CAUSE = re.compile(r"(a file: |\w+Error: )?((?!\S*(\w\.\w|[/\\]))[^\s:;(]+ ?)*")


def cause_of(error: str) -> str:
    """An error's first plain words. It may go on to name files, or to list what DICOM headers say."""
    cause = _CAUSE.match(_PATH.sub("a file", error))
    return cause[0].rstrip(" ,.") if cause else ""


def without_paths(text: str, case: Case) -> str:
    """The case's files are called by their role, or by their name if that says no more than the id does."""
    for file in sorted(map(Path, case.files), key=lambda file: -len(str(file))):
        role = "its segmentation" if str(file) == str(case.segmentation) else "one of its files"
        text = text.replace(str(file), file.name if bare_name(file) in (case.id, file_stem(case.id)) else role)
    return _PATH.sub("a file", text)


def shareable_covariates(case: Case) -> dict[str, str]:
    """Not the DICOM series, nor any cell that is a full path."""
    return {
        column: "" if PurePosixPath(text).is_absolute() or PureWindowsPath(text).is_absolute() else text
        for column, text in case.covariates.items()
        if column != "series"
    }
