import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from FourierSSMSlicer.scene.display import addPoints
from FourierSSMSlicer.scene.frame import WORLD, NodeSpace, addScan, scanOf
from FourierSSMSlicer.scene.links import addNode
from FourierSSMSlicer.scene.segments import fingerprint, labelsOf, setSegments
from scipy.spatial.transform import Rotation
from slicer_harness import user

from FourierSSMLib.core.cases import Structure
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.volume import Volume

STRUCTURES = (Structure("wall", 2, (0.9, 0.1, 0.1)), Structure("far cavity", 2035, (0.1, 0.1, 0.9)))


def oblique_volume(seed):
    random = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=random).as_matrix() * random.uniform(0.5, 4, 3) * random.choice([-1, 1], 3)
    affine[:3, 3] = random.uniform(-100, 100, 3)
    return Volume(random.integers(0, 999, (9, 12, 15), np.int16), affine)


def two_blocks(volume_node):
    indexed = np.zeros((9, 12, 15), np.uint8)
    indexed[4:8, 3:9, 7:13], indexed[5:7, 5:7, 9:11] = 1, 2
    node = addNode("vtkMRMLSegmentationNode", "blocks")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume_node)
    setSegments(node, scanOf(volume_node).with_voxels(indexed), STRUCTURES, NodeSpace.of(volume_node))
    return node, indexed


@pytest.mark.parametrize("seed", range(4))
def test_an_oblique_scan_read_by_slicer_lies_where_the_library_puts_it(seed, tmp_path):
    scan = oblique_volume(seed)
    sitk.WriteImage(scan.to_image(), tmp_path / "scan.nrrd")
    seen = scanOf(slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / "scan.nrrd"), "scan", 0))
    assert np.array_equal(seen.resampled(scan).voxels, scan.voxels)
    assert np.allclose(scanOf(addScan(scan, "copy")).affine, scan.affine)


@pytest.mark.parametrize("seed", range(4))
def test_segments_survive_saving_unchanged_and_an_edit_is_noticed(seed, tmp_path):
    scan = oblique_volume(seed)
    node, indexed = two_blocks(addScan(scan, "scan"))
    before = fingerprint(node)
    user.reopen_scene(tmp_path / "scene.mrb")
    node, volume = slicer.util.getNode("blocks*"), slicer.util.getNode("scan*")
    assert fingerprint(node) == before
    exported = scanOf(volume).with_voxels(user.mask_of(node, volume, "far cavity").view(np.uint8))
    assert np.array_equal(exported.resampled(scan).voxels, indexed == 2)
    for grid in (scanOf(volume), None):
        assert np.array_equal(
            labelsOf(node, STRUCTURES, WORLD, grid).resampled(scan).voxels, np.array([0, 2, 2035])[indexed]
        )
    user.paint(node, volume, "wall")
    assert fingerprint(node) != before


def test_a_segment_drawn_inside_another_is_not_lost():
    volume = addScan(oblique_volume(0), "scan")
    node, indexed = two_blocks(volume)
    node.GetSegmentation().SeparateSegmentLabelmap("wall")
    slicer.util.updateSegmentBinaryLabelmapFromArray((indexed > 0).astype(np.uint8), node, "wall", volume)
    labels = labelsOf(node, STRUCTURES[::-1], WORLD, scanOf(volume))
    assert np.array_equal(labels.voxels == 2035, indexed == 2)


def test_only_placed_points_count_and_they_follow_their_own_transform():
    node = addPoints("points", {"a": np.array([1.0, 2, 3]), "b": None, "c": np.array([4.0, 5, 6])}, WORLD)
    assert node.GetNthControlPointPosition(0)[0] == -1
    shift = np.eye(4)
    shift[0, 3] = 10
    user.transform(node, matrix=shift)
    assert {name: point.tolist() for name, point in WORLD.pointsOf(node).items()} == {"a": [-9, 2, 3], "c": [-6, 5, 6]}


def test_a_transform_that_scales_is_applied_and_a_rigid_one_is_not():
    scan = oblique_volume(1)
    rigid, scaled = addScan(scan, "rigid"), addScan(scan, "scaled")
    user.transform(rigid, matrix=user.turned_and_shifted())
    user.transform(scaled, matrix=np.diag([2.0, 2, 2, 1]))
    assert np.allclose(scanOf(rigid).affine, scan.affine)
    assert np.allclose(scanOf(scaled).spacing, 2 * scan.spacing)


def test_what_is_not_a_plain_scan_is_refused_by_name():
    scene, warped = slicer.mrmlScene, addScan(oblique_volume(0), "warped")
    warp = scene.AddNewNodeByClass("vtkMRMLTransformNode", "warp")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    warped.SetAndObserveTransformNodeID(warp.GetID())
    colour = slicer.util.addVolumeFromArray(np.zeros((4, 4, 4, 3), np.uint8), None, "rgb", "vtkMRMLVectorVolumeNode")
    for node, cause in (
        (warped, "non-linear transform"),
        (scene.AddNewNodeByClass("vtkMRMLSequenceNode", "cine"), "4D sequence"),
        (colour, "colour or 4D"),
        (scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "blank"), "no image"),
        (scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", "labels"), "not a scan"),
    ):
        with pytest.raises(InputError, match=f"^{node.GetName()}: .*{cause}"):
            scanOf(node)
