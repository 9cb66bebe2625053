"""Surfaces of a result's labels, to print or to take into other programs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.cases import Structure
from ...core.errors import InputError
from ...core.settings import SURFACE_FORMATS
from ...files.inputs import SURFACE_SUFFIXES, suffix_among
from ...files.provenance import Labels, Provenance, Standing, amend
from ...files.segmentations import read_reference
from ...files.surfaces import write_surface
from ...geometry.isosurface import label_surfaces, mask_surface
from .edits import outdated
from .outputs import export_file, frames_folder, stem_of


def checked_formats(formats: str | Iterable[str]) -> frozenset[str]:
    formats = frozenset([formats] if isinstance(formats, str) else formats)
    if unknown := sorted(formats - set(SURFACE_FORMATS)):
        raise InputError(f"export: {unknown[0]!r} is not one of {', '.join(SURFACE_FORMATS)}")
    return formats


@dataclass(frozen=True)
class Exports:
    output: Path
    """The result's label map."""
    structures: Sequence[Structure]
    formats: frozenset[str]
    """Each gives a file for every structure of every label map."""
    solids: frozenset[str]
    """The names of the files that hold all of `output`'s structures as one solid."""

    @classmethod
    def of(
        cls, output: Path, structures: Sequence[Structure], formats: Collection[str], solid: Path | None = None
    ) -> "Exports":
        """Those asked for, and those that an earlier run left: they must neither vanish nor outlive their labels."""
        earlier = [output.parent / name for name in Provenance.of(output).written if (output.parent / name).is_file()]
        kept = [
            kind for kind in SURFACE_FORMATS if any(export_file(output, one, kind) in earlier for one in structures)
        ]
        solids = [file for file in earlier if suffix_among(file, SURFACE_SUFFIXES) and file.stem == stem_of(output)]
        names = [file.name for file in (*solids, solid) if file]
        return cls(output, structures, frozenset([*formats, *kept]), frozenset(names))

    @property
    def files(self) -> list[Path]:
        """All that could be written, if the result has no more frames than it has now."""
        frames = frames_folder(self.output).glob(f"*{self.output.name.removeprefix(stem_of(self.output))}")
        return [file for label_map in (self.output, *frames) for file in self._files_of(label_map)]

    def stage(self, labels: Labels, source: Path, staged: Path, side: str | None) -> None:
        """Write under `staged` the surfaces of these label maps, which are in `source`. An empty structure has none."""
        for name, imprints in labels.items():
            solids = self.solids if name == self.output.name else ()
            if not ((self.formats or solids) and any(one.volume_ml for one in imprints)):
                continue
            voxels = read_reference(source / name, self.structures, side=side).labels
            for index, mesh in label_surfaces(voxels).items() if self.formats else ():
                for kind in self.formats:
                    write_surface(export_file(staged / name, self.structures[index], kind), mesh.to_polydata())
            for solid in solids:
                write_surface(staged / solid, mask_surface(voxels).to_polydata())

    def foreign(self, record: Provenance) -> list[Path]:
        """Those that are there, but that we did not write."""
        return [file for file in self.files if file.exists() and self._name(file) not in record.written]

    def update(self, standing: Standing, staged: Path) -> None:
        """For a result that is kept: make those that are missing, and again those of labels that were edited."""
        folder, record, changed = self.output.parent, standing.record, outdated(standing)
        files = {name: self._files_of(folder / name) for name in standing.label_maps}
        due = [name for name, its in files.items() if its and (name in changed or not all(map(Path.exists, its)))]
        if not due:
            return
        labels = {name: imprints for name, imprints in standing.labels.items() if name in due}
        self.stage(labels, folder, staged, record.row["side"])
        erased = {self._name(file) for name in labels for file in files[name]}.difference(standing.changed)
        erased = {name for name in erased if not (staged / name).exists()}
        written = {name: content for name, content in record.written.items() if name not in erased}
        amend(staged, self.output, replace(record, written=written))

    def _files_of(self, label_map: Path) -> list[Path]:
        solids = [label_map.with_name(name) for name in self.solids if label_map == self.output]
        return solids + [export_file(label_map, one, kind) for one in self.structures for kind in self.formats]

    def _name(self, file: Path) -> str:
        return file.relative_to(self.output.parent).as_posix()
