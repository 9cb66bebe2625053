"""Training cases that do not belong are named, and ones that do are not."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from FourierSSMLib.core.cases import Case, Structure
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.geometry.reference import Reference
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model import building
from FourierSSMLib.model.screening import misfits
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.shapes.training_set import LabelledCase, TrainingSet

# Each structure's centre and radii.
NECK = {
    "jaw": ((0, -16, -8), (14, 5, 4)),
    "stem": ((0, 8, 14), (4, 4, 11)),
    "right": ((-18, 6, -6), (5, 7, 8)),
    "left": ((18, 6, -6), (5, 7, 8)),
}
GLANDS = {name: NECK[name] for name in ("right", "left")}
LIMB = GLANDS | {"bone": ((0, 0, 18), (9, 6, 6)), "splint": ((20, -14, 16), (3, 3, 9))}
BALL, ROD = {"organ": ((0, 0, 0), (12, 11, 10))}, {"organ": ((0, 0, 0), (6, 7, 24))}


def cohort(parts=NECK, count=5, contrast=100.0):
    random, grid = np.random.default_rng(0), Volume.around(np.zeros((1, 3)), 1.5, 36)
    places = grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1))
    cases = []
    for number in range(count):
        labels, shift = np.zeros(grid.voxels.shape, np.uint8), random.normal(0, 2.5, 3)
        for value, (centre, radii) in enumerate(parts.values(), 1):
            offsets = (places - shift - random.normal(centre, 0.7)) / (radii * random.normal(1, 0.06, 3))
            labels[np.linalg.norm(offsets, axis=-1) < 1] = value
        # Bright on dark and dark on bright by turns, at any scale.
        grey = ndimage.gaussian_filter((labels > 0) * contrast, 0.7) + random.normal(0, 10, labels.shape)
        scan = grid.with_voxels((grey * (-3.0) ** number).astype(np.float32))
        cases.append(LabelledCase(Case(f"c{number}"), Reference(grid.with_voxels(labels)), None, (scan,)))
    structures = tuple(Structure(name, value, (1, 0, 0)) for value, name in enumerate(parts, 1))
    return TrainingSet("generic", structures, tuple(cases))


def changed(training, change, *numbers):
    cases = [change(case) if number in numbers else case for number, case in enumerate(training.cases)]
    return replace(training, cases=tuple(cases))


def swapping(first, second):
    def swap(case):
        labels, values = case.reference.labels, np.arange(5, dtype=np.uint8)
        values[[first, second]] = second, first
        return replace(case, reference=Reference(labels.with_voxels(values[labels.voxels])))

    return swap


def moved(case, axes, side=None):
    motion = np.eye(4)
    motion[:3, :3] = axes
    labels, scan = (Volume(each.voxels, motion @ each.affine) for each in (case.reference.labels, *case.scans))
    return LabelledCase(replace(case.case, side=side), Reference(labels), None, (scan,))


def mirroring(side):
    return lambda case: moved(case, np.diag([-1, 1, 1]), side)


def turning():
    random = np.random.default_rng(1)
    return lambda case: moved(case, Rotation.from_quat(random.normal(size=4)).as_matrix())


def with_labels_of(training, sources):
    cases = [
        replace(case, reference=training.cases[sources.get(number, number)].reference)
        for number, case in enumerate(training.cases)
    ]
    return replace(training, cases=tuple(cases))


def named(lines):
    return [line.split()[1] for line in lines]


@pytest.mark.parametrize("count", [2, 3, 5, 15])
def test_clean_cases_pass_in_any_pose_and_contrast(count):
    training = cohort(count=count)
    assert misfits(training) == []
    assert misfits(changed(training, turning(), 1)) == []
    assert misfits(changed(training, turning(), *range(count))) == []


@pytest.mark.parametrize("count", [3, 5, 15])
@pytest.mark.parametrize(("values", "names"), [((1, 2), "jaw and stem"), ((3, 4), "right and left")])
def test_a_swap_is_named_with_its_two_structures(count, values, names):
    (line,) = misfits(changed(cohort(count=count), swapping(*values), 1))
    assert line.startswith(f"Case c1 does not belong: its labels {names} look swapped")


def test_a_swap_shows_in_any_pose_and_without_scans():
    training = changed(changed(cohort(), swapping(3, 4), 2), turning(), *range(5))
    assert named(misfits(changed(training, lambda case: replace(case, scans=()), *range(5)))) == ["c2"]


def test_a_symmetric_pair_alone_is_told_by_the_patients_axes():
    assert named(misfits(changed(cohort(GLANDS), swapping(1, 2), 4))) == ["c4"]


def test_two_cases_with_the_same_swap_do_not_hide_each_other():
    assert named(misfits(changed(cohort(count=9), swapping(3, 4), 2, 3))) == ["c2", "c3"]


@pytest.mark.parametrize(("parts", "side"), [(GLANDS, "left"), (LIMB, "left"), (LIMB, None)])
def test_the_other_side_is_no_swap(parts, side):
    assert misfits(changed(cohort(parts), mirroring(side), 0)) == []


@pytest.mark.parametrize(("parts", "count"), [(NECK, 2), (NECK, 5), (BALL, 3), (BALL, 15)])
def test_exchanged_label_files_name_each_others_scans(parts, count):
    first, second = misfits(with_labels_of(cohort(parts, count), {0: 1, 1: 0}))
    assert first.startswith("Case c0 does not belong: its labels do not fit its scan, but they fit the scan of case c1")
    assert second.startswith("Case c1 ") and "scan of case c0" in second


def test_a_column_of_label_files_that_slipped_by_a_row_is_named():
    assert len(misfits(with_labels_of(cohort(), {number: number - 1 for number in range(5)}))) == 5


def test_a_label_file_given_twice_is_named_only_where_it_is_wrong():
    (line,) = misfits(with_labels_of(cohort(), {3: 0}))
    assert line.startswith("Case c3 ") and "scan of case c0" in line


def test_two_scans_of_one_person_may_share_their_labels():
    training = with_labels_of(cohort(), {1: 0})
    scan = training.cases[0].scans[0]
    noisier = scan.with_voxels(scan.voxels + np.random.default_rng(0).normal(0, 20, scan.voxels.shape))
    assert misfits(changed(training, lambda case: replace(case, scans=(noisier,)), 1)) == []


def test_labels_drawn_inside_their_edges_fit_their_own_scan_and_no_other():
    def shrunk(case):
        labels = case.reference.labels
        return replace(case, reference=Reference(labels.with_voxels(ndimage.minimum_filter(labels.voxels, 3))))

    training = changed(cohort({"organ": ((0, 0, 0), (14, 16, 20))}), shrunk, 0, 1)
    assert misfits(training) == []
    assert named(misfits(with_labels_of(training, {0: 1, 1: 0}))) == ["c0", "c1"]


def test_a_structure_with_no_edges_blames_no_case():
    assert misfits(cohort(contrast=0.0)) == []


def test_another_anatomy_is_named_unless_the_scan_cut_it():
    training = changed(cohort(BALL), lambda _: cohort(ROD).cases[2], 2)
    found, _ = training_shapes(training, Settings())
    (line,) = misfits(training, found.shapes, found.template, found.notes[1:])
    assert line.startswith("Case c2 does not belong: its labels are shaped unlike")
    shapes = list(found.shapes)
    shapes[2] = replace(shapes[2], seen=shapes[2].points[:, 2] > 0)
    assert misfits(training, shapes, found.template) == []


def test_a_known_cause_replaces_the_doubt_about_that_case_alone():
    doubts = ["Case c1 corresponds badly.", "Case c10 corresponds badly."]
    lines = misfits(changed(cohort(), swapping(1, 2), 1), doubts=doubts)
    assert "swapped" in lines[0] and lines[1:] == doubts[1:]


def failing(error):
    def fail(*_):
        raise error

    return fail


def test_a_build_warns_before_it_trains(monkeypatch, caplog):
    monkeypatch.setattr(building.Learner, "of", failing(InterruptedError()))
    with caplog.at_level(logging.WARNING), pytest.raises(InterruptedError):
        building.train(changed(cohort(GLANDS, 3), swapping(1, 2), 1), Settings())
    assert named(caplog.messages) == ["c1"]


def test_a_build_that_finds_no_correspondence_says_which_case_is_mixed_up(monkeypatch):
    monkeypatch.setattr(building, "corresponding_shapes", failing(InputError("No frame.")))
    with pytest.raises(InputError, match=r"No frame\.\nCase c1 .* jaw and stem look swapped"):
        building.train(changed(cohort(), swapping(1, 2), 1), Settings())
