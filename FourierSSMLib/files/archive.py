"""A versioned file of ours: one zip of plain arrays and a JSON manifest."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from ..core.errors import InputError
from .inputs import MAX_ARCHIVE_BYTES, existing_file, reading
from .output import atomic
from .schema import Kind, Migration, migrated

FORMAT = "FourierSSM"
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 20 * 10**6
FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    MemoryError,
    RuntimeError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)
"""What zipfile, json, numpy and a dataclass raise on content that is not ours."""


T = TypeVar("T")


@dataclass(frozen=True)
class Archive(Generic[T]):
    """One kind of such file."""

    noun: str
    """What messages call it."""
    schema: Kind
    migrations: Sequence[Migration]

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def write(self, path: str | Path, content: T) -> None:
        """The same content always gives the same bytes."""
        arrays: list[np.ndarray] = []

        def set_aside(array: np.ndarray) -> dict[str, str]:
            arrays.append(array)
            return {"array": f"{len(arrays) - 1}.npy"}

        manifest = {"format": FORMAT, "version": self.version, "content": self.schema.write(content)}
        with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1, default=set_aside))
            for number, array in enumerate(arrays):
                with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                    np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)

    def read(self, path: str | Path) -> T:
        """Of any version up to this one."""
        path = existing_file(path, MAX_ARCHIVE_BYTES)
        with reading(path, f"a FourierSSM {self.noun}", *FAULTS), zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > MAX_ARCHIVE_BYTES or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
                raise InputError(f"{path}: would unpack to {unpacked / 1e6:,.0f} MB, beyond the limit on size")
            arrays = {name: _read_array(archive, name) for name in set(archive.namelist()) if name.endswith(".npy")}

            def with_array(node: dict[str, Any]) -> Any:
                return arrays[node["array"]] if isinstance(node.get("array"), str) else node

            manifest = json.loads(archive.read(MANIFEST), object_hook=with_array)
            if manifest["format"] != FORMAT:
                raise ValueError("another program's manifest")
            return self.schema.read(migrated(manifest.get("content"), manifest["version"], self.migrations, path))


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
