"""The models that ship with the library. Importing this module is quick: Slicer's panel reads the names here."""

from pathlib import Path

from ..core.errors import InputError

PREFIX = "starter:"
STARTERS = (f"{PREFIX}knee",)
FOLDER = Path(__file__).with_name("starter_models")


def model_path(name_or_path: str | Path) -> Path:
    """The file of one of `STARTERS`; any other path as it is."""
    name = str(name_or_path)
    if name in STARTERS:
        return FOLDER / f"{name.removeprefix(PREFIX)}.fssm"
    if name.startswith(PREFIX) and not Path(name).exists():
        raise InputError(f"{name}: there is no such starter model; choose from {', '.join(STARTERS)}")
    return Path(name_or_path)
