"""Finding out before a long job that its result could not be saved."""

import tempfile
from pathlib import Path

from ..core.errors import InputError


def check_writable(path: str | Path, folder: bool = False) -> None:
    """Raise unless a file, or a folder of files, can be made at `path`. Leaves nothing behind."""
    path = Path(path)
    try:
        if path.exists() and path.is_dir() != folder:
            raise InputError(f"{path}: is a {'file, but a folder' if folder else 'folder, but a file name'} is needed")
        start = path.absolute() if folder else path.absolute().parent
        tempfile.TemporaryFile(dir=next(place for place in (start, *start.parents) if place.exists())).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error
