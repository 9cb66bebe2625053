"""What docs/sharing.md says of the files that users pass on."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
from scan_forms import save_dicom

from FourierSSMLib.cli import main
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.shapes.space import ShapeSpace

FROZEN = Path(__file__).parents[1] / "formats" / "1"
MODEL = FROZEN / "generic" / "model.fssm"
NAME, UID = "Quixotic", "1.2.826.314159"


def holding(text, folder):
    def content(file):
        return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()

    return {file.name for file in folder.rglob("*") if file.is_file() and text.encode() in content(file)}


def test_only_a_batchs_two_tables_hold_paths_and_nothing_holds_a_dicom_identity(tmp_path):
    scans, out = tmp_path / "Zebedee", tmp_path / "out"
    identity = {"_0010_0010": NAME, "_0010_0020": NAME, "_0008_0080": NAME, "_0020_000d": UID}
    for case, scan in zip("ab", sorted((FROZEN / "scans").iterdir()), strict=True):
        volume = read_scan(scan)
        save_dicom(scans / case, volume.with_voxels(volume.voxels.astype(np.int16)), **identity)
    assert holding(NAME, scans) and holding(UID, scans)
    (scans / "t.csv").write_text("id,image\na,a\nb,b\nc,missing.nii")
    assert main(["segment", MODEL, scans / "t.csv", "-o", out / "results", "--workers", "1"]) == 1
    assert main(["segment", MODEL, scans / "a", "-o", out / "one.nii.gz"]) == 0
    main(["analyze", MODEL, out / "results", "-o", out / "report"])
    assert (out / "report" / "report.html").is_file()
    assert not holding(NAME, out) and not holding(UID, out)
    assert holding(scans.name, out) | holding(tmp_path.name, out) == {"cases.csv", "results.csv"}


def test_a_model_holds_no_path_or_id(knees, knee_model_file):
    with zipfile.ZipFile(knee_model_file) as model:
        manifest = model.read("manifest.json").decode()
    assert "/" not in manifest and not any(case.id in manifest for case in read_cases(knees))


def test_a_model_of_two_shapes_gives_them_back_and_one_of_more_tells_its_own():
    shapes = np.random.default_rng(0).normal(size=(7, 50, 3))
    pair = ShapeSpace.from_shapes(shapes[:2])
    found = [pair.instance(sign * np.sqrt(pair.variances / 2)) for sign in (1, -1)]
    assert np.allclose(found, shapes[:2]) or np.allclose(found[::-1], shapes[:2])
    space = ShapeSpace.from_shapes(shapes[:6])
    assert [np.allclose(space.project(shape), shape) for shape in shapes] == [True] * 6 + [False]
