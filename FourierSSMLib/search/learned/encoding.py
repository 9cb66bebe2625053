"""How a scan becomes a network's input. A model file holds all of this, so the defaults here affect only new models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...geometry.mesh import radius_of
from ...geometry.volume import Volume

TONE_CURVES = 32
"""Made up for each draw of training patches."""
TONE_KNOTS, TONE_BEND = 6, 0.4
"""Of each curve, and the standard deviation of the log of its slope between them."""
BETWEEN_KNOTS = np.maximum(1 - abs(np.linspace(0, TONE_KNOTS - 1, 256) - np.arange(TONE_KNOTS)[:, None]), 0)
TONE_GAIN, TONE_OFFSET = 0.15, 0.07
"""Standard deviations: of the log of a curve's gain, and of its black level as a share of the tissue's range."""
SHADED, SHADE = 0.15, (0.3, 0.7)
"""The share of training patches that are dimmed, as they are far from an MRI scanner's coil, and by what factors."""
SOFTNESSES = (None, 4.0, 2.0, 1.0, 0.5)
"""What a grey mapping is chosen from, the straightest first."""
NOTICEABLE_BITS = 0.12
"""A straighter mapping is preferred unless it keeps this much less of the tissue's entropy."""
CALIBRATED_WITHIN, CALIBRATED_VARIATION = 0.03, 0.5
"""Scans whose tissue's median agrees within this share of its range have units, as CT has. Their tones vary less."""
LEAST_SPREAD = 0.01
"""Of the tissue's range. Its median deviation is nothing where most of it has been blanked out."""
FAT_BELOW_HU, BONE_ABOVE_HU = -20, 150
"""Tissue that spans these is in Hounsfield units: MRI has no negative values."""


@dataclass(frozen=True)
class Compander:
    """Leaves the values near a scan's commonest tissue as they are, and draws in those far from it, such as bone."""

    centre: float
    knee: float | None
    """The distance from the centre beyond which it is logarithmic. None for no change."""

    def compressed(self, values: np.ndarray) -> np.ndarray:
        """As float32, in a new array."""
        values = values.astype(np.float32, order="C")
        if self.knee is None:
            return values
        values -= np.float32(self.centre)
        values /= np.float32(self.knee)
        sizes = values * values  # numpy's own arcsinh takes over three times as long without AVX-512
        sizes += 1
        np.sqrt(sizes, out=sizes)
        sizes += abs(values)
        return np.copysign(np.log(sizes, out=sizes), values, out=values)

    def expanded(self, values: np.ndarray) -> np.ndarray:
        return values if self.knee is None else np.float32(self.knee) * np.sinh(values) + np.float32(self.centre)


@dataclass(frozen=True)
class Likeness:
    """How like a patch's middle each sample is. That shows an organ's extent, whether it is bright or dark."""

    middle: int
    """The middle is the mean of so many leading samples."""
    width: float = 0.25
    """The difference that halves a likeness, as a share of the middle's brightness above `black`."""
    black: float = -0.15
    gain: float = 2

    def of(self, tones: np.ndarray) -> np.ndarray:
        middle = tones[:, : self.middle].mean(1, keepdims=True)
        gaps = tones - middle
        gaps /= self.width * (middle.clip(0) - self.black)
        gaps *= gaps
        gaps += 1
        return np.divide(self.gain, gaps, out=gaps)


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
    softness: float | None = None
    """The compander's knee, in median deviations of the tissue. None maps in a straight line."""
    variation: float = 1
    """How much tones are varied in training, against the usual."""

    def learned(self, tissues: Sequence[np.ndarray]) -> "GreyMapping":
        """With the softness that best spreads each training scan's sample of tissue over the bytes."""
        mappings = [replace(self, softness=softness) for softness in SOFTNESSES]
        bits = np.array([np.mean(list(map(mapping._entropy, tissues))) for mapping in mappings])
        dark, median, bright = np.transpose(
            [np.percentile(tissue, [self.percentiles[0], 50, self.percentiles[1]]) for tissue in tissues]
        )
        calibrated = len(tissues) > 2 and median.std() < CALIBRATED_WITHIN * np.median(bright - dark)
        return replace(
            mappings[np.argmax(bits > bits.max() - NOTICEABLE_BITS)],
            variation=CALIBRATED_VARIATION if calibrated else 1,
        )

    def _entropy(self, tissue: np.ndarray) -> float:
        """In bits, counting as one the values that the contrast floor would not tell apart."""
        grey = self._bytes(tissue, tissue) / (self.contrast_floor * np.ptp(self.tissue_bytes))
        shares = np.unique(grey.astype(int), return_counts=True)[1] / len(tissue)
        return float(-shares @ np.log2(shares))

    def compander(self, tissue: np.ndarray) -> Compander:
        if self.softness is None:
            return Compander(0, None)
        centre, least = np.median(tissue), LEAST_SPREAD * np.ptp(np.percentile(tissue, self.percentiles))
        return Compander(centre, self.softness * max(np.median(abs(tissue - centre)), least) or None)

    def applied(self, volume: Volume, tissue: np.ndarray) -> Volume:
        """As float32 from 0 to 255, ready to be cut to bytes. `tissue` is a sample of the values that matter."""
        return volume.with_voxels(self._bytes(volume.voxels, tissue))

    def _bytes(self, values: np.ndarray, tissue: np.ndarray) -> np.ndarray:
        compander, (low, high) = self.compander(tissue), self.tissue_bytes
        dark, bright = compander.compressed(np.percentile(tissue, self.percentiles)).tolist()
        grey = compander.compressed(values)
        grey -= np.float32(dark)
        grey *= np.float32((high - low) / max(bright - dark, 1e-20))
        grey += np.float32(low + 0.5)
        return grey.clip(0.5, 255.5, out=grey)

    def columns(
        self, patches: np.ndarray, random: np.random.Generator | None, likeness: Likeness | None = None
    ) -> list[np.ndarray]:
        """Patches of bytes (n, k) freed of their own brightness and contrast; then those two as columns.

        With `random`, each row is as another scanner might give it.
        """
        grey = self._tones(patches, random)
        alike = [likeness.of(grey)] if likeness else []
        mean = grey @ np.full((grey.shape[1], 1), 1 / grey.shape[1], np.float32)
        grey -= mean
        spread = np.sqrt(np.einsum("nk,nk->n", grey, grey) / grey.shape[1])[:, None]
        grey *= 1 / (spread + self.contrast_floor)
        return [
            grey,
            *(gain * part - self.summary_offset for gain, part in zip(self.summary_gains, (mean, spread), strict=True)),
            *alike,
        ]

    def _tones(self, patches: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """As float32, with the tissue from about 0 to 1."""
        low, high = self.tissue_bytes
        if random is None:
            tones = patches.astype(np.float32)
            tones -= low
            tones *= np.float32(1 / (high - low))
            return tones
        knots = np.cumsum(np.exp(random.normal(0, self.variation * TONE_BEND, (TONE_CURVES, TONE_KNOTS))), 1)
        curves = knots @ BETWEEN_KNOTS
        curves = (curves - curves[:, [low]]) / (curves[:, [high]] - curves[:, [low]])
        shade = np.where(
            random.random(TONE_CURVES) < self.variation**2 * SHADED, random.uniform(*SHADE, TONE_CURVES), 1
        )
        gains = shade * np.exp(random.normal(0, self.variation * TONE_GAIN, TONE_CURVES))
        curves = gains[:, None] * (curves + random.normal(0, self.variation * TONE_OFFSET, (TONE_CURVES, 1)))
        return curves.astype(np.float32).take(patches.T + np.arange(len(patches)) % TONE_CURVES * 256, mode="clip").T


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
    largest_radius: float | None = None
    """Millimetres. A shape that is any larger, such as a long bone, is looked at as closely as one of this radius."""

    def radius(self, points: np.ndarray) -> float:
        """The length that sets the search's scale for a shape (p, 3)."""
        return min(radius_of(points), self.largest_radius or np.inf)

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
    least_tilt: float = 1e-6
    """That axis is the one most nearly level. Radians below this are rounding, which must not choose between two."""
    end_cosine: float = 0.95
    """On separate slices, a normal nearer than this to upward is searched across them, and any other within one."""
    band: float = 2.5
    """How far from a surface voxels are in question."""
    first_step: float | None = 1.6
    """Between the voxels of the first pass, which need only show the second where to look. None for every voxel."""
    sure_enough: float | None = 0.95
    """The second pass leaves out the voxels to which the first gave this probability. None leaves out none."""
    label_window: int = 3
    """Voxels over which a fit's painted labels are averaged, to hide their steps."""
    vote_blur: float = 0.5
    """Voxels vote alone, so their votes are smoothed over this much."""
    second_reach: float = 4
    """How far the first voxel pass may move the surface round which the second one looks."""
    squares_grids: bool = True
    """Whether a header's rounding is taken out of a scan's grid first."""
    stops_at_caps: bool = True
    """Whether voxels beyond a cut cap are left out of the band, so that no lip grows round it."""
    opinion_share: float = 0.65
    """Of the region classifier, in what the second voxel pass is told where it and the first one disagree."""
    generosity: float = 0.9
    """How far a doubtful structure is favoured over background. At 1 its Dice is best if probabilities are true."""

    widest_runs: int = 1
    """Of the widest stage, from each start."""
    oddness_weight: float = 0
    """What a coarse fit costs for each unit of its squared Mahalanobis distance, when starts are compared."""
    hounsfield_tissue: tuple[float, ...] | None = None
    """For a model of many contrasts: the sample that sets the grey scale of every scan in Hounsfield units. Its
    networks are also told which scans those are."""

    @property
    def is_for_any_contrast(self) -> bool:
        """Whether the training scans are simulated ones of every kind and field of view."""
        return self.hounsfield_tissue is not None

    def is_hounsfield(self, tissue: np.ndarray) -> bool | None:
        """None if this model does not ask."""
        if not self.is_for_any_contrast:
            return None
        dark, median, bright = np.percentile(tissue, [self.grey.percentiles[0], 50, self.grey.percentiles[1]])
        return bool(dark < FAT_BELOW_HU and bright > max(BONE_ABOVE_HU, 2 * median))

    def tissue(self, scan: Volume, points: np.ndarray) -> np.ndarray:
        """A sample of the values in and round a shape, given in LPS."""
        centre = points.mean(0)
        near = centre + np.multiply.outer(self.tissue_shells, points[:: self.tissue_stride] - centre)
        return scan.sample(near.reshape(-1, 3), 0)
