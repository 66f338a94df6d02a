import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import assume, given
from hypothesis import strategies as st

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats import access
from napari_pnn.formats.labels import Choices, Label, read_label_file


def read_labels(path, **options):
    file = read_label_file(path, Choices(**options))
    assert not file.bad_rows
    return file.labels


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return read_labels(tmp_path / "labels.csv", **options)

    return read


def test_our_own_point_table_settles_everything(read):
    text = (
        "id,image,z_um,y_um,x_um,z_px,y_px,x_px,score,status,origin\n"
        "1,wt\\007.tif,6,1,2,3,10,20,0.5,Rejected,model\n"
        "2,NA,,1,2,,10.5,-0.25,NA,,manual\n"
    )
    assert read(text, units="um", first_plane=1) == [
        Label(2, "wt/007.tif", 3, 10, 20, "px", "plane", 0.5, "rejected"),
        Label(3, "NA", None, 10.5, -0.25, "px", "plane", None, None),
    ]


def test_real_points_match_pandas(shared):
    path = shared / "data/spines/mapmanager-test/points.csv"
    labels = read_labels(path, units="px")
    truth = pd.read_csv(path)[["image", "z", "y", "x"]]
    assert [[a.image, a.z, a.y, a.x] for a in labels] == truth.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("z,y,x\n2,5,6", {"units": "px"}, (2, "plane", "px")),
        ("z,y,x\n2,5,6", {"units": "px", "first_plane": 1}, (1, "plane", "px")),
        ("z,y,x\n2,5,6", {"units": "um"}, (2, "um", "um")),
        ("z,y,x\n2,5,6", {"units": "um", "first_plane": 1}, (1, "plane", "um")),
        ("z,y,x\n2.5,5,6", {"units": "um", "first_plane": 1}, (2.5, "um", "um")),
        ("Z [microns],Y (µm),X (μm)\n2,5,6", {}, (2, "um", "um")),
        ("Z,Y (µm),X (µm)\n2,5,6", {"first_plane": 0}, (2, "plane", "um")),
        ("Position X,Position Y\n6,5", {"units": "px"}, (None, "plane", "px")),
        (" ,X,Y,Slice\n1,6,5,2", {"units": "um"}, (1, "plane", "um")),
        ("6\t5", {"units": "px", "axes": "xy"}, (None, "plane", "px")),
        (
            "axis-0,axis-1,axis-2,axis-3\n2,0,5,6",
            {"units": "px", "axes": "zcyx"},
            (2, "plane", "px"),
        ),
        ("Plane,Y (pixels),X (pixels)\n2,5,6\n0,5,6", {}, (2, "plane", "px")),
        ("Slice,Y (µm),X (µm)\n2,5,6", {"first_plane": 1}, (1, "plane", "um")),
        ("x,y\n6,5", {"units": "px"}, (None, "plane", "px")),
    ],
)
def test_units_and_plane_counting(read, text, options, expected):
    label = read(text, **options)[0]
    assert (label.z, label.z_units, label.units, label.y, label.x) == (*expected, 5, 6)


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("z,y,x\n1,2,3", "units"),
        ("z,y_um,x_um\n1,2,3", "z_units"),
        ("x_px,y_px,z\n1,2,3", "first_plane"),
        ("1,2\n3,4", "axes"),
        ("axis-0,axis-1\n3,4", "units"),
        ("axis-0,axis-1,axis-2,axis-3\n1,2,3,4", "axes"),
        ("slice,y_px,x_px\n1,2,3", "first_plane"),
    ],
)
def test_what_the_file_leaves_open_is_asked(read, text, option):
    with pytest.raises(MissingChoiceError, match=r"labels\.csv") as caught:
        read(text)
    assert caught.value.option == option


@given(
    points=st.lists(st.tuples(st.floats(-5, 5000), st.floats(-5, 5000)), min_size=1, max_size=5),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,", "|."]),
    digits=st.sampled_from([0, 1, 2, 4]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], [["Spines; 12,5 µm, x"], []]]),
)
def test_any_way_of_saving_gives_the_same_points(
    tmp_path_factory, points, style, digits, encoding, newline, title
):
    assume((encoding, newline) != ("cp1252", "\r"))  # only old Macs end lines so
    separator, mark = style
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline)
    writer.writerows([*title, [" Image ", "Y (µm)", "x (µm) "], ["", "", ""]])
    for point in points:
        writer.writerow(["Käfig 1.tif ", *(f"{v:.{digits}f}".replace(".", mark) for v in point)])
    path = tmp_path_factory.mktemp("saved") / "labels.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    assert [(a.row, a.image, a.y, a.x) for a in read_labels(path)] == [
        (row, "Käfig 1.tif", round(y, digits), round(x, digits))
        for row, (y, x) in enumerate(points, start=len(title) + 3)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y;x\n1,234;5", (1.234, 5)),
        ("y;x\n1.234;5", (1.234, 5)),
        ("y\tx\n1,234\t0,500", (1.234, 0.5)),
        ("y;x\n1.234,5;1 234,5", (1234.5, 1234.5)),
        ('y,x\n"1,234.5",−2e1', (1234.5, -20)),
    ],
)
def test_the_table_settles_its_decimal_mark(read, text, expected):
    [label] = read(text, units="px")
    assert (label.y, label.x) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,x\n1,2\n\nten,2", "row 4: y 'ten' is not a number"),
        ("y,x\n1,1e999", "row 2: x '1e999' is too large"),
        ("y,x\n1,1_0", "row 2: x '1_0' is not a number"),
        ("y\tx\n1,234\t5", "row 2: y '1,234' may mean 1.234 or 1234"),
        ("y;x\n1.234;5,5", "row 2: y '1.234' may mean 1.234 or 1234"),
        ("y,x\n1,5,2,5", "row 2: has more cells"),
        ('image,y,x\n"a,1,2\nb,3,4', "row 2: has an unmatched quote"),
        ("y,x,X\n1,2,3", "more than one column x"),
        ("y,x,status\n1,2,lost", "row 2: status 'lost'"),
        ("slice,y,x\n1,2,3\n0,2,3", "row 3: slice is 0"),
        ("a,b\n3,4", "needs the columns y and x"),
        ("PK\x03\x04", "not a workbook"),
        ("<annotation><object>", "cut short"),
        ("<html></html>", "neither Cell Counter"),
        ("Iout", "cut short"),
        ("y,x\n\0\0\0", "not a text table"),
        ("", "is empty"),
    ],
)
def test_bad_tables_name_the_row_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv.*{message}"):
        read(text, units="px", first_plane=1)


def test_an_oversized_table_is_refused(read, monkeypatch):
    monkeypatch.setattr(access, "MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="larger than the 1 MB"):
        read("y,x\n" + "1,2\n" * 250_000)


def test_rows_that_hold_no_point_are_listed(tmp_path):
    (tmp_path / "a.csv").write_text(" ,Label,X,Y\n1,,2,3\n2,,,3\n3,Mean,2,3")
    file = read_label_file(tmp_path / "a.csv", Choices(units="px"))
    assert [label.row for label in file.labels] == [2]
    assert sorted(file.bad_rows) == [
        "row 3: x is missing",
        "row 4: 'Mean' is a summary, not a point",
    ]


@pytest.mark.parametrize("suffix", [".xlsx", ".xls"])
def test_workbooks_are_read_with_their_merged_cells(tmp_path, suffix):
    rows = [["Spines"], [], ["Image", "X (µm)", "Y (µm)", "Type"], ["007", 1.5, 2, 7], [None, 3, 4]]
    if suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.title = "day 1"
        for row in rows:
            book.active.append(row)
        book.active.merge_cells("A4:A5")
    else:
        book = xlwt.Workbook()
        sheet = book.add_sheet("day 1", cell_overwrite_ok=True)
        for line, row in enumerate(rows):
            for column, value in enumerate(row):
                sheet.write(line, column, value)
        sheet.write_merge(3, 4, 0, 0, "007")
    book.save(path := tmp_path / f"a{suffix}")
    assert read_labels(path) == [
        Label(4, "007", None, 2, 1.5, "um", extras={"Type": "7"}, sheet="day 1"),
        Label(5, "007", None, 4, 3, "um", sheet="day 1"),
    ]
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="cut short"):
        read_labels(path)


def test_real_rois_among_other_shapes(shared):
    folder = shared / "data/formats/imagej_roi"
    assert [(a.y, a.x) for a in read_labels(folder / "point.roi")] == [(77.25, 68)]
    assert len(read_labels(folder / "multipoint.roi")) == 14
    assert len(read_labels(folder / "ijzip.zip")) == 20


def test_a_roi_that_is_cut_off_anywhere_is_refused(shared, tmp_path):
    content = (shared / "data/formats/imagej_points/zstack_multipoint.roi").read_bytes()
    for length in range(1, len(content)):
        (tmp_path / "a.roi").write_bytes(content[:length])
        with pytest.raises(InputError, match="cut short"):
            read_labels(tmp_path / "a.roi")


def test_real_napari_points_match_pandas(shared):
    path = shared / "data/formats/napari_points/cells3d_annotations.csv"
    truth = pd.read_csv(path, index_col=0).to_numpy()
    np.testing.assert_allclose([[a.z, a.y, a.x] for a in read_labels(path, units="px")], truth)


def test_real_centroids_of_areas_are_from_the_corner(shared):
    file = read_label_file(shared / "data/formats/imagej_results/Results.csv", Choices("px"))
    first = file.labels[0]
    assert (first.x, first.y, first.from_corner, first.extras["Type"]) == (435, 4.722, True, "A")
    assert file.bad_rows[0] == "row 4: y is missing"


def test_a_stray_cell_far_away_is_refused_before_it_fills_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ50000"] = "x", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="reaches to ZZ50000"):
        read_labels(tmp_path / "a.xlsx")
