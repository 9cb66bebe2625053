import json
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from PIL import Image

from FourierSSMLib import load
from FourierSSMLib.cli import COMMANDS, main, options
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.workflows import demo


def test_help_for_every_command_needs_no_numpy():
    script = (
        "import contextlib, sys; from FourierSSMLib.cli import COMMANDS, main\n"
        "for name in COMMANDS:\n with contextlib.suppress(SystemExit): main([name, '--help'])\n"
        "sys.exit('numpy' in sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert shown.count("usage:") == len(COMMANDS)


@pytest.mark.parametrize(
    ("text", "parsed"),
    [("femur=1+7", ("femur", (1, 7))), ("lv = Left ventricle+4", ("lv", ("Left ventricle", 4))), ("a", ("a", ("a",)))],
)
def test_structures_are_chosen_by_value_or_name(text, parsed):
    assert options.structure(text) == parsed


@pytest.mark.parametrize("option", ["--structure=femur=", "--slices=0", "--seed=-1", "--slice-spacing=nan"])
def test_a_senseless_option_is_a_usage_error(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["build", "cases.csv", "-o", "model.fssm", option])
    assert option.split("=")[0] in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("command", "culprit"),
    [
        ("info {table}", "cases.csv"),
        ("build {out}/none.csv -o {out}/model.fssm", "none.csv"),
        ("build {table} -o {table}", "is an input"),
        ("build {table} -o {table}/model.fssm", "cannot be written"),
        ("build {table} -o {out}/model.fssm --structure a=1 --structure a=2", "--structure"),
        ("segment {model} {out}/none.nrrd -o {out}/a.seg.nrrd", "none.nrrd"),
        ("segment {model} {scan} -o {out}/a.png", "a.png"),
        ("segment {model} {scan} --landmarks {table} -o {out}/a.seg.nrrd", "cases.csv"),
        ("segment {model} {table} -o {out}/a.seg.nrrd", "must be a folder"),
        ("segment {model} {table} --landmarks {table} -o {out}", "landmarks column"),
        ("segment {model} {table} -o {scan}", "knee01.nrrd"),
    ],
)
def test_bad_input_is_one_line_that_names_it_and_no_output(command, culprit, knees, knee_model_file, tmp_path, capsys):
    names = {"table": knees, "model": knee_model_file, "scan": knees.parent / "knee01.nrrd", "out": tmp_path / "out"}
    assert main([word.format(**names) for word in command.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and culprit in line
    assert not list(tmp_path.iterdir())


def test_one_scan_prints_its_measures_and_needs_only_what_slicer_bundles(knees, knee_model_file, tmp_path):
    knee = read_cases(knees)[-1]
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'skimage', 'matplotlib', 'tqdm', 'threadpoolctl']))\n"
        "from FourierSSMLib.cli import main; sys.exit(main())"
    )
    words = ["segment", knee_model_file, knee.images[0], "--landmarks", knee.landmarks, "-o", tmp_path / "a.nii.gz"]
    printed = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True).stdout
    fields = dict(line.split(maxsplit=1) for line in printed.splitlines())
    assert fields["side"] == knee.side and fields["status"] in ("ok", "review")
    assert 65 < float(fields["epicondylar_width_mm"]) < 95
    assert {file.name for file in tmp_path.glob("a*")} == {"a.nii.gz", "a_femur.vtp", "a.shape.npz", "a.review.jpg"}
    assert Image.open(fields["picture"]).width > 1000


def test_a_batch_with_a_failed_case_finishes_and_exits_with_one(knees, knee_model_file, tmp_path, capsys):
    knee = read_cases(knees)[-1]
    write_cases(tmp_path / "two.csv", [replace(knee, id="lost", images=(tmp_path / "lost.nrrd",)), knee])
    words = ["segment", knee_model_file, tmp_path / "two.csv", "-o", tmp_path / "out", "--workers", 1]
    assert main([*words, "--progress", "json"]) == 1
    printed, errors = capsys.readouterr()
    assert [json.loads(line)["done"] for line in printed.splitlines() if line.startswith("{")] == [0, 1, 2]
    assert errors.startswith("error: lost: ") and "1 failed" in printed


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_batch_leaves_no_temporary_files_and_no_traceback(number, knees, knee_model_file, tmp_path):
    # A shell's background job inherits an order to ignore Ctrl-C.
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from FourierSSMLib.cli import main; sys.exit(main())"
    )
    words = ["segment", knee_model_file, knees, "-o", tmp_path, "--workers", "1", "--progress", "json"]
    with subprocess.Popen([sys.executable, "-c", script, *words], stdout=-1, stderr=-1, text=True) as batch:
        next(line for line in batch.stdout if '"done": 1' in line)
        batch.send_signal(number)
        assert "Traceback" not in batch.communicate(timeout=60)[1]
    assert batch.returncode == 128 + number
    assert not list(tmp_path.glob(".writing*"))


def test_info_names_the_structure_and_the_landmarks(knee_model_file, capsys):
    assert main(["info", knee_model_file]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("femur", "medial", "lateral", "shaft"))


def test_build_passes_its_options_on(knees, tmp_path, monkeypatch, knee_model):
    asked = {}
    monkeypatch.setattr("FourierSSMLib.model.building.build", lambda cases, **given: asked.update(given) or knee_model)
    words = "--structure femur=1+3 --descriptors 32 --slices 40 --slice-spacing 3 --modes 0.98 --enlarge none --seed 4"
    assert main(["build", knees, "-o", tmp_path / "new" / "model.fssm", *words.split()]) == 0
    expected = {"descriptors": 32, "slices": 40, "slice_spacing": 3, "modes": 0.98, "enlarge": "none", "seed": 4}
    assert asked.items() >= (expected | {"structures": {"femur": (1, 3)}}).items()
    assert load(tmp_path / "new" / "model.fssm").structures == knee_model.structures


def test_the_demo_ends_with_a_score_and_a_picture(tmp_path, capsys, monkeypatch, knee_model):
    # The shared model saves a second training; its knees are among the demo's, but for the one held out.
    trained_on = []
    monkeypatch.setattr(
        "FourierSSMLib.model.building.build", lambda cases, *_, **__: trained_on.extend(cases) or knee_model
    )
    assert main(["demo", "-o", tmp_path]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "synthetic" in lines[0]
    assert float(lines[-2].split(": ")[1].split(";")[0]) > 0.95
    assert Image.open(tmp_path / demo.PICTURE).size == (1200, 400)
    (held_out,) = read_cases(tmp_path / demo.TEST_TABLE)
    assert held_out.images[0].samefile(tmp_path / demo.TEST_SCAN)
    assert held_out.landmarks.samefile(tmp_path / demo.TEST_LANDMARKS)
    training = [case.id for case in read_cases(tmp_path / demo.TRAIN_TABLE)]
    assert training == [case.id for case in trained_on] and held_out.id not in training
    assert load(tmp_path / demo.MODEL_FILE).structures == knee_model.structures


def test_the_demo_leaves_a_users_table_alone(tmp_path):
    (tmp_path / "cases.csv").write_text("mine")
    assert main(["demo", "-o", tmp_path]) == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
