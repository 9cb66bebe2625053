import pytest

from FourierSSMLib.anatomy.body_surface import add_body_surface, add_indexed
from FourierSSMLib.core.cases import Case


def indexed(*covariates):
    rows = [{"status": "ok", "lv_edv_ml": 150.0, "lv_esv_ml": None} for _ in covariates]
    add_body_surface(rows, [Case(str(n), subject="a", covariates=own) for n, own in enumerate(covariates)])
    add_indexed(rows, ["lv_edv_ml", "lv_esv_ml", "rv_edv_ml"])
    return rows


@pytest.mark.parametrize(
    "cells",
    [
        {"height": "180", "weight": "80"},
        {"Height": "1.8", "Weight": "80.0", "birth weight": "3", "height_z": "1"},
        {"Height (cm)": "180", "Weight [kg]": "80"},
        {"height_m": "1,80", "body_mass_kg": "80"},
        {"PatientSize": "1.8", "PatientWeight": "80"},
        {"Height in cm": "180 cm", "Wt": "80kg"},
        {"height_in": "70.87", "weight (lbs)": "176.4"},
        {"Height (inches)": "70.87", "height, metres": "1.8", "weight": "176.4 lbs"},
    ],
)
def test_height_and_weight_are_read_as_people_write_them(cells):
    (row,) = indexed(cells)
    assert (row["bsa_m2"], row["lv_edv_ml_per_m2"], row["lv_esv_ml_per_m2"]) == (2, 75, None)
    assert "rv_edv_ml_per_m2" not in row


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ({"height": "180"}, "no weight column"),
        ({"height": "n/a", "weight": "80"}, "no height is given"),
        ({"height": "5'11\"", "weight": "80"}, "not a number"),
        ({"height (ft)": "5.11", "weight": "80"}, "is in ft"),
        ({"height (m)": "180", "weight": "80"}, "180 m is not plausible"),
        ({"height": "180", "weight": "999"}, "999 kg is not plausible"),
        ({"height": "180", "weight": "0"}, "0 kg is not plausible"),
        ({"height": "71", "weight": "176"}, "fit no one"),
        ({"height": "80", "weight": "180"}, "fit no one"),
        ({"height": "180", "height_m": "1.6", "weight": "80"}, "disagree"),
    ],
)
def test_no_area_is_guessed(cells, why):
    (row,) = indexed(cells)
    assert row["bsa_m2"] is row["lv_edv_ml_per_m2"] is None
    assert why in row["not_measured"]


def test_one_row_speaks_for_its_subject_and_an_infant_has_an_area():
    rows = indexed({"height": "", "weight": ""}, {"height": "60", "weight": "5.4"})
    assert [row["bsa_m2"] for row in rows] == [0.3, 0.3]


def test_a_table_without_them_gets_no_columns():
    assert indexed({"age": "60"})[0].keys() == {"status", "lv_edv_ml", "lv_esv_ml"}
