"""Writing without losing anything."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from .inputs import suffix_among

UNSAFE_IN_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[.\s-]|[.\s]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)
MAX_NAME_BYTES = 100


@contextmanager
def atomic(path: str | Path, *faults: type[Exception]) -> Iterator[Path]:
    """A temporary path with the same suffixes, which replaces `path` only if the block finishes.

    Missing folders are made. The system's errors, and a writer's own `faults`, are reported under `path`.
    """
    path = Path(path)
    # A fixed name, so that the next run clears away what a killed one left. ITK needs suffixes in lower case.
    temporary = path.parent / re.sub(r"(\.\w+){1,2}$", lambda suffixes: suffixes[0].lower(), f".writing-{path.name}")
    try:
        if path.is_dir():
            raise InputError(f"{path}: is a folder, but a file name is needed")
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.unlink(missing_ok=True)
        temporary.touch()
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error
    except faults as error:
        raise InputError(f"{path}: cannot be written; is the disk full?") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def writable_suffix(path: str | Path, suffixes: tuple[str, ...]) -> str:
    if not (suffix := suffix_among(Path(path), suffixes)):
        raise InputError(f"{path}: the name must end in one of {', '.join(suffixes)}")
    return suffix


def safe_name(text: str) -> str:
    """Text that every system takes as a plain file name, and that leads to no other folder."""
    return UNSAFE_IN_NAME.sub("_", text).encode(errors="ignore")[:MAX_NAME_BYTES].decode(errors="ignore") or "_"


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
