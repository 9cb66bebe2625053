"""What a scanner makes of a body: its field of view, slices, blur, shading and noise.

A pair is the range of a uniform draw. Arrays run along z, y and x.
"""

from dataclasses import dataclass

import numpy as np

from ...anatomy.surroundings import Rods
from ...geometry.mesh import radius_of
from ...geometry.pose import Pose
from ...geometry.resampling import along_axis, blurred
from ...geometry.volume import LPS_ORDER, Volume
from .fields import Noise

# The field of view
MARGIN_RADII, LARGEST_MARGIN_MM = (0.4, 1), 50  # round the whole shape
REGIONAL = {False: 0.5, True: 0.85}  # of CT and of MRI: the share of scans that show one region
REGION_REACH, STACK_REACH = (0.8, 1.2), (0.45, 0.8)  # in its radii: within MRI's slices, and across them
CUT_SHORT, SHORT_REACH = (
    {False: 0.4, True: 0.15},
    (0.25, 0.6),
)  # the share that end just below the first region's middle

# The voxels
PIXELS_PER_RADIUS, LARGEST_PIXEL_MM, PIXEL_SPREAD = 55, 0.9, (0.85, 1.15)
MOST_VOXELS = 3.5e6
"""A larger field is drawn more coarsely, so that a simulation costs about the same for any bone."""
SLICE_AXES = {False: (0.9, 0.05, 0.05), True: (0.18, 0.15, 0.67)}  # the odds of axial, coronal and sagittal
THICKEST_PIXELS = 5.5
"""5 mm, for all but small shapes."""
THICKNESS_POWER = {False: 2.0, True: 0.7}  # of a uniform draw: most CT is thin, and most MRI thick
LAYER_PIXELS = 1.5
"""A slice is the mean of layers that are at most this thick."""
BLUR_PIXELS = {False: (0.2, 0.75), True: (0.2, 0.6)}

# The signal
NOISE_HU, NOISE_SHARE = (4, 25), (0.005, 0.05)  # standard deviations, of CT and of MRI
SHADING_LOG_SPREAD, SHADING_GRAIN_MM = (0.03, 0.25), 70
FADED, FADE_MM, FADE_FLOOR = 0.4, (15, 50), (0.05, 0.5)  # the share of ends along z that lie beyond the coil
MRI_GAIN = 1000
"""To make whole numbers of it."""


@dataclass(frozen=True)
class Acquisition:
    grid: Volume
    """On which the body is drawn."""
    axis: int
    layers: int
    """So many of the grid's planes across that axis make one slice."""
    is_mri: bool

    @classmethod
    def drawn(
        cls, points: np.ndarray, regions: Rods, pose: Pose, is_mri: bool, random: np.random.Generator
    ) -> "Acquisition":
        """Of a shape (p, 3), or of one of the regions round it."""
        axis, radius = int(random.choice(3, p=SLICE_AXES[is_mri])), radius_of(points)
        world, margins = pose.to_world(points), random.uniform(*MARGIN_RADII, (2, 3)) * min(radius, LARGEST_MARGIN_MM)
        low, high = world.min(0) - margins[0], world.max(0) + margins[1]
        if regions and random.random() < REGIONAL[is_mri]:
            region, reach = regions[random.integers(len(regions))], random.uniform(*REGION_REACH, (2, 3))
            if is_mri and axis:
                reach[:, 2 - axis] = random.uniform(*STACK_REACH) * random.uniform(*REGION_REACH, 2) ** 0.5
            centre = pose.to_world(region.start)
            low, high = centre + region.radii[0] * reach * [[-1], [1]]
        if regions and random.random() < CUT_SHORT[is_mri]:
            low[2] = max(
                low[2], pose.to_world(regions[0].start)[2] - regions[0].radii[0] * random.uniform(*SHORT_REACH)
            )
        pixel = min(radius / PIXELS_PER_RADIUS, LARGEST_PIXEL_MM) * random.uniform(*PIXEL_SPREAD)
        thickness = pixel * (1 + (THICKEST_PIXELS - 1) * random.random() ** THICKNESS_POWER[is_mri])
        pixel = max(pixel, np.cbrt(np.prod(high - low) / MOST_VOXELS / LAYER_PIXELS))
        layers = int(np.ceil(thickness / pixel / LAYER_PIXELS))
        spacing = np.where(np.arange(3) == axis, max(thickness / layers, pixel), pixel)
        sizes = np.ceil((high - low)[::-1] / spacing).astype(int)
        sizes[axis] += -sizes[axis] % layers
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = LPS_ORDER * spacing, low
        return cls(Volume(np.zeros(sizes, np.uint8), affine), axis, layers, is_mri)

    def scan(self, voxels: np.ndarray, noise: Noise) -> Volume:
        """From a picture on the grid."""
        scan, random = self._sliced(voxels), noise.random
        noise = Noise(scan, random)
        voxels = blurred(scan, noise.level(BLUR_PIXELS[self.is_mri]) * self.grid.spacing.min(), None)
        grain = random.standard_normal((1 + self.is_mri, *voxels.shape), np.float32)
        if not self.is_mri:
            return scan.with_voxels((voxels + noise.level(NOISE_HU) * grain[0]).astype(np.int16))
        grain *= noise.level(NOISE_SHARE)
        magnitude = np.sqrt((voxels * _shading(noise) + grain[0]) ** 2 + grain[1] ** 2)
        return scan.with_voxels((MRI_GAIN * magnitude).astype(np.int16))

    def _sliced(self, voxels: np.ndarray) -> Volume:
        means = np.repeat(np.eye(voxels.shape[self.axis] // self.layers), self.layers, 1) / self.layers
        affine = self.grid.affine.copy()
        affine[:3, 3] += affine[:3, self.axis] * (self.layers - 1) / 2
        affine[:3, self.axis] *= self.layers
        return Volume(along_axis(means, voxels, self.axis), affine)


def _shading(noise: Noise) -> np.ndarray:
    gain = np.exp(noise.level(SHADING_LOG_SPREAD) * noise.field(SHADING_GRAIN_MM))
    heights = noise.grid.spacing[0] * np.arange(len(gain))
    for from_end in (heights, heights[::-1]):
        if noise.random.random() < FADED:
            gain *= np.interp(from_end, (0, noise.level(FADE_MM)), (noise.level(FADE_FLOOR), 1))[:, None, None]
    return gain
