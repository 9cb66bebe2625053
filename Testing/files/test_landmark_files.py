import json

import numpy as np
import pytest

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.landmarks import check_landmarks_in_scan, read_landmarks, read_points, write_landmarks
from FourierSSMLib.geometry.volume import Volume

NAMES = ["medial", "lateral", "shaft"]
POINTS = np.array([[64.25, 69.5, 85], [20, 72.75, 83], [37.5, 62, 147]])
M, L, S = POINTS


def markups(path, labels, points, system="LPS"):
    """A point that is None has not been placed."""
    listed = [
        {"label": label, "position": "", "positionStatus": "undefined"}
        if point is None
        else {"label": label, "position": list(map(float, point))}
        for label, point in zip(labels.split(), points, strict=True)
    ]
    path.write_text(json.dumps({"markups": [{"coordinateSystem": system, "controlPoints": listed}]}))
    return path


def assert_right(landmarks):
    assert list(landmarks) == NAMES
    np.testing.assert_allclose(list(landmarks.values()), POINTS)


@pytest.mark.parametrize(
    "labels, points, system",
    [
        ("medial lateral shaft", POINTS, "LPS"),
        ("medial lateral shaft", POINTS * [-1, -1, 1], "RAS"),
        ("Shaft MEDIAL patella Lateral", [S, M, M + 9, L], "LPS"),
        ("medial lateral shaft shaft", [M, L, None, S], "LPS"),
        ("F-1 F-2 F-3", POINTS, "LPS"),
        ("F_2-4 F_2-9 F_2-10", POINTS, "LPS"),
        ("F-1 F-2 F-3 F-4", [M, L, S, None], "LPS"),
        ("medial F-2 F-3", POINTS, "LPS"),
    ],
)
def test_landmarks_are_found_by_name_or_by_order(tmp_path, labels, points, system):
    assert_right(read_landmarks(markups(tmp_path / "a.mrk.json", labels, points, system), NAMES))


@pytest.mark.parametrize(
    "labels, points, cause",
    [
        ("medial lateral shaft", [M, None, S], "'lateral' has not been placed"),
        ("F-1 F-2 F-3", [M, L, None], "'shaft' has not been placed"),
        ("F-1 F-2 F-3 F-4", [M, None, S, L], "'lateral' has not been placed"),
        ("medial lateral", [M, L], r"too few points \(2 placed\); needs medial, lateral, shaft"),
        ("", [], "too few"),
        ("F-1 F-2 F-3 F-4", [M, L, S, S + 9], "too many"),
        ("F-2 F-1 F-3", [L, M, S], "out of order"),
        ("base apex rv", POINTS, "has the points 'base', 'apex', 'rv'"),
        ("lateral F-2 F-3", POINTS, "has the points"),
        ("lateral-1 medial-2 shaft-3", POINTS, "has the points"),
        ("medial lateral shaft medial", [M, L, S, M + 9], "more than once"),
        ("F-1 F-2 F-3", [M, L, 2 * L - M + 0.3], "collinear"),
        ("F-1 F-2 F-3", [M, M, M], "collinear"),
        ("F-1 F-2 F-3", [M, L, [1, np.nan, 2]], "'F-3' is not three numbers"),
    ],
)
def test_landmarks_that_leave_doubt_are_refused_with_the_cause(tmp_path, labels, points, cause):
    with pytest.raises(InputError, match=rf"bad\.mrk\.json: .*{cause}"):
        read_landmarks(markups(tmp_path / "bad.mrk.json", labels, points), NAMES)


@pytest.mark.parametrize("system, sign", [("LPS", 1), ("RAS", -1), ("1", 1), ("0", -1), (None, 1)])
def test_fcsv_of_any_age_is_read_in_its_own_system(tmp_path, system, sign):
    lines = ["# Markups fiducial file version = 4.10", f"# CoordinateSystem = {system}" if system else ""]
    lines += [f"1,{sign * x},{sign * y},{z},0,0,0,1,1,1,0,{n},," for n, (x, y, z) in zip(NAMES, POINTS, strict=True)]
    (tmp_path / "a.fcsv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert_right(read_landmarks(tmp_path / "a.fcsv", NAMES))


@pytest.mark.parametrize("name, storage", [("a.fcsv", "Fiducial"), ("a.mrk.json", "Json")])
def test_markups_go_to_and_from_slicer_and_its_unplaced_points_are_left_out(tmp_path, name, storage):
    slicer = pytest.importorskip("slicer")
    scene, node = slicer.vtkMRMLScene(), slicer.vtkMRMLMarkupsFiducialNode()
    reader, writer = slicer.vtkMRMLMarkupsJsonStorageNode(), getattr(slicer, f"vtkMRMLMarkups{storage}StorageNode")()
    for each in (node, reader, writer):
        scene.AddNode(each)
    write_landmarks(tmp_path / "ours.mrk.json", dict(zip(NAMES, POINTS, strict=True)) | {"spare": S + 1})
    reader.SetFileName(str(tmp_path / "ours.mrk.json"))
    assert reader.ReadData(node)
    node.UnsetNthControlPointPosition(3)
    writer.SetFileName(str(tmp_path / name))
    assert writer.WriteData(node)
    assert_right(dict(read_points(tmp_path / name)))


def test_points_may_be_given_in_python():
    assert_right(read_landmarks(POINTS.tolist(), NAMES))
    assert_right(read_landmarks({"Shaft": S, "medial": M, "lateral": tuple(L)}, NAMES))
    for wrong in (5, [1, 2, 3], {"medial": "here"}):
        with pytest.raises(InputError):
            read_landmarks(wrong, NAMES)


def test_unnamed_landmarks_of_different_lists_get_the_same_names(tmp_path):
    first = read_landmarks(markups(tmp_path / "a.mrk.json", "P_1-2 P_1-3 P_1-4", POINTS))
    assert list(first) == ["f-1", "f-2", "f-3"]
    other = read_landmarks(markups(tmp_path / "b.mrk.json", "F-2 F-3 F-4", POINTS), list(first))
    np.testing.assert_array_equal(other["f-2"], L)


@pytest.mark.parametrize("text", ["{", "[]", '{"markups": 3}', '{"markups": [{"coordinateSystem": "IJK"}]}', "a,b"])
@pytest.mark.parametrize("name", ["bad.mrk.json", "bad.fcsv"])
def test_a_foreign_file_is_refused_by_name(tmp_path, text, name):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        read_points(tmp_path / name)


def test_landmarks_outside_the_scan_are_refused_but_a_careless_click_is_not():
    scan = Volume.around(POINTS, 1, 0)
    check_landmarks_in_scan({"shaft": S + 3}, scan, "a.fcsv")
    with pytest.raises(InputError, match=r"a\.fcsv: 'shaft' lies outside the scan; are they another"):
        check_landmarks_in_scan({"medial": M, "shaft": S + 20}, scan, "a.fcsv")
    with pytest.raises(InputError, match="RAS and LPS"):
        check_landmarks_in_scan({"medial": M * [-1, -1, 1]}, scan, "a.fcsv")


@pytest.mark.parametrize("tail, end", [("\r,2,0", "\n"), ("\r,2,0", "\r\n"), (",2,0", "\r"), ("", "\r\r\n")])
def test_carriage_returns_in_an_fcsv_change_nothing(tmp_path, tail, end):
    lines = ["# Markups fiducial file version = 5.6", "# CoordinateSystem = LPS"]
    lines += [
        f"1,{x},{y},{z},0,0,0,1,1,1,0,{n},a\N{LINE SEPARATOR}b,{tail}"
        for n, (x, y, z) in zip(NAMES, POINTS, strict=True)
    ]
    (tmp_path / "a.fcsv").write_bytes((end.join(lines) + end).encode())
    assert_right(read_landmarks(tmp_path / "a.fcsv", NAMES))


@pytest.mark.parametrize(
    "header, row",
    [
        ("# Markups fiducial file version = 4.11", "1,{},{},{},0,0,0,1,1,1,0,F,,"),
        ("# Fiducial List file\n# columns = label,x,y,z,sel,vis", "F,{},{},{},1,1"),
        ("", "F,{},{},{},1,1"),
    ],
)
def test_an_fcsv_that_names_no_system_lies_where_slicer_puts_it(tmp_path, header, row):
    slicer = pytest.importorskip("slicer")
    (tmp_path / "a.fcsv").write_text(f"{header}\n{row.format(*M)}\n")
    scene, node, reader = (
        slicer.vtkMRMLScene(),
        slicer.vtkMRMLMarkupsFiducialNode(),
        slicer.vtkMRMLMarkupsFiducialStorageNode(),
    )
    scene.AddNode(node), scene.AddNode(reader)
    reader.SetFileName(str(tmp_path / "a.fcsv"))
    assert reader.ReadData(node)
    [(label, position)] = read_points(tmp_path / "a.fcsv")
    assert label == "F"
    np.testing.assert_allclose(position * [-1, -1, 1], node.GetNthControlPointPosition(0))
