import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scan_forms import motion, save

from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks, write_landmarks
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.labelled import MOST_SCANS_OPEN, read_training_set


def test_the_anatomy_and_structures_follow_from_the_files(knees):
    training = read_training_set(read_cases(knees)[:2])
    assert training.anatomy == "distal-femur"
    assert [each.name for each in training.structures] == ["femur", "tibia", "patella"]
    assert list(training.cases[0].landmarks) == ["medial", "lateral", "shaft"]
    assert read_training_set(read_cases(knees)[:1], training.structures[1:]).structures == training.structures[1:]


def test_unnamed_landmarks_are_the_chosen_anatomys_or_else_generic(knees, tmp_path):
    case = read_cases(knees)[0]
    write_landmarks(
        tmp_path / "a.mrk.json", {f"F-{n}": p for n, p in enumerate(read_landmarks(case.landmarks).values())}
    )
    cases = [replace(case, landmarks=tmp_path / "a.mrk.json", images=(tmp_path / "never opened.nii",))]
    assert read_training_set(cases, images=False).anatomy == "generic"
    assert "shaft" in read_training_set(cases, anatomy="distal-femur", images=False).cases[0].landmarks


def test_a_long_scan_is_cropped_round_its_labels(knees, tmp_path):
    case = read_cases(knees)[0]
    scan = read_scan(case.images[0])
    axis = int(scan.spacing.argmax())
    padding = [(0, int(400 / scan.spacing[axis]) * (each == axis)) for each in range(3)]
    path = save(tmp_path / "long.nrrd", scan.with_voxels(np.pad(scan.voxels, padding)))
    (kept,) = read_training_set([replace(case, images=(path,))]).cases[0].scans
    assert 80 < (kept.voxels.shape[axis] - scan.voxels.shape[axis]) * scan.spacing[axis] < 130
    assert kept.voxels.base is None


def test_every_rows_problems_are_listed_at_once(knees, tmp_path):
    good = read_cases(knees)[:4]
    labels, clicks = read_scan(good[0].segmentation), read_landmarks(good[0].landmarks)
    far = Volume(labels.voxels, motion([0, 0, 0], [900, 0, 0]) @ labels.affine)
    write_landmarks(tmp_path / "far.mrk.json", {name: point + 900 for name, point in clicks.items()})
    write_landmarks(tmp_path / "two.mrk.json", dict(list(clicks.items())[:2]))

    def labelled(name, volume):
        return {"segmentation": save(tmp_path / name, volume)}

    faults = {
        "duplicate id": {"id": good[0].id},
        "write left, right": {"side": "up"},
        "has no segmentation": {"segmentation": None, "images": ()},
        "gone.nii: no such file": {"images": (tmp_path / "gone.nii",), "landmarks": tmp_path / "two.mrk.json"},
        "far.nrrd: does not lie on its scan": labelled("far.nrrd", far),
        "empty.nrrd: the segmentation is empty": labelled("empty.nrrd", labels.with_voxels(labels.voxels * 0)),
        "outside the scan": {"landmarks": tmp_path / "far.mrk.json"},
        "nowhere near the labels of": {"landmarks": tmp_path / "far.mrk.json", "images": ()},
        "view.nrrd: lies nowhere near": {"images": (*good[0].images, save(tmp_path / "view.nrrd", far))},
        "impossible size": {"images": (), "landmarks": None}
        | labelled("big.nrrd", Volume(labels.voxels, labels.affine @ np.diag([2.2, 2.2, 2.2, 1]))),
    }
    bad = [replace(good[0], **{"id": f"bad{n}"} | change) for n, change in enumerate(faults.values())]
    with pytest.raises(InputError) as error:
        read_training_set(good + bad, {"femur": 1, "tibia": 2})
    lines = str(error.value).splitlines()
    assert [sum(cause in line for line in lines) > 0 for cause in [*faults, "too few"]] == [True] * len(lines), lines


@pytest.mark.parametrize("table, wanted", [("knee-mri/cases.csv", {"femur": 2}), ("heart/train.csv", {"wall": 2})])
def test_cleaning_barely_changes_real_labels(data, table, wanted):
    for labelled in read_training_set(read_cases(data / table)[:7], wanted).cases:
        raw = read_scan(labelled.case.segmentation)
        clean, raw = labelled.reference.labels.resampled(raw).voxels == 1, raw.voxels == 2
        assert 2 * (clean & raw).sum() / (clean.sum() + raw.sum()) > 0.998


def test_callers_in_several_threads_share_the_limit_on_open_scans(monkeypatch):
    opened, counts = [], []

    def opening(case, *_):
        opened.append(case)
        time.sleep(0.02)  # lets every thread that may enter do so
        counts.append(len(opened))
        opened.remove(case)

    monkeypatch.setattr("FourierSSMLib.model.labelled._read_case", opening)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda n: read_training_set([Case(str(n), ("scan",), "labels")], ()), range(6)))
    assert len(counts) == 6 and max(counts) <= MOST_SCANS_OPEN
