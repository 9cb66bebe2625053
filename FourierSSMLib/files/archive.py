"""Nested frozen dataclasses as one zip of plain arrays and a JSON manifest.

The type hints of the class asked for decide what is built, never the file, so reading one runs no code.
"""

import json
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..errors import InputError
from .inputs import MAX_ARCHIVE_BYTES, existing_file, reading
from .output import atomic

FORMAT = "FourierSSM"
VERSION = 1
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


def write_archive(path: str | Path, content: Any) -> None:
    """The same content always gives the same bytes."""
    arrays: list[np.ndarray] = []
    manifest = {"format": FORMAT, "version": VERSION, "content": _encode(content, arrays)}
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)


def read_archive(path: str | Path, cls: type[T]) -> T:
    path = existing_file(path, MAX_ARCHIVE_BYTES)
    with reading(path, f"a FourierSSM {cls.__name__.lower()}", *FAULTS), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_ARCHIVE_BYTES or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
            raise InputError(f"{path}: would unpack to {unpacked / 1e6:,.0f} MB, beyond the limit on size")
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] != FORMAT:
            raise ValueError("another program's manifest")
        if manifest["version"] > VERSION:
            raise InputError(f"{path}: was made by a newer FourierSSM (format {manifest['version']}); please update")
        arrays = {name: _read_array(archive, name) for name in set(archive.namelist()) if name.endswith(".npy")}
        return _decode(manifest["content"], cls, arrays)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    if is_dataclass(value):
        parts = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value) if field.init}
        return {"type": type(value).__name__, "fields": parts}
    if isinstance(value, dict):
        return {"items": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(node: Any, hint: Any, arrays: dict[str, np.ndarray]) -> Any:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    hint = next((option for option in options if _fits(node, option)), None)
    if hint is None:
        raise TypeError(f"expected one of {options}")
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind is np.ndarray:
        return arrays[node["array"]]
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return hint(**{name: _decode(part, hints[name], arrays) for name, part in node["fields"].items()})
    if kind is dict:
        return {key: _decode(item, arguments[1], arrays) for key, item in node["items"].items()}
    if kind in (tuple, list):
        item_hints = arguments[:1] * len(node) if kind is list or arguments[-1] is ... else arguments
        return kind(_decode(item, item_hint, arrays) for item, item_hint in zip(node, item_hints, strict=True))
    return node


def _fits(node: Any, hint: Any) -> bool:
    kind = get_origin(hint) or hint
    if kind is Literal:
        return node in get_args(hint)
    if isinstance(node, dict):
        if is_dataclass(kind):
            return node.get("type") == hint.__name__
        return (kind is np.ndarray and "array" in node) or (kind is dict and "items" in node)
    return kind in {list: (list, tuple), int: (int, float)}.get(type(node), (type(node),))
