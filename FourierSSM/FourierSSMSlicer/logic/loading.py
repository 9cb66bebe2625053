"""Reading files again only when they have changed."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from FourierSSMLib.files.inputs import existing_file
from FourierSSMLib.model.model import Model, load
from FourierSSMLib.model.starters import STARTERS, model_path

T = TypeVar("T")
ModelSource = str | Path | Model


def whileUnchanged(read: Callable[[Path], T]) -> Callable[[str | Path], T]:
    """`read`, remembering what it gave for the last two files."""
    remembered = lru_cache(2)(lambda path, _modified, _size: read(path))

    def cached(path: str | Path) -> T:
        status = existing_file(path).stat()
        return remembered(Path(path).absolute(), status.st_mtime_ns, status.st_size)

    return cached


_load = whileUnchanged(load)


def loadModel(model: ModelSource) -> Model:
    return model if isinstance(model, Model) else _load(model_path(model))


def modelName(model: ModelSource) -> str:
    """How a saved scene finds the model again, on this or another computer. Empty if it has no file."""
    if isinstance(model, Model):
        return ""
    return str(model) if str(model) in STARTERS else str(Path(model).absolute())
