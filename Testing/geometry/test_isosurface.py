import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from FourierSSMLib.geometry.isosurface import mask_surface
from FourierSSMLib.geometry.nesting import find_nesting
from FourierSSMLib.geometry.volume import Volume


def centred_grid(spacing, mirrored=False):
    """An oblique grid about 60 mm wide, and its voxels' places along its own axes."""
    shape = tuple(int(60 / step) for step in spacing)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * spacing * (-1 if mirrored else 1)
    affine[:3, 3] = -affine[:3, :3] @ np.subtract(shape, 1) / 2
    return Volume(np.zeros(shape), affine), (
        np.moveaxis(np.indices(shape), 0, -1) - np.subtract(shape, 1) / 2
    ) * spacing


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (5, 1, 1), (0.8, 0.8, 4)])
def test_a_balls_surface_is_closed_outward_and_true_to_size(spacing, mirrored):
    grid, places = centred_grid(spacing, mirrored)
    mesh = mask_surface(grid.with_voxels(np.linalg.norm(places, axis=-1) < 20))
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 20**3, rel=0.03)
    assert mesh.area == pytest.approx(4 * np.pi * 20**2, rel=0.06)
    assert np.abs(mesh.face_vectors.sum(0)).max() < 1e-3


def test_a_single_thick_slice_at_the_edge_keeps_its_thickness():
    grid, places = centred_grid((6, 1, 1))
    disc = (np.linalg.norm(places[..., 1:], axis=-1) < 20) & (places[..., 0] == places[..., 0].min())
    assert mask_surface(grid.with_voxels(disc)).volume == pytest.approx(6 * disc.sum(), rel=0.05)


def test_an_empty_mask_has_an_empty_surface():
    assert len(mask_surface(centred_grid((3, 3, 3))[0]).points) == 0


def test_a_cup_encloses_its_cavity_and_what_is_in_that_but_not_its_neighbour():
    grid, places = centred_grid((1, 1, 1))
    radius, below = np.linalg.norm(places, axis=-1), places[..., 0] < 8
    beside = np.linalg.norm(places - (0, 18, 0), axis=-1) < 11
    labels = np.select([radius < 4, (radius < 13) & below, (radius < 18) & below, beside], [4, 1, 3, 2])
    assert find_nesting([grid.with_voxels(labels.astype(np.uint8))], 4) == ((3,), (), (0, 3), ())
