"""The knee model that ships with us, and the command that makes it."""

import tomllib
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from FourierSSMLib import InputError, load
from FourierSSMLib.cli import main
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.volume import Volume, dice
from FourierSSMLib.model import starters
from FourierSSMLib.model.starters import STARTERS, model_path
from FourierSSMLib.search.learned.fitting import Fit
from FourierSSMLib.search.learned.labelling import first_band
from FourierSSMLib.search.simulation import scan_of
from FourierSSMLib.search.simulation.scanner import Acquisition
from FourierSSMLib.search.simulation.tissues import Body
from FourierSSMLib.synthetic.knee import make_knee
from FourierSSMLib.workflows.starter_knee import make_starter_knee


@pytest.fixture(scope="module")
def starter():
    return load("starter:knee")


def scores(result, truth):
    return [dice(result.indexed.voxels == n, truth.resampled(result.indexed).voxels == n) for n in (1, 2, 3)]


def test_it_is_small_and_packaged_and_its_name_survives_a_windows_path(starter):
    assert [(one.name, one.value) for one in starter.structures] == [("femur", 1), ("tibia", 2), ("patella", 3)]
    assert starter.image_count == 0 and starter.space.modes.dtype == np.float32
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    [pattern] = settings["tool"]["setuptools"]["package-data"]["FourierSSMLib.model"]
    assert set(Path(starters.__file__).parent.glob(pattern)) == {model_path(PureWindowsPath(one)) for one in STARTERS}
    assert model_path("starter:knee").stat().st_size < 10e6


def test_an_unknown_starter_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="starter:knee"):
        load("starter:elbow")


@pytest.mark.parametrize(("side", "modality"), [("left", "ct"), ("right", "mri")])
def test_it_finds_three_bones_the_side_and_the_measures_with_no_clicks(starter, side, modality):
    knee = make_knee(np.random.default_rng(5), side, modality=modality)
    result = starter.segment(knee.scan)
    assert (np.array(scores(result, knee.labels)) > [0.86, 0.86, 0.75]).all()  # on MRI it leaves out the cortex
    assert result.side == side
    assert 70 < result.measures["epicondylar_width_mm"] < 95


@pytest.fixture(scope="module")
def long_dark_scan(starter):
    """Of a new shape, with bone dark as in DESS, and with both shafts running on beyond the model's ends."""
    random = np.random.default_rng(0)
    template, points = starter.template, starter.pca.sample(random)
    grid = Volume.around(points, 1.2, 20)
    body = Body.of(
        template, points, Pose.identity(), starter.anatomy.surroundings(template, points, random), grid, random
    )
    return scan_of(body, "dark-fat", Acquisition(grid, 0, 1, is_mri=True), random), body.labels


def test_dark_bone_is_found_and_labelled_no_further_than_the_modelled_length(starter, long_dark_scan):
    result = starter.segment(long_dark_scan[0])
    assert min(scores(result, long_dark_scan[1])) > 0.8
    heights = result.shape.pose.to_frame(result.scan.to_world(np.argwhere(result.indexed.voxels)))[:, 2]
    assert heights.max() < result.shape.points[:, 2].max() + 1


def test_no_voxel_beyond_a_cut_cap_is_in_question_so_no_lip_can_grow(starter, long_dark_scan):
    def overshoot(stops_at_caps):
        viewpoint, points = starter.learned.viewpoint, starter.space.mean
        viewpoint = replace(viewpoint, encoding=replace(viewpoint.encoding, stops_at_caps=stops_at_caps))
        pyramid = viewpoint.pyramid(long_dark_scan[0], starter.template, points, None)
        band = first_band(pyramid, starter.point_features, Fit(points, Pose.identity()), viewpoint.resolution)
        return band.positions[:, 2].max() - points[:, 2].max()

    assert overshoot(stops_at_caps=True) <= 0 < overshoot(stops_at_caps=False)


def test_noise_is_never_ok(starter):
    noise = Volume(np.random.default_rng(0).random((70, 70, 70)), np.diag([2, 2, 2, 1.0]))
    assert starter.segment(noise, side="left").review.status == "review"


def test_commands_and_a_batch_s_workers_take_its_name(knees, tmp_path, capsys):
    assert main(["info", "starter:knee"]) == 0
    assert "patella" in capsys.readouterr().out
    write_cases(tmp_path / "one.csv", [replace(read_cases(knees)[0], landmarks=None, side=None)])
    assert main(["segment", "starter:knee", tmp_path / "one.csv", "-o", tmp_path / "out"]) == 0
    assert ",right," in (tmp_path / "out" / "results.csv").read_text()


def test_a_quick_remake_from_shapes_alone_segments_ct_and_mri():
    model = make_starter_knee(knees=2, effort=0.08)
    for modality in ("ct", "mri"):
        knee = make_knee(np.random.default_rng(2), modality=modality)
        assert scores(model.segment(knee.scan, knee.landmarks), knee.labels)[0] > 0.8


@pytest.mark.parametrize(("name", "femur"), [("femur-ct", 1), ("knee-mri", 2)])
def test_a_real_knee_with_no_clicks_and_no_side(starter, data, name, femur):
    case = read_cases(data / name / "cases.csv")[2]
    result = starter.segment(case.images[0])
    truth = read_scan(case.segmentation).resampled(result.indexed).voxels
    assert dice((result.indexed.voxels == 1) & (truth != 255), truth == femur) > 0.94
    assert result.side == case.side
