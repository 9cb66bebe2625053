"""What a network sees of a scan at one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..geometry.mesh import unit
from ..geometry.pose import Pose
from .view import GREY_HIGH, GREY_LOW, View, gather

TONE_CURVES = 32
SHADED = 0.15
"""The share of training patches that are dimmed, as they are far from an MRI scanner's coil."""
PLAIN_TONES = (np.arange(256, dtype=np.float32) - GREY_LOW) / (GREY_HIGH - GREY_LOW)


def lattice(*axes: np.ndarray | Sequence[float]) -> np.ndarray:
    return np.array(list(product(*axes)), float)


def brightness(grey: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
    """Bytes (n, k) as float32 from about 0 to 1. With `random`, each row is as another scanner might give it."""
    if random is None:
        return PLAIN_TONES.take(grey)
    knots = np.cumsum(np.exp(random.normal(0, 0.4, (TONE_CURVES, 6))), 1)
    curves = knots @ np.maximum(1 - abs(np.linspace(0, 5, 256) - np.arange(6)[:, None]), 0)
    curves = (curves - curves[:, [GREY_LOW]]) / (curves[:, [GREY_HIGH]] - curves[:, [GREY_LOW]])
    shade = np.where(random.random(TONE_CURVES) < SHADED, random.uniform(0.3, 0.7, TONE_CURVES), 1)
    gains = shade * np.exp(random.normal(0, 0.15, TONE_CURVES))
    curves = gains[:, None] * (curves + random.normal(0, 0.07, (TONE_CURVES, 1)))
    return curves.astype(np.float32).take(grey + (np.arange(len(grey)) % TONE_CURVES * 256)[:, None])


@dataclass(frozen=True)
class Patch:
    offsets: tuple[np.ndarray, ...]
    """For each level of a view, (k, 3) millimetres along a place's own axes."""

    def features(
        self,
        view: View,
        origins: np.ndarray,
        axes: np.ndarray,
        random: np.random.Generator | None,
        *further: np.ndarray,
    ) -> np.ndarray:
        """(n, f) float32: the standardised grey values, their mean and spread, then any `further` columns.

        With `random`, the grey values are as another scan might show them.
        """
        pairs = zip(view.levels, self.offsets, strict=True)
        grey = np.hstack([gather(level, origins, axes, offsets) for level, offsets in pairs if len(offsets)])
        return np.hstack([*standardised(brightness(grey, random)), *further], dtype=np.float32)


def standardised(grey: np.ndarray) -> list[np.ndarray]:
    """Patches (n, k) freed, in place, of their own brightness and contrast; then those two as columns."""
    mean = grey @ np.full((grey.shape[1], 1), 1 / grey.shape[1], np.float32)
    grey -= mean
    spread = np.sqrt(np.einsum("nk,nk->n", grey, grey) / grey.shape[1])[:, None]
    grey /= spread + 0.05
    return [grey, 4 * mean - 2, 8 * spread - 2]


def upright(view: View, pose: Pose) -> np.ndarray:
    """In the frame, the direction that patches call up: across thick slices, or else the frame's z."""
    if view.slice_normal is None:
        return np.array([0.0, 0, 1])
    across = pose.axes @ view.slice_normal
    return across * np.sign(across[abs(across).argmax()])


def surface_axes(normals: np.ndarray, view: View, pose: Pose) -> np.ndarray:
    """(n, 3, 3) in the frame: the direction of search, then two across it, the first within any thick slice."""
    up = upright(view, pose)
    if view.separate_slices:  # search within a slice, or else straight across them
        rise = normals @ up
        normals = np.where(abs(rise)[:, None] > 0.95, np.outer(np.sign(rise), up), unit(normals - np.outer(rise, up)))
    spare = np.eye(3)[abs(up).argmin()]
    along = unit(np.cross(np.where(abs(normals @ up)[:, None] > 0.98, spare, up), normals))
    return np.stack([normals, along, np.cross(normals, along)], 1)
