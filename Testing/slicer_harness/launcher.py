"""Stands in for PythonSlicer, which is not Python but a launcher that Slicer puts on the PATH."""

import os
import shlex
import sys
from pathlib import Path


def install(folder):
    """As ctkAppLauncher, it waits for Python as its child, and a signal ends it at once and leaves that running."""
    launcher = Path(folder, "bin", "PythonSlicer")
    launcher.parent.mkdir()
    launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    os.environ["PATH"] += os.pathsep + str(launcher.parent)
