"""The heart's frame, from clicks or from labels."""

from dataclasses import astuple

import numpy as np

from ...core.cases import Landmarks
from ...core.errors import InputError
from ...geometry.mesh import unit
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ..measures import NotMeasurable
from .chambers import CardiacRoles, cardiac_landmarks, short_axis_normal

CLOSEST_CLICKS_MM = 1.0
"""Closer clicks give no direction."""


def cardiac_frame(landmarks: Landmarks, scan: Volume, mirrored: bool = False) -> Pose:
    """Breathing shifts the clicks within their slices, so thick slices' own normal is the better long axis."""
    base, apex = landmarks["base"], landmarks["apex"]
    if np.linalg.norm(base - apex) < CLOSEST_CLICKS_MM:
        raise InputError("The landmarks base and apex coincide: put them at the two ends of the left ventricle.")
    z = short_axis_normal(scan, unit(base - apex))
    level = apex + (base - apex) * ((landmarks["rv"] - apex) @ z) / ((base - apex) @ z)
    if np.linalg.norm(landmarks["rv"] - level) < CLOSEST_CLICKS_MM:
        raise InputError("The landmark rv lies on the line from base to apex: put it in the right ventricle.")
    x = unit(landmarks["rv"] - level)
    return Pose(np.array([x, np.cross(x, z) if mirrored else np.cross(z, x), z]), (base + apex) / 2)


def label_frame(labels: Volume, roles: CardiacRoles) -> Pose:
    """From labels alone, in which n is the nth structure."""
    if not all((labels.voxels == role + 1).any() for role in astuple(roles) if role is not None):
        raise NotMeasurable("a ventricle or its wall is not segmented")
    try:
        return cardiac_frame(cardiac_landmarks(labels, roles), labels)
    except InputError:
        raise NotMeasurable("the labels show no long axis with the right ventricle beside it") from None
