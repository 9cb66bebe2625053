"""Which frames belong in one scan, and which scan the user means."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from .cines import is_view_of, sole_cine
from .headers import CLOCKS, TRAITS, WALL_CLOCKS, Frame, Header
from .pixels import planes_of
from .stack import SAME_AXES, WIDEST_GAP_SLICES, Places, heights_of, places_of, same_grid

FEWEST_UNCOUNTED_TIMES = 3
"""Two images that differ only in the time of day are a scan and its repeat, not a cine."""

log = logging.getLogger("FourierSSMLib")


@dataclass(eq=False)
class Stack:
    """One volume or cine."""

    places: Places
    """Each in order of time."""
    traits: tuple[str, ...] = ()
    """What tells it from the others of its series."""
    superseded: list[Frame] = field(default_factory=list)
    """Frames that were taken again, or stored twice."""
    retaken: bool = False
    """Whether any of those differs from the frame that is kept."""
    incomplete: bool = False
    """Whether it holds repeats that lack slices, and so cannot be told apart."""
    note: str = ""
    """Why it was taken, if the user did not say which. Of its headers this holds only the series' number."""
    views: list["Stack"] = field(default_factory=list)
    """Of a chosen cine: its study's cines of one slice that cross it."""

    @cached_property
    def frames(self) -> list[Frame]:
        return [frame for place in self.places for frame in place]

    @cached_property
    def number(self) -> int:
        return min(int(frame.number("SeriesNumber")) for frame in self.frames)

    @cached_property
    def aliases(self) -> set[str]:
        """What a user may call it, in lower case."""
        keywords = ("SeriesNumber", "SeriesDescription", "SeriesInstanceUID")
        words = {word for trait in self.traits for word in (trait, *trait.split("\\"))}
        return {name.casefold() for name in words | {f.text(keyword) for f in self.frames for keyword in keywords}}

    def __str__(self) -> str:
        details = ", ".join([*self.traits, f"{len(self.frames)} images"])
        return f"'{self.frames[0].text('SeriesDescription')}' ({details})"


def chosen_stack(path: Path, frames: list[Frame], series: str | None, named: Header | None) -> Stack:
    """The one stack that `series` calls for, among those that hold a frame of the file `named`; or a study's cine."""
    stacks = _named([stack for group in _series(frames) for stack in _stacks(group)])
    chosen = _chosen(path, stacks, series, named)
    return replace(chosen, views=[stack for stack in stacks.values() if is_view_of(chosen.places, stack.places)])


def _chosen(path: Path, stacks: dict[str, Stack], series: str | None, named: Header | None) -> Stack:
    if named:
        stacks = {name: s for name, s in stacks.items() if any(f.header is named for f in s.frames + s.superseded)}
    wanted = str(series or "").strip().casefold()
    matches = {name: stack for name, stack in stacks.items() if wanted in ("", name) or wanted in stack.aliases}
    # A lone picture, such as a localiser or a dose report, is no rival to a volume.
    matches = {name: stack for name, stack in matches.items() if len(stack.frames) > 1} or matches
    if len(matches) == 1:
        return matches.popitem()[1]
    if not (wanted or named) and (name := sole_cine({name: stack.places for name, stack in matches.items()})):
        why = "the study's only cine of several slices"
        log.info("%s: took series %s %s, %s; --series chooses another", path, name, matches[name], why)
        return replace(matches[name], note=f"series {name} was taken, as {why}")
    listed = "; ".join(f"{name} {stack}" for name, stack in (matches or stacks).items())
    cause = "holds several DICOM series" if matches else f"has no DICOM series '{series}'"
    raise InputError(f"{path}: {cause}; choose with --series{'' if named else ', or name one of its files'}: {listed}")


def _named(stacks: list[Stack]) -> dict[str, Stack]:
    """By series number, with .1, .2 and so on where several share one. The order of the files changes nothing."""

    def rank(stack: Stack) -> tuple[object, ...]:
        first = stack.frames[0]
        traits = [re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(9), trait) for trait in stack.traits]
        return (
            len(stack.frames) == 1,
            first.text("SeriesInstanceUID"),
            traits,
            first.axes.round(2).tolist(),
            first.header.path,
        )

    named: dict[str, Stack] = {}
    for number in sorted({stack.number for stack in stacks}):
        namesakes = sorted((stack for stack in stacks if stack.number == number), key=rank)
        named |= {f"{number}.{n}" if namesakes[1:] else str(number): one for n, one in enumerate(namesakes, 1)}
    return named


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _series(frames: list[Frame]) -> list[list[Frame]]:
    """Some scanners store each slice as a series of its own, often numbered in its description: SAX_b1, SAX_b2."""
    joined: dict[tuple[str, str], list[Frame]] = defaultdict(list)
    for own in _grouped(frames, lambda frame: frame.text("SeriesInstanceUID")):
        name, description = own[0].text("SeriesInstanceUID"), own[0].text("SeriesDescription")
        if len(own) == 1:
            name = f"{own[0].text('SeriesNumber')} {description}"
        elif len(places_of(own)) == 1:
            name = re.sub(r"\d+", "", description)
        joined[own[0].text("StudyInstanceUID"), name] += own
    return list(joined.values())


def _stacks(frames: list[Frame]) -> list[Stack]:
    """Those of one series."""
    grids: list[list[Frame]] = []
    for frame in frames:
        if not (alike := next((grid for grid in grids if same_grid(grid[0], frame)), [])):
            grids.append(alike)
        alike.append(frame)
    if _are_blocks(grids):
        grids = [frames]
    return [stack for grid in grids for traits, own in _kinds(grid, ()) for stack in _in_time(places_of(own), traits)]


def _are_blocks(grids: list[list[Frame]]) -> bool:
    """Whether these are parallel stacks far apart, as when each joint of a leg has a field of view of its own."""
    normal = grids[0][0].normal
    if any(len(grid) < 2 or np.abs(grid[0].normal - normal).max() > SAME_AXES for grid in grids):
        return False
    spans = sorted((heights.min(), heights.max(), len(heights)) for heights in map(heights_of, grids))
    step = max((top - bottom) / (count - 1) for bottom, top, count in spans)
    return step > 0 and all(above[0] - below[1] > WIDEST_GAP_SLICES * step for below, above in pairwise(spans))


def _kinds(frames: list[Frame], traits: tuple[str, ...]) -> list[tuple[tuple[str, ...], list[Frame]]]:
    """Split by each trait in which images at one place differ. One that only varies along the stack splits nothing."""
    crowded = [place for place in places_of(frames) if len(place) > 1]
    for keyword, wording in TRAITS.items():
        if any(len({frame.values.get(keyword) for frame in place}) > 1 for place in crowded):
            groups = _grouped(frames, lambda frame: frame.values.get(keyword))  # noqa: B023
            return [kind for own in groups for kind in _kinds(own, (*traits, wording.format(own[0].text(keyword))))]
    return [(traits, frames)]


def _in_time(places: Places, traits: tuple[str, ...]) -> list[Stack]:
    """A second image at one place is a cine's next frame if its time says so. Else it is a copy or a repeat."""
    series = [_by_series(place) for place in places]
    if (count := min(map(len, series))) > 1:
        return [stack for n in range(count) for stack in _in_time([own[n - count] for own in series], traits)]
    # A breath-hold that failed is taken again, as a series of its own.
    latest = [max(reversed(own), key=len) for own in series]
    clock = _clock(latest)
    moments = [sorted(_grouped(sorted(place, key=_age), clock), key=lambda same: clock(same[0])) for place in latest]
    takes = [same for place in moments for same in place]
    again = [same for same in takes if len(same) > 1]
    # The first usually settles it, without reading the others.
    differ = not (_are_copies(again[:1]) and _are_copies(again[1:]))
    # Where most slices were taken again, so was the scan.
    if differ and 2 * len(again) > len(takes):
        if len(counts := {len(same) for same in takes}) > 1:
            return [Stack(places, traits, incomplete=True)]
        repeats = [[[same[n] for same in place] for place in moments] for n in range(counts.pop())]
        return [Stack(repeat, (*traits, f"repeat {n}")) for n, repeat in enumerate(repeats, 1)]
    stack = Stack([[same[-1] for same in place] for place in moments], traits, retaken=differ or latest != places)
    kept = set(stack.frames)
    stack.superseded += [frame for place in places for frame in place if frame not in kept]
    return [stack]


def _by_series(place: list[Frame]) -> list[list[Frame]]:
    return sorted(
        _grouped(place, lambda frame: frame.text("SeriesNumber")), key=lambda own: own[0].number("SeriesNumber")
    )


def _age(frame: Frame) -> tuple[object, ...]:
    times = [frame.text(keyword) for keyword in WALL_CLOCKS]
    return frame.number("AcquisitionNumber"), times, frame.number("InstanceNumber"), frame.header.path, frame.index


def _clock(places: Places) -> Callable[[Frame], tuple[float, ...]]:
    """What orders the images at one place. A clock counts only if it runs at half of the places or more."""

    def runs(keyword: str, fewest: int) -> bool:
        return 2 * sum(len({_time(frame, keyword) for frame in place}) >= fewest for place in places) >= len(places)

    keywords = [keyword for keyword in CLOCKS if runs(keyword, 2)]
    keywords = keywords or [keyword for keyword in WALL_CLOCKS if runs(keyword, FEWEST_UNCOUNTED_TIMES)]
    return lambda frame: tuple(_time(frame, keyword) for keyword in keywords)


def _time(frame: Frame, keyword: str) -> float:
    if keyword in CLOCKS:
        return frame.number(keyword)
    # Without its century and its time zone, a date and time fits a float to the millisecond.
    digits = re.search(r"\d{1,12}(\.\d+)?(?=$|[+-])", frame.text(keyword).replace(":", ""))
    return float(digits[0]) if digits else 0


def _are_copies(takes: list[list[Frame]]) -> bool:
    """Whether the frames of each take have the same pixels. An unreadable file is reported once it is chosen."""
    frames = [frame for same in takes for frame in same]
    with suppress(InputError):
        planes = dict(zip(frames, planes_of(frames), strict=True))
        return all(np.array_equal(planes[first], planes[other]) for first, *others in takes for other in others)
    return False
