"""A quick part of the library's tests, under Windows' own Python in Wine."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TESTS = (
    "Testing/windows/checks.py",
    "Testing/core/test_workers.py",
    "Testing/core/test_crew.py",
    "Testing/files/test_locking.py",
)


def test_the_library_works_under_windows_python(tools, tmp_path):
    python = tools / "windows-python"
    if not (python.is_file() and shutil.which("wine")):
        pytest.skip(f"needs Wine and {python}; its first call installs both")
    ours = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}
    ours["PYTHONPATH"] = f"Z:{ROOT}"
    command = [
        python,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path / 'wine'}",
        *TESTS,
    ]
    # Wine's own msvcp140.dll, unlike Microsoft's, cannot open a MetaImage by a name beyond ASCII.
    command += ["-k", "not mha"]
    run = subprocess.run(command, cwd=ROOT, env=ours, input=b"", capture_output=True, timeout=900)
    said = (run.stdout + run.stderr).decode(errors="replace")
    assert run.returncode == 0 and " passed" in said and "skipped" not in said, said
