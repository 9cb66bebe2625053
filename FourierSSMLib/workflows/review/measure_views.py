"""A length or an angle, drawn on the plane in which it was taken."""

import numpy as np
from PIL import Image, ImageDraw

from ...geometry.mesh import unit
from ..pictures import Hanging, Plane

COLOUR = (60, 255, 160)
FIELD_PER_SPAN = 1.35
DOT_PIXELS = 3
UNITS = {"mm": " mm", "deg": "°"}


def plane_of(points: np.ndarray, value: float, frame: np.ndarray, hanging: Hanging, least_field: float) -> Plane:
    """`points` are as in `Measures.points`, and the rows of `frame` are the anatomy's axes in LPS."""
    first = points[1] - points[0]
    if len(points) == 2:
        # A width is seen from below, a depth from the side, and a height from the front.
        across = frame[np.abs(frame @ first).argmax() - 1]
        normal = unit(across - (across @ unit(first)) * unit(first))
    else:
        # An angle may have been taken as seen along an axis. The view that shows its value is the one.
        second = points[-1] - points[-2]
        normals = [*frame, own / np.linalg.norm(own)] if (own := np.cross(first, second)).any() else list(frame)
        normal = min(normals, key=lambda normal: abs(_sine(first, second, normal) - abs(np.sin(np.radians(value)))))
    plane = hanging.facing(normal, points[:2].mean(0))
    return plane.around(points, max(FIELD_PER_SPAN * plane.extent(points), least_field))


def _sine(first: np.ndarray, second: np.ndarray, normal: np.ndarray) -> float:
    """Of the angle between two directions, as seen along `normal`."""
    first, second = (unit(np.cross(each, normal)) for each in (first, second))
    return float(np.linalg.norm(np.cross(first, second)))


def draw_measure(tile: Image.Image, plane: Plane, column: str, points: np.ndarray) -> None:
    pen, pixels = ImageDraw.Draw(tile), plane.to_pixels(points, tile.width)
    if len(pixels) == 2 and "radius" in column:
        radius = np.linalg.norm(pixels[1] - pixels[0])
        pen.ellipse([*pixels[0] - radius, *pixels[0] + radius], outline=COLOUR)
    for line in (pixels[:2], pixels[-2:]):
        pen.line(line.ravel().tolist(), COLOUR, 2)
    for pixel in pixels:
        pen.ellipse([*pixel - DOT_PIXELS, *pixel + DOT_PIXELS], COLOUR, "black")


def caption_of(column: str, value: float) -> str:
    name, _, ending = column.rpartition("_")
    return f"{name.replace('_', ' ')} {value:.1f}{UNITS.get(ending, f' {ending}')}"
