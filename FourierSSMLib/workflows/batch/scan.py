"""One case, from its files to its outputs."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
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
from ...model.moving import End
from ...model.result import Result
from ..review.sheet import Sheet
from .cine import save_cine
from .edits import Remeasuring, outdated
from .exports import Exports, checked_formats
from .outputs import at_risk, label_map_for, picture_file, save
from .pages import write_cine_page
from .rows import Outcome, Row, outcome_of, row_of, standing_row

OWN_CLICKS = "made separately with your own clicks, so kept and not redone"
OUT_OF_DATE = "it was made from another scan, landmarks, side, model, option or version, and only --overwrite redoes it"


def segment_file(
    model: Model,
    case: Case,
    output: Path,
    *,
    export: Iterable[str] = (),
    corrections: str | Path | Mapping[int, Path] | None = None,
    ends: Sequence[End] = (),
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
    by_frame = corrections if isinstance(corrections, Mapping) else {1: Path(corrections)} if corrections else {}
    refuse_overwriting([*at_risk(output, model.structures), *exports.files], [*case.files, *by_frame.values()])
    landmarks, changes = _clicks_digest(case.landmarks), _changes_digest(by_frame, ends)
    if not (overwrite or changes) and output.exists() and Provenance.of(output).corrections not in ("", landmarks):
        raise InputError(
            f"{output}: was made with corrections, so it is kept; give them again, or replace it with --overwrite"
        )
    frames = read_frames(case.images[0], options.get("series"))
    with scratch_folder(output.parent) as staged:
        results = _segmented(model, case, frames, options | {"corrections": by_frame, "ends": ends}, progress)
        made = _stage(results, staged / output.name, progress, is_alone=True)
        exports.stage(made.labels, staged, staged, made.row["side"])
        if solid and not (staged / solid.name).exists():
            raise InputError(f"{solid}: nothing was found in {case.images[0]}, so there is no surface to write")
        clicks = tuple(filter(None, (landmarks, changes)))
        publish(staged, output, overwrite, replace(made, own_clicks=clicks, corrections=changes))
    return _finished(output, overwrite)


def _clicks_digest(file: str | Path | None) -> str:
    return digest(existing_file(file)) if file else ""


def _changes_digest(corrections: Mapping[int, Path], ends: Sequence[End]) -> str:
    digests = {frame: _clicks_digest(file) for frame, file in corrections.items()}
    return digests.get(1, "") if set(digests) <= {1} and not ends else _hashed(sorted(digests.items()), list(ends))


def _segmented(
    model: Model, case: Case, frames: Sequence[Scan], options: dict[str, Any], progress: Progress = silent
) -> list[Result]:
    views = case.images[1:] if model.reads_other_scans(options.get("search")) else ()
    return model.segment_cine(
        list(frames), case.landmarks, side=case.side, other_images=views, progress=progress, **options
    )


def _stage(results: Sequence[Result], output: Path, progress: Progress = silent, is_alone: bool = False) -> Provenance:
    """Write the files of a scan or a cine under a name in an empty folder, ready for `publish`."""
    if len(results) > 1:
        row, labels = save_cine(results, output, progress)
        return Provenance(row=row, labels=labels)
    [result] = results
    save(result, output)
    Sheet.of(result, with_remarks=is_alone).save(picture_file(output))
    return Provenance(row=row_of(result), labels={output.name: imprints_of(result.indexed, result.model.structures)})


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

    def run(self, jobs: Sequence[tuple[Case, Path]]) -> list[Outcome]:
        """Bring the outputs of one case up to date, or those of a subject's two phases, which are fitted together."""
        inputs = [_Inputs(case, self.options) for case, _ in jobs]
        together = cache(partial(self._together, inputs))

        def results(number: int) -> Sequence[Result]:
            own = inputs[number]
            return together()[number : number + 1] or _segmented(
                _load_once(self.model), own.case, own.frames, self.options
            )

        outcomes = []
        for number, (_, output) in enumerate(jobs):
            partners = [*inputs[:number], *inputs[number + 1 :]]
            outcomes.append(outcome_of(partial(self._run, inputs[number], partners, output, partial(results, number))))
        return outcomes

    def _together(self, inputs: Sequence["_Inputs"]) -> list[Result]:
        """Empty unless these are single scans on one grid. What is wrong with one is said when it is run alone."""
        with suppress(InputError, OSError):
            if len(inputs) > 1 and all(len(own.frames) == 1 for own in inputs):
                scans, clicks = [own.frames[0] for own in inputs], [own.case.landmarks for own in inputs]
                return _load_once(self.model).segment_cine(scans, clicks, side=inputs[0].case.side, **self.options)
        return []

    def _run(
        self, own: "_Inputs", partners: Sequence["_Inputs"], output: Path, results: Callable[[], Sequence[Result]]
    ) -> Outcome:
        case, scans, clicks = own.case, own.scans, own.clicks
        key = _hashed(self.recipe, own.options, scans, clicks, case.side, *(partner.digest for partner in partners))
        standing = Standing(output)
        doubts = self._doubts_if_kept(standing, key, clicks)
        exports = Exports.of(output, self.structures, self.export)
        if doubts is not None and (foreign := exports.foreign(standing.record)):
            if not self.overwrite:
                raise refusal(foreign[0], once_ours=False)
            doubts = None
        with scratch_folder(self.model.parent, real=output.parent) as staged:
            if doubts is None:
                made = _stage(results(), staged / output.name)
                exports.stage(made.labels, staged, staged, made.row["side"])
                publish(staged, output, self.overwrite, replace(made, key=key, scans=scans))
            else:
                exports.update(standing, staged)
                if outdated(standing):
                    Remeasuring(_load_once(self.model), Standing(output), lambda: own.frames, staged).run()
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


@dataclass(frozen=True)
class _Inputs:
    """A case's files, read when first needed."""

    case: Case
    batch_options: dict[str, Any]

    @property
    def options(self) -> dict[str, Any]:
        return self.batch_options | {"series": self.case.covariates.get("series") or self.batch_options["series"]}

    @cached_property
    def frames(self) -> list[Scan]:
        return read_frames(self._image, self.options["series"])

    @cached_property
    def scans(self) -> str:
        contents = [_fingerprint(self._image, lambda: self.frames)]
        contents += [_fingerprint(other, partial(read_frames, other)) for other in self.case.images[1:]]
        return _hashed(contents, self.options["series"])

    @cached_property
    def clicks(self) -> tuple[str, ...]:
        return (_clicks_digest(self.case.landmarks),) if self.case.landmarks else ()

    @property
    def digest(self) -> str:
        """Empty if the files cannot be read."""
        with suppress(InputError, OSError):
            return _hashed(self.scans, self.clicks)
        return ""

    @property
    def _image(self) -> Path:
        if not self.case.images:
            raise InputError("the table names no image for this case")
        return self.case.images[0]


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
