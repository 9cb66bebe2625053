import gzip
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from scan_forms import (
    PIXDIM,
    QFORM_CODE,
    SFORM_CODE,
    SLOPE,
    UNITS,
    assert_same,
    motion,
    patch_nifti,
    reoriented,
    save,
    save_dicom,
    sform_of,
)
from wine import ON_WINE

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.scans import read_frames, read_scan, write_scan
from FourierSSMLib.geometry.volume import Volume

UPRIGHT = np.array([[0, 0, 0.5, 0], [0, 0.75, 0, 0], [3, 0, 0, 0], [0, 0, 0, 1]])
AFFINE = motion([10, -20, 30], [5, -60, 70]) @ UPRIGHT
SCAN = Volume(np.random.default_rng(0).integers(-1000, 2000, (8, 20, 24), dtype=np.int16), AFFINE)
RAMP = SCAN.with_voxels((np.indices(SCAN.voxels.shape).T @ [10, 2, 1]).T.astype(np.int16))


def sheared(volume, share):
    affine = volume.affine.copy()
    affine[:3, 0] += share * volume.spacing[0] / volume.spacing[1] * affine[:3, 1]
    return Volume(volume.voxels, affine)


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"])
def test_any_axis_order_flip_and_pose_leaves_every_voxel_in_its_place(tmp_path, suffix):
    # Wine's own msvcp140.dll, unlike Microsoft's, cannot open a MetaImage by a name beyond ASCII.
    random, name = np.random.default_rng(1), "a scan" if ON_WINE and "mh" in suffix else "a scan é"
    for _ in range(15):
        posed = Volume(SCAN.voxels, motion(random.uniform(-180, 180, 3), random.uniform(-99, 99, 3)) @ UPRIGHT)
        path = save(tmp_path / f"{name}{suffix}", reoriented(posed, random.permutation(3), random.integers(2, size=3)))
        assert_same(read_scan(path).resampled(posed), posed)


@pytest.mark.parametrize("qform, sform", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 4)])
def test_nifti_is_placed_where_itk_and_so_slicer_place_it(tmp_path, qform, sform):
    for flip in (0, 1):
        scan = reoriented(SCAN, (0, 1, 2), (flip, 0, 0))
        elsewhere = sform_of(motion([0, 40, 0], [9, 9, 9]) @ scan.affine)
        path = patch_nifti(
            save(tmp_path / "a.nii", scan), (QFORM_CODE, "h", qform), (SFORM_CODE, "h", sform), elsewhere
        )
        assert_same(read_scan(path), Volume.from_image(sitk.ReadImage(path)))


@pytest.mark.parametrize("share, qform, kept", [(0.01, 0, True), (0.01, 1, False), (0.3, 0, True), (0.3, 1, True)])
def test_a_skewed_sform_is_held_exactly_unless_it_is_slight_and_a_qform_stands_by(tmp_path, share, qform, kept):
    skewed = sheared(SCAN, share)
    path = patch_nifti(save(tmp_path / "a.nii.gz", SCAN), (QFORM_CODE, "h", qform), sform_of(skewed.affine))
    assert_same(read_scan(path), skewed if kept else SCAN)


def test_two_voxel_sizes_in_one_header_are_refused(tmp_path):
    path = patch_nifti(save(tmp_path / "a.nii", SCAN), (PIXDIM, "3f", 1, 1, 1))
    with pytest.raises(InputError, match=r"a\.nii.*0.5 x 0.75 x 3 \(sform\) and 1 x 1 x 1"):
        read_scan(path)


def test_a_real_unit_sform_gives_way_to_pixdim(data, caplog):
    found = read_scan(data / "odd-files/patient026_ED_unit_sform.nii")
    assert_same(found, read_scan(data / "heart/images/patient026_ED.nii.gz"))
    assert "pixdim" in caplog.text


def test_nifti_in_metres_becomes_millimetres(tmp_path):
    path = save(tmp_path / "a.nii", Volume(SCAN.voxels, np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE))
    assert_same(read_scan(patch_nifti(path, (UNITS, "b", 1))), SCAN)


@pytest.mark.parametrize("slope, intercept, dtype", [(1, -1024, np.int16), (0.5, 3, np.float32), (1, 4e4, np.float32)])
def test_nifti_scaling_is_applied_and_ct_stays_narrow(tmp_path, slope, intercept, dtype):
    stored = RAMP.with_voxels(RAMP.voxels.astype(np.uint16))
    found = read_scan(patch_nifti(save(tmp_path / "a.nii", stored), (SLOPE, "2f", slope, intercept)))
    assert found.voxels.dtype == dtype
    assert_same(found, RAMP.with_voxels(RAMP.voxels * float(slope) + intercept))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
def test_a_scan_keeps_its_number_type(tmp_path, dtype, suffix):
    scan = RAMP.with_voxels((RAMP.voxels // 2).astype(dtype))
    found = read_scan(save(tmp_path / f"a{suffix}", scan))
    assert found.voxels.dtype == dtype
    assert_same(found, scan)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_lone_nans_are_bridged_and_a_masked_region_goes_dark(tmp_path, suffix):
    voxels, expected = RAMP.voxels + np.float32(7), RAMP.voxels + np.float32(7)
    voxels[4, 9, 9], voxels[2, 5, 5], voxels[5:, 15:, 15:] = np.nan, np.inf, np.nan
    expected[5:, 15:, 15:] = 7
    assert_same(read_scan(save(tmp_path / f"a{suffix}", RAMP.with_voxels(voxels))), RAMP.with_voxels(expected))


def test_mending_nans_leaves_the_callers_array_alone():
    scan = RAMP.with_voxels(np.where(RAMP.voxels == 50, np.nan, RAMP.voxels))
    assert np.isfinite(read_scan(scan).voxels).all() and np.isnan(scan.voxels).any()


@pytest.mark.parametrize(
    "suffix, join", [(".nii.gz", sitk.JoinSeries), (".nrrd", sitk.JoinSeries), (".nrrd", sitk.Compose)]
)
def test_a_cine_gives_its_frames_and_is_refused_as_a_scan(tmp_path, suffix, join):
    frames = [SCAN.with_voxels(SCAN.voxels + time) for time in range(3)]
    sitk.WriteImage(join([frame.to_image() for frame in frames]), path := tmp_path / f"cine{suffix}")
    for found, frame in zip(read_frames(path), frames, strict=True):
        assert_same(found, frame)
    with pytest.raises(InputError, match=r"cine\..*4D series of 3 frames"):
        read_scan(path)


def test_a_fourth_axis_of_length_one_is_a_plain_scan(tmp_path):
    sitk.WriteImage(sitk.JoinSeries([SCAN.to_image()]), tmp_path / "a.nrrd")
    assert_same(read_scan(tmp_path / "a.nrrd"), SCAN)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_refused_by_name(tmp_path, suffix, share, capfd):
    write_scan(path := tmp_path / f"cut{suffix}", SCAN)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\..*(cut short|empty)"):
        read_scan(path)
    assert suffix == ".mha" or not capfd.readouterr().err


def test_a_damaged_gzip_stream_is_refused(tmp_path):
    content = bytearray(gzip.compress(save(tmp_path / "a.nii", SCAN).read_bytes(), 0))
    content[3000] ^= 0xFF
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "a.nii.gz")


def test_a_huge_header_is_refused_before_any_voxel_is_read(tmp_path):
    nifti = patch_nifti(save(tmp_path / "a.nii", SCAN), (42, "3h", 9000, 9000, 9000))
    nrrd = tmp_path / "a.nrrd"
    nrrd.write_text("NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n")
    for path in (nifti, nrrd):
        with pytest.raises(InputError, match="the limit is"):
            read_scan(path)


@pytest.mark.parametrize(
    "image, cause",
    [
        (sitk.Image(9, 9, sitk.sitkUInt8), "3D"),
        (sitk.Image([9, 9, 9], sitk.sitkVectorUInt8, 3), "plain numbers"),
        (sitk.Image(9, 9, 9, sitk.sitkComplexFloat32), "plain numbers"),
        (Volume(np.full((3, 3, 3), np.nan), AFFINE).to_image(), "none of its voxels"),
        (Volume(SCAN.voxels, AFFINE * 1000).to_image(), "impossible size"),
        (Volume(SCAN.voxels, AFFINE / 1000).to_image(), "impossible size"),
    ],
)
@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
def test_what_is_no_scan_is_refused(tmp_path, image, cause, suffix):
    sitk.WriteImage(image, path := tmp_path / f"odd{suffix}")
    with pytest.raises(InputError, match=rf"odd\..*{cause}"):
        read_scan(path)


def test_missing_and_foreign_paths_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("no scan")
    for path, cause in [("gone.nii", "no such file"), ("notes.txt", "cannot be read"), ("", "no DICOM images")]:
        with pytest.raises(InputError, match=cause):
            read_scan(tmp_path / path)


@pytest.mark.parametrize("suffix", [".nrrd", ".NRRD", ".nii", ".nii.gz", ".NII.GZ", ".mha"])
@pytest.mark.parametrize("share", [0, 0.3])
def test_a_written_grid_reads_back_exactly_and_loads_in_simpleitk(tmp_path, suffix, share):
    scan = sheared(SCAN, share)
    write_scan(path := tmp_path / "new" / f"a{suffix}", scan)
    assert_same(read_scan(path), scan)
    assert (sitk.GetArrayFromImage(sitk.ReadImage(path)) == scan.voxels).all()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("share", [0, 0.4])
def test_dicom_slices_are_ordered_by_position_and_keep_their_gantry_tilt(tmp_path, share):
    folder = save_dicom(tmp_path / "study" / "series", sheared(SCAN, share))
    (folder / "notes.txt").write_text("not DICOM")
    shutil.copy(folder / "1-0.dcm", folder / "1-0 (copy).dcm")
    for path in (folder, folder.parent, folder / "1-3.dcm"):
        assert_same(read_scan(path), sheared(SCAN, share))


def test_rescaled_dicom_gives_narrow_hounsfield_units(tmp_path):
    found = read_scan(save_dicom(tmp_path, SCAN, _0028_1052="-1024", _0028_1053="1"))
    assert found.voxels.dtype == np.int16
    assert_same(found, SCAN)


def test_missing_dicom_slices_are_interpolated_unless_the_gap_is_wide(tmp_path, caplog):
    assert_same(read_scan(save_dicom(tmp_path / "few", RAMP, skip=(2, 5))), RAMP)
    assert "2 missing slices" in caplog.text
    with pytest.raises(InputError, match="15 mm of slices are missing"):
        read_scan(save_dicom(tmp_path / "many", RAMP, skip=(2, 3, 4, 5)))


def test_several_dicom_series_are_named_and_one_can_be_chosen(tmp_path):
    save_dicom(tmp_path, SCAN, 3, "Sag T1")
    save_dicom(tmp_path, RAMP, 7, "Sag PD")
    with pytest.raises(InputError, match=r"several.*3 'Sag T1' \(8 images\); 7 'Sag PD'"):
        read_scan(tmp_path)
    with pytest.raises(InputError, match=r"no DICOM series '9'.*Sag T1"):
        read_scan(tmp_path, "9")
    for series in ("7", "sag pd", "1.2.3.7"):
        assert_same(read_scan(tmp_path, series), RAMP)
    assert_same(read_scan(tmp_path / "3-0.dcm"), SCAN)


def test_echoes_of_one_series_are_told_apart_and_a_localiser_is_passed_over(tmp_path):
    save_dicom(tmp_path, Volume(SCAN.voxels[:1], UPRIGHT), prefix="scout")
    save_dicom(tmp_path, SCAN, prefix="a", _0018_0086="1")
    assert_same(read_scan(tmp_path), SCAN)
    save_dicom(tmp_path, RAMP, prefix="b", _0018_0086="2")
    with pytest.raises(InputError, match=r"1\.1 .*1\.2 "):
        read_scan(tmp_path)
    assert_same(read_scan(tmp_path, "1.2"), RAMP)


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_a_dicom_cine_is_ordered_by_trigger_time(tmp_path, series_per_slice):
    for prefix, time, volume in [("a", "400", RAMP), ("b", "50", SCAN)]:
        for index in range(8):
            number, others = index + 1 if series_per_slice else 1, set(range(8)) - {index}
            save_dicom(tmp_path, volume, number, "SAX", others, prefix, _0018_1060=time)
    first, second = read_frames(tmp_path)
    assert_same(first, SCAN)
    assert_same(second, RAMP)


@pytest.mark.parametrize("kept", [0.15, 0.8])
def test_a_truncated_dicom_slice_is_refused_by_name(tmp_path, kept):
    path = save_dicom(tmp_path, SCAN) / "1-4.dcm"
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"1-4\.dcm.*cut short"):
        read_scan(tmp_path)


def test_a_real_dicom_series_reads_as_itk_reads_it(data):
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(data / "knee-dicom"))
    assert_same(read_scan(data / "knee-dicom"), Volume.from_image(sitk.ReadImage(files)))
