"""The same voxels give the same points and measures, however they were made or stored."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from FourierSSMLib import load
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.scans import write_scan
from FourierSSMLib.geometry.tidying import bounds
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.labelled import read_training_set

FROZEN = Path(__file__).parents[1] / "formats" / "1"
KINDS = sorted(file.parent.name for file in FROZEN.glob("*/model.fssm"))


@cache
def segmented(kind):
    return load(FROZEN / kind / "model.fssm").segment(FROZEN / kind / "scan.nrrd")


def assert_read_back_alike(result, path, **columns):
    model, case = result.model, Case("twin", segmentation=path, side=result.side, **columns)
    [labelled] = read_training_set([case], model.structures, model.anatomy.name).cases
    shape = model.shape_of(labelled)
    measures = model.anatomy.measure(model.template, shape, labelled.reference.labels)
    # NIfTI keeps a voxel's size and place to seven digits.
    assert measures.values == pytest.approx(result.measures, rel=1e-6)
    assert measures.reasons == result.measurements.reasons
    assert shape.pose.to_world(shape.points) == pytest.approx(result.points, abs=1e-4)
    for column, points in result.measurements.points.items():
        assert measures.points[column] == pytest.approx(points, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_format_order_and_crop_change_nothing(kind, tmp_path):
    result = segmented(kind)
    labels = Volume.from_image(result.labels)
    twins = {
        "turned.nii.gz": labels.reoriented((2, 0, 1), (True, False, True)),
        "cropped.mha": labels.cropped(bounds(labels.voxels)),
        "padded.nrrd": labels.padded(np.array([(1, 2), (3, 0), (5, 7)])),
    }
    for name, twin in twins.items():
        write_scan(tmp_path / name, twin.with_voxels(twin.voxels.copy()))
        assert_read_back_alike(result, tmp_path / name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_corrected_result_agrees_with_its_file_beside_a_scan_and_landmarks(kind, tmp_path):
    plain = segmented(kind)
    result = plain.corrected(plain.fitted_points[plain.shape.seen][100:101] + 2)
    result.save(tmp_path / "result.seg.nrrd")
    assert result.measures != plain.measures
    files = {"images": (FROZEN / kind / "scan.nrrd",), "landmarks": next((FROZEN / kind).glob("clicks.*"), None)}
    assert_read_back_alike(result, tmp_path / "result.seg.nrrd", **files)


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_with_specks_and_pin_holes_agrees_with_its_file(kind, tmp_path):
    plain = segmented(kind)
    voxels = plain.indexed.voxels * (np.random.default_rng(0).random(plain.indexed.voxels.shape) > 0.01)
    voxels[0, 0, 0] = 1
    result = replace(plain, indexed=plain.indexed.with_voxels(voxels))
    result.save(tmp_path / "result.seg.nrrd")
    assert_read_back_alike(result, tmp_path / "result.seg.nrrd")


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_result_has_reasons_and_the_fitted_points(kind):
    plain = segmented(kind)
    empty = replace(plain, indexed=plain.indexed.with_voxels(0 * plain.indexed.voxels))
    assert empty.measures.keys() == empty.measurements.reasons.keys() == plain.measures.keys()
    assert np.array_equal(empty.points, plain.fitted_points)
