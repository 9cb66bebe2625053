import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from FourierSSMLib import InputError, Model, load, segment_cases
from FourierSSMLib.cli import main
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.files.surfaces import read_surface
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.volume import dice

FROZEN = Path(__file__).parents[1] / "formats" / "1"


def assert_is_closed_round(mesh, labels, mask):
    edges = np.c_[mesh.faces.ravel(), np.roll(mesh.faces, -1, 1).ravel()]
    assert len(np.unique(edges, axis=0)) == len(edges) and set(map(tuple, edges)) == set(map(tuple, edges[:, ::-1]))
    assert mesh.volume == pytest.approx(mask.sum() * labels.voxel_volume, rel=0.06)
    assert dice(mesh.inside(labels), mask) > 0.97


@pytest.fixture(scope="module")
def results():
    return {
        name: load(FROZEN / name / "model.fssm").segment(FROZEN / name / "scan.nrrd") for name in ("femur", "heart")
    }


@pytest.fixture
def fits(results, monkeypatch):
    """The fits that were asked for. Each ends at once."""
    asked, by_count = [], {len(result.model.structures): result for result in results.values()}
    monkeypatch.setattr(
        Model,
        "segment_cine",
        lambda model, frames, *_, **__: [asked.append(model) or by_count[len(model.structures)] for _ in frames],
    )
    return asked


def segment(name, output, *options):
    return main(["segment", FROZEN / name / "model.fssm", FROZEN / name / "scan.nrrd", "-o", output, *options])


def test_a_surface_is_closed_round_the_labels_in_every_format_and_none_is_lost(fits, results, tmp_path):
    suffixes = (".stl", ".PLY", ".obj", ".vtp")
    assert [segment("femur", tmp_path / f"bone{suffix}") for suffix in suffixes] == [0] * 4
    labels = read_scan(tmp_path / "bone.seg.nrrd")
    for suffix in suffixes:
        assert_is_closed_round(read_surface(tmp_path / f"bone{suffix}"), labels, labels.voxels > 0)
    results["femur"].save(tmp_path / "python.stl")
    assert read_surface(tmp_path / "python.stl").volume == pytest.approx(read_surface(tmp_path / "bone.stl").volume)
    assert_is_closed_round(Mesh.from_polydata(results["femur"].label_surfaces["femur"]), labels, labels.voxels > 0)


def test_several_structures_give_one_solid_and_a_file_each(fits, results, tmp_path):
    assert segment("heart", tmp_path / "heart.stl") == 0
    labels = read_scan(tmp_path / "heart.seg.nrrd")
    assert_is_closed_round(read_surface(tmp_path / "heart.stl"), labels, labels.voxels > 0)
    for one in results["heart"].model.structures:
        assert_is_closed_round(read_surface(tmp_path / f"heart_{one.name}.stl"), labels, labels.voxels == one.value)


def test_a_surface_of_the_users_is_kept_and_an_input_always(fits, tmp_path, capsys):
    (path := tmp_path / "bone.stl").write_text("my implant")
    assert segment("femur", path) == 1 and path.read_text() == "my implant"
    assert "--overwrite" in capsys.readouterr().err and not (tmp_path / "bone.seg.nrrd").exists()
    case = Case("a", (FROZEN / "femur" / "scan.nrrd",), shutil.copy(path, tmp_path / "a_femur.stl"))
    with pytest.raises(InputError, match="is an input"):
        segment_cases(FROZEN / "femur" / "model.fssm", [case], tmp_path, export="stl", overwrite=True)
    assert segment("femur", path, "--overwrite") == 0 and read_surface(path).volume > 0


def test_a_batch_adds_a_format_without_segmenting_again_and_follows_edits(fits, tmp_path):
    def run(**options):
        case = Case("a", (FROZEN / "femur" / "scan.nrrd",))
        with ThreadPoolExecutor(1) as pool:
            return segment_cases(FROZEN / "femur" / "model.fssm", [case], tmp_path, executor=pool, **options)[0]

    run()
    (tmp_path / "a_femur.ply").write_text("mine")
    assert "was not written by" in run(export=["ply"])["reason"] and (tmp_path / "a_femur.ply").read_text() == "mine"
    run(export=["stl", "vtp"])
    whole, image = read_surface(tmp_path / "a_femur.stl"), sitk.ReadImage(tmp_path / "a.seg.nrrd")
    image[: image.GetSize()[0] // 2] = 0
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    run()
    labels = read_scan(tmp_path / "a.seg.nrrd")
    for name in ("a_femur.stl", "a_femur.labels.vtp"):
        assert_is_closed_round(edited := read_surface(tmp_path / name), labels, labels.voxels > 0)
    assert edited.volume < 0.9 * whole.volume and len(fits) == 1
    with pytest.raises(InputError, match="'step' is not one of"):
        run(export="step")
