"""One run at a time in a folder.

The lock is the system's own, on an open file. It ends with its process, so a killed run leaves none to go stale.
"""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from .output import folder_made, writing

LOCK_FILE = ".fourierssm.lock"
HELD = (errno.EAGAIN, errno.EACCES)
"""What POSIX and Windows answer when another has the lock."""


@contextmanager
def locked(folder: str | Path) -> Iterator[None]:
    """Have `folder` to ourselves, or raise at once if another process or thread has it. Leaves nothing behind."""
    folder = Path(folder)
    file = folder / LOCK_FILE
    with folder_made(folder):
        with writing(folder):
            descriptor = _acquire(file)
        try:
            yield
        finally:
            _release(file, descriptor)


def _acquire(file: Path) -> int:
    while True:
        try:
            descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:
            # What a colleague's killed run has left may not be ours to write to, but can be locked all the same.
            descriptor = os.open(file, os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            _lock(descriptor)
        except OSError as error:
            if error.errno in HELD:
                os.close(descriptor)
                raise InputError(
                    f"{file.parent}: is in use by another FourierSSM run; wait for it to end, or choose another folder"
                ) from None
            logging.getLogger(__name__).warning("%s: its drive has no locks; start no second run in it", file.parent)
            return descriptor
        if _is_in_place(file, descriptor):
            return descriptor
        os.close(descriptor)


if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _is_in_place(file: Path, descriptor: int) -> bool:
        """Windows lets nobody delete an open file."""
        return True

    def _release(file: Path, descriptor: int) -> None:
        with suppress(OSError):
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)
        with suppress(OSError):
            file.unlink()

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _is_in_place(file: Path, descriptor: int) -> bool:
        """The last holder may have deleted the file between our opening and our locking it."""
        try:
            return os.path.samestat(os.fstat(descriptor), file.stat())
        except FileNotFoundError:
            return False

    def _release(file: Path, descriptor: int) -> None:
        # While it is still locked, or we could delete the next holder's.
        with suppress(OSError):
            file.unlink()
        os.close(descriptor)
