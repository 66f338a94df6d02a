"""Each design gets the table that Prism tests it in, with each value in its animal's place."""

import openpyxl
import pandas as pd
import pytest

from napari_pnn import InputError, Study, export_study
from napari_pnn.formats.workbooks import write_xlsx
from napari_pnn.stats.design import Design
from napari_pnn.stats.measures import Basis, Measure
from napari_pnn.stats.results import analyse
from napari_pnn.workflows.export.prism import prism_sheet, prism_tables

ITEMS = pd.DataFrame(
    [
        ("wt", "m1", "f", "left", 1.0),
        ("wt", "m1", "f", "right", 3.0),
        ("wt", "m2", "m", "right", 4.0),
        ("wt", "m3", "m", "left", 5.0),
        ("wt", "m3", "m", "right", 7.0),
        ("ko", "m1", "f", "left", 8.0),
        ("ko", "m1", "f", "right", 10.0),
    ],
    columns=["group", "animal", "sex", "side", "size"],
)


def results(*factors, items=ITEMS, **design):
    measure = Measure("size", "Size", Basis.AUTOMATIC, "spine", items, "size")
    return analyse([measure], Design(factors, **design), with_tests=False).results


def lines(table):
    return table.to_csv(index=False, float_format="%g").splitlines()


def test_groups_are_columns_with_the_control_first_and_nested_ones_equally_wide():
    tables = prism_tables(results("group"))
    assert lines(tables["prism_size"]) == ["wt,ko", "2,9", "4,", "6,"]
    assert lines(tables["prism_size_nested"]) == [
        "wt: m1,wt: m2,wt: m3,ko: m1,ko: #2,ko: #3",
        "1,4,5,8,,",
        "3,,7,10,,",
    ]
    listed = tables["prism_tables"][["basis", "table", "subcolumns"]].to_numpy().tolist()
    assert listed == [["automatic counts", "column", 1], ["automatic counts", "nested", 3]]


def test_a_repeated_measure_keeps_each_animal_in_its_row():
    tables = prism_tables(results("side", items=ITEMS[ITEMS["group"] == "wt"]))
    assert lines(tables["prism_size"]) == ["animal,left,right", "m1,1,3", "m2,,4", "m3,5,7"]
    assert "prism_size_nested" not in tables


def test_two_factors_make_a_grouped_table():
    assert lines(prism_tables(results("group", "sex"))["prism_size"]) == [
        "sex,wt: #1,wt: #2,ko: #1,ko: #2",
        "f,2,,9,",
        "m,4,6,,",
    ]


@pytest.mark.parametrize("factors", [("group", "side"), ("side", "group")])
def test_in_a_mixed_design_each_animal_keeps_its_subcolumn(factors):
    assert lines(prism_tables(results(*factors))["prism_size"]) == [
        "side,wt: m1,wt: m2,wt: m3,ko: m1,ko: #2,ko: #3",
        "left,1,,5,8,,",
        "right,3,4,7,10,,",
    ]


def test_with_two_repeated_factors_an_animal_has_one_subcolumn_in_every_column():
    assert lines(prism_tables(results("group", "side", same_animals=True))["prism_size"]) == [
        "side,wt: m1,wt: m2,wt: m3,ko: m1,ko: m2,ko: m3",
        "left,1,,5,8,,",
        "right,3,4,7,10,,",
    ]


def test_each_stratum_has_its_own_file_and_its_own_block_in_excel(tmp_path):
    stratified = results("group", by="side")
    assert lines(prism_tables(stratified)["prism_size_side_left"]) == ["wt,ko", "1,8", "5,"]
    write_xlsx(tmp_path / "a.xlsx", {"prism": prism_sheet(stratified)})
    rows = [row[:2] for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active.values]
    assert rows[1:5] == [
        ("measure: Size, side left", "basis: automatic counts"),
        ("wt", "ko"),
        (1, 8),
        (5, None),
    ]


def test_an_automatic_study_of_spines_and_one_of_nets_export_their_reports_values(demo):
    for name in ("spines", "nets"):
        with Study(demo / f"simulated-{name}") as study:
            for format in ("prism", "xlsx"):
                export_study(study, demo / name, format=format)
        reported = pd.read_csv(demo / f"results/{name}/tests.csv")
        listed = pd.read_csv(demo / name / "prism_tables.csv").drop_duplicates("measure")
        sheet = pd.read_excel(demo / name / "points.xlsx", "tests", engine="openpyxl")
        assert sheet["p"].tolist() == pytest.approx(reported["p"].tolist(), nan_ok=True)
        assert len(listed) >= reported["measure"].nunique()
    density = pd.read_csv(demo / "spines/prism_spines_per_um.csv")
    animals = pd.read_csv(demo / "results/spines/animals.csv").groupby("group")["automatic_per_um"]
    assert density.mean().to_dict() == pytest.approx(animals.mean().to_dict(), abs=1e-4)


def test_cropped_nets_have_no_positions_to_export(demo):
    with Study(demo / "simulated-nets") as study, pytest.raises(InputError, match="not as 'voc'"):
        export_study(study, demo / "out", format="voc")
