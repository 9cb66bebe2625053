"""Finding out before a long job that its result could not be saved."""

from pathlib import Path

from ..core.errors import InputError
from .output import scratch_folder, writing


def check_writable(path: str | Path, folder: bool = False) -> None:
    """Raise unless a file, or a folder of files, can be made at `path`. Leaves nothing behind."""
    path = Path(path)
    with writing(path):
        if path.exists() and path.is_dir() != folder:
            raise InputError(f"{path}: is a {'file, but a folder' if folder else 'folder, but a file name'} is needed")
        start = path.absolute() if folder else path.absolute().parent
        nearest = next((place for place in (start, *start.parents) if place.exists()), None)
        if nearest is None or not nearest.is_dir():
            cause = f"{nearest} is a file, not a folder" if nearest else "no such drive"
            raise InputError(f"{path}: cannot be written ({cause})")
        with scratch_folder(nearest, real=path) as trial, writing(path):
            # One byte, because a full disk still takes an empty file.
            (trial / "trial").write_bytes(b"\0")
