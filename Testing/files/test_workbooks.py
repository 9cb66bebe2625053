import zipfile
from datetime import date, datetime

import pytest
from openpyxl import Workbook
from test_archive import rewritten

from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.cases import append_case, read_cases
from FourierSSMLib.files.tables import read_table

FIRST_SHEET = "xl/worksheets/sheet1.xml"
CASES = [["id", "image"], ["a", "a.nii"]]


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book, folder):
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def with_xml(path, *changes):
    with zipfile.ZipFile(path) as archive:
        xml = archive.read(FIRST_SHEET).decode().replace("<v></v>", "<v/>").replace("<v />", "<v/>")
    for old, new in changes:
        assert old in xml
        xml = xml.replace(old, new)
    return rewritten(path, **{FIRST_SHEET: xml})


def test_a_workbook_gives_the_cases_that_its_csv_does(tmp_path):
    book = workbook(
        Knees=[
            ["Our study"],
            [],
            [None, "ID", "Image", "subject", "BMI", "seen", "smoker"],
            [None, 7, "a.nii", 12.0, 0.1 + 0.2, date(2024, 2, 1), True, None, "a note in the margin"],
            [None, 20240000123, "b.nii", None, "#DIV/0!", datetime(2024, 2, 1, 9, 30), False],
            [None, "Total", None, None, "=SUM(E4:E5)"],
        ]
    )
    sheet = book["Knees"]
    sheet["B4"].number_format, sheet["E4"].number_format, sheet["XFD1048576"].number_format = "000", "0", "0"
    sheet.merge_cells("D4:D5")
    (tmp_path / "t.csv").write_text(
        "id,image,subject,BMI,seen,smoker\n007,a.nii,12,0.3,2024-02-01,TRUE\n"
        "20240000123,b.nii,12,,2024-02-01 09:30:00,FALSE"
    )
    assert read_cases(saved(book, tmp_path)) == read_cases(tmp_path / "t.csv")


def test_a_formula_gives_its_saved_value_or_is_refused(tmp_path):
    path = saved(workbook(Sheet=[["id", "age", "note"], ["a", "=6*7", '=""']]), tmp_path)
    with pytest.raises(InputError, match="row 2: age is a formula with no saved value"):
        read_table(path)
    with_xml(path, ("6*7</f><v/>", "6*7</f><v>42</v>"), ('<c r="C2"', '<c r="C2" t="str"'), ("A1:C2", "A1"))
    assert read_table(path) == [{"id": "a", "age": "42", "note": ""}]


def test_the_sheet_of_cases_is_found_or_asked_for(tmp_path):
    other = [["id", "image"], ["b", "b.nii"]]
    book = workbook(Readme=[["About"]], Empty=[], Ages=[["id", "age"], ["a", 1]], Old=other, Scans=CASES)
    with pytest.raises(InputError, match="'Old', 'Scans' could be meant"):
        read_cases(saved(book, tmp_path))
    book["Old"].sheet_state = "hidden"
    assert [case.id for case in read_cases(saved(book, tmp_path))] == ["a"]
    assert [case.id for case in read_cases(saved(workbook(Old=other, Cases=CASES), tmp_path))] == ["a"]


def test_no_case_is_added_to_a_workbook(tmp_path):
    before = (path := saved(workbook(Sheet=CASES), tmp_path)).read_bytes()
    for table in (path, tmp_path / "new.xlsx"):
        with pytest.raises(InputError, match="writes to no workbook"):
            append_case(table, Case("b"))
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_workbook_that_cannot_be_read_is_refused_with_the_cause(tmp_path):
    whole = saved(workbook(Sheet=CASES), tmp_path).read_bytes()
    for name, content, cause in [
        ("t.xlsx", with_xml(tmp_path / "t.xlsx", ("</sheetData>", "")).read_bytes(), "damaged"),
        ("t.xlsx", whole[:-40], "cut short"),
        ("t.xlsx", b"\xd0\xcf\x11\xe0" + bytes(600), "password"),
        ("t.ods", whole, r"save it as \.xlsx"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_cases(tmp_path / name)
