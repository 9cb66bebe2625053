"""One picture that shows enough of a result to judge it by. It holds no id, path or anything from a header."""

import colorsys
import io
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ...anatomy.measures import Measures
from ...core.cases import Structure
from ...files.output import atomic
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ...model.result import Result
from ..pictures import Hanging, Painter, Plane, Window, voxels_of
from .lettering import BLACK, GREY, LARGE, SMALL, WHITE, Colour, legible, line_height, write
from .measure_views import caption_of, draw_measure, plane_of
from .places import DoubtfulPlace, doubtful_places

WIDTH = 1344
"""Pixels: what a laptop's browser shows without shrinking it."""
COLUMNS = 6
"""Three planes through a structure, and three through its most doubtful place."""
SLICE_COLUMNS = ((18, 6), (40, 8), (np.inf, 12))
"""The most slices that are laid out in so many columns: a long stack has smaller pictures."""
GAP = 2
HEADING_HEIGHT = 26
LETTERS_PER_LINE = 170
FIELD_PER_STRUCTURE = 1.5
"""Enough of the neighbours to tell whether it is the right organ."""
FIELD_PER_STACK = 1.2
FIELD_PER_DOUBT = 0.7
"""A closer look, as a share of the structure's size."""
FEWEST_VOXELS_ACROSS = 24
"""Closer than this, a picture is only a blur."""
RING_PIXELS = 14
SATURATION_GAIN = 2.2
JPEG_QUALITY = 80
AMBER = (255, 190, 60)

Heading = Sequence[tuple[int, str, Colour]]
"""Each part's column, words and colour. It begins further right if the part before it is in the way."""


@dataclass(frozen=True)
class Sheet:
    scan: Volume
    labels: Volume
    """n for the nth structure."""
    structures: Sequence[Structure]
    measures: Measures = field(default_factory=Measures)
    pose: Pose = field(default_factory=Pose.identity)
    places: Mapping[str, DoubtfulPlace] = field(default_factory=dict)
    expected_dice: Mapping[str, float | None] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    """For the top of a picture that has no page round it."""

    @classmethod
    def of(cls, result: Result, with_remarks: bool = False) -> "Sheet":
        review, structures, places = result.review, result.model.structures, doubtful_places(result)
        verdict = [f"Flagged for review: {reason}" for reason in review.reasons] or ["Not flagged for review"]
        remarks = [*verdict, *(f"Note: {note}" for note in review.notes)] if with_remarks else []
        measures, pose = result.measurements, result.shape.pose
        return cls(result.scan, result.indexed, structures, measures, pose, places, result.expected_dice, remarks)

    def save(self, path: Path) -> None:
        # Pillow does not notice when the system writes only a part of what it was given.
        content = io.BytesIO()
        self.drawn().save(content, "JPEG", quality=JPEG_QUALITY, subsampling=0)
        with atomic(path) as temporary:
            temporary.write_bytes(content.getvalue())

    def drawn(self) -> Image.Image:
        sections = [*self._remarks(), *self._structures(), *self._measures(), *self._slices()]
        heights = [HEADING_HEIGHT + _height(tiles) for _, tiles in sections]
        sheet, top = Image.new("RGB", (WIDTH, sum(heights)), BLACK), 0
        for (heading, tiles), height in zip(sections, heights, strict=True):
            end = 0
            for column, words, colour in heading:
                end = write(sheet, (max(end + 4, column * WIDTH // COLUMNS), top + 4), words, colour, LARGE)
            for number, tile in enumerate(tiles):
                step = tile.width + GAP
                row, column = divmod(number, WIDTH // step)
                sheet.paste(tile, (column * step, top + HEADING_HEIGHT + row * step))
            top += height
        return sheet

    @cached_property
    def _hanging(self) -> Hanging:
        return Hanging(self.scan)

    @cached_property
    def _painter(self) -> Painter:
        return Painter(self.scan, self.labels, [_vivid(structure) for structure in self.structures])

    @cached_property
    def _voxels(self) -> list[np.ndarray]:
        return voxels_of(self.labels, len(self.structures))

    def _remarks(self) -> Iterator[tuple[Heading, list[Image.Image]]]:
        for remark in self.remarks:
            for structure in self.structures:
                remark = remark.replace(structure.name, _name(structure))
            words = " ".join(legible(word, "?") for word in remark.split())
            for line in textwrap.wrap(words, LETTERS_PER_LINE):
                yield [(0, line, AMBER if remark.startswith("Flagged") else WHITE)], []

    def _structures(self) -> Iterator[tuple[Heading, list[Image.Image]]]:
        hanging, least = self._hanging, FEWEST_VOXELS_ACROSS * float(np.median(self.scan.spacing))
        for number, (structure, voxels) in enumerate(zip(self.structures, self._voxels, strict=True), 1):
            place, dice = self.places.get(structure.name), self.expected_dice.get(structure.name)
            heading = [(0, _name(structure), tuple(self._painter.colours[number].tolist()))]
            if len(voxels):
                size = hanging.size_of(voxels)
                planes = hanging.through(voxels, max(FIELD_PER_STRUCTURE * size, least))
            else:
                heading.append((0, "was not found: this is the whole scan", AMBER))
                size = hanging.size_of(self.scan.corners)
                planes = hanging.through(self.scan.corners.mean(0)[None], size)
            if dice is not None:
                heading.append((0, f"expected Dice {dice:.2f}", WHITE))
            window = self._painter.window(planes, number)
            tiles = [self._tile(plane, window) for plane in planes]
            if place:
                heading.append((COLUMNS // 2, f"its most doubtful place, ± {place.uncertainty_mm:.1f} mm", GREY))
                closer = hanging.through(place.position[None], max(FIELD_PER_DOUBT * size, least))
                tiles += [_ringed(self._tile(plane, window, width=2)) for plane in closer]
            yield heading, tiles

    def _measures(self) -> Iterator[tuple[Heading, list[Image.Image]]]:
        values, voxels = self.measures.values, np.vstack(self._voxels)
        taken = [(name, at, value) for name, at in self.measures.points.items() if (value := values[name]) is not None]
        if not taken or not len(voxels):
            return
        # Of a long bone, its width: the whole of it would leave a measure at one end too small to judge.
        least = FIELD_PER_STACK * float(np.median(np.ptp(voxels, axis=0) + self.scan.spacing.min()))
        planes = [plane_of(points, value, self.pose.axes, self._hanging, least) for _, points, value in taken]
        window, tiles = self._painter.window(_few(planes)), []
        for (column, points, value), plane in zip(taken, planes, strict=True):
            tiles.append(self._tile(plane, window))
            draw_measure(tiles[-1], plane, column, points)
            colour = AMBER if column in self.measures.doubts else WHITE
            write(tiles[-1], (0, 0), legible(caption_of(column, value), f"{value:.1f}"), colour)
        yield [(0, "Lengths and angles", WHITE), (0, "each on the plane in which it is taken", GREY)], tiles

    def _slices(self) -> Iterator[tuple[Heading, list[Image.Image]]]:
        axis, voxels = self.scan.thick_axis, np.vstack(self._voxels)
        if axis is None or not len(voxels):
            return
        count, labelled = self.scan.voxels.shape[axis], self.scan.to_index(voxels)[:, axis].round().astype(int)
        numbers = range(max(labelled.min() - 1, 0), min(labelled.max() + 2, count))
        planes = [self._hanging.slice(self._hanging.array_axes.index(axis), number) for number in numbers]
        field = FIELD_PER_STACK * (planes[0].extent(voxels) + self.scan.spacing.max())
        planes = [plane.around(voxels, field) for plane in planes]
        columns = next(columns for most, columns in SLICE_COLUMNS if len(planes) <= most)
        window = self._painter.window(_few(planes))
        tiles = [self._tile(plane, window, columns) for plane in planes]
        for tile, number in zip(tiles, numbers, strict=True):
            write(tile, (0, 0), str(number + 1))
        reached = [end for end, number in (("first", 0), ("last", count - 1)) if number in labelled]
        ends = f"the labels reach the scan's {' and '.join(reached)} slice" if reached else "with one beyond each end"
        yield [(0, f"Slices {numbers[0] + 1} to {numbers[-1] + 1} of {count}", WHITE), (0, ends, GREY)], tiles

    def _tile(self, plane: Plane, window: Window, columns: int = COLUMNS, width: int = 1) -> Image.Image:
        tile = self._painter.draw(plane, WIDTH // columns - GAP, window, width)
        axis = int(np.abs(plane.right).argmax())
        at_left = ("RAI" if plane.right[axis] > 0 else "LPS")[axis]
        write(tile, (0, tile.height - line_height(SMALL)), at_left, GREY)
        return tile


def _name(structure: Structure) -> str:
    return legible(structure.name, f"label {structure.value}")


def _vivid(structure: Structure) -> Structure:
    """A pale line, such as bone's usual colour, is lost on bright tissue."""
    hue, saturation, _ = colorsys.rgb_to_hsv(*structure.colour)
    return replace(structure, colour=colorsys.hsv_to_rgb(hue, min(SATURATION_GAIN * saturation, 1), 1))


def _few(planes: Sequence[Plane], count: int = 4) -> Sequence[Plane]:
    """Enough of them to choose a window by."""
    step = len(planes) // count + 1
    return planes[step // 2 :: step]


def _ringed(tile: Image.Image) -> Image.Image:
    middle = (tile.width - 1) / 2
    ImageDraw.Draw(tile).ellipse([middle - RING_PIXELS] * 2 + [middle + RING_PIXELS] * 2, outline=WHITE)
    return tile


def _height(tiles: Sequence[Image.Image]) -> int:
    step = tiles[0].width + GAP if tiles else WIDTH
    return -(-len(tiles) // (WIDTH // step)) * step
