"""A generic model of organs that lie apart, in a whole made-up CT: soft tissue beside bone and air."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from scan_forms import motion
from scipy import ndimage

from FourierSSMLib import InputError, analyze, build, load
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.geometry.volume import Volume, dice
from FourierSSMLib.search.learned.encoding import GreyMapping
from FourierSSMLib.search.placing import check_size

ORGANS = {"large": 1, "small": 2, "middling": 3}
CENTRES, RADII = (
    np.array([(-48, 0, 0), (62, 26, -16), (50, -28, 14)]),
    np.array([(52, 40, 34), (12, 10, 15), (22, 17, 16)]),
)
GRID = Volume(
    np.zeros((42, 189, 300), np.uint8), np.array([[0, 0, 0.9, -135], [0, 0.9, 0, -85], [3, 0, 0, -62], [0, 0, 0, 1]])
)
PLACES = GRID.to_world(np.moveaxis(np.indices(GRID.voxels.shape), 0, -1)).astype(np.float32)


def within(centre, radii):
    return np.square((PLACES - np.float32(centre)) / np.float32(radii)).sum(-1) < 1


def trunk(seed, shift=(0, 0, 0), units=(70, 110, 90), without=None, lobe=False):
    """A scan and its labels. `shift` moves the small organ, and `units` are each organ's."""
    random, labels = np.random.default_rng(seed), GRID.voxels.copy()
    centres, radii = random.normal(CENTRES, 3) + np.outer([0, 1, 0], shift), RADII * random.normal(1, 0.07, (3, 3))
    for label in {1, 2, 3} - {without}:
        labels[within(centres[label - 1], radii[label - 1])] = label
    if lobe:
        labels[within(centres[0] + (radii[0, 0], 0, 0), (22, 15, 14))] = 1
    tissue = np.where(within((0, 0, 0), (128, 78, 1e3)), np.array([-20, *units])[labels], -1000)
    tissue[within((5, 55, 0), (16, 14, 1e3))] = 900
    grey = ndimage.gaussian_filter(tissue.astype(np.float32), 0.6) + random.normal(0, 12, labels.shape)
    return GRID.with_voxels(grey.astype(np.int16)), GRID.with_voxels(labels)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("trunks"), []
    for seed in range(5):
        files = folder / f"{seed}.nrrd", folder / f"{seed}-labels.nrrd"
        for file, volume in zip(files, trunk(seed, without=3 if seed == 1 else None), strict=True):
            write_scan(file, volume)
        cases.append(Case(str(seed), files[:1], files[1], subject=str(seed)))
    return cases


@pytest.fixture(scope="module")
def built(cases, tmp_path_factory):
    """The model as a file gives it back, and what building it warned of."""
    file, said = tmp_path_factory.mktemp("model") / "m.fssm", []
    logging.getLogger("FourierSSMLib").addFilter(note := lambda record: said.append(record.getMessage()) or True)
    build(cases, structures=ORGANS, effort=0.15).save(file)
    logging.getLogger("FourierSSMLib").removeFilter(note)
    return load(file), said


@pytest.fixture(scope="module")
def model(built):
    return built[0]


def scores(result, truth):
    return np.array([dice(result.indexed.voxels == label, truth.voxels == label) for label in ORGANS.values()])


def test_a_case_may_lack_a_structure_and_is_named(built):
    model, said = built
    assert model.case_count == 5 and "Case 1 has no middling" in " ".join(said)
    assert model.coverage[model.template.owner == 2].max() == pytest.approx(0.8)


def test_cases_of_which_none_is_whole_are_refused_by_what_they_lack(cases, tmp_path):
    write_scan(tmp_path / "labels.nrrd", trunk(0, without=2)[1])
    with pytest.raises(InputError, match="has no middling, and no case has every structure"):
        build([replace(cases[0], segmentation=tmp_path / "labels.nrrd"), cases[1]], structures=ORGANS)


def test_each_organ_is_found_and_the_small_ones_get_a_close_up(model):
    scan, truth = trunk(10)
    result = model.segment(scan)
    assert scores(result, truth).min() > 0.92 and not result.absent
    assert (1,) in [close_up.structures for close_up in model.learned.close_ups]


def test_an_organ_moves_by_itself(model):
    scan, truth = trunk(11, shift=(0, 0, 18))
    assert scores(model.segment(scan), truth).min() > 0.9


def test_a_lobe_that_no_training_shape_had_is_recovered(model):
    (scan, truth), plain = trunk(12, lobe=True), trunk(12)[1]
    assert (model.segment(scan).indexed.voxels[truth.voxels != plain.voxels] == 1).mean() > 0.6


def test_an_organ_of_unusual_brightness_is_found(model):
    scan, truth = trunk(13, units=(70, 110, -110))
    assert scores(model.segment(scan), truth).min() > 0.85


def test_an_organ_that_is_not_there_is_reported_as_absent(model, tmp_path):
    scan, truth = trunk(14, without=3)
    result = model.segment(scan)
    assert result.absent == ("middling",) and "middling: not found" in result.review.reason
    assert scores(result, truth)[:2].min() > 0.9 and not (result.indexed.voxels == 3).any()
    assert result.measures["middling_volume_ml"] is None and not result.surfaces["middling"].GetNumberOfPoints()
    result.save_surfaces(tmp_path, "a")


def test_a_case_that_lacks_an_organ_is_analysed_for_the_others_unless_its_labels_may_be_misread(model, cases, tmp_path):
    whole = read_scan(cases[2].segmentation)
    write_scan(tmp_path / "odd.nrrd", whole.with_voxels(np.where(whole.voxels == 3, 9, whole.voxels)))
    listed = [replace(case, images=()) for case in cases[:2]] + [Case("odd", segmentation=tmp_path / "odd.nrrd")]
    findings = analyze(model, listed, tmp_path / "report")
    _, lacking, odd = findings.rows
    volume = (read_scan(cases[1].segmentation).voxels == 1).sum() * GRID.voxel_volume / 1000
    assert lacking["large_volume_ml"] == pytest.approx(volume, rel=0.01) and lacking["middling_volume_ml"] is None
    assert np.array_equal(findings.shapes[1].seen, model.template.owner != 2)
    assert odd["status"] == "failed" and "has no middling" in odd["reason"]


def test_one_point_says_where_to_look(model):
    (first, _), (second, truth) = trunk(15), trunk(16)
    scan = first.with_voxels(np.concatenate([first.voxels, second.voxels]))
    for half, own in ((np.s_[:42], trunk(15)[1]), (np.s_[42:], truth)):
        place = scan.to_world(np.argwhere(own.voxels == 2).mean(0) + np.array([half.start or 0, 1, 1]))
        for click in ({"Small": place}, [place]):
            assert dice(model.segment(scan, click).indexed.voxels[half] == 2, own.voxels == 2) > 0.85


def test_a_point_outside_the_scan_is_refused(model):
    with pytest.raises(InputError, match="outside the scan"):
        model.segment(trunk(10)[0], {"small": (900, 0, 0)})


def test_a_header_or_a_scale_of_brightness_changes_nothing(model):
    scan, skewed = trunk(10)[0], GRID.affine.copy()
    skewed[:3, 0] += 1e-3 * GRID.affine[:3, 1]
    clean, holes = model.segment(scan).indexed, np.random.default_rng(0).random(scan.voxels.shape) < 0.002
    for form in (
        replace(scan, affine=skewed),
        replace(scan, affine=motion([12, -9, 15], [40, -70, 25]) @ scan.affine),
        scan.with_voxels(scan.voxels * 3000.0 + 500),
        scan.with_voxels(np.where(holes, np.nan, scan.voxels)),
    ):
        assert scores(model.segment(form), clean).min() > 0.99


def test_soft_tissue_keeps_its_contrast_beside_bone_and_air():
    random = np.random.default_rng(0)
    ct = [np.r_[random.normal(30, 50, 800), np.full(100, -1000), random.normal(900, 200, 100)] for _ in range(3)]
    learned, soft = GreyMapping().learned(ct), Volume(np.array([[[-20, 80]]]), np.eye(4))
    assert np.ptp(learned.applied(soft, ct[0]).voxels) > 3 * np.ptp(GreyMapping().applied(soft, ct[0]).voxels)
    assert GreyMapping().learned([random.uniform(0, scale, 1000) for scale in (1, 9, 500)]) == GreyMapping()


def test_a_scan_as_coarse_as_the_training_ones_is_never_too_coarse():
    gland, scan = np.array([[0, 0, 0], [30, 40, 45]]), Volume(np.zeros((60, 60, 60)), np.diag([3, 5, 5, 1]))
    check_size(scan, gland, 4.5, None, {}, "scan")
    with pytest.raises(InputError, match="Check the spacing"):
        check_size(scan, gland, 1, None, {}, "scan")
