"""Writing without losing anything."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ..core.errors import InputError
from .inputs import suffix_among

UNSAFE_IN_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[.\s-]|[.\s]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)
MAX_NAME_BYTES = 100
SCRATCH_PREFIX = ".writing-"
NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
"""A full disk, a limit on size, and a quota. They come from an open file, so their errors name none."""


@contextmanager
def atomic(path: str | Path, *faults: type[Exception], verify: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """A temporary path with the same suffixes, which replaces `path` only if the block finishes.

    Missing folders are made. The system's errors, and a writer's own `faults`, are reported under `path`.
    `verify` is for writers that can fail in silence, as ITK's and VTK's do. It is given the temporary file and says
    whether that is whole; an InputError or one of `faults` from it means no.
    """
    path = Path(path)
    # A fixed name, so that the next run clears away what a killed one left. ITK needs suffixes in lower case.
    temporary = path.parent / re.sub(r"(\.\w+){1,2}$", lambda suffixes: suffixes[0].lower(), SCRATCH_PREFIX + path.name)
    cut_short = InputError(f"{path}: cannot be written; is the disk full?")
    try:
        with writing(path):
            if path.is_dir():
                raise InputError(f"{path}: is a folder, but a file name is needed")
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.unlink(missing_ok=True)
            temporary.touch()
            with standing_for(temporary, path):
                yield temporary
            # Network drives and quotas may tell of a full disk only now.
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if verify and not _passes(verify, temporary):
                raise cut_short
            if os.name == "posix":
                # A file that its owner made private, or opened to a group, stays so.
                with suppress(OSError):
                    shutil.copymode(path, temporary)
            temporary.replace(path)
    except InputError:
        raise
    except faults as error:
        raise cut_short from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _passes(verify: Callable[[Path], bool], file: Path) -> bool:
    try:
        return verify(file)
    except InputError:
        return False


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, "utf-8")


def copy_file(source: str | Path, path: str | Path) -> None:
    with Path(source).open("rb") as original, atomic(path) as temporary, temporary.open("wb") as copy:
        shutil.copyfileobj(original, copy)


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Report the system's errors as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error


@contextmanager
def standing_for(scratch: Path, real: Path) -> Iterator[None]:
    """Errors that name a scratch file or folder name the real one instead: the user knows only that."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(str(scratch), str(real)),)
        raise
    except OSError as error:
        for name in (error.filename, error.filename2):
            if isinstance(name, str | Path) and Path(name).is_relative_to(scratch):
                with writing(real / Path(name).relative_to(scratch)):
                    raise
        raise


@contextmanager
def folder_made(folder: Path) -> Iterator[None]:
    """Make a folder and its parents. Those that were made here and are empty afterwards go again."""
    with writing(folder):
        made = [place for place in (folder, *folder.parents) if not place.exists()]
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for place in made:
                place.rmdir()


@contextmanager
def scratch_folder(folder: Path, prefix: str = SCRATCH_PREFIX, real: Path | None = None) -> Iterator[Path]:
    """A temporary folder inside `folder`, and so on the same disk. If the block fails, a new `folder` goes too.

    Errors name its files as they will be once they are in `real`, by default `folder`.
    """
    # On Windows, `tempfile` retries for hours where it may not write, and its files stay private when moved out.
    scratch, real = folder / f"{prefix}{secrets.token_hex(4)}", real or folder
    with folder_made(folder):
        with writing(real):
            scratch.mkdir()
        try:
            with standing_for(scratch, real):
                yield scratch
        except OSError as error:
            with writing(real) if error.errno in NO_ROOM else nullcontext():
                raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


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
