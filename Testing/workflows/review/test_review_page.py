import re
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import pytest

from FourierSSMLib.anatomy.measures import Cycle, Measures
from FourierSSMLib.core.cases import Structure
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.search.quality.review import Review
from FourierSSMLib.workflows.batch.cine import cine_row
from FourierSSMLib.workflows.batch.pages import batch_page
from FourierSSMLib.workflows.batch.scan import segment_file
from FourierSSMLib.workflows.pictures import Hanging, Painter
from FourierSSMLib.workflows.review import measure_views
from FourierSSMLib.workflows.review.places import doubtful_places
from FourierSSMLib.workflows.review.sheet import Sheet

RED = (Structure("肝臓", 1, (1, 0, 0)),)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.headings = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.tags and self.tags[-1][0] == "h2":
            self.headings.append(text)

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]


def test_the_worst_come_first_and_each_picture_is_a_file_that_loads_late(run, search, case, out):
    reviews = {"good": ((), 0.95), "flagged": (("weak",), 0.8), "fair #1 50%": ((), 0.7), "worst": (("weak",), 0.0)}
    search.reviews = [Review(reasons, {"femur": dice}, ("unusual",)) for reasons, dice in reviews.values()]
    rows = run(*(replace(case, id=name) for name in reviews), replace(case, id="lost", images=()))
    assert [(row["femur_expected_dice"], row["note"]) for row in rows[3:]] == [(0, "unusual"), (None, None)]
    text = (out / "review.html").read_text("utf-8")
    page = Page(text)
    assert page.headings == ["lost", "worst", "flagged", "fair #1 50%", "good"]
    assert len(page.all("img")) == 4 and "0.95" in text and "unusual" in text
    for picture in page.all("img"):
        assert picture["loading"] == "lazy" and (out / unquote(picture["src"])).is_file() and "#" not in picture["src"]
    assert not re.search(r"https?:|//\w|url\(", text) and str(out.parent) not in text


def test_users_text_stays_text(tmp_path):
    words = "\"'><img src=x onerror=alert(1)></script>"
    row = {"id": words, "status": "review", "reason": words, "side": words, "note": words, "not_measured": words}
    page = Page(batch_page([row | {f"{words}_expected_dice": 0.5, f"{words}_volume_ml": 1}], tmp_path))
    assert page.headings == [words] and not page.all("img") and len(page.all("script")) == 1


@pytest.mark.parametrize(
    "error",
    [
        "/data/Doe, Jane/knee one.nrrd: no such file",
        r"C:\Users\Doe Jane\a.nii: no such file",
        r"\\server\Doe\a.nii: no such file",
        "/data/x: holds 2 series; choose one: 3 'Doe knee', 1.2.840.113619",
        "/data/a.nii: has 3 frames, but /data/Doe (Jane)/b.nii has 4",
        "/data/x: lacks the slice Doe_0001.dcm",
        "RuntimeError: could not open 'Doe/a.nii'",
    ],
)
def test_a_failure_is_explained_without_a_path_or_what_a_header_says(error, tmp_path):
    text = batch_page([{"id": "a", "status": "failed", "reason": error}], tmp_path)
    assert not re.search("Doe|Jane|/data|server|Users|840", text)
    assert re.search("no such file|holds 2 series|has 3 frames|lacks the slice|could not open", text)


def test_a_cine_has_a_page_of_its_frames(knee_model, search, cine, out):
    search.reviews = [Review((), {"femur": dice}) for dice in (0.9, 0.6, 0.8)]
    assert segment_file(knee_model, cine, out / "a.seg.nrrd")["femur_expected_dice"] == 0.6
    page = Page((out / "a.frames" / "review.html").read_text("utf-8"))
    assert page.headings == ["a", "Frame 2", "Frame 3", "Frame 1"]
    assert [(out / "a.frames" / picture["src"]).is_file() for picture in page.all("img")] == [True] * 3


def test_a_cines_row_gives_each_remark_once_with_its_frames():
    dice = (0.7, 0.5, 0.6, 0.9, 0.65)
    rows = [
        {"side": None, "reason": f"label_1 may score {each}" * (each < 0.8), "note": "dark", "a_expected_dice": each}
        for each in dice
    ]
    rows[3]["reason"] = "label_2 may score 0.1"
    row = cine_row(rows, Cycle(), Measures())
    assert row["reason"] == "frames 1-3, 5, as in frame 2: label_1 may score 0.5; frame 4: label_2 may score 0.1"
    assert row["note"] == "every frame: dark; expected Dice is lowest in frame 2 for a"
    assert (row["status"], row["a_expected_dice"]) == ("review", 0.5)


def test_the_doubtful_place_is_a_patch_that_the_scan_shows(knee_result):
    points = knee_result.fitted_points
    patch, spike = points[points[:, 0].argmin()], points[:, 0].argmax()
    uncertainty = np.where(knee_result.shape.seen, 1 + np.exp(-np.linalg.norm(points - patch, axis=1) / 8), 9)
    uncertainty[spike] = 2.5
    place = doubtful_places(replace(knee_result, uncertainty=uncertainty))["femur"]
    assert np.linalg.norm(place.position - patch) < 4 and 1.5 < place.uncertainty_mm <= 2


@pytest.mark.parametrize("seed", range(4))
def test_a_point_is_drawn_where_its_voxel_is_on_any_grid(seed):
    random, affine = np.random.default_rng(seed), np.eye(4)
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
    affine[:3] = np.c_[turn @ (np.diag([4, 1, 1.5]) + np.eye(3, k=-1)), random.normal(0, 50, 3)]
    labels = Volume(np.zeros((9, 20, 20), np.uint8), affine)
    labels.voxels[4, 7, 12] = 1
    point, painter = labels.to_world(np.array([[4, 7, 12]])), Painter(labels, labels, RED)
    for plane in Hanging(labels).through(point, 30):
        plane = plane.around(point + 5, 30)
        picture = np.asarray(painter.draw(plane, 120, (0, 1)))
        for drawn in (picture[..., 0] > picture[..., 1], picture[..., 1] > 128):
            assert np.argwhere(drawn).mean(0)[::-1] == pytest.approx(plane.to_pixels(point, 120)[0], abs=1)


@pytest.mark.parametrize(("labelled", "shown"), [(slice(3, 7), 6), (slice(0, 2), 3), (slice(0, 60), 60)])
def test_every_labelled_slice_of_a_thick_stack_is_shown_with_one_beyond_each_end(labelled, shown):
    labels = Volume(np.zeros((60, 30, 30), np.uint8), np.diag([8, 1, 1, 1.0]))
    labels.voxels[labelled, 5:25, 5:25] = 1
    ((_, tiles),) = Sheet(labels, labels, RED)._slices()
    outlined = [bool((np.asarray(tile) == (255, 0, 0)).all(-1).any()) for tile in tiles]
    assert len(tiles) == shown and sum(outlined) == labelled.stop - labelled.start


@pytest.mark.parametrize("kind", ["bool", "int8", ">i2", "uint32", "int64", "float64"])
@pytest.mark.parametrize(("slices", "found"), [(1, 1), (5, 1), (5, 0)])
def test_any_scan_has_a_picture_even_if_one_voxel_or_nothing_was_found(kind, slices, found):
    labels = Volume(np.zeros((slices, 30, 30), np.uint8), np.diag([8, 1, 1, 1.0]))
    labels.voxels[0, 9, 15] = found
    scan = labels.with_voxels((np.indices(labels.voxels.shape)[2] > 12).astype(kind))
    scan.voxels.flags.writeable = False
    measures = Measures({"a_mm": 0.0, "b_deg": 0.0}, points={"a_mm": np.zeros((2, 3)), "b_deg": np.zeros((4, 3))})
    picture = np.asarray(Sheet(scan, labels, RED, measures, remarks=["no 肝臓 was found"]).drawn())[60:270, :670]
    assert (picture == 255).all(-1).sum() > 2000 and (picture == (255, 0, 0)).all(-1).any() == found


def test_each_length_and_angle_is_drawn_at_its_true_value(knee_result):
    measures, hanging = knee_result.measurements, Hanging(knee_result.scan)
    ((_, tiles),) = Sheet.of(knee_result)._measures()
    assert len(tiles) == len(measures.points) > 5
    assert all((np.asarray(tile) == measure_views.COLOUR).all(-1).any() for tile in tiles)
    for column, points in measures.points.items():
        value = abs(measures.values[column])
        plane = measure_views.plane_of(points, value, knee_result.shape.pose.axes, hanging, 50)
        pixels = plane.to_pixels(points, 200) @ [1, 1j]
        assert (np.abs(pixels - 100 - 100j) < 100).all()
        if len(points) == 2:
            assert abs(pixels[1] - pixels[0]) * plane.field / 200 == pytest.approx(value, abs=0.01)
        else:
            drawn = abs(np.angle((pixels[1] - pixels[0]) / (pixels[-1] - pixels[-2]), deg=True))
            assert min(abs(drawn - value), abs(180 - drawn - value)) < 0.5
