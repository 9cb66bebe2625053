"""One case, from its files to its outputs."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from ...core.progress import Progress, silent
from ...files.inputs import suffix_among
from ...files.output import refuse_overwriting, writable_suffix
from ...files.provenance import Provenance, digest, publish, scratch_folder
from ...files.scans import WRITABLE_SUFFIXES, Scan, read_frames
from ...files.writable import check_writable
from ...model.model import Model, load
from .cine import save_cine
from .outputs import Row, at_risk, row_of, save


def segment_file(
    model: Model, case: Case, output: Path, *, overwrite: bool = False, progress: Progress = silent, **options: Any
) -> Row:
    """Segment one scan or cine into the label map `output` and its companions. `options` are `Model.segment`'s."""
    writable_suffix(output, WRITABLE_SUFFIXES)
    check_writable(output)
    refuse_overwriting(at_risk(output, model.structures), [*case.files, options.get("corrections")])
    frames = read_frames(case.images[0], options.get("series"))
    with scratch_folder(output.parent) as staged:
        row = _stage(model, case, frames, staged / output.name, options, progress)
        clicks = [digest(file) for file in (case.landmarks, options.get("corrections")) if isinstance(file, Path)]
        publish(staged, output, overwrite, Provenance(row=row, own_clicks=tuple(clicks)))
    return row


def _stage(
    model: Model, case: Case, frames: Sequence[Scan], output: Path, options: dict[str, Any], progress: Progress = silent
) -> Row:
    """Segment a scan or a cine, and write its files under a name in an empty folder, ready for `publish`."""
    options = {name: value for name, value in options.items() if name != "series"}
    if len(frames) > 1:
        return save_cine(model, case, frames, output, options, progress)
    result = model.segment(frames[0], case.landmarks, side=case.side, other_images=case.images[1:], **options)
    save(result, output)
    return row_of(result)


@dataclass(frozen=True)
class CaseRunner:
    """What the cases of a batch share. It is small, because it travels to a worker with each of them."""

    model: Path
    """The batch's own copy, in a temporary folder that also takes the files being written."""
    recipe: str
    """The program's version and the model's digest."""
    options: dict[str, Any]
    overwrite: bool

    def run(self, case: Case, output: Path) -> tuple[Row, bool]:
        """Bring a case's outputs up to date. Returns its row, and whether an earlier result was kept."""
        if not case.images:
            raise InputError("the table names no image for this case")
        options = self.options | {"series": case.covariates.get("series") or self.options["series"]}
        frames = cache(partial(read_frames, case.images[0], options["series"]))
        scans = [_fingerprint(case.images[0], frames)]
        scans += [_fingerprint(other, partial(read_frames, other)) for other in case.images[1:]]
        clicks = [digest(case.landmarks)] if case.landmarks else []
        key = hashlib.sha256(repr((self.recipe, options, scans, clicks, case.side)).encode()).hexdigest()
        record = Provenance.of(output)
        edits = record.edits(output.parent) if record.key == key else None
        if edits == []:
            return record.row, True
        if edits and not self.overwrite:
            return _doubted(
                record.row, f"your edit of {', '.join(edits)} is kept; the measures are from before it"
            ), True
        if record.own_clicks not in ((), tuple(clicks)) and output.exists() and not self.overwrite:
            return _doubted(record.row, "made separately with your own clicks, so kept and not redone"), True
        with TemporaryDirectory(dir=self.model.parent) as staged:
            row = _stage(_load_once(self.model), case, frames(), Path(staged, output.name), options)
            publish(Path(staged), output, self.overwrite, Provenance(key, row))
        return row, False


_load_once = lru_cache(maxsize=1)(load)


def _fingerprint(scan: Path, frames: Callable[[], Sequence[Scan]]) -> str:
    """A digest of a scan's content. Dates would not do: copying changes them, and replacing a file need not."""
    if scan.is_dir():
        return repr(sorted(digest(file) for file in scan.rglob("*") if file.is_file()))
    if scan.is_file() and suffix_among(scan, WRITABLE_SUFFIXES):
        return digest(scan)
    # A detached header, or one file of a DICOM series: only the reader knows where the voxels are.
    content = hashlib.sha256()
    for frame in frames():
        content.update(frame.affine.tobytes())
        content.update(np.ascontiguousarray(frame.voxels).data)
    return content.hexdigest()


def _doubted(row: Row, reason: str) -> Row:
    return row | {"status": "review", "reason": "; ".join(filter(None, [reason, row["reason"]]))}
