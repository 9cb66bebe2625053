"""One case, from its files to its outputs."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.cases import Case, Structure
from ...core.errors import InputError
from ...core.progress import Progress, silent
from ...core.settings import SURFACE_FORMATS
from ...files.imprints import imprints_of
from ...files.inputs import SURFACE_SUFFIXES, existing_file, suffix_among
from ...files.output import refuse_overwriting, scratch_folder, writable_suffix
from ...files.provenance import Provenance, Standing, digest, publish, refusal
from ...files.scans import WRITABLE_SUFFIXES, Scan, read_frames
from ...files.writable import check_writable
from ...model.model import Model, load
from ..review.sheet import Sheet
from .cine import save_cine
from .edits import Remeasuring, outdated
from .exports import Exports, checked_formats
from .outputs import at_risk, label_map_for, picture_file, save
from .pages import write_cine_page
from .rows import Row, row_of, standing_row

OWN_CLICKS = "made separately with your own clicks, so kept and not redone"
OUT_OF_DATE = "it was made from another scan, landmarks, side, model, option or version, and only --overwrite redoes it"


def segment_file(
    model: Model,
    case: Case,
    output: Path,
    *,
    export: Iterable[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Row:
    """Segment one scan or cine into the label map `output` and its companions. `options` are `Model.segment`'s.

    An `output` that names a surface gets all the structures as one solid, and the label map goes beside it.
    """
    suffix = writable_suffix(output, WRITABLE_SUFFIXES + SURFACE_SUFFIXES)
    check_writable(output)
    solid, output = output if suffix in SURFACE_SUFFIXES else None, label_map_for(output)
    formats = checked_formats(export)
    if solid and len(model.structures) > 1:
        formats |= {suffix[1:]} & set(SURFACE_FORMATS)
    exports = Exports.of(output, model.structures, formats, solid)
    refuse_overwriting([*at_risk(output, model.structures), *exports.files], [*case.files, options.get("corrections")])
    landmarks, corrections = _clicks_digest(case.landmarks), _clicks_digest(options.get("corrections"))
    if not (overwrite or corrections) and output.exists() and Provenance.of(output).corrections not in ("", landmarks):
        raise InputError(
            f"{output}: was made with corrections, so it is kept; give them again, or replace it with --overwrite"
        )
    frames = read_frames(case.images[0], options.get("series"))
    with scratch_folder(output.parent) as staged:
        made = _stage(model, case, frames, staged / output.name, options, progress, is_alone=True)
        exports.stage(made.labels, staged, staged, made.row["side"])
        if solid and not (staged / solid.name).exists():
            raise InputError(f"{solid}: nothing was found in {case.images[0]}, so there is no surface to write")
        clicks = tuple(filter(None, (landmarks, corrections)))
        publish(staged, output, overwrite, replace(made, own_clicks=clicks, corrections=corrections))
    return _finished(output, overwrite)


def _clicks_digest(file: str | Path | None) -> str:
    return digest(existing_file(file)) if file else ""


def _stage(
    model: Model,
    case: Case,
    frames: Sequence[Scan],
    output: Path,
    options: dict[str, Any],
    progress: Progress = silent,
    is_alone: bool = False,
) -> Provenance:
    """Segment a scan or a cine, and write its files under a name in an empty folder, ready for `publish`."""
    options = {name: value for name, value in options.items() if name != "series"}
    if len(frames) > 1:
        row, labels = save_cine(model, case, frames, output, options, progress)
        return Provenance(row=row, labels=labels)
    result = model.segment(frames[0], case.landmarks, side=case.side, other_images=case.images[1:], **options)
    save(result, output)
    Sheet.of(result, with_remarks=is_alone).save(picture_file(output))
    return Provenance(row=row_of(result), labels={output.name: imprints_of(result.indexed, model.structures)})


def _finished(output: Path, overwrite: bool, *doubts: str) -> Row:
    standing = Standing(output)
    write_cine_page(standing, overwrite)
    return standing_row(standing, *doubts)


@dataclass(frozen=True)
class CaseRunner:
    """What the cases of a batch share. It is small, because it travels to a worker with each of them."""

    model: Path
    """The batch's own copy, in a temporary folder that also takes the files being written."""
    recipe: str
    """The program's version and the model's digest."""
    options: dict[str, Any]
    overwrite: bool
    export: frozenset[str]
    """Not among the options, because another format needs no new segmentation."""
    structures: Sequence[Structure]

    def run(self, case: Case, output: Path) -> tuple[Row, bool]:
        """Bring a case's outputs up to date. Returns its row, and whether an earlier result was kept."""
        if not case.images:
            raise InputError("the table names no image for this case")
        options = self.options | {"series": case.covariates.get("series") or self.options["series"]}
        frames = cache(partial(read_frames, case.images[0], options["series"]))
        contents = [_fingerprint(case.images[0], frames)]
        contents += [_fingerprint(other, partial(read_frames, other)) for other in case.images[1:]]
        clicks = (_clicks_digest(case.landmarks),) if case.landmarks else ()
        scans = _hashed(contents, options["series"])
        key = _hashed(self.recipe, options, scans, clicks, case.side)
        standing = Standing(output)
        doubts = self._doubts_if_kept(standing, key, clicks)
        exports = Exports.of(output, self.structures, self.export)
        if doubts is not None and (foreign := exports.foreign(standing.record)):
            if not self.overwrite:
                raise refusal(foreign[0], once_ours=False)
            doubts = None
        with scratch_folder(self.model.parent, real=output.parent) as staged:
            if doubts is None:
                made = _stage(_load_once(self.model), case, frames(), staged / output.name, options)
                exports.stage(made.labels, staged, staged, made.row["side"])
                publish(staged, output, self.overwrite, replace(made, key=key, scans=scans))
            else:
                exports.update(standing, staged)
                if outdated(standing):
                    Remeasuring(_load_once(self.model), Standing(output), frames, staged).run()
        if (record := Provenance.of(output)).scans not in ("", scans):
            # The labels were checked against another scan.
            replace(record, scans=scans, accepted={}).save(output)
        return _finished(output, self.overwrite, *doubts or ()), doubts is not None

    def _doubts_if_kept(self, standing: Standing, key: str, clicks: tuple[str, ...]) -> list[str] | None:
        """None if the case is to be segmented: nothing is there, or nothing that is up to date or the user's work."""
        record = standing.record
        if record.key == key and standing.is_as_written and not record.remeasured:
            return []
        if self.overwrite or not standing.exists:
            return None
        if record.own_clicks not in ((), clicks):
            return [OWN_CLICKS]
        if standing.changed:
            return [] if record.key == key else [OUT_OF_DATE]
        return None


_load_once = lru_cache(maxsize=1)(load)


def _hashed(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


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
