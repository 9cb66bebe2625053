import numpy as np
import pytest
from tubes import tubes

from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.shapes.missing import fill_unseen
from FourierSSMLib.shapes.space import ShapeSpace
from FourierSSMLib.shapes.template import Shape


def cut(template, points, rings):
    """Only the lowest `rings` are seen; the rest repeat the last of them, as a straight shaft."""
    guessed = points.copy()
    guessed[template.contours[rings:], :2] = points[template.contours[rings - 1], :2]
    return Shape(guessed, np.isin(np.arange(len(points)), template.contours[:rings]), Pose.identity())


@pytest.fixture(scope="module")
def cohort():
    template, truth = tubes(12)
    shapes = [cut(template, points, rings) for points, rings in zip(truth, [12, 4, 10, 6] * 3, strict=True)]
    return template, truth, shapes, fill_unseen(template, shapes)


def test_seen_points_never_move(cohort):
    for before, after in zip(*cohort[2:], strict=True):
        assert np.array_equal(before.seen, after.seen)
        assert np.array_equal(before.points[before.seen], after.points[before.seen])


def test_filling_beats_both_the_continuation_and_the_mean(cohort):
    _, truth, shapes, filled = cohort
    unseen = ~np.array([shape.seen for shape in shapes])

    def error(points):
        return np.linalg.norm(points - truth, axis=-1)[unseen].mean()

    ours = error([shape.points for shape in filled])
    assert ours < 0.4 * error([shape.points for shape in shapes])
    assert ours < error(truth.mean(0))


def test_how_far_a_scan_reaches_does_not_become_a_mode():
    template, (points,) = tubes(1)
    filled = fill_unseen(template, [cut(template, points, rings) for rings in (12, 4, 8, 6)])
    assert ShapeSpace.from_shapes(np.array([shape.points for shape in filled])).variances.sum() < 0.01


def test_there_is_no_step_where_a_narrow_case_borrows_from_a_wide_one():
    template, (points,) = tubes(1)
    narrow = cut(template, points * [0.7, 0.7, 1], 6)
    filled = fill_unseen(template, [narrow, cut(template, points, 12)])[0]
    steps = np.diff(np.linalg.norm(filled.points[template.contours, :2], axis=-1).mean(1))
    assert np.abs(steps).max() < 2


def test_points_that_no_case_saw_keep_their_continuation():
    template, truth = tubes(3)
    shapes = [cut(template, points, 7) for points in truth]
    for before, after in zip(shapes, fill_unseen(template, shapes), strict=True):
        assert np.array_equal(before.points, after.points)
