"""What we wrote and from what: this lets a batch resume, and tells our files from a user's edits."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..core.errors import InputError
from .output import atomic
from .schema import NUMBER_OR_TEXT, TEXT, Tree, many, migrated, named, optional, record

RECORDS_FOLDER = ".fourierssm"


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Provenance:
    """The story of one main output and its companions. Names are relative to the main output's folder."""

    key: str = ""
    """A digest of everything that the result depends on."""
    row: dict[str, Any] = field(default_factory=dict)
    own_clicks: tuple[str, ...] = ()
    """The digests of the landmarks and corrections given to one scan by itself: work that a batch must not undo."""
    written: dict[str, str] = field(default_factory=dict)
    """Each file's digest."""
    replaced: dict[str, str] = field(default_factory=dict)
    """The digests of the files that those replaced, and that a run killed at that moment leaves in place."""

    @classmethod
    def of(cls, output: Path) -> "Provenance":
        """Empty if missing or unreadable, which makes every existing file the user's."""
        file = _record_file(output)
        try:
            tree = json.loads(file.read_bytes())
            return _SCHEMA.read(migrated(tree, tree.get("version", 1), _MIGRATIONS, file))
        except InputError:
            raise
        except (OSError, AttributeError, LookupError, TypeError, ValueError):
            return cls()

    def owns(self, name: str, content: str) -> bool:
        return content in (self.written.get(name), self.replaced.get(name))

    def edits(self, folder: Path) -> list[str] | None:
        """The files that the user has changed; None if any is missing or was never brought up to date."""
        present = {name: digest(folder / name) for name in self.written if (folder / name).is_file()}
        changed = [name for name, content in present.items() if content != self.written[name]]
        if len(present) < len(self.written) or any(self.owns(name, present[name]) for name in changed):
            return None
        return changed


def _record_2(tree: Tree) -> Tree:
    return tree | {key: list(tree[key].items()) for key in ("row", "written", "replaced")}


_MIGRATIONS = (_record_2,)
_SCHEMA = record(
    Provenance,
    key=TEXT,
    row=named(optional(NUMBER_OR_TEXT)),
    own_clicks=many(TEXT),
    written=named(TEXT),
    replaced=named(TEXT),
)


def is_untouched(output: Path) -> bool:
    """Whether a segmentation is still as `segment` wrote it, so that its surfaces and shape file describe it."""
    return output.is_file() and Provenance.of(output).written.get(output.name) == digest(output)


def refuse_replacing(output: Path, *companions: str) -> None:
    """Raise if a main output, or one of the named files that go with it, exists and is not as we wrote it."""
    provenance = Provenance.of(output)
    for name in (output.name, *companions):
        if (file := output.parent / name).is_file() and not provenance.owns(name, digest(file)):
            raise _refusal(file, name in provenance.written)


@contextmanager
def scratch_folder(folder: Path, prefix: str = ".writing-") -> Iterator[Path]:
    """A temporary folder inside `folder`, and so on the same disk. If the block fails, a new `folder` goes too."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=prefix, dir=folder, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def publish(staged: Path, output: Path, overwrite: bool, provenance: Provenance | None = None) -> None:
    """Move the files under `staged` to `output`'s folder, or none of them if one would replace a user's work."""
    files = {file.relative_to(staged).as_posix(): file for file in sorted(staged.rglob("*")) if file.is_file()}
    _move_in(files, output, overwrite, provenance or Provenance())


@contextmanager
def draft_of(output: Path, overwrite: bool) -> Iterator[Path]:
    """`publish` for a lone file. It is written in its final folder, so that relative paths within it hold."""
    draft = output.with_name(f".writing-{output.name}")
    try:
        yield draft
        _move_in({output.name: draft}, output, overwrite, Provenance())
    finally:
        draft.unlink(missing_ok=True)


def _move_in(files: dict[str, Path], output: Path, overwrite: bool, provenance: Provenance) -> None:
    folder, earlier = output.parent, Provenance.of(output)
    written = {name: digest(file) for name, file in files.items()}
    present = {name: digest(folder / name) for name in written if (folder / name).exists()}
    for name, content in present.items():
        if not (overwrite or content == written[name] or earlier.owns(name, content)):
            raise _refusal(folder / name, name in earlier.written)
    for name in earlier.written.keys() - written.keys():
        # Such as the surface of a structure that the last model had. A record is no licence outside its folder.
        stale = (folder / name).resolve()
        if stale.is_relative_to(folder.resolve()) and stale.is_file() and earlier.owns(name, digest(stale)):
            stale.unlink()
    # The record goes first: were we killed after moving a file but before recording it, it would seem the user's.
    with atomic(_record_file(output)) as temporary:
        tree = _SCHEMA.write(replace(provenance, written=written, replaced=present))
        temporary.write_text(json.dumps({"version": len(_MIGRATIONS) + 1} | tree))
    for name in sorted(written, key=lambda name: name == output.name):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        files[name].replace(folder / name)


def _record_file(output: Path) -> Path:
    return output.parent / RECORDS_FOLDER / f"{output.name}.json"


def _refusal(path: Path, once_ours: bool) -> InputError:
    cause = "was edited after FourierSSM wrote it" if once_ours else "exists and was not written by FourierSSM"
    return InputError(f"{path}: {cause}, so it is kept; move it, or replace it with --overwrite")


def standing_doubt(output: Path) -> str:
    """Why `segment` asked for review of these labels. Empty if it did not, or they were since edited or accepted."""
    row = Provenance.of(output).row
    return str(row["reason"]) if row.get("status") == "review" and is_untouched(output) else ""
