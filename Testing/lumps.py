"""A made-up organ in two touching parts, with no symmetry, for the tests of the generic anatomy."""

import numpy as np

from FourierSSMLib.core.cases import Case, Structure
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.shapes.training_set import LabelledCase, TrainingSet

PARTS = (Structure("head", 1, (1, 0, 0)), Structure("tail", 2, (0, 1, 0)))
CENTRES = np.array([(0, 0, 0), (8, 0, 10), (0, 8, -11)], float)
RADII = np.array([(6, 5, 17), (8, 4, 4), (4, 8, 4)], float)


def labelled(name, paint, pose=None, side=None, landmarks=None, window=np.s_[0:, 0:, 0:]):
    """A case whose labels are `paint` of its voxels' places in the frame `pose`."""
    pose = pose or Pose.identity()
    grid = Volume.around(pose.origin[None], 1.25, 28)
    places = pose.to_frame(grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1)))
    labels = grid.with_voxels(paint(places).astype(np.uint8)).cropped(window)
    return LabelledCase(Case(name, side=side), Reference(labels), landmarks, ())


def lump(name, random, pose=None, size=1.0, **details):
    radii = RADII * random.normal(1, 0.04, RADII.shape)

    def paint(places):
        inside = (np.linalg.norm((places[..., None, :] / size - CENTRES) / radii, axis=-1) < 1).any(-1)
        return inside * np.where(places[..., 2] > 0, 1, 2)

    return labelled(name, paint, pose, **details)


def cohort(cases, parts=PARTS):
    return TrainingSet("generic", parts, tuple(cases))
