"""Writing without losing anything."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A temporary path of the same name, which replaces `path` only if the block finishes. Makes missing folders."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder, but a file name is needed")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error


def refuse_overwriting(outputs: Iterable[str | Path], inputs: Iterable[str | Path | None]) -> None:
    """Raise if an output is one of the inputs, under whatever name, link or letter case."""
    read = {_identity(path) for path in inputs if path is not None and Path(path).exists()}
    for path in outputs:
        if Path(path).exists() and _identity(path) in read:
            raise InputError(f"{path}: is an input and would be overwritten; choose another output")


def _identity(path: str | Path) -> tuple[int, int] | str:
    status = Path(path).stat()
    # Some network drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(Path(path).resolve())
