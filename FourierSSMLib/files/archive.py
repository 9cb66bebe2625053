"""Nested frozen dataclasses as one zip of plain arrays and a JSON manifest.

The type hints of the class asked for decide what is built, never the file, so reading one runs no code.
"""

import json
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..errors import InputError
from .inputs import MAX_ARCHIVE_BYTES, existing_file, reading
from .output import atomic

FORMAT = "FourierSSM"
VERSION = 1
MANIFEST = "manifest.json"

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
    faults = zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError, MemoryError
    with reading(path, f"a FourierSSM {cls.__name__.lower()}", *faults), zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["version"] > VERSION:
            raise InputError(f"{path}: was made by a newer FourierSSM")
        return _decode(manifest["content"], cls, archive)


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


def _decode(node: Any, hint: Any, archive: zipfile.ZipFile) -> Any:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    hint = next((option for option in options if _fits(node, option)), None)
    if hint is None:
        raise TypeError(f"expected one of {options}")
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind is np.ndarray:
        with archive.open(node["array"]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return hint(**{name: _decode(part, hints[name], archive) for name, part in node["fields"].items()})
    if kind is dict:
        return {key: _decode(item, arguments[1], archive) for key, item in node["items"].items()}
    if kind in (tuple, list):
        item_hints = arguments[:1] * len(node) if kind is list or arguments[-1] is ... else arguments
        return kind(_decode(item, item_hint, archive) for item, item_hint in zip(node, item_hints, strict=True))
    return node


def _fits(node: Any, hint: Any) -> bool:
    kind = get_origin(hint) or hint
    if kind is Literal:
        return node in get_args(hint)
    if isinstance(node, dict):
        if is_dataclass(kind):
            return node.get("type") == hint.__name__
        return (kind is np.ndarray and "array" in node) or (kind is dict and "items" in node)
    return kind in {list: (list, tuple), int: (int, float), NoneType: (NoneType,)}.get(type(node), (type(node),))
