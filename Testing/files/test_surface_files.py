from itertools import product

import numpy as np
import pytest
from scan_forms import motion
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkDelaunay3D
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSphereSource
from vtkmodules.vtkIOLegacy import vtkUnstructuredGridWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.inputs import SURFACE_SUFFIXES
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.files.structures import choose_structures
from FourierSSMLib.files.surfaces import read_surface, write_surface
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.volume import Volume

CENTRE = np.array([100.0, 50, -30])


def ellipsoid(radii, centre=CENTRE):
    sphere = vtkSphereSource(radius=1, theta_resolution=30, phi_resolution=30)
    sphere.Update()
    mesh = Mesh.from_polydata(sphere.GetOutput())
    return Mesh(mesh.points * radii @ motion([30, 40, 10], 0)[:3, :3] + centre, mesh.faces)


def joined(one, other):
    return Mesh(np.r_[one.points, other.points], np.r_[one.faces, other.faces + len(one.points)])


def through_file(mesh, path):
    write_surface(path, mesh.to_polydata())
    return read_surface(path)


EGG = ellipsoid([20, 25, 30])


def assert_is_the_egg(mesh):
    assert (len(mesh.points), len(mesh.faces)) == (len(EGG.points), len(EGG.faces))
    assert mesh.volume == pytest.approx(EGG.volume, rel=1e-4)
    np.testing.assert_allclose(mesh.points.mean(0), EGG.points.mean(0), atol=1e-3)


@pytest.mark.parametrize("suffix", SURFACE_SUFFIXES)
def test_every_format_is_written_as_lps_and_read_by_its_tag(tmp_path, suffix):
    assert_is_the_egg(through_file(EGG, path := tmp_path / f"egg{suffix}"))
    write_surface(path, Mesh(EGG.points * [-1, -1, 1], EGG.faces).to_polydata())
    if suffix == ".vtp":
        reader = vtkXMLPolyDataReader(file_name=str(path))
        reader.Update()
        reader.GetOutput().GetFieldData().GetAbstractArray("SPACE").SetValue(0, "RAS")
        vtkXMLPolyDataWriter(file_name=str(path), input_data=reader.GetOutput()).Write()
    else:
        path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    assert_is_the_egg(read_surface(path))


def test_flipped_repeated_and_loose_triangles_and_specks_are_mended(tmp_path):
    flip = np.random.default_rng(0).random(len(EGG.faces)) < 0.4
    faces = np.r_[np.where(flip[:, None], EGG.faces[:, ::-1], EGG.faces), EGG.faces[:99], [[0, 0, 1]]]
    soup = Mesh(EGG.points[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3))
    for mesh in (EGG.flipped(), soup, joined(ellipsoid(1, CENTRE + 60), EGG)):
        assert_is_the_egg(through_file(mesh, tmp_path / "a.vtp"))


def test_quadrilaterals_become_triangles(tmp_path):
    cube = vtkCubeSource(x_length=2, y_length=3, z_length=4)
    cube.Update()
    write_surface(tmp_path / "a.ply", cube.GetOutput())
    assert read_surface(tmp_path / "a.ply").volume == pytest.approx(24)


def test_a_cavitys_wall_faces_into_it_and_a_second_piece_faces_out(tmp_path):
    inner, beside = ellipsoid(10), ellipsoid(12, CENTRE + 60)
    mesh = through_file(joined(joined(EGG, inner), beside.flipped()), tmp_path / "a.vtp")
    assert mesh.volume == pytest.approx(EGG.volume - inner.volume + beside.volume)


def test_an_open_surface_stays_open_faces_outwards_and_still_gives_solid_labels(tmp_path):
    bowl = Mesh(EGG.points, EGG.faces[(EGG.faces > 1).all(1) | (EGG.faces == 0).any(1)]).flipped()
    write_surface(path := tmp_path / "a.stl", bowl.to_polydata())
    reference = read_reference(path, choose_structures([path]))
    surface, labels = reference.surface, reference.labels
    assert len(surface.faces) == len(bowl.faces) < len(EGG.faces)
    assert (np.einsum("ij,ij->i", surface.normals, surface.points - CENTRE) > 0).all()
    assert labels.voxels.sum() * labels.voxel_volume == pytest.approx(EGG.volume, rel=0.01)


def test_a_long_bone_in_any_pose_gets_a_snug_grid(tmp_path):
    write_surface(path := tmp_path / "a.vtp", ellipsoid([30, 40, 225]).to_polydata())
    structures = choose_structures([path])
    labels = read_reference(path, structures).labels
    assert structures[0].value == 1 and labels.voxels.size < 3e6
    assert labels.sample(CENTRE[None], order=0) == 1


def test_a_surface_goes_on_its_scans_grid_or_is_refused_if_far_from_it(tmp_path):
    write_surface(path := tmp_path / "a.vtp", EGG.to_polydata())
    structures = choose_structures([path], {"egg": 2})
    labels = read_reference(path, structures, Volume.around(EGG.points, 2, 30)).labels
    assert labels.voxel_volume == pytest.approx(8) and labels.voxels.sum() * 8 == pytest.approx(EGG.volume, rel=0.02)
    with pytest.raises(InputError, match=r"a\.vtp: does not lie on its scan"):
        read_reference(path, structures, Volume.around(-EGG.points, 2, 30))


# OBJ states no length: cut among its faces, it is an open surface.
@pytest.mark.parametrize("suffix, kept", [*product((".vtp", ".vtk", ".stl", ".ply"), (0.002, 0.2, 0.9)), (".obj", 0.2)])
def test_a_truncated_surface_is_refused_by_name(tmp_path, suffix, kept, capfd):
    write_surface(path := tmp_path / f"cut{suffix}", EGG.to_polydata())
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\."):
        read_surface(path)
    assert suffix == ".vtk" or not capfd.readouterr().err


@pytest.mark.parametrize(
    "name, writer", [("a.vtk", vtkUnstructuredGridWriter), ("a.vtu", vtkXMLUnstructuredGridWriter)]
)
@pytest.mark.parametrize("cells", [vtkAppendFilter, vtkDelaunay3D], ids=["triangles", "tetrahedra"])
def test_a_grid_of_triangles_or_of_solid_cells_gives_its_surface(tmp_path, name, writer, cells):
    writer(file_name=str(tmp_path / name), input_data=cells()(EGG.to_polydata())).Write()
    assert read_surface(tmp_path / name).volume == pytest.approx(EGG.volume, rel=0.01)


def vrml(mesh, shift):
    points = ",\n".join(" ".join(map(str, point)) for point in (mesh.points - shift) / 2)
    faces = "\n".join(f"{a}, {b}, {c}, -1," for a, b, c in mesh.faces)
    shape = f"Shape {{ geometry IndexedFaceSet {{ coord Coordinate {{ point [{points}] }} coordIndex [{faces}] }} }}"
    return f"Transform {{ translation {shift} {shift} {shift} scale 2 2 2 children [ {shape} ] }}\n"


def test_a_vrml_scene_gives_all_its_shapes_where_its_transforms_put_them(tmp_path):
    (path := tmp_path / "a.wrl").write_text(text := "#VRML V2.0 utf8\n" + vrml(EGG, 7))
    assert_is_the_egg(read_surface(path))
    path.write_text(text + vrml(beside := ellipsoid(12, CENTRE + 60), -3))
    assert read_surface(path).volume == pytest.approx(EGG.volume + beside.volume, rel=1e-4)
    mistyped = text + vrml(beside, 0).replace("children", "chi@dren %")
    for broken in (text[:30], text[: len(text) // 3], text[:-3], mistyped):
        path.write_text(broken)
        with pytest.raises(InputError, match=r"a\.wrl"):
            read_surface(path)


def test_legacy_vtk_is_written_in_the_version_that_slicer_writes(tmp_path):
    write_surface(tmp_path / "a.vtk", EGG.to_polydata())
    assert (tmp_path / "a.vtk").read_bytes().startswith(b"# vtk DataFile Version 4.2")


def test_the_side_picks_one_of_two_surfaces_in_a_file(tmp_path):
    left = ellipsoid([22, 25, 30], CENTRE + np.array([150, 10, 0]))
    write_surface(path := tmp_path / "a.stl", joined(EGG, left).to_polydata())
    structures = choose_structures([path])
    assert_is_the_egg(read_reference(path, structures, side="right").surface)
    assert read_reference(path, structures, side="left").surface.volume == pytest.approx(left.volume, rel=1e-4)
    with pytest.raises(InputError, match="a left and a right one"):
        read_reference(path, structures)
