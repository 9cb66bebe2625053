"""Facts that hold for any volume, pose and shape space."""

from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.resampling import resized
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.search.learned.pyramid import gather, placed
from FourierSSMLib.shapes.space import Observations, ShapeSpace


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


def any_volume(random):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=random).as_matrix() * random.uniform(0.5, 3, 3)
    affine[:3, 3] = random.normal(0, 50, 3)
    return Volume(random.integers(0, 255, (7, 9, 11)).astype(np.uint8), affine)


def any_space(random):
    return ShapeSpace.from_shapes(random.normal(0, 20, (40, 3)) + random.normal(size=(9, 40, 3)))


def test_every_storage_order_of_a_volume_has_the_same_standard_form(random):
    volume = any_volume(random)
    for order in permutations(range(3)):
        other = volume.reoriented(order, random.random(3) < 0.5)
        assert np.array_equal(other.ordered_like().voxels, volume.ordered_like().voxels)
        assert np.allclose(other.ordered_like(volume.affine).affine, volume.affine)


def test_gathering_patches_reads_the_nearest_voxels(random):
    volume = any_volume(random)
    origins, offsets = volume.to_world(random.uniform(-2, 12, (50, 3))), random.normal(0, 3, (20, 3))
    axes = Rotation.random(50, rng=random).as_matrix()
    expected = volume.sample(origins[:, None] + offsets @ axes, 0)
    assert (gather([volume], placed(origins, axes), offsets) == expected).mean() > 0.97


def test_a_finer_grid_keeps_a_ramp_in_its_place(random):
    volume, slope = any_volume(random), random.normal(size=3)

    def ramp(grid):
        return grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1)) @ slope

    finer = resized(volume.with_voxels(ramp(volume)), 0.3)
    assert np.allclose(finer.voxels, ramp(finer), atol=1e-3)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_fitted_pose_is_the_one_that_moved_the_points(random, mirrored):
    pose = Pose(Rotation.random(rng=random).as_matrix() * [[1 - 2 * mirrored], [1], [1]], random.normal(size=3))
    points = random.normal(size=(10, 3))
    assert np.allclose(Pose.fit(points, pose.to_world(points), mirrored=mirrored).axes, pose.axes)
    assert np.allclose(pose.to_frame(pose.to_world(points)), points)


def test_projecting_twice_equals_projecting_once(random):
    space = any_space(random)
    once = space.project(random.normal(size=(40, 3)))
    assert np.allclose(space.project(once), once)


def test_the_posterior_without_a_prior_is_the_plain_projection(random):
    space, points = any_space(random), random.normal(0, 20, (40, 3))
    posterior = space.posterior(Observations.of_points(np.arange(40), points, 1), prior=False)
    assert np.allclose(posterior.points, space.project(points), atol=1e-4)


def test_more_observations_never_add_uncertainty(random):
    space, up = any_space(random), np.tile([0.0, 0, 1], (40, 1))
    few, many = (space.posterior(Observations.of_points(np.arange(n), space.mean[:n], 1)) for n in (3, 20))
    assert (many.deviation(up) <= few.deviation(up) + 1e-9).all()


def test_distances_are_exact_beside_a_large_triangle_among_small_ones(random):
    small = random.normal((0, 0, 8), 0.5, (60, 3))
    points = np.r_[small, [(-10, -10, 0), (900, -10, 0), (-10, 900, 0)]]
    finder, probes = SurfaceFinder(Mesh(points, np.arange(63).reshape(-1, 3))), random.uniform(-2, 2, (20, 3))
    assert finder.distance(probes) == pytest.approx(abs(probes[:, 2]))
    closest, faces = finder.closest(probes)
    assert np.allclose(closest, probes * (1, 1, 0)) and set(faces) == {20}
