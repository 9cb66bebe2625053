from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tubes import tubes

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.shapes.space import ShapeSpace
from FourierSSMLib.shapes.template import Shape
from FourierSSMLib.workflows.evaluation.comparison import Experiment, wilcoxon_rows
from FourierSSMLib.workflows.evaluation.folds import Fold, cross_validation, smaller_trainings
from FourierSSMLib.workflows.evaluation.generalisation import Trial
from FourierSSMLib.workflows.evaluation.learning import LearningCurve
from FourierSSMLib.workflows.evaluation.overlap import MISSED, agreement, structure_scores
from FourierSSMLib.workflows.evaluation.scores import summarise

SUBJECTS = [f"s{n % 11}" for n in range(25)]
TEMPLATE, POINTS = tubes(10, rings=8, around=16)
SHAPES = [Shape(points, np.ones(len(points), bool), Pose.identity()) for points in POINTS]
LAST_LEFT_OUT = Fold(list(range(9)), [9], 9)


def rng():
    return np.random.default_rng(0)


def test_every_row_is_tested_once_by_a_model_that_never_saw_its_subject():
    splits = [cross_validation(SUBJECTS, count, rng()) for count in (2, 5, 99)] + smaller_trainings(SUBJECTS, 9, rng())
    assert [[fold.subjects for fold in folds][-1] for folds in splits] == [6, 9, 10, 2, 5]
    for folds in splits:
        assert sorted(row for fold in folds for row in fold.test) == list(range(25))
        for fold in folds:
            assert not {SUBJECTS[row] for row in fold.train} & {SUBJECTS[row] for row in fold.test}


@pytest.mark.parametrize(("subjects", "folds"), [("aabb", 5), ("abc", 2), ("abcdef", 1)])
def test_folds_that_leave_too_little_to_learn_from_are_refused(subjects, folds):
    with pytest.raises(InputError, match="subjects"):
        cross_validation(list(subjects), folds, rng())


def test_the_left_out_shape_has_no_part_in_its_folds_training_shapes():
    partly_seen = [replace(shape, seen=shape.points[:, 2] < 50 + 8 * n) for n, shape in enumerate(SHAPES)]
    other = [*partly_seen[:9], replace(partly_seen[9], points=POINTS[9] * 3)]
    first, second = (Trial.of(TEMPLATE, shapes, LAST_LEFT_OUT).training for shapes in (partly_seen, other))
    assert np.array_equal(first, second)


def errors_of(last, section=False):
    trial = Trial.of(TEMPLATE, [*SHAPES[:9], last], LAST_LEFT_OUT)
    trial = trial.in_section() if section else trial
    return trial.errors(ShapeSpace.from_shapes(trial.training), [1, 8])[0]


@pytest.mark.parametrize("section", [False, True])
def test_a_training_shape_is_represented_exactly_and_a_new_one_is_not(section):
    assert errors_of(SHAPES[0], section)[1].max() < 0.01
    to_points, to_surface = errors_of(SHAPES[9], section).T
    assert to_points[0] > to_points[1] > 0.01
    assert (to_surface <= to_points).all()


def test_errors_ignore_pose_and_unseen_points():
    seen = POINTS[9][:, 2] < 70
    moved = Rotation.from_rotvec([0.3, 0.1, 0.5]).apply(POINTS[9] + 40 * ~seen[:, None]) + 9
    assert np.allclose(errors_of(Shape(moved, seen, Pose.identity())), errors_of(replace(SHAPES[9], seen=seen)))


def test_a_long_section_lies_on_the_outline_of_the_shapes():
    contours = Trial.of(TEMPLATE, SHAPES, LAST_LEFT_OUT).in_section().training
    assert contours.shape[::2] == (9, 2)
    assert np.allclose(np.ptp(contours[..., 1], axis=1), 100, atol=5)


def test_the_signed_rank_test_finds_a_real_difference_and_none_between_equals():
    names = list("abcdefghij")
    errors = Experiment(TEMPLATE, SHAPES, names, modes=50).errors(["none", "fem"], cross_validation(names, 2, rng()))
    assert errors["none"].counts[-1] == 4
    assert all(row["p"] < 0.01 and row["difference_mm"] > 0 for row in wilcoxon_rows(errors, 50))
    assert all(row["p"] == 1 for row in wilcoxon_rows({"a": errors["fem"], "b": errors["fem"]}, 50))


@pytest.mark.parametrize(("slope", "noise", "answer"), [(0.3, 0.002, "Yes"), (0, 0.002, "Hardly"), (0, 0.2, "cannot")])
def test_the_advice_follows_the_learning_curve(slope, noise, answer):
    sizes = np.array([5, 10, 16])
    curve = LearningCurve(sizes, 0.9 - slope / np.sqrt(sizes) + rng().normal(0, noise, (20, 3)))
    change, margin = curve.change_on_doubling()
    assert abs(change - slope * (20**-0.5 - 40**-0.5)) < margin
    assert answer in curve.advice("Dice", 0.005)


def slab(start, stop):
    mask = np.zeros((20, 6, 6), bool)
    mask[start:stop] = True
    return mask


def test_distances_are_in_millimetres_and_the_scans_edge_is_no_border():
    grid = Volume(slab(0, 0), np.diag([2.5, 1, 1, 1]))
    scores = agreement(slab(0, 10), slab(0, 12), grid)
    assert scores == pytest.approx({"dice": 20 / 22, "mean_mm": 5, "p95_mm": 5, "worst_mm": 5})
    assert agreement(slab(0, 0), slab(0, 12), grid) == pytest.approx(MISSED, nan_ok=True)


def test_a_reference_longer_than_a_cut_model_is_not_held_against_it():
    grid = Volume.around(np.array([[-10, -10, 0], [10, 10, 200]]), 4, 8)
    height = grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1))[..., 2]
    result, truth = (grid.with_voxels(((height > 0) & (height < top)).astype(np.uint8)) for top in (100, 180))
    cut = replace(TEMPLATE, cut_cap=POINTS[0][:, 2] == 100)
    assert structure_scores(result, Reference(truth), cut, SHAPES[0])[0]["dice"] == 1
    assert structure_scores(result, Reference(truth), TEMPLATE, SHAPES[0])[0]["dice"] < 0.75


def test_a_failed_case_counts_as_dice_zero_and_is_named():
    good = {"status": "ok", "dice": 0.9, "mean_mm": 0.5, "p95_mm": 1.0, "worst_mm": 2.0}
    cases = {"a": good, "b": good, "c": MISSED | {"status": "failed"}}
    rows = [{"id": name, "subject": name, "structure": "bone"} | row for name, row in cases.items()]
    evaluation = summarise({2: rows}, 1.0, True)
    assert [evaluation.summary[0][key] for key in ("dice", "mean_mm", "missed")] == pytest.approx([0.6, 0.5, 1])
    assert "1 failed" in evaluation.verdict and "Look first at c" in evaluation.verdict
