"""The less usual formats and headers, and files that are not what they claim."""

import gzip
import shutil
import tracemalloc

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scan_forms import PIXDIM, QFORM_CODE, SFORM_CODE, assert_same, motion, patch_nifti, save, sform_of
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkIOLegacy import vtkStructuredPointsWriter
from wine import ON_WINE

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.landmarks import read_points
from FourierSSMLib.files.scans import read_frames, read_scan, write_scan
from FourierSSMLib.files.surfaces import read_surface
from FourierSSMLib.geometry.volume import Volume

UPRIGHT = np.array([[0, 0, 0.5, 0], [0, 0.75, 0, 0], [3, 0, 0, 0], [0, 0, 0, 1]])
SCAN = Volume(
    np.random.default_rng(0).integers(0, 99, (8, 20, 24), dtype=np.int16), motion([10, -20, 30], [5, -60, 70]) @ UPRIGHT
)
TO_RAS = np.diag([-1, -1, 1, 1]) @ SCAN.affine[:, [2, 1, 0, 3]]


@pytest.mark.parametrize(
    "kind, name",
    [
        (nibabel.MGHImage, "a.mgz"),
        (nibabel.MGHImage, "a.mgh"),
        (nibabel.Nifti1Pair, "a.hdr"),
        (nibabel.Nifti1Pair, "a.img"),
        (nibabel.Nifti1Pair, "a.img.gz"),
        (nibabel.Nifti2Image, "a.nii"),
    ],
)
@pytest.mark.parametrize("count", [1, 3])
def test_what_nibabel_writes_lies_where_it_says(tmp_path, kind, name, count):
    nibabel.save(kind(np.stack([SCAN.voxels.T + n for n in range(count)], -1).squeeze(), TO_RAS), tmp_path / name)
    for n, frame in zip(range(count), read_frames(tmp_path / name), strict=True):
        assert_same(frame, SCAN.with_voxels(SCAN.voxels + n))


def test_big_endian_nifti_is_read(tmp_path):
    header = nibabel.Nifti1Header(endianness=">")
    header.set_data_dtype("i2")
    nibabel.save(nibabel.Nifti1Image(SCAN.voxels.T, TO_RAS, header), tmp_path / "a.nii.gz")
    assert_same(read_scan(tmp_path / "a.nii.gz"), SCAN)


def save_as(path):
    if path.suffix in (".mgz", ".mgh") or path.stem == "analyze":
        nibabel.save(
            (nibabel.AnalyzeImage if path.stem == "analyze" else nibabel.MGHImage)(SCAN.voxels.T, TO_RAS), path
        )
    else:
        sitk.WriteImage(SCAN.to_image(), path, useCompression=path.stem == "packed")
    return max(path.parent.iterdir(), key=lambda file: file.stat().st_size)


@pytest.mark.parametrize(
    "name", ["analyze.hdr", "a.hdr", "a.mhd", "packed.mhd", "a.nhdr", "packed.nhdr", "a.mha", "a.vtk", "a.mgh", "a.mgz"]
)
def test_voxels_that_are_cut_short_are_refused_in_whichever_file_they_are(tmp_path, name):
    if name == "a.vtk" and ON_WINE:
        pytest.skip("Wine's own msvcp140.dll, unlike Microsoft's, crashes at the early end of a file")
    data = save_as(tmp_path / name)
    np.testing.assert_array_equal(read_scan(tmp_path / name).voxels, SCAN.voxels)
    data.write_bytes(data.read_bytes()[:-60])
    with pytest.raises(InputError, match="cut short"):
        read_scan(tmp_path / name)
    data.unlink()
    with pytest.raises(InputError, match=r"missing|no such file"):
        read_scan(tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii.gz", "packed.nrrd", "packed.nhdr", "packed.mha", "packed.mhd", "a.mgz"])
def test_damage_anywhere_in_a_compressed_stream_is_refused(tmp_path, name):
    data, random = save_as(tmp_path / name), np.random.default_rng(0)
    content = data.read_bytes()
    for place in random.integers(800, len(content) - 100, 25):
        data.write_bytes(content[:place] + bytes([content[place] ^ 1 << random.integers(8)]) + content[place + 1 :])
        with pytest.raises(InputError, match="damaged"):
            read_scan(tmp_path / name)


@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "a.nrrd", "packed.nrrd", "a.mha", "packed.mha", "a.mhd", "a.vtk", "a.mgh", "a.hdr"]
)
def test_a_small_file_that_claims_a_vast_size_is_refused_before_any_allocation(tmp_path, name, monkeypatch):
    save_as(path := tmp_path / name)
    if ".nii" in name or ".hdr" in name:
        patch_nifti(path, (42, "3h", 1290, 1290, 1290))
    elif ".mgh" in name:
        patch_nifti(path, (4, ">3i", 1290, 1290, 1290))
    else:
        path.write_bytes(path.read_bytes().replace(b"24 20 8", b"1290 1290 1290", 1))
    monkeypatch.delattr(sitk.ImageFileReader, "Execute")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="too small for"):
            read_scan(path)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "name, before, line, per_mm",
    [
        ("a.nrrd", b"kinds:", 'space units: "cm" "cm" "cm"', 0.1),
        ("a.nhdr", b"kinds:", 'space units: "microns" "microns" "microns"', 1000),
        ("a.nrrd", b"kinds:", 'space units: "\N{MICRO SIGN}m" "um" "um"', 1000),
        ("a.nrrd", b"kinds:", 'space units: "m" "m" "m"', 0.001),
        ("a.nrrd", b"kinds:", 'space units: "mm" "mm" "mm"', 1),
        ("a.mha", b"DimSize", "DistanceUnits = cm", 0.1),
    ],
)
def test_a_header_s_unit_of_length_is_obeyed(tmp_path, name, before, line, per_mm):
    path = save(tmp_path / name, Volume(SCAN.voxels, np.diag([per_mm] * 3 + [1]) @ SCAN.affine))
    path.write_bytes(path.read_bytes().replace(before, f"{line}\n".encode() + before, 1))
    assert_same(read_scan(path), SCAN)


@pytest.mark.parametrize("qform, sform", [(0, 0), (1, 0), (0, 1), (1, 1), (1, 2)])
@pytest.mark.parametrize("signs", [(-1, 1, 1), (1, 1, -1), (-1, -1, 1)])
@pytest.mark.skipif(ON_WINE, reason="ITK, which this asks too, crashes on these in Wine's own msvcp140.dll")
def test_a_negative_voxel_size_is_a_flip_as_in_itk_and_so_slicer(tmp_path, qform, sform, signs):
    fields = (QFORM_CODE, "h", qform), (SFORM_CODE, "h", sform), (PIXDIM, "3f", *SCAN.spacing[::-1] * signs)
    path = patch_nifti(save(tmp_path / "a.nii", SCAN), *fields)
    assert_same(read_scan(path), Volume.from_image(sitk.ReadImage(path)))


@pytest.mark.parametrize("qform, sform", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 4)])
@pytest.mark.parametrize("name", ["result.nii", "result.nii.gz"])
def test_a_nifti_result_overlays_its_scan_in_nibabel_and_itk_alike(tmp_path, qform, sform, name):
    elsewhere = sform_of(motion([0, 40, 0], [9, 9, 9]) @ SCAN.affine)
    path = patch_nifti(save(tmp_path / "a.nii", SCAN), (QFORM_CODE, "h", qform), (SFORM_CODE, "h", sform), elsewhere)
    scan = read_scan(path)
    write_scan(result := tmp_path / name, labels := scan.with_voxels((scan.voxels > 50).astype("u1")), scan=scan)
    np.testing.assert_allclose(nibabel.load(result).affine, nibabel.load(path).affine)
    assert_same(Volume.from_image(sitk.ReadImage(result)), Volume.from_image(sitk.ReadImage(path) > 50))
    assert_same(read_scan(result), labels)


@pytest.mark.parametrize("binary", [False, True])
def test_an_image_that_vtk_wrote_is_read(tmp_path, binary):
    image = vtkImageData(dimensions=SCAN.voxels.shape[::-1], spacing=SCAN.spacing[::-1].tolist(), origin=(1, 2, 3))
    image.GetPointData().SetScalars(numpy_to_vtk(SCAN.voxels.astype("u1").ravel(), deep=True))
    vtkStructuredPointsWriter(file_name=str(tmp_path / "a.vtk"), input_data=image, file_type=1 + binary).Write()
    assert_same(read_scan(tmp_path / "a.vtk"), Volume(SCAN.voxels, motion([0, 0, 0], [1, 2, 3]) @ UPRIGHT))


@pytest.mark.parametrize(
    "name, content, kind",
    [
        ("a.par", b"# === DATA DESCRIPTION FILE", "PAR/REC"),
        ("a.npy", b"\x93NUMPY\x01\0", "NumPy"),
        ("a.mrb", b"PK\x03\x04", "Slicer scene"),
        ("a.step", b"ISO-10303-21;", "CAD"),
        ("a.tar.gz", gzip.compress(bytes(999)), "archive"),
        ("scan", b"\x89PNG\r\n", "picture"),
        ("a.wrl", b"#VRML V1.0 ascii\n", "VRML 1"),
        ("a.nii.gz", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.nii", b"NRRD0004\n" + bytes(999), "NRRD"),
        ("a.hdr", b"!INTERFILE :=\n" + bytes(999), "Interfile"),
        ("a.stl", b"<!DOCTYPE html>\n<html></html>", "web page"),
        ("a.dcm", b"%PDF-1.7\n", "PDF"),
        ("a.zip", b"Rar!\x1a\x07", "RAR"),
    ],
)
@pytest.mark.parametrize("read", [read_scan, read_surface, read_points])
def test_a_sound_file_of_another_kind_is_named_and_not_called_damaged(tmp_path, name, content, kind, read):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=kind) as error:
        read(tmp_path / name)
    assert "damaged" not in str(error.value).removeprefix(str(tmp_path))


def test_a_zip_of_one_image_file_is_read(tmp_path):
    (tmp_path / "in").mkdir()
    save(tmp_path / "in" / "a.mhd", SCAN)
    assert_same(read_scan(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in")), SCAN)
