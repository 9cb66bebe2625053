"""What we wrote and from what: this lets a batch resume, and tells our files from a user's edits."""

import hashlib
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .imprints import IMPRINTS, Imprints, are_same, read_imprints
from .inputs import VOLUME_SUFFIXES, suffix_among
from .output import SCRATCH_PREFIX, standing_for, write_text, writing
from .schema import NUMBER_OR_TEXT, TEXT, Tree, many, migrated, named, optional, record

RECORDS_FOLDER = ".fourierssm"
FORMAT_1_ROUNDING_ML = 0.00051
"""Its rows give volumes to the microlitre."""

Labels = dict[str, Imprints]
"""By the name of each label map of a result: one, or for a cine also one a frame."""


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
    """The digests of our files that those replaced, and that a run killed at that moment leaves in place."""
    corrections: str = ""
    """The one of `own_clicks` that is of corrections."""
    scans: str = ""
    """A digest of the scans that a batch last saw with this result."""
    labels: Labels = field(default_factory=dict)
    """As they were made, and as `row` describes them."""
    accepted: Labels = field(default_factory=dict)
    """As they were when the user accepted them."""
    remeasured: Labels = field(default_factory=dict)
    """As they were when an edit was last measured and drawn."""
    remeasured_row: dict[str, Any] = field(default_factory=dict)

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

    def save(self, output: Path) -> None:
        write_text(_record_file(output), json.dumps({"version": len(_MIGRATIONS) + 1} | _SCHEMA.write(self)))

    def owns(self, name: str, content: str) -> bool:
        return content in (self.written.get(name), self.replaced.get(name))


def _record_2(tree: Tree) -> Tree:
    # Format 1 did not say whether a lone digest was of landmarks or of corrections. The guess that loses no work:
    added = {"corrections": "".join(tree["own_clicks"][-1:]), "scans": ""}
    empty: Tree = {key: [] for key in ("labels", "accepted", "remeasured", "remeasured_row")}
    return tree | added | empty | {key: list(tree[key].items()) for key in ("row", "written", "replaced")}


_MIGRATIONS = (_record_2,)
_ROW = named(optional(NUMBER_OR_TEXT))
_SCHEMA = record(
    Provenance,
    key=TEXT,
    row=_ROW,
    own_clicks=many(TEXT),
    written=named(TEXT),
    replaced=named(TEXT),
    corrections=TEXT,
    scans=TEXT,
    labels=named(IMPRINTS),
    accepted=named(IMPRINTS),
    remeasured=named(IMPRINTS),
    remeasured_row=_ROW,
)


class Standing:
    """What has become of a result since `segment` wrote it. Its files are read once, and only if needed."""

    def __init__(self, output: Path) -> None:
        self.output, self.record = output, Provenance.of(output)

    @cached_property
    def _present(self) -> dict[str, str]:
        folder = self.output.parent
        return {name: digest(folder / name) for name in self.record.written if (folder / name).is_file()}

    @property
    def exists(self) -> bool:
        """Whether its label map is there, and is not an older one that a killed run failed to replace."""
        name = self.output.name
        is_there = bool(self.record.row) and name in self._present
        return is_there and (self._present[name] == self.record.written[name] or name in self.changed)

    @property
    def is_as_written(self) -> bool:
        return self.exists and self._present == self.record.written

    @cached_property
    def changed(self) -> list[str]:
        """The files that the user has saved over, if only with the same voxels."""
        return [name for name, content in self._present.items() if not self.record.owns(name, content)]

    @cached_property
    def label_maps(self) -> list[str]:
        return [name for name in self._present if suffix_among(Path(name), VOLUME_SUFFIXES)]

    @cached_property
    def labels(self) -> Labels:
        """As they are now, without those of a file that is empty or damaged."""
        labels = {}
        for name in self.label_maps:
            if name in self.record.labels and self._present[name] == self.record.written[name]:
                labels[name] = self.record.labels[name]
            else:
                with suppress(InputError):
                    labels[name] = read_imprints(self.output.parent / name)
        return labels

    @cached_property
    def edited(self) -> list[str]:
        """The label maps that no longer hold the voxels that we made."""
        return [name for name in self.label_maps if name in self.changed and not self._is_as_made(name)]

    @property
    def is_accepted(self) -> bool:
        return bool(self.record.accepted) and not self.unlike(self.record.accepted)

    def unlike(self, then: Labels) -> list[str]:
        """The label maps that are not as they were then."""
        return [name for name in self.label_maps if not self._is_as(name, then)]

    def _is_as(self, name: str, then: Labels) -> bool:
        return name in self.labels and name in then and are_same(then[name], self.labels[name])

    def _is_as_made(self, name: str) -> bool:
        if self.record.labels or name != self.output.name or name not in self.labels:
            return self._is_as(name, self.record.labels)
        return _has_volumes(self.labels[name], self.record.row)


def _has_volumes(segments: Imprints, row: dict[str, Any]) -> bool:
    """Of the labels that it made, format 1 kept only each structure's volume."""
    for name in (column.removesuffix("_area_mm2") for column in row if column.endswith("_area_mm2")):
        volume, candidates = row.get(f"{name}_volume_ml"), [one for one in segments if one.name == name] or segments
        if volume and all(abs(one.volume_ml - volume) > FORMAT_1_ROUNDING_ML for one in candidates):
            return False
    return True


def standing_doubt(output: Path) -> str:
    """Why `segment` asked for review of these labels. Empty if it did not, or they were since edited or accepted."""
    standing = Standing(output)
    if standing.record.row.get("status") != "review" or standing.is_accepted:
        return ""
    return "" if output.name in standing.edited and output.name in standing.labels else standing.record.row["reason"]


def is_untouched(output: Path) -> bool:
    """Whether a segmentation is still as `segment` wrote it, so that its surfaces and shape file describe it."""
    return output.is_file() and Provenance.of(output).written.get(output.name) == digest(output)


def refuse_replacing(output: Path, *companions: str) -> None:
    """Raise if a main output, or one of the named files that go with it, exists and is not as we wrote it."""
    provenance = Provenance.of(output)
    for name in (output.name, *companions):
        if (file := output.parent / name).is_file() and not provenance.owns(name, digest(file)):
            raise refusal(file, name in provenance.written)


def publish(
    staged: Path, output: Path, overwrite: bool, provenance: Provenance | None = None, keeping: Collection[str] = ()
) -> None:
    """Move the files under `staged` to `output`'s folder, or none of them if one would replace a user's work.

    Unedited files that were published with `output` last time but not now are deleted, unless named in `keeping`.
    """
    staying = {name: content for name, content in Provenance.of(output).written.items() if name in keeping}
    _move_in(_files_under(staged), output, overwrite, provenance or Provenance(), staying)


def amend(staged: Path, output: Path, provenance: Provenance) -> None:
    """`publish` for only some of a result's files. The rest stay, and so does any of these that is the user's."""
    files = {
        name: file
        for name, file in _files_under(staged).items()
        if not (output.parent / name).exists() or provenance.owns(name, digest(output.parent / name))
    }
    _move_in(files, output, False, provenance, provenance.written)


@contextmanager
def draft_of(output: Path, overwrite: bool) -> Iterator[Path]:
    """`publish` for a lone file. It is written in its final folder, so that relative paths within it hold."""
    draft = output.with_name(SCRATCH_PREFIX + output.name)
    try:
        with standing_for(draft, output):
            yield draft
        _move_in({output.name: draft}, output, overwrite, Provenance())
    finally:
        draft.unlink(missing_ok=True)


def _files_under(staged: Path) -> dict[str, Path]:
    return {file.relative_to(staged).as_posix(): file for file in sorted(staged.rglob("*")) if file.is_file()}


def _move_in(
    files: dict[str, Path], output: Path, overwrite: bool, provenance: Provenance, staying: dict[str, str] | None = None
) -> None:
    folder, earlier = output.parent, Provenance.of(output)
    written = (staying or {}) | {name: digest(file) for name, file in files.items()}
    present = {name: digest(folder / name) for name in files if (folder / name).exists()}
    for name, content in present.items():
        if not (overwrite or content == written[name] or earlier.owns(name, content)):
            raise refusal(folder / name, name in earlier.written)
    # Whatever needs room on the disk comes before the first file is replaced.
    with writing(output):
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
    # The record goes first: were we killed after moving a file but before recording it, it would seem the user's.
    ours = {name: content for name, content in present.items() if earlier.owns(name, content)}
    with standing_for(_record_file(output), output):
        replace(provenance, written=written, replaced=ours, accepted=earlier.accepted).save(output)
    for name in sorted(files, key=lambda name: name == output.name):
        with writing(folder / name):
            files[name].replace(folder / name)
    for name in earlier.written.keys() - written.keys():
        # Such as the surface of a structure that the last model had. A record is no licence outside its folder.
        stale = (folder / name).resolve()
        if stale.is_relative_to(folder.resolve()) and stale.is_file() and earlier.owns(name, digest(stale)):
            stale.unlink()
            if stale.parent != folder.resolve():
                with suppress(OSError):
                    stale.parent.rmdir()


def _record_file(output: Path) -> Path:
    return output.parent / RECORDS_FOLDER / f"{output.name}.json"


def refusal(path: Path, once_ours: bool) -> InputError:
    cause = "was edited after FourierSSM wrote it" if once_ours else "exists and was not written by FourierSSM"
    return InputError(f"{path}: {cause}, so it is kept; move it, or replace it with --overwrite")
