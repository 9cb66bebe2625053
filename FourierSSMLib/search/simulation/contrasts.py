"""How bright each tissue is in each kind of scan.

A pair is the range of a uniform draw; a grain is the length over which a smooth noise changes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .fields import Noise, Range
from .tissues import Appearance, Body

# The cortex
SHELL_MM, SHAFT_SHELL_MM = (0.4, 1.2), (3, 8)  # thickness at a joint, and added on a shaft
SHELL_POWER = 1.5  # of nearness to the shaft, so that it stays thin near the joint
SHELL_LOG_SPREAD, SHELL_GRAIN_MM = 0.35, 14  # the thickness varies from place to place

# CT, in Hounsfield units (HU)
AIR_HU, FAT_HU, MUSCLE_HU, FLUID_HU = -1000, (-120, -80), (30, 60), 15
TENDON_HU, CARTILAGE_HU = (50, 110), (40, 110)
DENSE_HU, SHAFT_DENSE_HU, DENSEST_HU = (130, 700), (900, 1600), 1900  # at a joint; added on a shaft; both at most
DENSE_LOG_SPREAD, DENSE_GRAIN_MM = 0.45, 16
SPONGY_HU, LEAST_SPONGY_HU = (-10, 260), -90  # its mean, and a floor near fat
PATCH_HU, PATCH_GRAIN_MM = (60, 170), 20  # broad variation
MOTTLE_HU, MOTTLE_GRAIN_MM = 50, 8  # finer variation
MARROW_HU, MARROW_GAIN = (-80, 60), 1.8  # marrow takes over at this multiple of nearness to the shaft
TRABECULA_HU, TRABECULA_GRAIN_MM = (20, 90), (6, 1.5, 1.5)  # the finest texture, which runs lengthways
SUBCORTICAL_HU, SUBCORTICAL_DEPTH_MM = (0, 200), (2, 7)  # denser bone that fades away below the surface
SUBCORTICAL_SPREAD_HU, SUBCORTICAL_GRAIN_MM = 120, 20  # its variation
POCKET_HU, POCKET_LOSS = (-110, -40), 0.85  # osteoporosis leaves pockets of little but fatty marrow
POCKET_BIAS, POCKET_GRAIN_MM = (-0.8, 0.6), (28, 20, 20)
POCKET_SHARPNESS, POCKET_DEPTH_MM, POCKET_EDGE_MM = (1, 3), (8, 22), 3  # most lie just beneath the cortex
STRUT_HU, STRUT_GRAIN_MM, STRUT_WIDTH = (
    (40, 300),
    (30, 4.5, 4.5),
    0.45,
)  # the thickest trabeculae, which look like cortex
CT_OUTLINE_MM = (-1.2, -0.6)
"""Outlines are drawn at a low threshold, which the scanner's blur puts a little outside the cortex."""

# MRI
TISSUE_LOG_SPREAD, TISSUE_GRAIN_MM = 0.2, 16  # of the tissues of a joint, whose fibres lie at many angles
MARROW_LOG_SPREAD, MARROW_GRAIN_MM = (0.03, 0.16), 24  # red marrow and oedema
BONE_LOG_SPREAD = 0.15  # each bone has a brightness of its own
SCLEROSIS, SCLEROSIS_DEPTH_MM = 0.3, 9  # dense bone darkens the marrow beneath the surface, in patches
SPECKLE, SPECKLE_GRAIN_MM = (0, 0.12), 2  # trabeculae, as a share of the marrow's brightness
SCAR, SCAR_GRAIN_MM, SCAR_WIDTH = (0, 0.6), (25, 45, 45), 0.08  # thin dark sheets, as a growth plate leaves
DARK_LINE_GAIN = (0.8, 1.45)  # chemical shift widens or narrows the cortex
MARROW_EDGE = (0.1, 0.35)
"""Where marrow outshines the cortex by the second, outlines follow the marrow; below the first, the outer face."""


@dataclass(frozen=True)
class Contrast:
    appearance: Callable[[Body, Noise], Appearance]
    is_mri: bool
    offset: float = 0
    """Added to every value, as in a CT that was stored without its rescaling."""


def _thickness(body: Body, noise: Noise) -> np.ndarray:
    usual = noise.level(SHELL_MM) + noise.level(SHAFT_SHELL_MM) * body.shaft**SHELL_POWER
    return usual * np.exp(SHELL_LOG_SPREAD * noise.field(SHELL_GRAIN_MM))


def _ct(body: Body, noise: Noise) -> Appearance:
    dense = noise.level(DENSE_HU) * np.exp(DENSE_LOG_SPREAD * noise.field(DENSE_GRAIN_MM))
    dense += noise.level(SHAFT_DENSE_HU) * np.sqrt(body.shaft)
    spongy = noise.level(SPONGY_HU) + noise.level(PATCH_HU) * noise.field(PATCH_GRAIN_MM)
    spongy = (spongy + MOTTLE_HU * noise.field(MOTTLE_GRAIN_MM)).clip(LEAST_SPONGY_HU)
    spongy += (noise.level(MARROW_HU) - spongy) * (MARROW_GAIN * body.shaft).clip(0, 1)
    spongy += noise.level(TRABECULA_HU) * noise.field(TRABECULA_GRAIN_MM)
    subcortical = (noise.level(SUBCORTICAL_HU) + SUBCORTICAL_SPREAD_HU * noise.field(SUBCORTICAL_GRAIN_MM)).clip(0)
    depth = np.maximum(body.own, body.other_bones).clip(0)
    spongy += subcortical * np.exp(-depth / noise.level(SUBCORTICAL_DEPTH_MM))
    struts = noise.level(STRUT_HU) * (noise.field(PATCH_GRAIN_MM) + 1).clip(0) * (1 - body.shaft) ** 2
    spongy += struts * (noise.sheets(STRUT_GRAIN_MM, STRUT_WIDTH) - STRUT_WIDTH / 2)
    pockets = noise.level(POCKET_SHARPNESS) * (noise.field(POCKET_GRAIN_MM) + noise.level(POCKET_BIAS))
    pockets = np.minimum(pockets, (noise.level(POCKET_DEPTH_MM) - depth) / POCKET_EDGE_MM).clip(0, 1)
    spongy += (noise.level(POCKET_HU) - spongy) * POCKET_LOSS * pockets
    fat, muscle, tendon, cartilage = map(noise.level, (FAT_HU, MUSCLE_HU, TENDON_HU, CARTILAGE_HU))
    cortex, thickness = dense.clip(spongy, DENSEST_HU), _thickness(body, noise)
    outline = noise.level(CT_OUTLINE_MM)
    return Appearance(AIR_HU, fat, muscle, tendon, cartilage, FLUID_HU, cortex, spongy, thickness, outline)


def _mri(ranges: Sequence[Range], body: Body, noise: Noise) -> Appearance:
    """`ranges` are those of the `TISSUES`, with the brightest usual one at about 1."""
    level = {tissue: noise.level(bounds) for tissue, bounds in zip(TISSUES, ranges, strict=True)}
    marrow = level["marrow"] * np.exp(noise.level(MARROW_LOG_SPREAD) * noise.field(MARROW_GRAIN_MM))
    speckle, broad = noise.field(SPECKLE_GRAIN_MM), noise.field(MARROW_GRAIN_MM)
    marrow *= 1 + noise.level(SPECKLE) * speckle * broad.clip(0)
    fat = level["fat"] * (1 + noise.level(SPECKLE) / 2 * (speckle + broad))
    marrow *= 1 - noise.level(SCAR) * noise.sheets(SCAR_GRAIN_MM, SCAR_WIDTH)
    gains = np.exp(noise.random.normal(0, BONE_LOG_SPREAD, body.labels.voxels.max() + 1)).astype(np.float32)
    sclerosis = (SCLEROSIS * noise.field(SUBCORTICAL_GRAIN_MM)).clip(0, 1 - SCLEROSIS)
    marrow *= gains[body.labels.voxels] * (1 - sclerosis * (1 - body.own / SCLEROSIS_DEPTH_MM).clip(0, 1))
    uneven = np.exp(TISSUE_LOG_SPREAD * noise.field(TISSUE_GRAIN_MM))
    thickness = noise.level(DARK_LINE_GAIN) * _thickness(body, noise)
    outline = thickness * float(np.interp(level["marrow"] - level["cortex"], MARROW_EDGE, (0, 1)))
    joint = level["tendon"] * uneven**2, level["cartilage"] * uneven, level["fluid"] / uneven
    return Appearance(0, fat, level["muscle"], *joint, level["cortex"], marrow, thickness, outline)


TISSUES = ("fat", "muscle", "tendon", "cartilage", "fluid", "cortex", "marrow")
BRIGHT_FAT = (0.8, 1), (0.18, 0.55), (0.04, 0.18), (0.2, 0.55), (0.15, 0.8), (0.02, 0.2), (0.65, 0.95)
"""T1, proton density and T2, without fat suppression."""
DARK_FAT = (0.12, 0.4), (0.35, 0.7), (0.05, 0.3), (0.5, 0.95), (0.6, 1.4), (0, 0.08), (0.03, 0.25)
"""Fat suppression or water excitation, as in DESS."""
RANDOM = tuple((0, 0.25) if tissue == "cortex" else (0.05, 1) for tissue in TISSUES)
"""Any brightness, as in SynthSeg, except for the cortex, which is dark in every usual sequence."""
CONTRASTS = {
    "ct": Contrast(_ct, is_mri=False),
    "unscaled-ct": Contrast(_ct, is_mri=False, offset=-AIR_HU),
    "bright-fat": Contrast(partial(_mri, BRIGHT_FAT), is_mri=True),
    "dark-fat": Contrast(partial(_mri, DARK_FAT), is_mri=True),
    "random": Contrast(partial(_mri, RANDOM), is_mri=True),
}
