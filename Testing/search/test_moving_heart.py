"""A cine fitted as one moving heart, on stacks that run from past the apex into the atria, with known volumes."""

from dataclasses import replace

import numpy as np
import pytest
from dicom_forms import as_study
from scipy import ndimage

from FourierSSMLib import End, InputError, build, segment_cases
from FourierSSMLib.cli import main
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.scans import read_frames, read_scan, write_scan
from FourierSSMLib.files.segmentations import write_segmentation
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.search.long_axis import viewed_ends
from FourierSSMLib.synthetic.beating_heart import DESCENT_MM, LENGTH_MM, STRUCTURES, make_beating_heart

FRAMES, SYSTOLE = 8, 3
LEFT, RIGHT = 1, 2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, random, cases = tmp_path_factory.mktemp("hearts"), np.random.default_rng(0), []
    for subject in "abcde":
        left, right = random.normal([(150, 60), (160, 70)], 9)
        heart = make_beating_heart(random, 3, left_ml=left, right_ml=right)
        for frame, phase in enumerate(("ED", "ES")):
            scan, labels = (folder / f"{subject}{phase}{ending}" for ending in (".nrrd", ".seg.nrrd"))
            write_scan(scan, heart.short_axis[frame])
            write_segmentation(labels, heart.labels[frame], STRUCTURES)
            cases.append(Case(subject + phase, (scan,), labels, subject=subject, phase=phase))
    return build(cases, "heart", correspondence="fourier", descriptors=8, modes=10, effort=0.1)


@pytest.fixture(scope="module")
def heart():
    return make_beating_heart(np.random.default_rng(9), FRAMES, left_ml=(160, 72), right_ml=(150, 62), long_axes=True)


@pytest.fixture(scope="module")
def study(heart, tmp_path_factory):
    return as_study(heart, tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def results(model, study):
    return model.segment_cine(study)


def volumes(results):
    return np.array([[result.measures[f"{side}_cavity_volume_ml"] for side in ("lv", "rv")] for result in results])


def fractions(volumes):
    return 100 * (1 - volumes[SYSTOLE] / volumes[0])


def slices_of(result, label):
    return (np.flatnonzero((result.indexed.voxels == label).any((1, 2))) + 1).tolist()


def test_both_ejection_fractions_and_the_whole_curve_are_the_known_ones(results, heart):
    assert fractions(volumes(results)) == pytest.approx(fractions(heart.volumes_ml[:, :2]), abs=5)
    assert volumes(results) == pytest.approx(heart.volumes_ml[:, :2], abs=16)


def test_no_frame_reaches_into_the_atria_or_past_the_apex(results, heart):
    for result, truth in zip(results, heart.labels, strict=True):
        shown = np.flatnonzero(truth.resampled(result.indexed).voxels.any((1, 2))) + 1
        assert shown[0] - 1 <= min(slices_of(result, LEFT)) and max(slices_of(result, LEFT)) <= shown[-1] + 1
        assert max(slices_of(result, RIGHT)) <= shown[-1] + 1


def test_a_study_brings_its_long_axis_views(study):
    assert [len(frame.views) for frame in read_frames(study)] == [2] * FRAMES


def test_long_axis_views_show_the_base_and_the_tip_whatever_the_stacks_labels_say(results, heart):
    template, pose = results[0].model.template, results[0].stack_pose
    tip = pose.to_frame(heart.landmarks["apex"])[2] - 5
    for frame, base in ((0, LENGTH_MM), (SYSTOLE, LENGTH_MM - DESCENT_MM)):
        wrong = results[frame].ended("left_ventricle", max(slices_of(results[frame], LEFT)) - 1)
        seen = viewed_ends([view[frame] for view in heart.long_axes.values()], wrong.indexed, template, pose)
        assert np.median(seen.tops) == pytest.approx(tip + base, abs=5)
        assert seen.tips == pytest.approx(tip, abs=5) and len(seen.tips)


def test_a_view_of_nothing_says_nothing(results, heart):
    view, first = heart.long_axes["four-chamber"][0], results[0]
    noise = view.with_voxels(np.random.default_rng(0).random(view.voxels.shape))
    seen = viewed_ends([noise, heart.short_axis[0]], first.indexed, first.model.template, first.stack_pose)
    assert not len(seen.tops) and not len(seen.tips)


@pytest.mark.parametrize("move", [-2, 2])
@pytest.mark.parametrize(("name", "label"), [("right_ventricle", RIGHT), ("left_ventricle", LEFT)])
def test_a_structure_ends_on_the_slice_that_the_user_names(results, name, label, move):
    before = results[SYSTOLE]
    last = max(slices_of(before, label)) + move
    after = before.ended(name, last)
    assert max(slices_of(after, label)) == last and min(slices_of(after, label)) == min(slices_of(before, label))
    assert np.array_equal(after.indexed.voxels == LEFT + RIGHT - label, before.indexed.voxels == LEFT + RIGHT - label)
    assert (volumes([after]) - volumes([before]))[0, label - 1] * move > 0
    assert after.indexed.to_index(after.contours[name])[..., 0].max() + 0.5 == pytest.approx(last, abs=0.2)


def test_an_end_and_a_correction_reach_the_neighbouring_frames(model, study, results):
    last, middle = max(slices_of(results[SYSTOLE], RIGHT)) - 2, slices_of(results[6], LEFT)[3] - 1
    cavity = np.argwhere(results[6].indexed.voxels[middle] == LEFT)
    click = results[6].scan.to_world(np.r_[middle, cavity[cavity[:, 0].argmax()] - (2, 0)])
    changed = model.segment_cine(study, ends=[End("right_ventricle", last, SYSTOLE + 1)], corrections={7: [click]})
    assert max(slices_of(changed[SYSTOLE], RIGHT)) == last
    lost = volumes(results) - volumes(changed)
    assert (lost[SYSTOLE - 1 : SYSTOLE + 2, 1] > 5).all()
    assert (lost[5:8, 0] > 0).all() and not lost[:5, 0].any()
    assert lost[6, 0] > 0.5 * lost[:, 0].max()


def test_the_command_line_sets_an_end_and_keeps_it_from_a_plain_run(model, heart, tmp_path, capsys):
    model.save(tmp_path / "m.fssm")
    write_scan(tmp_path / "scan.nrrd", heart.short_axis[0])
    command = [
        "segment",
        *(str(tmp_path / name) for name in ("m.fssm", "scan.nrrd")),
        "-o",
        str(tmp_path / "a.seg.nrrd"),
    ]
    assert main([*command, "--end", "right_ventricle=9"]) == 0
    assert np.flatnonzero((read_scan(tmp_path / "a.seg.nrrd").voxels == RIGHT).any((1, 2)))[-1] == 8
    assert main(command) != 0 and "corrections" in capsys.readouterr().err


@pytest.mark.parametrize(("end", "cause"), [(("aorta", 3), "aorta"), (("myocardium", 99), "no slice 99")])
def test_an_impossible_end_is_refused_by_its_cause(results, end, cause):
    with pytest.raises(InputError, match=cause):
        results[0].ended(*end)


def test_a_tables_two_phases_are_fitted_together_and_one_that_fails_fails_alone(model, heart, tmp_path):
    for phase, frame in (("ED", 0), ("ES", SYSTOLE)):
        write_scan(tmp_path / f"{phase}.nrrd", heart.short_axis[frame])
    cases = [Case(phase, (tmp_path / f"{phase}.nrrd",), subject="a", phase=phase) for phase in ("ES", "ED")]
    others = [replace(cases[1], id="b1", subject="b"), Case("b2", (tmp_path / "none.nrrd",), subject="b", phase="ES")]
    rows = segment_cases(model, cases + others, tmp_path / "out", workers=1)
    together = volumes(model.segment_cine([tmp_path / "ED.nrrd", tmp_path / "ES.nrrd"]))
    assert [row["rv_cavity_volume_ml"] for row in rows[1::-1]] == pytest.approx(together[:, 1], abs=0.01)
    assert [row["status"] == "failed" for row in rows] == [False, False, False, True]


@pytest.mark.parametrize("degrees", [100, 215])
def test_a_turned_heart_is_found(model, heart, degrees):
    scan, truth = heart.short_axis[0], heart.labels[0]
    turned = Volume(ndimage.rotate(scan.voxels, degrees, (1, 2), False, order=1), scan.affine)
    found = model.segment(turned).indexed.voxels == LEFT
    true = ndimage.rotate(truth.voxels, degrees, (1, 2), False, order=0) == LEFT
    assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.85
