import pandas as pd
import pytest

from napari_pnn.errors import InputError
from napari_pnn.formats.animals import AnimalRow, read_animal_table


def test_text_stays_text_and_other_columns_are_kept(tmp_path):
    path = tmp_path / "animals.csv"
    lines = [
        '"Cohort 3',
        "Group;File name;Animal ID;Dose (µg);;",
        "NA;a.tif;007;1,5;;",
        "NA;a.tif;007;1,5;;",
        "Group;File name;Animal ID;Dose (µg);;",
        "+/+;b.tif;Käfig\N{NO-BREAK SPACE}2;;ill",
        ";Total;;1,5;;",
    ]
    path.write_text("\n".join(lines), encoding="cp1252")
    assert read_animal_table(path) == [
        AnimalRow(3, "a.tif", "007", "NA", {"Dose (µg)": "1,5", "(column 5)": ""}),
        AnimalRow(6, "b.tif", "Käfig 2", "+/+", {"Dose (µg)": "", "(column 5)": "ill"}),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,M1,wt\na,M2,wt", "row 3: 'a' has other values in row 2"),
        ("a,M1,wt\nb,,wt", "row 3: animal is empty"),
        ("a,M1,wt\nb,m1,wt", "row 3: animal 'm1' differs from 'M1' in row 2"),
        ("a,M1,wt\nb,M2,WT", "row 3: group 'WT' differs from 'wt' in row 2"),
        ("a,M1,wt\nb,M2,wt.", r"row 3: group 'wt\.' differs from 'wt' in row 2"),
        ("", "no rows"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, rows, message):
    (tmp_path / "animals.csv").write_text(f"image,animal,group\n{rows}")
    with pytest.raises(InputError, match=message):
        read_animal_table(tmp_path / "animals.csv")


def test_a_workbook_keeps_names_as_they_are_shown(tmp_path):
    rows = {"Image": ["a", "b"], "Animal": ["007", 8], "Group": ["NA", "-/-"], "Age": [21, 21.5]}
    pd.DataFrame(rows).to_excel(tmp_path / "mice.xlsx", index=False, startrow=2, startcol=1)
    assert [(r.animal, r.group, r.extras) for r in read_animal_table(tmp_path / "mice.xlsx")] == [
        ("007", "NA", {"Age": "21"}),
        ("8", "-/-", {"Age": "21.5"}),
    ]
