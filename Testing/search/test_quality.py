"""Expected Dice, the status and the uncertainty, against the truth."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from FourierSSMLib import build, load
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.scan_record import Scan
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.search.learned.training import Trainer
from FourierSSMLib.search.quality import trials as trials_module
from FourierSSMLib.search.quality.assessing import assess
from FourierSSMLib.search.quality.estimator import ESTIMATORS, TERMS
from FourierSSMLib.search.quality.trials import Trials, held_out_folds
from FourierSSMLib.search.quality.truth import surface_errors, true_dice


@pytest.fixture(scope="module")
def case(knees):
    return read_cases(knees)[-1]


@pytest.fixture(scope="module")
def truth(case):
    labels = read_scan(case.segmentation)
    return labels.with_voxels((labels.voxels == 1).astype(np.uint8))


@pytest.fixture(scope="module")
def result(knee_model, case):
    return knee_model.segment(case.images[0])


def femur_dice(result, truth):
    return true_dice(result.model.template, result.shape.points, result.shape.pose, result.indexed, truth)[0]


def test_a_good_result_is_ok_and_expects_about_the_dice_that_it_has(result, truth):
    assert (result.review.status, result.review.notes) == ("ok", ())
    assert result.expected_dice["femur"] == pytest.approx(femur_dice(result, truth), abs=0.04)


def test_twice_the_uncertainty_covers_most_errors_and_half_of_it_does_not(result, truth):
    [(index, errors)] = surface_errors(
        result.model.template, result.shape.points, result.shape.pose, result.scan, truth
    )
    assert np.mean(errors < 2 * result.uncertainty[index]) > 0.88 > np.mean(errors < result.uncertainty[index] / 2)


def test_a_model_says_what_to_expect_on_new_scans(knee_model, result, truth):
    assert knee_model.expected_dice["femur"] == pytest.approx(femur_dice(result, truth), abs=0.06)
    assert knee_model.describe()["Expected Dice of femur"] == f"{knee_model.expected_dice['femur']:.2f} on new scans"


def test_a_weak_model_says_so_and_its_usual_results_are_not_ok(knee_model, result):
    trials = knee_model.calibration.trials
    weak = replace(
        knee_model, calibration=replace(knee_model.calibration, trials=replace(trials, dice=0 * trials.dice + 0.52))
    )
    assert "weak" in weak.describe()["Expected Dice of femur"]
    metrics = {name: values[0] for name, values in trials.metrics.items()}
    assert (
        assess(metrics, weak.calibration, ["femur"], True)[0].expected_dice["femur"]
        < result.expected_dice["femur"] - 0.1
    )


def test_a_condyle_that_cannot_be_seen_lowers_the_expected_dice(knee_model, result, truth):
    scan = result.scan
    places = result.shape.pose.to_frame(scan.to_world(np.moveaxis(np.indices(scan.voxels.shape), 0, -1)))
    noise = np.random.default_rng(0).choice(scan.voxels.ravel(), scan.voxels.shape)
    spoilt = knee_model.segment(scan.with_voxels(np.where(places[..., 0] > 0, noise, scan.voxels)))
    assert femur_dice(spoilt, truth) < femur_dice(result, truth) - 0.03
    assert spoilt.expected_dice["femur"] < result.expected_dice["femur"] - 0.03
    assert spoilt.review.status == "review"


def test_only_the_doubtful_structure_is_named(knee_model, result):
    def twice(values):
        return np.concatenate([values, values], 1)

    trials = knee_model.calibration.trials
    pair = Trials(
        twice(trials.dice), {name: twice(one) for name, one in trials.metrics.items()}, twice(trials.error_ratios)
    )
    metrics = {name: np.repeat(values, 2) for name, values in result.assessment.metrics.items()}
    for name in ("dissent", "missed", "excess"):
        metrics[name][1] = 0.5
    review, scales = assess(metrics, replace(knee_model.calibration, trials=pair), ["liver", "spleen"], True)
    [reason] = review.reasons
    assert reason.startswith("spleen: expected Dice") and "second opinion" in reason
    assert scales[1] > scales[0]


def test_a_good_outline_on_an_unlike_scan_reads_differently_from_a_failure(knee_model, case, result, truth):
    negative = result.scan.with_voxels(-1.0 * result.scan.voxels)
    good = knee_model.segment(negative, case.landmarks, search="snake")
    astray = {
        name: point + (0, 0, 40) + 25 * result.shape.pose.axes[1]
        for name, point in read_landmarks(case.landmarks).items()
    }
    astray["shaft"] -= (0, 0, 40)
    failed = knee_model.segment(negative, astray, search="snake")
    assert femur_dice(good, truth) > 0.85 > 0.6 > femur_dice(failed, truth)
    assert 1 - failed.expected_dice["femur"] > 2.5 * (1 - good.expected_dice["femur"])
    assert "unlike the training" in " ".join(good.review.notes)
    assert failed.review.status == "review" and not good.assessment.reasons


def test_a_wrong_side_is_questioned_and_the_bone_is_followed(knee_model, case, result):
    other = {"left": "right", "right": "left"}[case.side]
    doubted = knee_model.segment(case.images[0], side=other)
    assert doubted.side == case.side and f"given as {other}" in doubted.review.reason
    assert doubted.measures["joint_line_angle_deg"] == pytest.approx(result.measures["joint_line_angle_deg"], abs=1)


def test_no_understudy_is_tried_on_a_subject_that_it_learned_from(knees, monkeypatch):
    taught, tried, train, trial = {}, [], Trainer.train, trials_module._trial

    def noting_training(trainer, *arguments, **options):
        taught[id(trainer)] = {example.subject for example in trainer.examples}
        return train(trainer, *arguments, **options)

    def noting_trial(understudy, *arguments):
        tried.append((arguments[-1].subject, taught[id(understudy)]))
        return trial(understudy, *arguments)

    monkeypatch.setattr(Trainer, "train", noting_training)
    monkeypatch.setattr(trials_module, "_trial", noting_trial)
    cases = [replace(case, subject=name) for case, name in zip(read_cases(knees), "aab", strict=False)]
    build(cases, "distal-femur", {"femur": 1}, effort=0.001, enlarge="none")
    assert sorted(tried) == [("a", {"b"}), ("a", {"b"}), ("b", {"a"})]


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_apart_and_each_leaves_most_subjects_to_learn_from(seed):
    random = np.random.default_rng(seed)
    subjects = random.integers(random.integers(1, 120), size=random.integers(1, 200)).astype(str).tolist()
    folds, count = held_out_folds(subjects, random), len(set(subjects))
    assert bool(folds) == (count > 1)
    assert sum(map(len, folds)) == len(set().union(*folds))
    assert all(0 < len(held) <= (count + 1) // 2 for held in folds)


@pytest.mark.parametrize("estimator", vars(ESTIMATORS).values(), ids=vars(ESTIMATORS))
def test_no_cause_for_doubt_ever_raises_the_expected_dice(knee_model, estimator):
    random = np.random.default_rng(0)
    for _ in range(50):
        metrics = {metric: random.uniform(0, 1, 1) for metric, _ in TERMS.values()}
        worse = {metric: values + random.uniform(0, 0.5) for metric, values in metrics.items()}
        before, after = (knee_model.calibration.expected_dice(one, estimator) for one in (metrics, worse))
        assert 0 <= after <= before <= 1


def test_a_model_of_format_1_gives_a_rough_expected_dice_and_says_so():
    folder = Path(__file__).parents[1] / "formats/1/generic"
    model = load(folder / "model.fssm")
    result, scan = model.segment(folder / "scan.nrrd"), read_scan(folder / "scan.nrrd")
    assert result.review.status == "ok" and result.expected_dice["patella"] > 0.85
    assert "rough" in result.review.notes[-1] and "build it again" in model.describe()["Expected Dice"]
    assert model.segment(scan.with_voxels(np.random.default_rng(0).random(scan.voxels.shape))).review.status == "review"


def test_of_a_scan_in_two_blocks_the_one_with_the_anatomy_is_segmented(knee_model, result):
    knee = result.scan
    moved = knee.affine.copy()
    moved[2, 3] += 400
    thigh = Scan(np.repeat(knee.voxels[-1:], 2 * len(knee.voxels), 0), moved, "leg")
    found = knee_model.segment(replace(thigh, other_blocks=(knee,)))
    assert np.array_equal(found.indexed.voxels, result.indexed.voxels)
