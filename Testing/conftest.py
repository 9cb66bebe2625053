import os
import shutil
from pathlib import Path

import pytest
from wine import do_without_what_wine_lacks

do_without_what_wine_lacks()

# Before numpy loads. BLAS's threads spin as they wait, which slows tests that run side by side up to tenfold.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def folder_named_by(variable, holding):
    if not os.environ.get(variable) or not Path(os.environ[variable]).is_dir():
        pytest.skip(f"set {variable} to the folder of {holding} (see docs/benchmarks.md)")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data():
    return folder_named_by("FOURIERSSM_DATA", "public data sets")


@pytest.fixture(scope="session")
def tools():
    return folder_named_by("FOURIERSSM_TOOLS", "the scorer and the peer")


@pytest.fixture(scope="session")
def knees(tmp_path_factory):
    from FourierSSMLib.synthetic.knee import write_knees

    return write_knees(tmp_path_factory.mktemp("knees"), 6)


@pytest.fixture(scope="session")
def knee_model_file(knees, tmp_path_factory):
    """Trained on all but the last of `knees`."""
    from FourierSSMLib import build
    from FourierSSMLib.files.cases import read_cases

    if os.environ.get("KNEE_MODEL"):  # saves the training while you work on one test
        return Path(os.environ["KNEE_MODEL"])
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "femur.fssm"
    path = tmp_path_factory.mktemp("model") / "femur.fssm"
    if shared.exists():  # another process of this run has trained it
        return shutil.copyfile(shared, path)
    build(read_cases(knees)[:-1], "distal-femur", {"femur": 1}, effort=0.2).save(path)
    shutil.copyfile(path, path.with_suffix(".copy")).replace(shared)
    return path


@pytest.fixture(scope="session")
def knee_model(knee_model_file):
    from FourierSSMLib import load

    return load(knee_model_file)
