import numpy as np
import pytest
from scipy import ndimage

from FourierSSMLib.synthetic.knee import make_knee
from FourierSSMLib.synthetic.knee_bones import KneeBones
from FourierSSMLib.synthetic.varied_knees import varied_knee


@pytest.mark.parametrize(("side", "modality"), [("left", "mri"), ("right", "ct")])
def test_a_knee_has_three_whole_bones_and_clicks_in_its_femur(side, modality):
    knee = make_knee(np.random.default_rng(3), side, modality=modality)
    assert [ndimage.label(knee.labels.voxels == value)[1] for value in (1, 2, 3)] == [1, 1, 1]
    assert (knee.labels.sample(np.array(list(knee.landmarks.values())), order=0) == 1).all()
    medial, lateral = knee.landmarks["medial"], knee.landmarks["lateral"]
    assert (medial[0] > lateral[0]) == (side == "right")
    assert knee.labels.sample((medial + lateral)[None] / 2 + (0, 12, -8), order=0) == 0, "the notch is open"


def test_the_same_seed_gives_the_same_scan():
    one, other = (make_knee(np.random.default_rng(1)).scan for _ in range(2))
    assert np.array_equal(one.voxels, other.voxels)


def test_women_have_narrower_knees_for_their_depth():
    random = np.random.default_rng(0)
    men, women = (np.mean([KneeBones.sample(random, female).scale for _ in range(20)], 0) for female in (False, True))
    assert women[0] / women[1] < 0.98 * men[0] / men[1]


def test_varied_knees_have_three_bones_that_do_not_touch_and_differ_in_size():
    knees = [varied_knee(random).voxels for random in np.random.default_rng(0).spawn(4)]
    assert all(ndimage.label(knee > 0)[1] == 3 for knee in knees)
    volumes = [(knee == 1).sum() for knee in knees]
    assert max(volumes) > 1.2 * min(volumes)
