import json
import re
import runpy
import subprocess
import sys
import tomllib

import pytest
import slicer
from slicer_harness.application import MODULE_FOLDER
from slicer_harness.scripted import ModuleDescription

from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import write_cases

ROOT = MODULE_FOLDER.parent


@pytest.mark.parametrize("folder", ["FourierSSM", "FourierSSMLib"])
def test_cmake_lists_every_shipped_file(folder):
    names = (path.relative_to(ROOT / folder).as_posix() for path in (ROOT / folder).rglob("*") if path.is_file())
    shipped = {name for name in names if not re.search(r"(^|/)(\.|__pycache__)|CMakeLists", name)}
    listed = set(re.findall(r"(?m)^    (\S+)$", (ROOT / folder / "CMakeLists.txt").read_text()))
    advice = [
        "\n".join([f"{verb} {folder}/CMakeLists.txt:", *(f"    {name}" for name in sorted(lines))])
        for verb, lines in (("Add to", shipped - listed), ("Remove from", listed - shipped))
        if lines
    ]
    if advice:
        pytest.fail("\n".join(advice), pytrace=False)
    assert f"add_subdirectory({folder})" in (ROOT / "CMakeLists.txt").read_text()


def test_the_catalogue_entry_and_cmake_agree_in_the_form_that_the_extensions_index_reads():
    cmake = (ROOT / "CMakeLists.txt").read_text()
    literals = dict(re.findall(r'(?m)^set\(EXTENSION_(\w+) "([^"$]+)"\)$', cmake))
    name = re.search(r"project\s*\(\s*(\w+)", cmake, re.IGNORECASE)[1]
    entry = json.loads((ROOT / f"{name}.json").read_text())
    assert entry["$schema"] and entry["category"] == "Segmentation"
    assert re.fullmatch(rf"https://.+/Slicer{name}\.git", entry["scm_url"])
    assert (entry["build_dependencies"], literals["DEPENDS"]) == ([], "NA")
    for address in [literals["ICONURL"], *literals["SCREENSHOTURLS"].split()]:
        file = re.fullmatch(r"https://.+/((Resources|docs)/.+\.(png|jpg))", address)[1]
        assert (ROOT / file).is_file()


def test_module_has_a_title_help_and_an_icon():
    from FourierSSM import FourierSSM

    parent = FourierSSM(ModuleDescription()).parent
    assert parent.title == "FourierSSM" and "Try it" in parent.helpText
    assert (MODULE_FOLDER / "Resources/Icons/FourierSSM.png").is_file()
    assert [path.name for path in MODULE_FOLDER.glob("*.py")] == ["FourierSSM.py"], "Slicer loads each as a module"


def test_slicer_starts_without_our_heavy_imports_and_finds_the_checkouts_library(tmp_path):
    script = f"""
import sys, types
sys.path.append({str(MODULE_FOLDER)!r})
base = sys.modules["slicer.ScriptedLoadableModule"] = sys.modules["slicer"] = types.ModuleType("base")
base.ScriptedLoadableModule = base.ScriptedLoadableModuleTest = base.ScriptedLoadableModuleWidget = object
import FourierSSM, FourierSSMLib
print(FourierSSMLib.__file__)
"""
    # Without site-packages, numpy and an installed copy of the library are both out of reach.
    found = subprocess.run([sys.executable, "-S", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert found.stdout.strip() == str(ROOT / "FourierSSMLib" / "__init__.py"), found.stderr


def test_packages_to_install_are_the_librarys_that_slicer_lacks():
    from FourierSSMSlicer.dependencies import REQUIREMENTS

    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(REQUIREMENTS) == {
        each for each in needed if not re.match(r"numpy|scipy|SimpleITK|vtk|pydicom|[Pp]illow", each)
    }


def run_batch_script(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["SegmentBatch.py", *map(str, words)])
    monkeypatch.setattr(slicer.app, "exit_status", None)
    runpy.run_path(str(MODULE_FOLDER / "Resources/Scripts/SegmentBatch.py"), run_name="__main__")
    return slicer.app.exit_status


def test_batch_script_saves_scenes_and_exits_with_a_true_status(monkeypatch, knee_model_file, unseen, tmp_path, logic):
    table, folder = tmp_path / "cases.csv", tmp_path / "results"
    write_cases(table, [unseen])
    assert run_batch_script(monkeypatch, knee_model_file, table, folder, "--scenes") == 0
    assert slicer.mrmlScene.ReadFromMRB(str(folder / f"{unseen.id}.mrb"), True)
    assert logic.surfaces(logic.resultFor(slicer.util.getNode(unseen.id)))

    write_cases(table, [unseen, Case("lost", (tmp_path / "lost.nrrd",))])
    assert run_batch_script(monkeypatch, knee_model_file, table, folder) == 1
    assert run_batch_script(monkeypatch, tmp_path / "no.fssm", table, folder) == 1
    assert run_batch_script(monkeypatch, knee_model_file) == 2
