"""Which series of a study is taken when none is named."""

import logging

import numpy as np
import pytest
from dicom_forms import pictures, save_classic, save_enhanced

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.scans import read_frames, read_scan
from FourierSSMLib.geometry.volume import Volume

STACK = Volume(np.arange(5 * 6 * 6).reshape(5, 6, 6), np.diag([10.0, 2, 2, 1]))
VIEW = Volume(STACK.voxels[:1], STACK.affine[:, [1, 2, 0, 3]])
LOCALISER = Volume(STACK.voxels[:3], VIEW.affine)


def moving(volume, slices=None, step=200, clock="TriggerTime"):
    return [
        picture
        for n in range(4)
        for picture in pictures(volume.with_voxels(volume.voxels + n), slices, **{clock: 1 + n * step})
    ]


def study(folder, *series, save=save_classic):
    """Every series has the same description."""
    for number, frames in enumerate(series, 1):
        save(folder / str(number), frames, SeriesNumber=number, SeriesDescription="tfi")
    return folder


COUNTED = {"step": 1, "clock": "TemporalPositionIdentifier"}


@pytest.mark.parametrize("save", [save_classic, save_enhanced])
@pytest.mark.parametrize(
    "series",
    [
        [pictures(LOCALISER), moving(STACK), moving(VIEW), pictures(STACK)],
        [pictures(STACK), moving(STACK)],
        [moving(STACK, step=9000), moving(STACK)],
        [moving(VIEW, **COUNTED), moving(STACK, **COUNTED)],
    ],
    ids=["routine", "still", "perfusion", "counted"],
)
def test_the_one_cine_stack_is_taken_and_named(series, save, tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        frames = read_frames(study(tmp_path, *series, save=save))
    chosen = read_frames(tmp_path, "2")
    assert [frame.voxels.tolist() for frame in frames] == [frame.voxels.tolist() for frame in chosen]
    assert (len(frames), chosen[0].note) == (4, "")
    assert "series 2 was taken" in frames[0].note and "took series 2 'tfi'" in caplog.text


def test_a_series_a_slice_is_one_stack(tmp_path):
    frames = read_frames(study(tmp_path, moving(VIEW), *(moving(STACK, [n]) for n in range(5))))
    assert frames[0].voxels.shape == (5, 6, 6) and "series 2" in frames[0].note


@pytest.mark.parametrize(
    "series",
    [
        [moving(STACK), moving(STACK), moving(VIEW)],
        [moving(STACK), moving(LOCALISER)],
        [moving(STACK, range(4)), moving(STACK, [4])],
        [moving(STACK, **COUNTED), pictures(STACK)],
        [moving(STACK, step=9000), moving(VIEW)],
        [pictures(STACK), moving(VIEW)],
    ],
    ids=["repeat", "rival", "added slice", "dynamic", "perfusion", "still"],
)
def test_any_other_study_asks(series, tmp_path):
    with pytest.raises(InputError, match="several DICOM series; choose with --series"):
        read_frames(study(tmp_path, *series))


def test_the_users_choice_stands_and_one_scan_is_not_a_cine(tmp_path):
    study(tmp_path, pictures(STACK), moving(STACK))
    assert len(read_frames(tmp_path, "1")) == len(read_frames(tmp_path / "1" / "0001.dcm")) == 1
    with pytest.raises(InputError, match="no DICOM series '7'"):
        read_frames(tmp_path, "7")
    with pytest.raises(InputError, match=r"4 frames \(series 2 was taken"):
        read_scan(tmp_path)


def test_a_real_study(data):
    frames = read_frames(data / "heart-cine" / "dicom")
    assert (len(frames), len(frames[0].voxels)) == (25, 6)
