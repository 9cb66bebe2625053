"""A versioned file of ours: one zip of plain arrays and a JSON manifest."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from ..core.errors import InputError
from .inputs import MAX_ARCHIVE_BYTES, existing_file, reading
from .output import atomic
from .schema import Kind, Migration, Tree, migrated

FORMAT = "FourierSSM"
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 20 * 10**6
END_RECORD, END_RECORD_BYTES = b"PK\x05\x06", 22
"""What a zip ends with, if it has no comment and nothing was appended."""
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
        arrays: dict[str, bytes] = {}

        def set_aside(array: np.ndarray) -> dict[str, str]:
            np.lib.format.write_array(packed := io.BytesIO(), np.asarray(array, order="C"), allow_pickle=False)
            arrays[name := f"{len(arrays)}.npy"] = packed.getvalue()
            return {"array": name}

        tree = json.loads(json.dumps(self.schema.write(content), default=set_aside))
        manifest = {
            "format": FORMAT,
            "version": self.version,
            "digest": _digest(tree, arrays.values()),
            "content": tree,
        }
        with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            archive.writestr(_member(MANIFEST), json.dumps(manifest, indent=1))
            for name, packed in arrays.items():
                archive.writestr(_member(name), packed)

    def refuse_replacing(self, path: str | Path) -> None:
        """Raise if there is anything at `path` to lose, other than an archive just as some version of ours wrote it."""
        path = Path(path)
        with reading(path, "a file"):
            if path.is_file() and path.stat().st_size and not _is_as_written(path):
                raise InputError(
                    f"{path}: exists and is not a {self.noun} as FourierSSM wrote it, so it is kept; "
                    "move it, or replace it with --overwrite"
                )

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


def _digest(tree: Tree, arrays: Iterable[bytes]) -> str:
    """Tells our own output from an edited one wherever it is moved, as a record beside it could not."""
    digest = hashlib.sha256(json.dumps(tree).encode())
    for packed in arrays:
        digest.update(packed)
    return digest.hexdigest()


def _is_as_written(path: Path) -> bool:
    """Version 1 has no digest, but zip programs date or compress what they touch, which we never do."""
    with suppress(*FAULTS), path.open("rb") as file, zipfile.ZipFile(file) as archive:
        first, *arrays = members = archive.infolist()
        if (
            archive.namelist() != [MANIFEST, *(f"{number}.npy" for number in range(len(arrays)))]
            or any(one.date_time != zipfile.ZipInfo().date_time or one.compress_type for one in members)
            or first.header_offset
            or first.file_size > MAX_MANIFEST_BYTES
        ):
            return False
        manifest = json.loads(archive.read(first))
        digest = _digest(manifest["content"], map(archive.read, arrays))
        file.seek(-END_RECORD_BYTES, io.SEEK_END)
        is_whole = file.read().startswith(END_RECORD) and manifest.get("digest", digest) == digest
        return is_whole and manifest["format"] == FORMAT
    return False


def _member(name: str) -> zipfile.ZipInfo:
    """With no date, and as Unix marks it, so that the bytes depend on neither the day nor the system."""
    member = zipfile.ZipInfo(name)
    member.create_system = 3
    return member


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
