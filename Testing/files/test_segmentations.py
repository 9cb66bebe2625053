import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scan_forms import motion, reoriented, save

from FourierSSMLib.core.cases import Structure
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.segmentations import read_reference, write_segmentation
from FourierSSMLib.files.structures import choose_structures
from FourierSSMLib.geometry.tidying import bounds, tidied
from FourierSSMLib.geometry.volume import Volume

AFFINE = motion([5, 10, -15], [10, 20, 30]) @ np.eye(4)[:, [2, 1, 0, 3]]
K, J, I = np.indices((50, 60, 70))  # noqa: E741
BALL = (K - 20) ** 2 + (J - 28) ** 2 + (I - 25) ** 2 < 15**2
BONE = BALL | ((K > 20) & ((J - 28) ** 2 + (I - 25) ** 2 < 8**2))
"""A head, and a shaft that leaves the scan."""
BEAD = (K - 20) ** 2 + (J - 28) ** 2 + (I - 52) ** 2 < 7**2
LABELS = Volume((BONE + 2 * BEAD).astype(np.uint8), AFFINE)
SCAN = LABELS.with_voxels(np.zeros(BONE.shape, np.int16))
TWO = (Structure("bone", 1, (1, 1, 0), (1,)), Structure("bead", 2, (0, 0, 1), (2,)))


def on_scan(reference):
    return reference.labels.resampled(SCAN).voxels


def cut_faces(reference):
    voxels = reference.labels.voxels
    return [(axis, end) for axis in range(3) for end in (0, -1) if voxels.take(end, axis).any()]


def save_segments(path, layers, *segments):
    """Each segment is a name, a layer and a label value."""
    images = [LABELS.with_voxels(layer.astype(np.uint8)).to_image() for layer in layers]
    image = sitk.Compose(images) if len(images) > 1 else images[0]
    for number, (name, layer, value) in enumerate(segments):
        for field, text in [("Name", name), ("Layer", layer), ("LabelValue", value), ("Color", "0.1 0.2 0.3")]:
            image.SetMetaData(f"Segment{number}_{field}", str(text))
    sitk.WriteImage(image, path)
    return path


@pytest.mark.parametrize("dtype, noise", [(np.uint16, 0), (np.int32, 0), (np.float32, 0), (np.float64, -1e-4)])
def test_any_label_values_and_number_type_are_found_and_kept(tmp_path, dtype, noise):
    path = save(tmp_path / "a.nii.gz", LABELS.with_voxels((4 * BONE + 2035 * BEAD + noise).astype(dtype)))
    structures = choose_structures([path])
    assert [(each.name, each.value) for each in structures] == [("label_4", 4), ("label_2035", 2035)]
    assert structures[0].colour != structures[1].colour
    assert (on_scan(read_reference(path, structures)) == LABELS.voxels).all()


def test_several_labels_make_one_structure_with_the_first_value(tmp_path):
    path = save(tmp_path / "a.nrrd", LABELS.with_voxels((BONE * np.where(K > 20, 7, 3) + 2 * BEAD).astype(np.uint8)))
    structures = choose_structures([path], {"femur": [7, np.int64(3)]})
    assert structures[0].value == 7
    assert (on_scan(read_reference(path, structures)) == BONE).all()


@pytest.mark.parametrize(
    "wanted, cause",
    [
        ({"a": 9}, "no segmentation has the label 9.*they have 1, 2"),
        ({"a": "femur"}, "no segmentation has the label 'femur'"),
        ({"a": 0}, "above 0"),
        ({"a": 1.5}, "above 0"),
        ({"a": 1, "b": (2, 1)}, "given twice"),
        ({"a": 1, "A": 2}, "two structures are named"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(tmp_path, wanted, cause):
    with pytest.raises(InputError, match=cause):
        choose_structures([save(tmp_path / "a.nrrd", LABELS)], wanted)


def test_a_structures_name_cannot_lead_to_another_folder(tmp_path):
    assert choose_structures([save(tmp_path / "a.nrrd", LABELS)], {"../a/b": 1})[0].name == "_._a_b"


def test_by_default_a_label_that_few_files_have_is_left_out_with_a_warning(tmp_path, caplog):
    plain = save(tmp_path / "plain.nrrd", LABELS.with_voxels(BONE.astype(np.uint8)))
    assert [each.value for each in choose_structures([save(tmp_path / "a.nrrd", LABELS), plain, plain])] == [1]
    assert "label_2 is left out" in caplog.text


def test_segments_are_matched_by_name_whatever_order_they_were_drawn_in(tmp_path):
    one = save_segments(tmp_path / "a.seg.nrrd", [LABELS.voxels], ("Bone", 0, 1), ("bead", 0, 2))
    other = save_segments(tmp_path / "b.seg.nrrd", [2 * BONE + BEAD], ("bead", 0, 1), ("bone", 0, 2))
    structures = choose_structures([one, other])
    assert structures[0] == Structure("Bone", 1, (0.1, 0.2, 0.3), ("Bone",))
    for path in (one, other, save(tmp_path / "unnamed.nii", LABELS)):
        assert (on_scan(read_reference(path, structures)) == LABELS.voxels).all()
    with pytest.raises(InputError, match=r"b\.seg\.nrrd: bone could be any of"):
        read_reference(other, TWO)


def test_layers_that_share_a_value_become_separate_structures_and_the_smaller_wins(tmp_path):
    path = save_segments(tmp_path / "a.seg.nrrd", [BEAD, BONE | BEAD], ("all", 1, 1), ("bead", 0, 1))
    structures = choose_structures([path], {"all": "all", "bead": "BEAD"})
    assert [each.value for each in structures] == [1, 2]
    assert (on_scan(read_reference(path, structures)) == LABELS.voxels).all()
    with pytest.raises(InputError, match="choose segments by name"):
        read_reference(path, choose_structures([path], {"x": 1}))


@pytest.mark.parametrize("scan", [None, SCAN])
@pytest.mark.parametrize("cropped", [False, True])
def test_only_the_scans_edge_looks_like_a_cut_even_in_a_cropped_file(tmp_path, scan, cropped):
    path = save(tmp_path / "a.seg.nrrd", LABELS.cropped(bounds(LABELS.voxels > 0)) if cropped else LABELS)
    reference = read_reference(path, TWO, scan)
    assert cut_faces(reference) == [(0, -1)]
    assert (on_scan(reference) == LABELS.voxels).all()


def test_labels_that_end_at_their_own_grid_within_a_longer_scan_stay_cut(tmp_path):
    path = save(tmp_path / "a.nrrd", LABELS.cropped(np.s_[0:44, 0:60, 0:70]))
    assert cut_faces(read_reference(path, TWO, SCAN)) == [(0, -1)]


@pytest.mark.parametrize("form", ["reoriented", "rounded", "finer"])
def test_labels_on_another_grid_come_to_the_scans(tmp_path, form):
    finer = Volume(np.zeros((100, 120, 140)), AFFINE @ np.diag([0.5, 0.5, 0.5, 1]) @ motion([0, 0, 0], [-0.5] * 3))
    other = {
        "reoriented": reoriented(LABELS, (2, 0, 1), (1, 0, 1)),
        "rounded": Volume(LABELS.voxels, AFFINE.round(3)),
        "finer": LABELS.resampled(finer),
    }[form]
    reference = read_reference(save(tmp_path / "a.nrrd", other), TWO, SCAN)
    np.testing.assert_allclose(reference.labels.affine[:3, :3], AFFINE[:3, :3])
    assert (on_scan(reference) == LABELS.voxels).all()
    assert cut_faces(reference) == [(0, -1)]


@pytest.mark.parametrize(
    "labels, cause",
    [
        (Volume(LABELS.voxels, motion([0, 0, 0], [300, 0, 0]) @ AFFINE), "does not lie on its scan"),
        (Volume(LABELS.voxels, AFFINE @ np.diag([0.5, 1, 1, 1])), "spacing of 1 x 1 x 0.5 mm against"),
        (SCAN, "is empty"),
        (LABELS.with_voxels(BONE * 0.5), "not whole numbers"),
        (LABELS.with_voxels(np.arange(BONE.size, dtype=np.int32).reshape(BONE.shape)), "is a scan"),
        (LABELS.with_voxels(BONE * np.uint8(5)), "no label for bone, bead; its labels are 5"),
    ],
)
def test_labels_that_cannot_be_this_scans_are_refused(tmp_path, labels, cause):
    with pytest.raises(InputError, match=rf"bad\.nrrd: .*{cause}"):
        read_reference(save(tmp_path / "bad.nrrd", labels), TWO, SCAN)


def test_islands_pin_holes_voids_and_tunnels_go_and_nothing_else_changes():
    voxels = LABELS.voxels.copy()
    voxels[2:5, 2:5, 60:63] = voxels[45, 50, 50] = 1
    voxels[12, 28, 25] = 2
    voxels[15, 25, 20] = voxels[22:28, 26:32, 24:30] = 0
    voxels[18:20, 22:24, :45] = 0
    differs = tidied(LABELS.with_voxels(voxels)).voxels != LABELS.voxels
    # The mouths of the tunnel stay as shallow dents.
    assert differs.sum() <= 8 and not differs[:, :, 13:38].any()


def test_a_tunnel_within_one_thick_slice_is_filled():
    voxels = BALL.astype(np.uint8)
    voxels[20, 28] = 0
    assert (tidied(Volume(voxels, AFFINE @ np.diag([4, 1, 1, 1]))).voxels != BALL).sum() <= 2


@pytest.mark.parametrize("cavity_label", [0, 2])
@pytest.mark.parametrize("inner_radius", [5, 10])
def test_a_hollow_wall_stays_hollow(cavity_label, inner_radius):
    cavity = (K > 10) & (inner_radius**2 > (J - 28) ** 2 + (I - 25) ** 2) & BALL
    labels = LABELS.with_voxels(np.where(cavity, cavity_label, BALL).astype(np.uint8))
    assert (tidied(labels).voxels == labels.voxels).all()


def test_pieces_severed_by_the_scans_edge_or_by_shifted_slices_stay():
    by_edge = BONE | ((K > 45) & ((J - 28) ** 2 + (I - 39) ** 2 < 4**2))
    by_shift = BALL | ((K == 35) & ((J - 28) ** 2 + (I - 38) ** 2 < 5**2))
    for mask, affine in [(by_edge, AFFINE), (by_shift, AFFINE @ np.diag([8, 1, 1, 1]))]:
        assert (tidied(Volume(mask.astype(np.uint8), affine)).voxels == mask).all()


@pytest.mark.parametrize("suffix", [".seg.nrrd", ".nii.gz", ".mha"])
def test_a_result_reads_back_with_the_models_structures(tmp_path, suffix):
    structures = (Structure("fémur: 1", 2035, (1, 0.5, 0), (2035, 7)), Structure("bead", 3, (0, 0, 1), ("x", "y")))
    write_segmentation(path := tmp_path / f"a{suffix}", LABELS.with_voxels(2035 * BONE + 3 * BEAD), structures)
    assert (on_scan(read_reference(path, structures, SCAN)) == LABELS.voxels).all()


def test_a_label_that_no_file_has_is_refused_even_if_a_segment_has_the_structures_name(tmp_path):
    write_segmentation(
        path := tmp_path / "a.seg.nrrd", LABELS.with_voxels(2 * BONE), [Structure("femur", 2, (1, 0, 0))]
    )
    assert choose_structures([path], {"femur": [2, 7]})[0].value == 2
    with pytest.raises(InputError, match="no segmentation has the label 9"):
        choose_structures([path], {"femur": 9})


@pytest.mark.parametrize("shear", [0, 0.3])
def test_slicer_loads_a_result_with_its_names_colours_and_grid(tmp_path, shear):
    slicer = pytest.importorskip("slicer")
    affine = AFFINE.copy()
    affine[:3, 0] += shear * affine[:3, 1]
    structures = (Structure("fémur", 1, (1, 0.5, 0)), TWO[1])
    write_segmentation(tmp_path / "a.seg.nrrd", Volume(LABELS.voxels, affine), structures)
    node, storage = slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationStorageNode()
    scene = slicer.vtkMRMLScene()
    scene.AddNode(node), scene.AddNode(storage)
    storage.SetFileName(str(tmp_path / "a.seg.nrrd"))
    assert storage.ReadData(node)
    segment = node.GetSegmentation().GetNthSegment(0)
    assert (segment.GetName(), segment.GetColor(), segment.GetLabelValue()) == ("fémur", (1, 0.5, 0), 1)
    centre = Volume(BEAD, affine).to_world(np.array([20, 28, 52])) * [-1, -1, 1]
    np.testing.assert_allclose(node.GetSegmentCenterRAS("Segment_2"), centre, atol=1.5)


@pytest.mark.parametrize("dtype, top", [("u1", 6), ("u1", 41), ("u1", 200), ("i2", 2035)])
def test_labels_that_nibabel_scaled_to_fill_their_type_are_whole_again(tmp_path, dtype, top):
    image = nibabel.Nifti1Image((3.0 * BONE + top * BEAD).T, np.eye(4), dtype=dtype)
    nibabel.save(image, path := tmp_path / "a.nii.gz")
    structures = choose_structures([path])
    assert [each.value for each in structures] == [3, top]
    assert np.bincount(read_reference(path, structures).labels.voxels.ravel())[1:].tolist() == [BONE.sum(), BEAD.sum()]


def test_labels_in_a_vtk_image_take_the_directions_that_itk_left_out_from_their_scan(tmp_path):
    path = save(tmp_path / "a.vtk", LABELS)
    assert (on_scan(read_reference(path, choose_structures([path]), SCAN)) == LABELS.voxels).all()


def pair_of_legs():
    """The patient's right comes first along the last axis, and is a little smaller."""
    return Volume(np.concatenate([LABELS.voxels * (J > 15), LABELS.voxels[:, :, ::-1]], 2).astype("u1"), AFFINE)


@pytest.mark.parametrize("form", [((0, 1, 2), (0, 0, 0)), ((2, 0, 1), (1, 0, 1))])
@pytest.mark.parametrize("start", [0, 20], ids=["whole", "cut at its widest"])
def test_the_side_picks_one_of_a_pair_and_is_asked_for_if_missing(tmp_path, form, start):
    legs = pair_of_legs().cropped(np.s_[start:50, 0:60, 0:140])
    legs = legs.with_voxels(np.pad(legs.voxels, ((0, 40), (0, 0), (0, 0)), "edge"))
    path = save(tmp_path / "a.nrrd", reoriented(legs, *form))
    for side, half in (("right", np.arange(140) < 70), ("left", np.arange(140) >= 70)):
        assert (read_reference(path, TWO, side=side).labels.resampled(legs).voxels == legs.voxels * half).all()
    with pytest.raises(InputError, match=r"a\.nrrd: holds two of 'bone'.*'side'"):
        read_reference(path, TWO)


def test_two_pieces_of_one_side_are_not_taken_for_a_pair(tmp_path):
    def blobs(k, radius):
        return (K - k) ** 2 + (J - 28) ** 2 + (abs(I - 35) - 16) ** 2 < radius**2

    condyles, cartilage_on_bone = blobs(0, 12), np.where(K > 24, 2, blobs(22, 6))
    for voxels in (condyles, cartilage_on_bone):
        path = save(tmp_path / "a.nrrd", LABELS.with_voxels(voxels.astype("u1")))
        for side in (None, "left"):
            assert (on_scan(read_reference(path, TWO[:1], side=side)) == (voxels == 1)).all()


def save_for_nnunet(folder, voxels, labels):
    (folder / "labelsTr").mkdir()
    (folder / "dataset.json").write_text(json.dumps({"labels": labels}))
    return save(folder / "labelsTr" / "a.nii.gz", LABELS.with_voxels(voxels.astype("u1")))


@pytest.mark.parametrize(
    "labels",
    [
        {"background": 0, "bone": 1, "bead": 2},
        {"0": "background", "1": "bone", "2": "bead"},
        {"background": 0, "all": [1, 2], "bone": [1], "bead": "2"},
    ],
)
def test_nnunet_s_dataset_json_names_the_structures(tmp_path, labels):
    path = save_for_nnunet(tmp_path, LABELS.voxels, labels)
    structures = choose_structures([path])
    assert [(each.name, each.value) for each in structures] == [("bone", 1), ("bead", 2)]
    for chosen in (structures, TWO, choose_structures([path], {"a": "Bone", "b": 2})):
        assert (on_scan(read_reference(path, chosen)) == LABELS.voxels).all()


NAMES = {"background": 0, "bone": 1, "bead": 2, "ignore": 3}


@pytest.mark.parametrize("ignored", [K >= 38, (K >= 38) & BONE, K >= 38 + J // 15], ids=["slab", "bone", "slanted"])
@pytest.mark.parametrize("scan", [None, SCAN])
def test_a_structure_that_runs_into_what_nnunet_ignores_is_cut_there(tmp_path, ignored, scan):
    path = save_for_nnunet(tmp_path, np.where(ignored, 3, LABELS.voxels), NAMES)
    structures = choose_structures([path])
    assert [each.name for each in structures] == ["bone", "bead"]
    reference = read_reference(path, structures, scan)
    assert cut_faces(reference) == [(0, -1)]
    assert (on_scan(reference)[:38] == LABELS.voxels[:38]).all() and not on_scan(reference)[42:].any()


def test_ignored_slices_between_drawn_ones_are_filled_but_scribbles_are_refused(tmp_path):
    path = save_for_nnunet(tmp_path, np.where(K % 3 == 1, LABELS.voxels, 3), NAMES)
    assert (on_scan(read_reference(path, TWO)) != LABELS.voxels).sum() < 0.1 * BONE.sum()
    save(
        path, LABELS.with_voxels(np.where((K == 20) & (J == 28) | (I == 0) | (I == 69), LABELS.voxels, 3).astype("u1"))
    )
    with pytest.raises(InputError, match="too much is marked 'ignore'"):
        read_reference(path, TWO)
