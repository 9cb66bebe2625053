import csv
import json
import logging
import unicodedata
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scan_forms import save_dicom

from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import append_case, file_stem, inspect_cases, read_cases, write_cases
from FourierSSMLib.files.tables import parse_number, read_table, write_table
from FourierSSMLib.geometry.volume import Volume

CLEAN = "id,image,side,BMI\n007,my scans/é.nii,left,21.5\nb,my scans/b.nii,right,30\n"
HOSTILE = ["../../x", "/etc/x", "C:\\x", "=1+1", "'=1", "-x", "@a", "a\nb", "a/b", "a_b", "CON", "x.", ".", "é" * 300]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def table(folder, text):
    (folder / "t.csv").write_bytes(text.encode())
    return folder / "t.csv"


def summary(folder):
    def name(path):
        return path and path.relative_to(folder).as_posix()

    return {c.id: (*map(name, c.images), name(c.segmentation), name(c.landmarks)) for c in read_cases(folder)}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("21.5", "21,5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("21.5", '"21,5"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("id,image,side", "ID,Image,SIDE"),
        "Knees; spring, 2024,,\n\n" + CLEAN,
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        CLEAN.replace("\nb", "\nid,image,side,BMI\nb"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("my scans/", "D:\\Users\\me\\study\\my scans\\"),
        CLEAN.replace("left", "L").replace("right", "Right"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("left", "Lt.").replace("right", "\N{FULLWIDTH LATIN CAPITAL LETTER R}"),
        CLEAN.replace("BMI\n", "BMI\n,,-,kg/m2\n"),
        "```csv\n" + CLEAN + "```",
    ],
)
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(tmp_path, text):
    touch(tmp_path, "my scans/é.nii", "my scans/b.nii")
    assert read_cases(table(tmp_path, text)) == [
        Case("007", (tmp_path / "my scans/é.nii",), None, None, "left", "007", None, {"BMI": "21.5"}),
        Case("b", (tmp_path / "my scans/b.nii",), None, None, "right", "b", None, {"BMI": "30"}),
    ]


def test_windows_paths_of_different_files_never_resolve_to_one(tmp_path):
    touch(tmp_path, "scan.nii")
    cases = read_cases(table(tmp_path, "id,image\na,C:\\a\\scan.nii\nb,C:\\b\\scan.nii"))
    assert not any(case.images[0].exists() for case in cases)


def test_ids_default_to_file_names_and_further_scans_follow_in_order(tmp_path):
    (case,) = read_cases(table(tmp_path, "Image 10,image,image_2,landmarks\nc.nii,a.nii.gz,b.nii,NA"))
    assert (case.id, case.landmarks) == ("a", None)
    assert [path.name for path in case.images] == ["a.nii.gz", "b.nii", "c.nii"]


def test_all_of_a_tables_faults_are_listed_with_their_rows(tmp_path):
    path = table(tmp_path, "Title\nid,side,age\na,L,1\nA,R,2\nb,both,3\n,,4")
    with pytest.raises(InputError) as error:
        read_cases(path)
    assert str(error.value).replace(str(path), "").splitlines() == [
        ", row 4: duplicate id 'A', as in row 3",
        ", row 5: the side of 'b' is 'both'; write left, right, L or R",
        ", row 6: has no id, and no file to take one from",
    ]
    assert len(inspect_cases(path, check_sides=False)[1]) == 2


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "empty"),
        (b"id,image\n", "no cases"),
        (b"name,file\na,b", "no row names the columns"),
        (b"id,image,Image\na,b,c", "two columns"),
        (b"id,bmi\na,21,5", "row 2: has more cells"),
        (b'id,note\na,"open\nb,c', "quotation marks"),
        ("id\né".encode("cp1252"), "CSV UTF-8"),
        ("id\né".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_an_unusable_table_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        read_cases(tmp_path / "t.csv")


def test_numbers_are_parsed_unless_they_are_ambiguous(tmp_path):
    assert list(map(parse_number, ["-1.5", " 1,5", "0,125", "1e3", "\N{MINUS SIGN}2"])) == [-1.5, 1.5, 0.125, 1e3, -2]
    assert parse_number("\uff12\uff11\uff0e\uff15") == 21.5
    assert not any(map(parse_number, ["10\N{SUPERSCRIPT TWO}", "", "nan", "inf", "1e999", "1_0", "1,234", "3 mm"]))
    assert read_table(table(tmp_path, "id;x\n1,5;1,234")) == [{"id": "1,5", "x": "1.234"}]
    grouped = read_table(table(tmp_path, "id;x\na;1,030.25\nb;1.030,25\nc;1\N{NO-BREAK SPACE}030,25\nd;1.030.25"))
    assert [row["x"] for row in grouped] == ["1030.25"] * 3 + ["1.030.25"]


def test_text_never_runs_as_a_formula_but_numbers_stay_numbers_and_ids_read_back(tmp_path):
    write_table(tmp_path / "t.csv", [{"id": text, "=x": -1.5, "y": np.nan, "z": np.float32(-2)} for text in HOSTILE])
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[1] == "'=x" and all(row[0][0] not in "=+-@" and row[1:] == ["-1.5", "", "-2.0"] for row in rows)
    assert [case.id for case in read_cases(tmp_path / "t.csv")] == HOSTILE


def test_an_id_becomes_a_plain_file_name_of_its_own(tmp_path):
    stems = [file_stem(text) for text in [*HOSTILE, "", "é" * 301]]
    for stem in stems:
        (tmp_path / f"{stem}.seg.nrrd").touch(exist_ok=False)
    assert len(list(tmp_path.iterdir())) == len(stems) and not any(stem[0] in ".-" for stem in stems)
    assert [file_stem(text) for text in ("patient01_ED", "Müller 1.2 (left)")] == ["patient01_ED", "Müller 1.2 (left)"]


def test_written_cases_read_back_after_the_study_has_moved(tmp_path):
    def cases(root):
        files = (root / "a.nii", root / "b.nii"), root / "out/a.seg.nrrd", root / "a.fcsv"
        return [Case("x", *files, "left", "s", "ED", {"Sex": "F"}), Case("y", subject="y", covariates={"Sex": ""})]

    write_cases(tmp_path / "old/out/cases.csv", cases(tmp_path / "old"))
    (tmp_path / "old").rename(tmp_path / "new")
    first, second = read_cases(tmp_path / "new/out")
    first = replace(first, images=tuple(p.resolve() for p in first.images), landmarks=first.landmarks.resolve())
    assert [first, second] == cases(tmp_path / "new")


def test_appending_a_case_keeps_the_users_own_cells(tmp_path):
    path = table(tmp_path, "\ufeffMy study\r\nID;Image;BMI\r\na;x\\a.nii;21,5")
    append_case(path, Case("b", (tmp_path / "b.nii",), side="left"))
    assert path.read_bytes().decode() == "\ufeffMy study\r\nID;Image;BMI;side\r\na;x\\a.nii;21,5\r\nb;b.nii;;left\r\n"
    with pytest.raises(InputError, match="already has a case 'B'"):
        append_case(path, Case("B"))


def test_folders_of_matching_names_are_cases(tmp_path):
    touch(tmp_path, "images/a.1.nii.gz", "images/b.mhd", "images/b.raw", "images/._a.nii.gz", "images/notes.txt")
    touch(tmp_path, "Labels/a.1.seg.nrrd", "Labels/c.stl", "landmarks/a.1.mrk.json")
    assert summary(tmp_path) == {
        "a.1": ("images/a.1.nii.gz", "Labels/a.1.seg.nrrd", "landmarks/a.1.mrk.json"),
        "b": ("images/b.mhd", None, None),
        "c": ("Labels/c.stl", None),
    }
    assert summary(tmp_path / "Labels") == {"a.1": ("a.1.seg.nrrd", None), "c": ("c.stl", None)}
    touch(tmp_path, "images/b.nii")
    with pytest.raises(InputError, match=r"b\.nii: has the same name as b\.mhd"):
        read_cases(tmp_path)


def test_nnunet_channels_belong_to_one_case(tmp_path):
    touch(tmp_path, "imagesTr/k_001_0000.nii.gz", "imagesTr/k_001_0001.nii.gz", "labelsTr/k_001.nii.gz")
    touch(tmp_path, "imagesTs/k_002_0000.nii.gz")
    assert summary(tmp_path) == {
        "k_001": ("imagesTr/k_001_0000.nii.gz", "imagesTr/k_001_0001.nii.gz", "labelsTr/k_001.nii.gz", None)
    }
    assert list(summary(tmp_path / "imagesTs")) == ["k_002"]


def test_a_plain_folder_of_scans_is_cases_even_if_they_are_numbered_like_channels(tmp_path):
    touch(tmp_path, "scan_0000.nii", "scan_0001.nii", "scan_0001.fcsv", "scan_0001.seg.nrrd", "scan_0001_femur.vtp")
    assert summary(tmp_path) == {
        "scan_0000": ("scan_0000.nii", None, None),
        "scan_0001": ("scan_0001.nii", "scan_0001.seg.nrrd", "scan_0001.fcsv"),
    }


def test_dicom_folders_are_cases_if_they_are_different_studies(tmp_path):
    scan = Volume(np.zeros((2, 4, 4), np.int16), np.eye(4))
    save_dicom(tmp_path / "a", scan, 1)
    save_dicom(tmp_path / "b", scan, 2)
    with pytest.raises(InputError, match="single scan"):
        read_cases(tmp_path)
    save_dicom(tmp_path / "b", scan, 2, _0020_000d="1.2.4")
    assert summary(tmp_path) == {"a": ("a", None, None), "b": ("b", None, None)}


BODY = "id,image,age\na,a.nii,40\nb,b.nii,50\n"


@pytest.mark.parametrize(
    "remark",
    [
        "Total,,90",
        "TOTAL:,2,",
        "Total (n=2),2 scans,",
        "Total,2/2,",
        ",Total,7",
        ",,90",
        ",,45",
        "\nMean,,45\nSD,#DIV/0!,7.07\nWomen,,1",
        "Mean ± SD,,45 ± 7",
        "Average,-,45",
        "Std. dev.,,7",
        "n = 2,,",
        "Yhteensä,,90",
        "* scanned twice, in May, June, July",
        "Note: ages at the scan,,",
        "Exported from the registry on 3/5/2024",
        "BMI = body mass index",
        "# checked",
        "a long footnote " * 30,
    ],
)
def test_totals_and_footnotes_under_a_table_are_named_but_are_no_cases(tmp_path, caplog, remark):
    caplog.set_level(logging.INFO)
    clean = read_cases(table(tmp_path, BODY))
    assert read_cases(table(tmp_path, BODY + remark)) == clean
    assert "taken for a remark" in caplog.text


def test_subtotals_between_groups_are_no_cases(tmp_path):
    text = "group,id,image\nctrl,a,a.nii\nctrl Total,,1\noa,b,b.nii\noa Total,,1\nGrand Total,2,2"
    assert [case.id for case in read_cases(table(tmp_path, text))] == ["a", "b"]


@pytest.mark.parametrize(
    "row",
    ["Total,c.nii,90", "Max,dicom,1", "SD,gone/sd,1", "c,,45", "SD-01,,1", "Max 2,,1", "Meaney,,", "#3,,", "N1,,"],
)
def test_a_case_is_not_taken_for_a_remark_by_its_name_or_for_want_of_a_scan(tmp_path, row):
    touch(tmp_path, "dicom/1")
    assert [case.id for case in read_cases(table(tmp_path, BODY + row))] == ["a", "b", row.split(",")[0]]


def test_a_case_is_added_above_the_remarks(tmp_path):
    append_case(path := table(tmp_path, BODY + "Total,,90\n\nAges are in years"), Case("c", (tmp_path / "c.nii",)))
    assert path.read_text().splitlines()[3:] == ["c,c.nii,", "Total,,90", "", "Ages are in years"]
    assert [case.id for case in read_cases(path)] == ["a", "b", "c"]


def test_a_failed_formula_is_a_blank_covariate_but_never_an_id_or_a_subject(tmp_path, caplog):
    assert read_table(table(tmp_path, "id,bmi\na,#DIV/0!")) == [{"id": "a", "bmi": ""}]
    assert "row 2: bmi is the error #DIV/0!" in caplog.text
    with pytest.raises(InputError, match=r"row 2: id is the error #N/A.*\n.*row 3: subject is the error #REF!"):
        read_cases(table(tmp_path, "id,image,subject\n#N/A,a.nii,s\nb,b.nii,#REF!"))


@pytest.mark.parametrize("folder", ["", "images/"])
@pytest.mark.parametrize(
    "names",
    [
        "ctrl_0000 ctrl_0001 pat_0000 pat_0001",
        "ctrl_0000 ctrl_0001 ctrl_0002 pat_0000",
        "ctrl_0000 ctrl_0001 pat_0001",
        "ctrl ctrl_0000",
    ],
)
def test_numbered_scans_are_channels_only_in_nnunets_layout(tmp_path, folder, names):
    touch(tmp_path, *(f"{folder}{name}.nii.gz" for name in names.split()))
    assert summary(tmp_path) == {name: (f"{folder}{name}.nii.gz", None, None) for name in names.split()}


def test_dataset_json_or_the_folders_name_says_how_many_channels_there_are(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    touch(tmp_path, *(f"{at}/{case}_000{n}.nii" for at in ("imagesTs", "new") for case in "ab" for n in (0, 1)))
    assert [len(case.images) for case in read_cases(tmp_path / "imagesTs")] == [2, 2]
    assert "a_0001.nii, b_0001.nii" in caplog.text
    for channels, counts in (({"0": "T1", "1": "T2"}, [2, 2]), ({"0": "CT"}, [1, 1, 1, 1])):
        (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": channels}))
        for folder in ("imagesTs", "new"):
            assert [len(case.images) for case in read_cases(tmp_path / folder)] == counts


def left_out(caplog):
    return [name for line in caplog.messages if "left out" in line for name in line.rpartition(": ")[2].split(", ")]


def test_every_file_that_could_be_a_scan_is_a_case_or_is_named(tmp_path, caplog):
    save_dicom(tmp_path, Volume(np.zeros((3, 4, 4), np.int16), np.eye(4)), 1)
    first = min(tmp_path.iterdir())
    for name, member in (("z.zip", "IM0001"), ("a.zip", "1.dcm"), ("papers.zip", "paper.pdf")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "")
    touch(tmp_path, "a.nii.gz", "b.hdr", "b.img", "c.MGZ", "d.par", "lone.img", "e/t1.nii", ".f.nii")
    touch(tmp_path, "._a.nii.gz", ".DS_Store", "README", "a.json", "out/a.seg.nrrd", "out/a_femur.vtp", "m.fssm")
    assert {case.images[0].name for case in read_cases(tmp_path)} == {"a.nii.gz", "b.hdr", "c.MGZ", "z.zip", first.name}
    assert left_out(caplog) == [".f.nii", "a.zip", "d.par", "e/", "lone.img", "papers.zip"]


def test_scans_that_a_layout_or_a_folders_table_leaves_out_are_named(tmp_path, caplog):
    touch(tmp_path, "imagesTr/a.nii", "imagesTr/b.nii", "imagesTs/c.nii", "d.nii")
    assert list(summary(tmp_path)) == ["a", "b"] and left_out(caplog) == ["d.nii", "imagesTs/"]
    caplog.clear()
    (tmp_path / "cases.csv").write_text("image\nimagesTs/../imagesTr/a.nii\nd.nii")
    assert list(summary(tmp_path)) == ["a", "d"] and left_out(caplog) == ["imagesTr/b.nii", "imagesTs/"]


def test_loose_dicom_files_are_a_case_for_each_scan_that_they_hold(tmp_path, caplog):
    scan = Volume(np.zeros((3, 4, 4), np.int16), np.eye(4))
    for echo in "12":
        save_dicom(tmp_path, scan, prefix=f"echo{echo}-", _0018_0086=echo)
    with pytest.raises(InputError, match="single scan"):
        read_cases(tmp_path)
    save_dicom(tmp_path, scan, 2, prefix="other-", _0020_000d="1.2.4")
    save_dicom(tmp_path, scan, 3, prefix="scout-", skip=(1, 2))
    assert [case.id.partition("-")[0] for case in read_cases(tmp_path)] == ["echo1", "echo2", "other"]
    assert left_out(caplog) == [path.name for path in tmp_path.glob("scout-*")]


def test_a_subject_is_one_however_it_is_typed_and_unknown_ones_are_not(tmp_path):
    rows = ["a,P1,ED", "b,p1 ,ed", "c,?,?", "d,?,ES", "p1.,,ES", "x,,", "x.,,"]
    cases = read_cases(table(tmp_path, "\n".join(["id,subject,phase", *rows])))
    assert [case.subject for case in cases] == ["P1", "P1", "c", "d", "P1", "x", "x."]
    assert [case.phase for case in cases] == ["ED", "ED", None, "ES", "ES", None, None]
    assert read_cases(cases) == cases
