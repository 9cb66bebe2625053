import shutil
import zipfile
from pathlib import Path

import pytest

from FourierSSMLib import load
from FourierSSMLib.cli import main
from FourierSSMLib.model import building

FROZEN = Path(__file__).parents[1] / "formats" / "1"
MODEL = FROZEN / "generic" / "model.fssm"


@pytest.fixture
def builds(monkeypatch):
    """The builds that were started. Each ends at once."""
    started = []
    monkeypatch.setattr(building, "build", lambda cases, **_: started.append(cases) or load(MODEL))
    return started


def build(output, *options):
    return main(["build", FROZEN / "results" / "cases.csv", "-o", output, *options])


def renamed_structure(path, keep_dates):
    with zipfile.ZipFile(path) as old:
        members = {member: old.read(member) for member in old.infolist()}
    with zipfile.ZipFile(path, "w") as new:
        for member, content in members.items():
            new.writestr(member if keep_dates else member.filename, content.replace(b'"patella"', b'"kneecap"'))
    assert load(path).structures[0].name == "kneecap"


def with_notes(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo("notes.txt"), "mine")


def test_build_replaces_a_model_of_any_version_and_an_empty_file(tmp_path, builds):
    shutil.copyfile(MODEL, tmp_path / "released.fssm")
    load(FROZEN / "heart" / "model.fssm").save(tmp_path / "new.fssm")
    (tmp_path / "empty.fssm").touch()
    assert [build(path) for path in list(tmp_path.iterdir())] == [0, 0, 0]
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: path.write_text("my thesis"),
        lambda path: path.write_bytes(path.read_bytes() + b"notes"),
        lambda path: zipfile.ZipFile(path, "w").close(),
        with_notes,
        lambda path: renamed_structure(path, keep_dates=True),
        lambda path: renamed_structure(shutil.copyfile(MODEL, path), keep_dates=False),
    ],
)
def test_build_keeps_anything_else_and_says_so_before_it_starts(tmp_path, builds, capsys, edit):
    load(MODEL).save(path := tmp_path / "a.fssm")
    edit(path)
    before = path.read_bytes()
    assert build(path) == 1 and path.read_bytes() == before and not builds
    assert f"{path}: exists" in capsys.readouterr().err
    assert build(path, "--overwrite") == 0 and load(path).structures[0].name == "patella"


def test_complete_replaces_only_its_own_unedited_surface_and_never_its_input(tmp_path, capsys):
    partial, path = shutil.copy(FROZEN / "results" / "knee07_patella.vtp", tmp_path), tmp_path / "whole.stl"

    def complete(*options, model=MODEL):
        return main(["complete", model, partial, "-o", path, *options])

    path.write_text("my implant")
    assert complete(model=tmp_path / "never opened") == 1 and path.read_text() == "my implant"
    assert "--overwrite" in capsys.readouterr().err
    assert complete("--overwrite") == 0 and complete("--side", "left") == 0
    path.write_bytes(edited := path.read_bytes()[:-1] + b"!")
    assert complete() == 1 and path.read_bytes() == edited
    assert complete("--overwrite", "-o", partial) == 1 and "is an input" in capsys.readouterr().err
