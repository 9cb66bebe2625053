import shutil
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_forms import Picture, pictures, save_any_way, save_classic, save_enhanced, save_file, save_seg
from pydicom import uid
from scan_forms import assert_same, motion, save

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.label_maps import read_label_map
from FourierSSMLib.files.scans import read_frames, read_scan
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.files.structures import choose_structures
from FourierSSMLib.geometry.volume import Volume


def some_volume(random, shape=(6, 7, 9), spacing=(3, 0.75, 0.5), shear=0):
    upright = np.diag([*spacing, 1.0])[[2, 1, 0, 3]]
    upright[1, 0] = shear * spacing[0]
    affine = motion(random.uniform(-180, 180, 3), random.uniform(-99, 99, 3)) @ upright
    return Volume(random.integers(-1000, 2000, shape, dtype=np.int16), affine)


SCAN = some_volume(np.random.default_rng(0))
OTHER = SCAN.with_voxels(SCAN.voxels[::-1] // 2)


@pytest.mark.parametrize("seed", range(40))
def test_a_volume_or_cine_reads_back_whatever_its_form_order_and_files(tmp_path, seed):
    random = np.random.default_rng(seed)
    spacing = np.exp(random.uniform(-4, 0.5)) * random.uniform([1, 1, 1], [6, 2, 2])
    grid = some_volume(random, random.integers(2, 8, 3), spacing, random.choice([0, 0.3]))
    times = [grid.with_voxels(random.permuted(grid.voxels)) for _ in range(random.choice([1, 1, 3, 4]))]
    clock, frames = random.choice(["TriggerTime", "TemporalPositionIdentifier", "AcquisitionDateTime"]), []
    for time, volume in enumerate(times):
        for k, picture in enumerate(pictures(volume)):
            # The heart's rate differs from slice to slice, and so may the rescale.
            when = {"TriggerTime": time * (90.0 + k), "AcquisitionDateTime": f"2024010112{time:02}{k:02}.5+0100"}
            offset = int(random.integers(-500, 500))
            tags = {str(clock): when.get(clock, time + 1), "RescaleSlope": 0.5, "RescaleIntercept": offset}
            frames.append(Picture(2 * (picture.pixels - offset), picture.tags | tags))
    syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.RLELossless]
    save_any_way(tmp_path, frames, random, syntax=[*syntaxes, uid.DeflatedExplicitVRLittleEndian][seed % 5])
    for path in (tmp_path, tmp_path / "0001.dcm"):
        for found, volume in zip(read_frames(path), times, strict=True):
            assert_same(found, volume)


@pytest.mark.parametrize(
    "one, other, name",
    [
        ({"EchoTime": 4.0}, {"EchoTime": 30.0}, "3.2"),
        ({"ImageType": ["DERIVED", "PRIMARY", "FAT"]}, {"ImageType": ["DERIVED", "PRIMARY", "WATER"]}, "water"),
        ({"DiffusionBValue": 0.0}, {"DiffusionBValue": 800.0}, "3.2"),
        ({"AcquisitionDateTime": "20240101120000"}, {"AcquisitionDateTime": "20240101120500"}, "repeat 2"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_kinds_of_image_at_one_place_are_listed_and_never_taken_for_a_cine(tmp_path, one, other, name, seed):
    save_any_way(tmp_path, pictures(SCAN, **one) + pictures(OTHER, **other), np.random.default_rng(seed))
    with pytest.raises(InputError, match=r"several.*3\.1 .*6 images.*3\.2 .*6 images"):
        read_frames(tmp_path)
    assert_same(read_scan(tmp_path, "3.1"), SCAN)
    assert_same(read_scan(tmp_path, name), OTHER)


@pytest.mark.parametrize("tags", [{}, {"ImageType": ["DERIVED", "PRIMARY", "W"]}])
def test_naming_a_file_chooses_its_kind_even_if_no_tag_names_it(tmp_path, tags):
    save_classic(tmp_path, pictures(SCAN) + pictures(OTHER, **tags))
    assert_same(read_scan(tmp_path / "0002.dcm"), SCAN)
    assert_same(read_scan(tmp_path / "0009.dcm"), OTHER)


def test_a_trait_that_only_varies_along_the_stack_splits_nothing(tmp_path):
    save_classic(tmp_path, [one for k in range(6) for one in pictures(SCAN, [k], EchoTime=4 + k / 100)])
    assert_same(read_scan(tmp_path), SCAN)


@pytest.mark.parametrize("again", [[2], [0, 1, 2, 3], range(6)])
@pytest.mark.parametrize("seed", range(3))
def test_slices_that_were_stored_twice_count_once(tmp_path, again, seed, caplog):
    save_any_way(tmp_path, pictures(SCAN) + pictures(SCAN, again), np.random.default_rng(seed))
    assert_same(read_scan(tmp_path), SCAN)
    assert not caplog.text


def test_of_a_slice_that_was_taken_again_the_later_counts(tmp_path, caplog):
    late, early = {"AcquisitionTime": "121000"}, {"AcquisitionTime": "120000"}
    save_classic(tmp_path, pictures(SCAN, [2], **late) + pictures(OTHER, [2], **early))
    save_classic(tmp_path, pictures(SCAN, [0, 1, 3, 4, 5], **early))
    assert_same(read_scan(tmp_path), SCAN)
    assert "more than once" in caplog.text


def save_cine_slice(folder, k, number, volumes=(SCAN, OTHER), beat=400):
    frames = [one for n, volume in enumerate(volumes) for one in pictures(volume, [k], TriggerTime=beat * n)]
    save_classic(folder / str(number), frames, SeriesNumber=number, SeriesDescription=f"CINE_SAX_b{k + 8}")


def test_a_cine_of_numbered_series_is_one_cine_and_a_repeated_breath_hold_replaces_the_first(tmp_path):
    save_cine_slice(tmp_path, 2, 6, (OTHER, OTHER), beat=380)
    for k in range(6):
        save_cine_slice(tmp_path, k, 7 + k)
    for series in (None, "9", "cine_sax_b12"):
        for found, volume in zip(read_frames(tmp_path, series), (SCAN, OTHER), strict=True):
            assert_same(found, volume)


def test_two_whole_cines_of_numbered_series_are_listed(tmp_path):
    for k in range(6):
        save_cine_slice(tmp_path, k, 7 + k)
        save_cine_slice(tmp_path, k, 20 + k, (OTHER, SCAN))
    with pytest.raises(InputError, match=r"several.* 7 .* 20 "):
        read_frames(tmp_path)
    assert_same(read_frames(tmp_path, "22")[0], OTHER)


@pytest.mark.parametrize("later", [300, 0], ids=["cine", "repeat"])
def test_a_series_that_lacks_an_image_is_refused(tmp_path, later):
    save_classic(tmp_path, pictures(SCAN, TriggerTime=0) + pictures(OTHER, range(5), TriggerTime=later))
    with pytest.raises(InputError, match="incomplete"):
        read_frames(tmp_path)


LEG = some_volume(np.random.default_rng(1), (90, 12, 12), (2, 1, 1))


def part(start, stop, step=1, pixel=1):
    corner = LEG.cropped(np.s_[start:stop:step, 0::pixel, 0::pixel])
    return Volume(corner.voxels, corner.affine @ np.diag([step, pixel, pixel, 1]))


@pytest.mark.parametrize("hip", [part(60, 66), part(60, 90, 6), part(60, 66, pixel=2)], ids=["alike", "thick", "wide"])
def test_blocks_far_apart_are_each_a_scan_and_nothing_fills_the_gap(tmp_path, hip):
    knee = part(0, 16)
    save_any_way(tmp_path / "scan", pictures(knee), np.random.default_rng(0))
    scan = read_scan(save_classic(tmp_path / "scan", pictures(hip)))
    assert len(scan.blocks) == 2
    for block in (knee, hip):
        assert_same(scan.block_at(block.to_world(np.ones((1, 3)))), block)
        labels = save(tmp_path / "a.nrrd", block.with_voxels(np.pad(np.ones((3, 4, 4), "u1"), 1)))
        found = read_reference(labels, choose_structures([labels]), scan).labels
        assert found.voxels.sum() == 48 and block.contains(found.to_world(np.argwhere(found.voxels))).all()


def test_a_stray_slice_far_from_the_stack_is_left_out(tmp_path):
    scan = read_scan(save_classic(tmp_path, pictures(LEG, [*range(8), 70])))
    assert_same(scan, part(0, 8))
    assert not scan.other_blocks


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_pixels_that_pydicom_cannot_decode_are_read_and_rescaled(tmp_path, codec):
    plain = save_classic(tmp_path / "plain", pictures(SCAN.with_voxels(np.tile(SCAN.voxels, (1, 6, 6)) + 1024)))
    (packed := tmp_path / "packed").mkdir()
    for file in plain.iterdir():
        dataset = pydicom.dcmread(file)
        sitk.WriteImage(sitk.GetImageFromArray(dataset.pixel_array), tmp_path / "a.dcm", True, compressor=codec)
        coded = pydicom.dcmread(tmp_path / "a.dcm")
        assert coded.file_meta.TransferSyntaxUID.is_compressed
        dataset.file_meta.TransferSyntaxUID, dataset["PixelData"] = (
            coded.file_meta.TransferSyntaxUID,
            coded["PixelData"],
        )
        dataset.RescaleSlope, dataset.RescaleIntercept = 1, -1024
        dataset.save_as(packed / file.name)
    assert_same(read_scan(packed), SCAN.with_voxels(np.tile(SCAN.voxels, (1, 6, 6))))


def test_files_without_a_preamble_or_suffix_are_read(tmp_path):
    for file in list(save_classic(tmp_path, pictures(SCAN)).iterdir()):
        bare = pydicom.Dataset(pydicom.dcmread(file))
        bare.save_as(file.with_suffix(""), implicit_vr=True)
        file.unlink()
    assert_same(read_scan(tmp_path), SCAN)


def test_a_cut_enhanced_file_is_refused_wherever_it_ends(tmp_path):
    content = (path := save_enhanced(tmp_path, pictures(SCAN))).read_bytes()
    for length in range(1, len(content), 13):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"0001\.dcm.*cut short"):
            read_scan(path)


@pytest.mark.parametrize(
    "tags, kind",
    [
        ({"SOPClassUID": uid.RTStructureSetStorage}, "RT Structure Set"),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForPresentation}, "X-Ray.*do not say where they lie"),
        ({"SamplesPerPixel": 3}, "in colour"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, "mosaic"),
    ],
)
def test_dicom_that_is_no_scan_is_named_and_is_no_rival_to_one(tmp_path, tags, kind):
    path = save_file(tmp_path, SCAN.voxels[0], SeriesNumber=8, **tags)
    for source in (path, tmp_path):
        with pytest.raises(InputError, match=kind):
            read_scan(source)
    assert_same(read_scan(save_classic(tmp_path, pictures(SCAN))), SCAN)


@pytest.mark.parametrize("kind", [uid.RawDataStorage, uid.MRSpectroscopyStorage, uid.BasicTextSRStorage])
def test_files_without_pixels_that_scanners_put_beside_a_scan_are_passed_over(tmp_path, kind):
    dataset = pydicom.dcmread(path := save_file(tmp_path, SCAN.voxels[0], SOPClassUID=kind))
    del dataset.PixelData
    dataset.save_as(path)
    assert_same(read_scan(save_classic(tmp_path, pictures(SCAN))), SCAN)


def test_a_zip_reads_as_its_folder_and_its_faults_name_the_zip(tmp_path):
    save_classic(tmp_path / "study" / "series", pictures(SCAN))
    assert_same(read_scan(shutil.make_archive(tmp_path / "one", "zip", tmp_path / "study")), SCAN)
    save_classic(tmp_path / "study" / "other", pictures(OTHER), SeriesNumber=5)
    path = tmp_path / shutil.make_archive(tmp_path / "two", "zip", tmp_path / "study")
    assert_same(read_scan(path, "5"), OTHER)
    with pytest.raises(InputError) as error:
        read_scan(path)
    assert str(error.value).startswith(f"{path}: holds several")
    content = path.read_bytes()
    for broken in (content[:-200], content[:600] + bytes(200) + content[800:]):
        path.write_bytes(broken)
        with pytest.raises(InputError, match=r"two\.zip.*damaged"):
            read_scan(path, "5")


def test_a_zip_writes_nothing_outside_its_temporary_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in save_classic(tmp_path / "scan", pictures(SCAN)).iterdir():
            archive.writestr(f"{'../' * 9}{tmp_path.as_posix()}/{file.name}", file.read_bytes())
    assert_same(read_scan(tmp_path / "a.zip"), SCAN)
    assert not list(tmp_path.glob("*.dcm"))


GRID = some_volume(np.random.default_rng(2), (40, 21, 19), (1.5, 1, 1))
K, J, I = np.indices(GRID.voxels.shape)  # noqa: E741
BALL, BEAD = ((K - k) ** 2 + (J - 10) ** 2 + (I - 9) ** 2 < radius**2 for k, radius in ((9, 7), (28, 5)))
SHAFT = (K > 20) & ((J - 10) ** 2 + (I - 9) ** 2 < 25)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL"])
@pytest.mark.parametrize("shear", [0, 0.3])
def test_a_dicom_segmentation_gives_its_segments_voxel_for_voxel(tmp_path, kind, shear):
    random = np.random.default_rng(3)
    grid = some_volume(random, GRID.voxels.shape, GRID.spacing, shear)
    masks = {(1, "ball"): BALL, (4, "bead"): BEAD, (5, "both"): BALL | BEAD}
    stored = {key: mask if kind == "BINARY" else 140 * mask + 100 * np.roll(mask, 2, 1) for key, mask in masks.items()}
    path = save_seg(tmp_path, grid, stored, kind, random)
    scan = read_scan(save_classic(tmp_path, pictures(grid)))
    assert_same(scan, grid)
    for source in (path, tmp_path):
        assert [str(one) for one in read_label_map(source).segments] == ["1 'ball'", "4 'bead'", "5 'both'"]
    labels = read_reference(path, choose_structures([path], {"a": "ball", "b": 4}), scan).labels
    np.testing.assert_array_equal(labels.resampled(grid).voxels, BALL + 2 * BEAD)


@pytest.mark.parametrize("scan", [None, GRID])
def test_the_empty_slices_that_a_segmentation_leaves_out_are_not_the_edge_of_the_scan(tmp_path, scan):
    path = save_seg(tmp_path, GRID, {(1, "ball"): BALL, (2, "shaft"): SHAFT})
    voxels = read_reference(path, choose_structures([path]), scan).labels.voxels
    assert not voxels[0].any() and voxels[-1].any()


def test_a_segmentation_is_no_scan_and_two_are_not_guessed_between(tmp_path):
    path = save_seg(tmp_path, GRID, {(1, "ball"): BALL})
    with pytest.raises(InputError, match="DICOM Segmentation"):
        read_scan(path)
    save_seg(tmp_path, GRID, {(1, "bead"): BEAD})
    with pytest.raises(InputError, match="several DICOM segmentations"):
        read_label_map(tmp_path)
