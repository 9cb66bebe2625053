"""Where each tissue lies in a simulated body, and the picture that their brightnesses make.

A pair is the range of a uniform draw; a grain is the length over which a smooth noise changes.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...anatomy.surroundings import Rod, Rods, Surroundings
from ...anatomy.views import Y
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.resampling import coarser_grid, interpolated
from ...geometry.volume import Volume
from ...shapes.template import Template
from .fields import ROD_REACH_MM, Noise, rod_depth, surface_depth

SOFT_VOXELS = 2.2
"""Soft tissue is laid out on a grid of so many voxels, for speed."""
SHAFT_EXTENSION = 0.6
"""Of the shape's size: how far a cut bone is drawn out, to leave the scan."""
ROD_SHIFT_MM, ROD_LOG_SPREAD = 1.5, 0.1  # each rod's own error
FATTEST_MM, FAT_POWER = 22, 2  # added under the skin: this power of a uniform draw, so most limbs are lean
FAT_BEHIND = (0.3, 1.1)  # the share of that by which the skin moves backwards, since bones lie near the front
LEAST_COVER_MM, SKIN_MM = 4.5, 1.3  # between a bone and the air
SKIN_RIPPLE_MM, SKIN_GRAIN_MM, LEAST_FAT_MM = 2, 45, (2, 7)
MUSCLE_GROWTH_MM, MUSCLE_RIPPLE_MM, MUSCLE_GRAIN_MM = (-2, 5), (1, 7), (35, 15, 15)
SCRAMBLED = 0.3
"""The share of bodies whose soft tissue lies anyhow, so that a swollen or wasted limb does not mislead the search."""
SCRAMBLED_BEHIND, SCRAMBLED_BIAS, TENDONS_KEPT = (-0.7, 0.5), (-0.7, 2.5), 0.5  # a larger bias gives more muscle
TENDON_RIPPLE_MM, TENDON_GRAIN_MM = 0.6, 12
BONE_RIPPLE_MM, BONE_GRAIN_MM = 1.2, 16  # of the bones that are not modelled
JOINT_GAP_MM = (0.6, 4.5)  # the least, between those and the shape
JOINT_RIPPLE_MM, JOINT_EDGE_MM = 3, 4  # cartilage thins out over the second
CARTILAGE_MM, CARTILAGE_LOG_SPREAD, COAT_GRAIN_MM = (1.2, 3.6), 0.25, 14
FLUID_MM, FLUID_BIAS, FLUID_REACH_MM = (1, 4), (-1, 0.5), 10  # in pools, up to the last from a joint
CAPSULE_MM, CAPSULE_BIAS = (0.7, 2.5), (-1, 0.5)  # fibrous tissue that lies on bone in patches
SEPTA, SEPTUM_GRAIN_MM, SEPTUM_WIDTH = (0.1, 1), (45, 13, 13), (0.08, 0.25)  # fat within muscle
STRANDS, STRAND_GRAIN_MM, STRAND_WIDTH = (0.2, 0.7), (12, 7, 7), (0.1, 0.7)  # and vessels and fibres within fat
STREAKED_GRAIN_MM, STREAKED_BIAS = 25, (-0.5, 1)  # elsewhere fat is as smooth as marrow

Value = float | np.ndarray


@dataclass(frozen=True)
class Body:
    """On one grid. Each depth is in millimetres, and negative outside."""

    labels: Volume
    own: np.ndarray
    """The depth within the shape's bones."""
    other_bones: np.ndarray
    skin: np.ndarray
    muscle: np.ndarray
    tendon: np.ndarray
    joint: np.ndarray
    shaft: np.ndarray
    """From 0 at a joint to 1 where the cortex is thickest."""

    @classmethod
    def of(
        cls,
        template: Template,
        points: np.ndarray,
        pose: Pose,
        surroundings: Surroundings,
        grid: Volume,
        random: np.random.Generator,
    ) -> "Body":
        world = pose.to_world(_cut_caps_drawn_out(template, points))
        labels = template.labels(world, grid)
        own = surface_depth(Mesh(world, template.faces), template.cut_cap, labels.with_voxels(labels.voxels > 0))
        coarse = coarser_grid(grid, SOFT_VOXELS * grid.spacing.min())
        places = pose.to_frame(coarse.to_world(np.argwhere(coarse.voxels == 0))).T.astype(np.float32)
        places, noise = places.reshape(3, *coarse.voxels.shape), Noise(coarse, random)

        def depth(rods: Rods, ripple: float = 0, grain: float = 1) -> np.ndarray:
            smooth = rod_depth([_shaken(rod, random) for rod in rods], coarse, places, pose)
            return smooth + ripple * noise.field(grain) if ripple else smooth

        is_scrambled = random.random() < SCRAMBLED
        growth = FATTEST_MM * random.random() ** (1 if is_scrambled else FAT_POWER)
        behind = Pose(np.eye(3), growth * noise.level(SCRAMBLED_BEHIND if is_scrambled else FAT_BEHIND) * Y)
        grown = [replace(rod, radii=rod.radii + growth).placed(behind, 1) for rod in surroundings.skin]
        skin = rod_depth(grown, coarse, places, pose) + SKIN_RIPPLE_MM * noise.field(SKIN_GRAIN_MM)
        ripple = noise.level(MUSCLE_RIPPLE_MM)
        if is_scrambled:
            muscle = ripple * (noise.level(SCRAMBLED_BIAS) + noise.field(MUSCLE_GRAIN_MM))
        else:
            muscle = depth(surroundings.muscles).clip(ripple - ROD_REACH_MM)
            muscle += noise.level(MUSCLE_GROWTH_MM) + ripple * noise.field(MUSCLE_GRAIN_MM)
        tendons = tuple(rod for rod in surroundings.tendons if not is_scrambled or random.random() < TENDONS_KEPT)
        shafts = [rod.depth(places) / np.float32(rod.radii[0]) for rod in surroundings.shafts]
        fields = (
            depth(surroundings.bones, BONE_RIPPLE_MM, BONE_GRAIN_MM),
            skin,
            np.minimum(muscle, skin - noise.level(LEAST_FAT_MM) - growth / 2),
            depth(tendons, TENDON_RIPPLE_MM, TENDON_GRAIN_MM),
            depth(surroundings.joints, JOINT_RIPPLE_MM, COAT_GRAIN_MM),
            np.max([np.zeros_like(skin), *shafts], 0),
        )
        return cls(labels, own, *(interpolated(coarse.with_voxels(one), grid).voxels for one in fields))


@dataclass(frozen=True)
class Appearance:
    """Each tissue's brightness, and how the bones show."""

    air: float
    fat: Value
    muscle: Value
    tendon: Value
    cartilage: Value
    fluid: Value
    cortex: Value
    marrow: Value
    thickness: np.ndarray
    """Of the cortex, in millimetres."""
    outline: Value
    """How far beneath the cortex's outer face people draw a bone's outline in such a scan."""


def painted(body: Body, look: Appearance, noise: Noise) -> np.ndarray:
    """The tissues from the outside in. Each takes the share of a voxel that it fills."""
    own = body.own + look.outline
    bone = np.maximum(own, np.minimum(body.other_bones, -own - noise.level(JOINT_GAP_MM)))
    skin = np.maximum(body.skin, bone + LEAST_COVER_MM)
    cartilage = noise.level(CARTILAGE_MM) * np.exp(CARTILAGE_LOG_SPREAD * noise.field(COAT_GRAIN_MM))
    cartilage *= (body.joint / JOINT_EDGE_MM + 1).clip(0, 1)
    pools = noise.level(FLUID_MM) * (noise.field(COAT_GRAIN_MM) + noise.level(FLUID_BIAS))
    capsule = noise.level(CAPSULE_MM) * (noise.field(COAT_GRAIN_MM) + noise.level(CAPSULE_BIAS))
    patches = noise.field(STREAKED_GRAIN_MM) + noise.level(STREAKED_BIAS)
    strands = (noise.level(STRANDS) * patches).clip(0, 1) * noise.sheets(STRAND_GRAIN_MM, noise.level(STRAND_WIDTH))
    septa = noise.level(SEPTA) * noise.sheets(SEPTUM_GRAIN_MM, noise.level(SEPTUM_WIDTH))
    layers = [
        (skin, look.muscle),
        (skin - SKIN_MM, look.fat + strands * (look.muscle - look.fat)),
        (body.muscle, look.muscle + septa * (look.fat - look.muscle)),
        (np.minimum(bone + cartilage + pools, body.joint + FLUID_REACH_MM), look.fluid),
        (np.maximum(np.minimum(body.tendon, skin - SKIN_MM), bone + cartilage + capsule), look.tendon),
        (bone + cartilage, look.cartilage),
        (bone, look.cortex),
        (bone - look.thickness, look.marrow),
    ]
    voxels, covered = np.zeros_like(bone), np.zeros_like(bone)
    pixel = float(noise.grid.spacing.min())
    for depth, brightness in reversed(layers):
        share = np.maximum((depth / pixel + 0.5).clip(0, 1), covered)
        voxels += (share - covered) * brightness
        covered = share
    return voxels + (1 - covered) * look.air


def _shaken(rod: Rod, random: np.random.Generator) -> Rod:
    start, end = np.array([rod.start, rod.end]) + random.normal(0, ROD_SHIFT_MM, 3)
    return replace(rod, start=start, end=end, radii=rod.radii * np.exp(random.normal(0, ROD_LOG_SPREAD)))


def _cut_caps_drawn_out(template: Template, points: np.ndarray) -> np.ndarray:
    """A cut bone goes on beyond its cut cap, as it was heading."""
    length, drawn = SHAFT_EXTENSION * np.ptp(points, axis=0).max(), points.copy()
    normals = Mesh(points, template.faces).normals
    for structure in np.unique(template.owner[template.cut_cap]):
        cut_cap = template.cut_cap & (template.owner == structure)
        drawn[cut_cap] += length * normals[cut_cap].mean(0)
    return drawn
