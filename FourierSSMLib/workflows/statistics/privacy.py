"""A report is shared, and the names of files and folders can be a patient's."""

import re
from pathlib import Path, PurePosixPath, PureWindowsPath

from ...core.cases import Case
from ...files.cases import file_stem
from ...files.folders import bare_name

_PATH = re.compile(r"""(?<![\w)\]])(~?/(?=\S)|[A-Za-z]:[\\/]|\\\\).*?(?=: |; |['"]|$)""")
"""Names may hold spaces, so a path runs to the punctuation that our messages put after it."""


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
