import numpy as np
import SimpleITK as sitk

from FourierSSMLib.core.cases import Structure
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.workflows.pictures import overlay

RED_AND_BLUE = (Structure("ball", 5, (1, 0, 0)), Structure("mark", 9, (0, 0, 1)))


def ball_with_a_marked_corner():
    """On thick slices. The mark is on the patient's left, at the back, at the top."""
    grid = Volume(np.zeros((21, 61, 61)), np.array([[0, 0, 1, -30], [0, 1, 0, -30], [3, 0, 0, -30], [0, 0, 0, 1.0]]))
    points = grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1))
    ball = np.linalg.norm(points, axis=-1) < 20
    labels = (ball * (1 + (points > -4).all(-1))).astype(np.uint8)
    return grid.with_voxels(100.0 * ball + points[..., 0]), grid.with_voxels(labels)


def test_views_are_upright_and_keep_a_ball_round():
    picture = np.asarray(overlay(*ball_with_a_marked_corner(), RED_AND_BLUE, 120)).astype(int)
    for view, mark_is_low in zip(np.hsplit(picture, 3), (True, False, False), strict=True):
        rows, columns = np.nonzero(view[..., 0] != view[..., 2])
        assert abs(np.ptp(rows) / np.ptp(columns) - 1) < 0.06
        rows, columns = np.nonzero(view[..., 2] > view[..., 0])
        assert columns.mean() > 65
        assert rows.mean() > 65 if mark_is_low else rows.mean() < 55


def test_the_picture_does_not_depend_on_how_the_file_orders_its_axes():
    volumes = ball_with_a_marked_corner()
    turned = [Volume.from_image(sitk.DICOMOrient(volume.to_image(), "IAR")) for volume in volumes]
    one, other = (np.asarray(overlay(*pair, RED_AND_BLUE, 90)).astype(int) for pair in (volumes, turned))
    assert np.abs(one - other).mean() < 2


def test_empty_labels_give_a_grey_picture_of_the_whole_scan():
    scan, labels = ball_with_a_marked_corner()
    picture = np.asarray(overlay(scan, labels.with_voxels(0 * labels.voxels), RED_AND_BLUE, 64))
    assert picture.shape == (64, 192, 3)
    assert picture.max() == 255
    assert (picture[..., 0] == picture[..., 2]).all()
