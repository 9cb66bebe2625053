"""How a scan becomes a network's input. A model file holds all of this, so the defaults here affect only new models."""

from dataclasses import dataclass, field

import numpy as np

from ...geometry.volume import Volume

TONE_CURVES = 32
"""Made up for each draw of training patches."""
TONE_KNOTS, TONE_BEND = 6, 0.4
"""Of each curve, and the standard deviation of the log of its slope between them."""
TONE_GAIN, TONE_OFFSET = 0.15, 0.07
"""Standard deviations: of the log of a curve's gain, and of its black level as a share of the tissue's range."""
SHADED, SHADE = 0.15, (0.3, 0.7)
"""The share of training patches that are dimmed, as they are far from an MRI scanner's coil, and by what factors."""


@dataclass(frozen=True)
class GreyMapping:
    """From a scanner's values to bytes, and from a patch of bytes to numbers."""

    percentiles: tuple[float, float] = (3, 97)
    """Of the tissue that sets the scale: its darkest and brightest, without the extremes."""
    tissue_bytes: tuple[int, int] = (32, 176)
    """Where those go, leaving room on both sides."""
    contrast_floor: float = 0.05
    """Added to a patch's spread, as a share of the tissue's range, so that flat tissue's noise is not blown up."""
    summary_gains: tuple[float, float] = (4, 8)
    """For a patch's mean and spread. With the offset, they bring both to about unit size."""
    summary_offset: float = 2

    def applied(self, volume: Volume, tissue: np.ndarray) -> Volume:
        """As float32 from 0 to 255, ready to be cut to bytes. `tissue` is a sample of the values that matter."""
        (dark, bright), (low, high) = np.percentile(tissue, self.percentiles), self.tissue_bytes
        grey = volume.voxels.astype(np.float32, order="C") - np.float32(dark)
        grey *= np.float32((high - low) / max(bright - dark, 1e-20))
        grey += np.float32(low + 0.5)
        return volume.with_voxels(grey.clip(0.5, 255.5, out=grey))

    def columns(self, patches: np.ndarray, random: np.random.Generator | None) -> list[np.ndarray]:
        """Patches of bytes (n, k) freed of their own brightness and contrast; then those two as columns.

        With `random`, each row is as another scanner might give it.
        """
        grey = self._tones(patches, random)
        mean = grey @ np.full((grey.shape[1], 1), 1 / grey.shape[1], np.float32)
        grey -= mean
        spread = np.sqrt(np.einsum("nk,nk->n", grey, grey) / grey.shape[1])[:, None]
        grey /= spread + self.contrast_floor
        return [
            grey,
            *(gain * part - self.summary_offset for gain, part in zip(self.summary_gains, (mean, spread), strict=True)),
        ]

    def _tones(self, patches: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """As float32, with the tissue from about 0 to 1."""
        low, high = self.tissue_bytes
        if random is None:
            return ((np.arange(256, dtype=np.float32) - low) / (high - low)).take(patches)
        knots = np.cumsum(np.exp(random.normal(0, TONE_BEND, (TONE_CURVES, TONE_KNOTS))), 1)
        curves = knots @ np.maximum(1 - abs(np.linspace(0, TONE_KNOTS - 1, 256) - np.arange(TONE_KNOTS)[:, None]), 0)
        curves = (curves - curves[:, [low]]) / (curves[:, [high]] - curves[:, [low]])
        shade = np.where(random.random(TONE_CURVES) < SHADED, random.uniform(*SHADE, TONE_CURVES), 1)
        gains = shade * np.exp(random.normal(0, TONE_GAIN, TONE_CURVES))
        curves = gains[:, None] * (curves + random.normal(0, TONE_OFFSET, (TONE_CURVES, 1)))
        return curves.astype(np.float32).take(patches + (np.arange(len(patches)) % TONE_CURVES * 256)[:, None])


@dataclass(frozen=True)
class Codes:
    """The features that are not grey values. Each gain brings its feature to about the grey values' size."""

    frequencies: tuple[float, ...] = (2, 4)
    """Radians per radius of the shape, of the waves that tell a place: a small network tells those apart easily."""
    structure_gain: float = 2
    depth_gain: float = 2
    depth_scale: float = 2
    """The distance to a shell levels off at this many times a network's own reach."""
    click_gains: tuple[float, float, float, float] = (1, 3, 2, 2)
    """Of: whether there are end clicks; how far the line between them is; facing it; and nearness to an end."""
    click_scale: float = 4
    """That distance levels off at this many of the coarsest voxels."""
    label_unit: float = 128
    """The byte that counts as one where a network sees the labels so far."""

    def depths(self, millimetres: np.ndarray, reach: float) -> np.ndarray:
        return self.depth_gain * np.tanh(millimetres / (self.depth_scale * reach))


@dataclass(frozen=True)
class Encoding:
    """Lengths are in units of the model's resolution."""

    grey: GreyMapping = field(default_factory=GreyMapping)
    codes: Codes = field(default_factory=Codes)
    tissue_shells: tuple[float, ...] = (0.4, 0.7, 0.9, 1.0, 1.1, 1.25)
    """The tissue that sets the grey scale lies on copies of the shape, scaled by these about its centre."""
    tissue_stride: int = 5
    """Of the shape's points, every nth is sample enough."""
    levels: tuple[float, ...] = (0.5, 1.5, 4.0)
    """The pyramid's voxel sizes. The first is finer than the scan, so that the nearest voxel is near enough."""
    most_voxels: float = 6e6
    """On one level, to bound time and memory."""
    most_upsampling: float = 3
    """Finer than this, interpolation shows nothing new."""
    upright_cosine: float = 0.98
    """A normal nearer than this to the upward direction cannot turn a patch by it, and takes another axis."""
    end_cosine: float = 0.95
    """On separate slices, a normal nearer than this to upward is searched across them, and any other within one."""
    band: float = 2.5
    """How far from a surface voxels are in question."""
    label_window: int = 3
    """Voxels over which a fit's painted labels are averaged, to hide their steps."""
    vote_blur: float = 0.5
    """Voxels vote alone, so their votes are smoothed over this much."""
    second_reach: float = 4
    """How far the first voxel pass may move the surface round which the second one looks."""
