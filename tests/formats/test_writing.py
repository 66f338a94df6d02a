import csv
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_pnn.errors import InputError
from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.tables import read_table, write_csv
from napari_pnn.formats.workbooks import write_xlsx

TABLE = pd.DataFrame({"group": ["+/+", "-/-", "Käfig"], "x": [-1.5, None, 1e-7], "n": [1, 2, 3]})


def test_pandas_reads_back_what_was_written(tmp_path):
    path = tmp_path / "new folder" / "a.csv"
    write_csv(path, TABLE)
    pd.testing.assert_frame_equal(pd.read_csv(path), TABLE)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    write_csv(path, TABLE[:2])
    assert path.read_bytes() == b"group,x,n\r\n+/+,-1.5,1\r\n-/-,,2\r\n"


@given(
    st.lists(st.text("=+-@/'\",; \t\nA1(µ対"), min_size=1), st.sampled_from([object, "category"])
)
def test_text_never_becomes_a_formula_and_survives(tmp_path_factory, texts, dtype):
    path = tmp_path_factory.mktemp("written") / "a.csv"
    write_csv(path, pd.DataFrame({"n": 1, "=note": pd.Series(texts, dtype=dtype)}))
    with path.open(encoding="utf-8-sig", newline="") as file:
        for _, cell in csv.reader(file):
            assert not re.match(r"(?!-[\d,]+\Z)\s*([=@]|[+-].*\w)", cell, re.DOTALL)
    table = read_table(path, lambda keys: "note" in keys, "note")
    assert table.text("note") == [text.strip() for text in texts]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_unwritable_targets_are_explained(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    path.chmod(0o444)
    for target, cause in {path: "read-only", tmp_path: "folder", path / "b.csv": "written"}.items():
        with pytest.raises(InputError, match=f"{re.escape(str(target))}: .*{cause}"):
            write_csv(target, TABLE)
    assert path.read_text() == "old"


def test_a_file_that_excel_holds_is_explained(tmp_path, monkeypatch):
    def refuse_as_windows_does(source, target):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse_as_windows_does)
    with pytest.raises(InputError, match=r"a\.csv: .*open in Excel"):
        write_csv(tmp_path / "a.csv", TABLE)
    assert not list(tmp_path.iterdir())


def test_a_workbook_holds_text_as_text(tmp_path):
    texts = ["=1+1", "{=1+1}", "+/+", "-/-", "007", "NA", "@a", "http://a"]
    write_xlsx(tmp_path / "a.xlsx", {"a": pd.DataFrame({"=note": texts, "x": 1.5})})
    notes, numbers = openpyxl.load_workbook(tmp_path / "a.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in notes] == [(t, "s") for t in ["=note", *texts]]
    assert numbers[1].value == 1.5
    assert read_table(tmp_path / "a.xlsx", lambda keys: "note" in keys, "").text("note") == texts
