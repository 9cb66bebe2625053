"""What every benchmark needs: the data, the independent scorer, and somewhere to write."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import write_cases


def _folder(variable: str) -> Path:
    if not os.environ.get(variable):
        sys.exit(f"Set {variable}: see docs/benchmarks.md.")
    return Path(os.environ[variable]).resolve()


def data_folder() -> Path:
    return _folder("FOURIERSSM_DATA")


def tool(name: str) -> Path:
    return _folder("FOURIERSSM_TOOLS") / name


def output_folder(name: str) -> Path:
    """A new, empty folder outside the checkout, because what is made from the data must not be committed."""
    return Path(tempfile.mkdtemp(prefix=f"fourierssm-{name}-"))


def table(cases: Sequence[Case], folder: Path, name: str) -> Path:
    write_cases(path := folder / f"{name}-{len(cases)}.csv", cases)
    return path


def score(table: Path, results: Path, *structures: str) -> dict[str, dict[str, float]]:
    """The scorer's figures by structure; each is given as the scorer takes it, such as "femur=2"."""
    command = [sys.executable, tool("score.py"), table, results, *structures]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1])
