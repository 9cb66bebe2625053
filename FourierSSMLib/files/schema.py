"""Declaring what a file holds, apart from the classes that hold it in memory.

A `Kind` turns a value into a tree of dictionaries, lists, numbers, text and arrays, and checks it on the way back.
Only the declaration decides what is built, never the file, so reading one runs no code.
"""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError

Tree = Any
Migration = Callable[[Tree], Tree]
"""From one version's tree to the next one's."""


class Kind(NamedTuple):
    write: Callable[[Any], Tree]
    read: Callable[[Tree], Any]
    """Raises TypeError, ValueError or LookupError on a tree that does not fit."""
    if_absent: tuple[Tree, ...] = ()
    """The tree that stands for it in a record without its key, if there is one."""


def _checked(*types: type) -> Callable[[Tree], Any]:
    def read(tree: Tree) -> Any:
        if not isinstance(tree, types):
            raise TypeError(f"expected one of {types}")
        return tree

    return read


def _plain(*types: type) -> Kind:
    return Kind(lambda value: value.item() if isinstance(value, np.generic) else value, _checked(*types))


TEXT, FLAG, WHOLE, NUMBER, ARRAY = _plain(str), _plain(bool), _plain(Integral), _plain(Real), _plain(np.ndarray)
COMPACT_ARRAY = Kind(
    ARRAY.write, lambda tree: tree.astype(np.float32) if ARRAY.read(tree).dtype == np.float16 else tree
)
"""One that a file may keep at half precision, which is too coarse and slow to compute with."""
NUMBER_OR_TEXT = _plain(Real, str)


def optional(kind: Kind) -> Kind:
    return Kind(
        lambda value: None if value is None else kind.write(value),
        lambda tree: None if tree is None else kind.read(tree),
    )


def or_else(kind: Kind, tree: Tree) -> Kind:
    return kind._replace(if_absent=(tree,))


def many(kind: Kind) -> Kind:
    """A tuple."""
    return Kind(lambda values: list(map(kind.write, values)), lambda tree: tuple(map(kind.read, _checked(list)(tree))))


def named(kind: Kind) -> Kind:
    """A dictionary whose keys users chose, kept as pairs so that none is taken for one of ours."""
    return Kind(
        lambda values: [[name, kind.write(value)] for name, value in values.items()],
        lambda tree: {TEXT.read(name): kind.read(part) for name, part in tree},
    )


def record(build: Callable[..., Any], /, **parts: Kind | tuple[str, Kind]) -> Kind:
    """Each keyword is a key in the file. Where the attribute has another name, give it as (attribute, kind)."""
    keys = {key: (key, part) if isinstance(part, Kind) else part for key, part in parts.items()}
    stand_ins = {key: tree for key, (_, kind) in keys.items() for tree in kind.if_absent}

    def read(tree: Tree) -> Any:
        whole = stand_ins | tree
        return build(**{attribute: kind.read(whole[key]) for key, (attribute, kind) in keys.items()})

    return Kind(lambda value: {key: kind.write(getattr(value, name)) for key, (name, kind) in keys.items()}, read)


def migrated(tree: Tree, version: int, migrations: Sequence[Migration], path: Path) -> Tree:
    """A file's tree as the latest version has it. The first of `migrations` leads from version 1 to 2."""
    if version > len(migrations) + 1:
        raise InputError(f"{path}: was made by a newer FourierSSM (format {version}); please update")
    if version < 1:
        raise ValueError("no such version")
    for migration in migrations[version - 1 :]:
        tree = migration(tree)
    return tree
