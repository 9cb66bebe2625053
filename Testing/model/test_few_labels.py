"""The loop from one labelled scan: build with the unlabelled ones, suggest, correct, and build again."""

import logging
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from lumps import PARTS, lump
from scipy import ndimage

from FourierSSMLib import InputError, accept, analyze, build, complete, evaluate, load, suggest
from FourierSSMLib.cli import main
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.segmentations import write_segmentation
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.volume import dice
from FourierSSMLib.model import self_training
from FourierSSMLib.model.drafts import drafted, some_of
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.model.learner import Learner
from FourierSSMLib.model.self_training import trusted_structures
from FourierSSMLib.search.learned.deforming import deformed
from FourierSSMLib.search.learned.preparing import Scanned
from FourierSSMLib.workflows.evaluation import segmentation
from FourierSSMLib.workflows.suggestion import most_helpful

OPTIONS = {"effort": 0.1, "modes": 20, "correspondence": "registration"}


def unlabelled(cases):
    return [replace(case, segmentation=None) for case in cases]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Six scans of a lump, and then one of something else."""
    folder, random, cases = tmp_path_factory.mktemp("lumps"), np.random.default_rng(0), []
    for name in "abcdefx":
        pose = Pose.about(np.zeros(3), random.normal(0, 0.1, 3), random.normal(0, 5, 3))
        labels = lump(name, random, pose, random.normal(1, 0.06)).reference.labels
        clutter = ndimage.gaussian_filter(random.normal(0, 1, labels.voxels.shape), 3)
        tissue = np.array([100, 200, 260])[labels.voxels * (name != "x")] + 25 * clutter / clutter.std()
        grey = ndimage.gaussian_filter(tissue, 0.6) + random.normal(0, 8, tissue.shape)
        write_scan(folder / f"{name}.nrrd", labels.with_voxels(grey.astype(np.int16)))
        write_segmentation(folder / f"{name}.seg.nrrd", labels, PARTS)
        cases.append(Case(name, (folder / f"{name}.nrrd",), folder / f"{name}.seg.nrrd", subject=name))
    return cases


@pytest.fixture(scope="module")
def table(cases):
    """One label. The case `f` is kept back."""
    path, gone = cases[0].images[0].with_name("cases.csv"), Case("gone", (cases[0].images[0].with_name("gone.nrrd"),))
    write_cases(path, [cases[0], *unlabelled([*cases[1:5], cases[6]]), gone])
    return path


@pytest.fixture(scope="module")
def model(table):
    build(table, **OPTIONS).save(table.with_name("m.fssm"))
    return load(table.with_name("m.fssm"))


@pytest.fixture(scope="module")
def drafts(model, cases):
    return drafted(model, unlabelled(cases[1:]), "", lambda *_: None)[0]


def score(model, case):
    labels, truth = model.segment(case.images[0]).indexed.voxels, read_scan(case.segmentation).voxels
    return np.mean([dice(labels == label, truth == label) for label in (1, 2)])


def test_one_label_and_unlabelled_scans_segment_a_new_one(model, cases):
    assert score(model, cases[5]) > 0.88
    assert 0.7 < np.mean(list(model.expected_dice.values())) < score(model, cases[5]) + 0.03


def test_model_labelled_scans_are_counted_apart_and_define_nothing_as_normal(model):
    assert (model.case_count, model.pca.rank, model.calibration.trials) == (1, 0, None)
    assert 2 <= model.model_labelled_count <= 4
    assert model.describe()["Model-labelled scans"].startswith(str(model.model_labelled_count))


def test_a_scan_of_something_else_is_not_learned_from(model, drafts):
    recognised = [draft for draft in drafts if draft.is_recognised]
    trusted = trusted_structures(recognised, model.template, 0.8).any(1)
    assert "x" not in [draft.case.id for draft, kept in zip(recognised, trusted, strict=True) if kept]
    assert trusted.sum() >= 3


def test_drafts_keep_to_the_usual_orientations_however_many_cases_are_labelled(model, cases, monkeypatch):
    def noted(drafter, *_):
        bars.append(drafter.calibration.turn_bar)
        return [], {}

    bars, of_many = [], replace(model, calibration=replace(model.calibration, recognition_gain=1))
    learner = Mock(template=model.template, **{"model.return_value": of_many, "examples_of.return_value": []})
    learner.finishing.return_value = learner
    monkeypatch.setattr(self_training, "drafted", noted)
    finished, _, _ = self_training.self_trained(learner, unlabelled(cases), None, lambda *_: None)
    assert min(bars) > 1 and finished.calibration.turn_bar == 0


def test_an_uncertain_part_of_a_draft_teaches_nothing(model, drafts):
    doubtful = np.arange(len(model.template.owner)) % 9 == 0
    scanned = replace(drafts[0], uncertainty=np.where(doubtful, 3.0, 0.5)).scanned(model, np.array([True, False]))
    assert np.array_equal(scanned.doubted, doubtful) and set(np.unique(scanned.labels.voxels)) == {0, 1}


@pytest.mark.parametrize("thickness", [1, 4])
def test_a_deformed_copy_keeps_its_labels_its_shape_and_its_scan_together(model, drafts, thickness):
    draft, template = drafts[0], model.template
    scan, labels = (
        replace(one, voxels=one.voxels[::thickness], affine=one.affine * [thickness, 1, 1, 1])
        for one in (draft.scan, draft.labels.resampled(draft.scan))
    )
    case = Scanned(scan, labels, draft.shape, {"tip": draft.shape.pose.to_world(draft.shape.points[0])}, "b")
    copy = deformed(case, template, model.learned.viewpoint, np.random.default_rng(thickness))
    inside = copy.labels.voxels > 0
    assert dice(template.labels(copy.points, copy.labels).voxels > 0, inside) > 0.9
    assert np.linalg.norm(copy.points - case.points, axis=1).mean() > 0.7
    assert copy.scan.voxels[inside].mean() > 1.5 * copy.scan.voxels[~inside].mean()
    assert copy.landmarks["tip"] == pytest.approx(copy.points[0], abs=1e-3)


@pytest.mark.parametrize(("labelled", "pool", "kept"), [("a", "bcdefgh", 1), ("abc", "dddde", 1), ("abc", "defgh", 0)])
def test_deformed_copies_leave_the_last_round_only_if_enough_people_remain(labelled, pool, kept):
    own, drafts = ([SimpleNamespace(subject=subject) for subject in some] for some in (labelled, pool))
    finishing = Learner(*[None] * 5, own, own[:1], True, None).finishing(drafts)
    assert len(finishing.copies) == kept and finishing.has_few_subjects


def test_a_pool_of_thousands_is_sampled_and_the_sample_outlasts_a_new_label():
    pool = [Case(str(number)) for number in range(5000)]
    some = some_of(pool, 40, 0)
    assert len(some) == 40 and some_of([case for case in pool if case != some[0]], 40, 0)[:39] == some[1:]


def test_statistics_that_need_more_cases_say_so(model, cases, tmp_path):
    with pytest.raises(InputError, match="one labelled case"):
        complete(model, cases[1].segmentation)
    analyze(model, cases[1:3], tmp_path)
    assert "mode scores need more" in (tmp_path / "report.html").read_text("utf-8")


def test_no_label_at_all_is_refused_in_words(cases):
    with pytest.raises(InputError, match="No case has a segmentation"):
        build(unlabelled(cases))


def test_suggestions_cover_each_kind_of_poor_result_and_not_one_twice(drafts):
    def like(name, shift, expected):
        shape = replace(drafts[0].shape, points=drafts[0].shape.points + shift)
        return replace(drafts[0], case=Case(name), shape=shape, expected_dice=np.array([expected]))

    pool = [like("fine", 0, 0.95), like("fine2", 0.1, 0.95), like("big", 9, 0.7), like("big2", 9.1, 0.72)]
    assert [draft.case.id for draft in most_helpful([*pool, like("small", -9, 0.75)], 2)] == ["big", "small"]


def test_the_loop_counts_only_checked_drafts_and_goes_on_from_the_last_model(model, table, cases, tmp_path, caplog):
    model.save(file := tmp_path / "m.fssm")
    corrected, accepted, ignored = suggest(model, table, tmp_path / "next")
    assert {corrected.id, accepted.id, ignored.id} <= set("bcde")
    truth = next(case.segmentation for case in cases if case.id == corrected.id)
    corrected.draft.write_bytes(truth.read_bytes())
    accept(tmp_path / "next", [accepted.id])
    options = [f"--{name}={value}" for name, value in OPTIONS.items()]
    with caplog.at_level(logging.INFO):
        assert main(["build", tmp_path / "next/training.csv", "-o", file, *options]) == 0
    assert f"draft of {ignored.id} is neither corrected nor accepted" in caplog.text
    assert "training goes on from it" in caplog.text and "Unlabelled case gone is left out" in caplog.text
    rebuilt = load(file)
    assert (rebuilt.case_count, rebuilt.pca.rank, len(rebuilt.calibration.trials.dice)) == (3, 2, 3)
    assert score(rebuilt, cases[5]) > 0.88
    with pytest.raises(InputError, match=r"training\.csv"):
        suggest(rebuilt, tmp_path / "next/training.csv", tmp_path / "next")


def test_nothing_is_reused_once_a_scan_is_withdrawn_or_a_label_changed(model, table, cases):
    def anchor(rows):
        return model.lineage.anchor_case(read_training_set(rows))

    rows = [cases[1], cases[0], *read_cases(table)[2:]]
    assert anchor(rows) == 1
    assert anchor(read_cases(table)) is None
    assert anchor(rows[:2] + rows[3:]) is None
    assert anchor([cases[1], replace(cases[0], segmentation=cases[2].segmentation), *rows[2:]]) is None


def test_evaluate_keeps_left_out_subjects_from_the_pool_and_says_what_it_added(model, cases, tmp_path, monkeypatch):
    def noted(training, *_):
        seen.append((set(training.subjects), {case.id for case in training.unlabelled}))
        return model

    seen, (again, same_file, other) = [], unlabelled(cases[3:6])
    monkeypatch.setattr(segmentation, "train", noted)
    pool = [replace(again, subject="a"), replace(same_file, images=cases[1].images), other]
    evaluation = evaluate([*cases[:3], *pool], tmp_path, folds=3, learning_curve=False)
    assert len(seen) == 6 and not any(pool for _, pool in seen[3:])
    for subjects, pool in seen[:3]:
        assert pool == {"f"} | ({"d"} if "a" in subjects else set()) | ({"e"} if "b" in subjects else set())
    assert "unlabelled scans add? +0.000" in evaluation.verdict
    assert evaluation.summary[0]["dice_without_unlabelled"] == evaluation.summary[0]["dice"]
