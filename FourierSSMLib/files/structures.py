"""Which of the labels in users' segmentations make up each structure."""

import colorsys
import logging
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..core.cases import Structure
from ..core.errors import InputError
from .inputs import is_surface
from .label_maps import Segment, read_label_map
from .output import safe_name

Source = int | str
Wanted = Mapping[str, Source | Sequence[Source]]
"""Each structure's name, with the label values or segment names that make it up."""

MAX_STRUCTURES = 255
COLOURS = (
    (0.95, 0.84, 0.57),
    (0.44, 0.72, 0.82),
    (0.85, 0.40, 0.31),
    (0.50, 0.68, 0.50),
    (0.67, 0.55, 0.80),
    (0.93, 0.60, 0.25),
    (0.87, 0.56, 0.68),
    (0.35, 0.47, 0.75),
)
GOLDEN_TURN = 0.382

log = logging.getLogger("FourierSSMLib")


def choose_structures(paths: Sequence[str | Path], wanted: Wanted | None = None) -> tuple[Structure, ...]:
    """The `wanted` structures, or by default one for each label that most of these segmentations have.

    Files that cannot be read are passed over, as long as one can: `read_reference` says what is wrong with them.
    """
    if wanted:
        sources = {str(name): _sources(name, parts) for name, parts in wanted.items()}
        seen = _seen(sources, paths)
    else:
        contents = list(_contents(paths))
        sources, seen = _common(contents), [segment for segments in contents for segment in segments]
    if len(sources) > MAX_STRUCTURES:
        raise InputError(f"{len(sources)} structures are too many; choose at most {MAX_STRUCTURES} with --structure")
    if shared := [part for part, uses in Counter(sum(sources.values(), ())).items() if uses > 1]:
        raise InputError(f"label {shared[0]!r} is given twice; a label can belong to only one structure")
    structures: list[Structure] = []
    taken = {part for parts in sources.values() for part in parts}
    for name, parts in sources.items():
        like = next((s for source in (*parts, name) for s in seen if s.is_called(source)), Segment(1))
        # Segments in different layers may share a value; a result, with one layer, cannot.
        value = parts[0] if isinstance(parts[0], int) else next(v for v in count(like.value) if v not in taken)
        taken.add(value)
        # The name becomes part of the names of the structure's surface files.
        structures.append(Structure(safe_name(name.strip()), value, like.colour or _colour(len(structures)), parts))
    if twice := [name for name, uses in Counter(s.name.casefold() for s in structures).items() if uses > 1]:
        raise InputError(f"two structures are named {twice[0]!r}; name them apart with --structure")
    return tuple(structures)


def segments_of(structure: Structure, segments: Sequence[Segment], path: Path) -> list[Segment]:
    """The segments of one file that make up a structure. A result has the structure's own name and value instead."""
    sources = structure.sources or (structure.value,)
    found = [segment for segment in segments if any(map(segment.is_called, sources))]
    namesakes = [segment for segment in segments if segment.is_called(structure.name)]
    by_value = all(isinstance(source, int) for source in sources)
    shares_value = len({segment.value for segment in found}) < len(found)
    if by_value and (shares_value or (found and namesakes and namesakes[0] not in found)):
        listed = ", ".join(map(str, dict.fromkeys(found + namesakes)))
        raise InputError(f"{path}: {structure.name} could be any of the segments {listed}; choose segments by name")
    if not any(segment.name for segment in segments):
        return found or [segment for segment in segments if segment.value == structure.value]
    return found or namesakes


def _contents(paths: Sequence[str | Path]) -> Iterator[list[Segment]]:
    """The segments of each file. Surfaces have none, and count only if there is nothing else."""
    maps = [Path(path) for path in paths if not is_surface(Path(path))]
    faults = []
    for path in maps:
        try:
            yield read_label_map(path).segments
        except InputError as error:
            faults.append(str(error))
    if len(faults) == len(paths):
        raise InputError("\n".join(faults) or "no case has a segmentation")
    if len(faults) == len(maps):
        yield []


def _sources(name: str, parts: Any) -> tuple[Source, ...]:
    listed = tuple(parts) if isinstance(parts, list | tuple | set | range | np.ndarray) else (parts,)
    with suppress(TypeError, ValueError):
        sources = tuple(part if isinstance(part, str) else operator.index(part) for part in listed)
        if sources and all(source if isinstance(source, str) else 0 < source < 2**31 for source in sources):
            return sources
    raise InputError(f"structure {name!r}: give label values above 0 or segment names, not {parts!r}")


def _seen(sources: dict[str, tuple[Source, ...]], paths: Sequence[str | Path]) -> list[Segment]:
    """The segments of as many files as it takes to come across every source."""
    seen: dict[Segment, None] = {}
    missing = [(name, part) for name, parts in sources.items() for part in parts]
    for segments in _contents(paths):
        seen |= dict.fromkeys(segments)
        missing = [pair for pair in missing if not any(s.is_called(pair[1]) for s in segments)]
        if not missing or not segments:
            return list(seen)
    listed = ", ".join(dict.fromkeys(map(str, seen)))
    for name, part in missing:
        none_found = all((name, other) in missing for other in sources[name])
        by_value = all(isinstance(other, int) for other in sources[name])
        # One of our results merges the sources under the structure's name, but always keeps the first value.
        if any(segment.is_called(name) for segment in seen) and not (by_value and none_found):
            continue
        message = f"no segmentation has the label {part!r}, wanted for {name}; they have {listed}"
        if isinstance(part, str) or none_found:
            raise InputError(message)
        if len(paths) > 1:
            log.warning(message)
    return list(seen)


def _common(contents: list[list[Segment]]) -> dict[str, tuple[Source, ...]]:
    """By name where the files agree on names, because Slicer numbers segments in the order they were drawn."""
    if not any(contents):
        return {"label_1": (1,)}
    names = Counter(name for segments in contents for name in {segment.name.casefold() for segment in segments})
    by_name = "" not in names and 2 * max(names.values()) > len(contents)
    alike: dict[Source, list[Segment]] = defaultdict(list)
    for segments in contents:
        for key, segment in {s.name.casefold() if by_name else s.value: s for s in segments}.items():
            alike[key].append(segment)
    sources: dict[str, tuple[Source, ...]] = {}
    for same in sorted(alike.values(), key=lambda same: (same[0].value, same[0].layer)):
        called = {segment.name for segment in same if segment.name}
        name = same[0].name if by_name else called.pop() if len(called) == 1 else f"label_{same[0].value}"
        if 2 * len(same) >= len(contents):
            sources[name] = (name if by_name else same[0].value,)
        else:
            log.warning("%s is left out: only %d of %d segmentations have it", name, len(same), len(contents))
    if not sources:
        raise InputError("the segmentations have no label in common; say which to use with --structure")
    return sources


def _colour(number: int) -> tuple[float, float, float]:
    return COLOURS[number] if number < len(COLOURS) else colorsys.hsv_to_rgb(number * GOLDEN_TURN % 1, 0.5, 0.85)
