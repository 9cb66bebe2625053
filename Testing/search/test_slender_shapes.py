"""A long bone that is found by one end, with the other astray."""

from types import SimpleNamespace

import numpy as np
import pytest

from FourierSSMLib import load
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.search.learned.locator import Detection
from FourierSSMLib.search.learned.patches import lattice
from FourierSSMLib.search.locating import Detector

PARTS = lattice([-20, 20], [-20, 20], np.linspace(-200, 200, 21))


def scored(_picture, pose, among=True):
    """Parts are recognised within 25 mm of where the identity puts them, and pull the pose nowhere."""
    return float(np.mean((np.linalg.norm(pose.to_world(PARTS) - PARTS, axis=1) < 25) & among)), pose


@pytest.mark.parametrize(("held", "turn"), [(-160, (0.27, 0, 0)), (160, (-0.12, 0.2, 0))])
def test_the_stray_end_is_swung_back(held, turn):
    astray = Pose.about(np.array([0, 0, held]), np.array(turn), np.zeros(3))
    locator = SimpleNamespace(
        parts=PARTS,
        cell=20,
        usual_score=1,
        orientations=np.eye(3)[None],
        grid_orientations=None,
        overview=SimpleNamespace(close=lambda *_: None),
        picture=lambda scan: scan,
        peaks=lambda *_: [Detection(astray, 1)],
        scored=scored,
    )
    scan = Volume(np.zeros((20, 20, 20)), np.diag([20, 20, 20, 1.0]))
    best, *_ = Detector(locator, scan, load("starter:knee").template, False, 0).starts(None, "scan")
    assert scored(None, astray)[0] < 0.5 and scored(None, best.pose)[0] == 1
