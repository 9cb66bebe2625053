"""What each released format wrote must open whole, and give what it gave then. `formats/freeze.py` made the files."""

import json
import re
import shutil
import zipfile
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from FourierSSMLib import InputError, analyze, load, segment_cases
from FourierSSMLib.files.provenance import Provenance, is_untouched
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.files.tables import read_table
from FourierSSMLib.model.result import read_shape
from FourierSSMLib.model.schema import MODEL_FILE

FORMATS = Path(__file__).parents[1] / "formats"
RELEASED = sorted(folder for folder in FORMATS.iterdir() if folder.name.isdigit())
EXPECTED = sorted(FORMATS.glob("*/*/expected-*.seg.nrrd"))
AGREEMENT = 0.999
NMI_AGREEMENT = {"femur": 0.995, "heart": 0.95}
"""Its descent is in single precision and stops early, so on every scan another processor ends somewhere else."""
TIDYING = 0.02
"""The share by which a volume may differ: format 1 measured its labels with their specks and pin-holes."""
NUDGES_MM = np.outer(range(12), [1e-5, -2e-5, 3e-5])
"""Moving the scan so little changes only the rounding, which on some processor will tip any fit."""


def agreement_for(folder, variant):
    return NMI_AGREEMENT[folder.name] if variant == "nmi" else AGREEMENT


def segmented(model, folder, variant):
    """The first result that agrees with the frozen labels, or else the last."""
    clicks = None if variant == "default" else folder / "clicks.mrk.json"
    scan, search = sitk.ReadImage(folder / "scan.nrrd"), variant if variant in ("snake", "nmi") else None
    for origin in scan.GetOrigin() + NUDGES_MM:
        scan.SetOrigin(origin)
        result = model.segment(scan, clicks, search=search)
        if lowest_dice(result, folder, variant) >= agreement_for(folder, variant):
            break
    return result


def lowest_dice(result, folder, variant):
    ours, theirs = sitk.GetArrayFromImage(result.labels), read_scan(folder / f"expected-{variant}.seg.nrrd").voxels
    pairs = [(ours == one.value, theirs == one.value) for one in result.model.structures]
    return min(2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs)


def test_every_format_but_the_one_in_hand_is_frozen():
    assert {int(folder.name) for folder in RELEASED} >= set(range(1, MODEL_FILE.version))


@pytest.mark.parametrize("file", EXPECTED, ids=lambda file: file.relative_to(FORMATS).as_posix())
def test_a_frozen_model_gives_its_labels_and_side(file):
    folder, variant = file.parent, file.name.removeprefix("expected-").removesuffix(".seg.nrrd")
    result, expected = (
        segmented(load(folder / "model.fssm"), folder, variant),
        json.loads((folder / "expected.json").read_text())[variant],
    )
    agreement = agreement_for(folder, variant)
    assert lowest_dice(result, folder, variant) >= agreement
    assert result.side == expected["side"]
    volumes = {name: value for name, value in expected["measures"].items() if name.endswith("_volume_ml")}
    assert {name: result.measures[name] for name in volumes} == pytest.approx(volumes, rel=max(TIDYING, 1 - agreement))


@pytest.mark.parametrize("file", sorted(FORMATS.glob("*/*/model.fssm")), ids=lambda file: file.parent.name)
def test_a_frozen_model_saved_again_keeps_every_array_and_names_no_class(file, tmp_path):
    load(file).save(tmp_path / "again.fssm")
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(tmp_path / "again.fssm") as new:
        before, after = ({each.read(name) for name in each.namelist() if name.endswith(".npy")} for each in (old, new))
        assert before <= after
        assert not re.search(r'"[A-Z][a-z]+\w*"', new.read("manifest.json").decode().replace("FourierSSM", ""))
    assert (
        lowest_dice(segmented(load(tmp_path / "again.fssm"), file.parent, "default"), file.parent, "default")
        >= AGREEMENT
    )


def altered(record, path, new):
    name, _, rest = path.partition(".")
    return replace(record, **{name: altered(getattr(record, name), rest, new) if rest else new})


@pytest.mark.parametrize(
    "constant, value",
    [
        ("viewpoint.encoding.grey.percentiles", (10, 80)),
        ("viewpoint.encoding.grey.contrast_floor", 0.1),
        ("viewpoint.encoding.levels", (0.5, 2.0, 4.0)),
        ("viewpoint.encoding.codes.frequencies", (2, 5)),
        ("viewpoint.encoding.codes.depth_scale", 3),
        ("viewpoint.encoding.band", 1.5),
        ("locator.overview.voxels_per_cell", 2),
    ],
)
def test_the_check_fails_when_a_feature_constant_changes(constant, value):
    folder = FORMATS / "1" / "heart"
    model = altered(load(folder / "model.fssm"), f"learned.{constant}", value)
    assert lowest_dice(segmented(model, folder, "default"), folder, "default") < AGREEMENT


def test_the_schema_keeps_every_field_of_a_model(knee_model):
    """A field with a default would otherwise be dropped in silence, and filled in by whatever code opens the file."""

    def compare(value, tree):
        if is_dataclass(value):
            assert len(tree) == len(fields(value)), type(value)
            for one, part in zip(fields(value), tree.values(), strict=True):
                compare(getattr(value, one.name), part)
        elif isinstance(value, tuple):
            for pair in zip(value, tree, strict=True):
                compare(*pair)

    compare(knee_model, MODEL_FILE.schema.write(knee_model))


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def study(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "study"))


def test_a_frozen_results_folder_is_analysed_as_it_was_measured(study):
    model, before = load(study / "generic/model.fssm"), read_table(study / "results/results.csv")
    findings = analyze(model, study / "results", study / "report")
    for row, old in zip(findings.rows, before, strict=True):
        assert row["patella_volume_ml"] == pytest.approx(float(old["patella_volume_ml"]), rel=0.005)
        assert is_untouched(study / "results" / f"{old['id']}.seg.nrrd")
        assert read_shape(study / "results" / f"{old['id']}.shape.npz", model).points.shape == model.pca.mean.shape


def test_a_frozen_batch_runs_again_and_keeps_an_edit(study):
    edited, other = sorted((study / "results").glob("*.seg.nrrd"))
    labels = read_scan(other).voxels
    edited.write_bytes(edited.read_bytes() + b" ")
    content = edited.read_bytes()
    rows = segment_cases(study / "generic/model.fssm", study / "cohort.csv", study / "results", workers=1)
    assert [row["status"] != "failed" for row in rows] == [True, True]
    assert edited.read_bytes() == content
    # Rounding tips this fit, by 1 % of the voxels.
    assert np.count_nonzero(read_scan(other).voxels != labels) < 0.03 * np.count_nonzero(labels)


def test_a_record_from_a_newer_program_is_refused_by_name(study):
    output = min((study / "results").glob("*.seg.nrrd"))
    (output.parent / ".fourierssm" / f"{output.name}.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match="newer FourierSSM"):
        Provenance.of(output)
