"""Tables and tracings as other programs save them land on the pixels that they mean."""

import json
import subprocess
import sys
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import roifile
import shapely
import tifffile

from napari_pnn import InputError, MissingChoiceError, Study, export_study, import_labels, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.formats.labels import Choices, read_label_file
from napari_pnn.formats.regions import read_regions
from napari_pnn.formats.swc import read_swc
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import REGION
from napari_pnn.workflows.spines.swc_files import export_swc, import_swc
from tests.formats.makers import write_imaris

POINTS = [(0, 30, 12), (5, 61, 40)]
BRIGHT_PLANE = 3


def make_study(folder, kind="spines", **imagej):
    """Of one stack of 0.2 × 0.2 × 0.5 µm, which is bright on one plane."""
    stack = np.zeros((6, 80, 120), np.uint8)
    stack[BRIGHT_PLANE] = 100
    (folder / "images").mkdir()
    fields = {"axes": "ZYX", "unit": "um", "spacing": 0.5, **imagej}
    tifffile.imwrite(
        folder / "images/a.tif", stack, imagej=True, resolution=(5, 5), metadata=fields
    )
    new_study(folder / "study", folder / "images", kind)
    return Study(folder / "study")


@pytest.fixture
def study(tmp_path):
    with make_study(tmp_path) as study:
        yield study


def imported(study, text, name="labels.csv", **options):
    (file := study.folder.parent / name).write_text(text, encoding="utf-8")
    import_labels(study, file, **options)
    return [tuple(np.round(point.position, 2)) for point in study.points()]


TABLES = {
    "Imaris": "\nPosition\n ==== \nPosition X,Position Y,Position Z,Unit,Category,Time,ID,\n"
    "2.5,6.1,0.25,µm,Spot,1,0,\n8.1,12.3,2.75,µm,Spot,1,1,",
    "Imaris in nm": "Spine Position X;Spine Position Y;Spine Position Z;Unit;Category\n"
    "2500;6100;250;nm;Spine\n8100;12300;2750;nm;Spine",
    "Imaris, detailed": "Variable,Value,Unit,Category,Time,ID,\nSpine Length,1,um,Spine,1,7,\n"
    + "".join(
        f"Spine {what}Position {axis},{value},um,Spine,1,{number},\n"
        for what, values in {"": [2.5, 8.1, 6.1, 12.3, 0.25, 2.75], "Terminal Pt ": [1] * 6}.items()
        for axis, number, value in zip("XXYYZZ", "787878", values, strict=True)
    ),
    "QuPath measurements": "Image\tObject type\tZ index\tCentroid X µm\tCentroid Y µm\n"
    "a.tif - Image0\tCell\t0\t2.5\t6.1\na.tif - Image0\tCell\t5\t8.1\t12.3",
    "QuPath points": "x\ty\tz\tcolor\n12.5\t30.5\t0\t-1\n40.5\t61.5\t5\t-1",
    "NeuronStudio": "    ID  SECTION-NUMBER     X      Y     Z  NECK-DIAMETER   TYPE \n"
    "     0               1   2.4    6.0     0            N/A   thin \n"
    "     1               1     8   12.2   2.5            0.2  other ",
    "DeepD3": ",Pos,Y,X\n0,0,30,12\n1,5,61,40",
    "TrackMate": "LABEL,QUALITY,POSITION_X,POSITION_Y,POSITION_Z,FRAME\nLabel,Quality,X,Y,Z,Frame\n"
    "Label,Quality,X,Y,Z,Frame\n,(quality),(micron),(micron),(micron),\n"
    "ID1,9,2.4,6,0,0\nID2,9,8,12.2,2.5,0",
    "CellProfiler": "ImageNumber,FileName_GFP,Location_Center_X,Location_Center_Y,Location_Center_Z"
    "\n1,a.tif,12,30,0\n1,a.tif,40,61,5",
    "scikit-image": "label,centroid-0,centroid-1,centroid-2\n1,0,30,12\n2,5,61,40",
    "Cell Counter": "Type\tSlice\tX\tY\tC-pos\tZ-pos\tT-pos\tX(micron)\tY(micron)\tZ(micron)\n"
    "1\t2\t12\t30\t2\t1\t1\t2.4\t6\t0\n1\t12\t40\t61\t2\t6\t1\t8\t12.2\t2.5",
    "3D Objects Counter": " ,X,Y,Z,XM,YM,ZM\n1,12,30,1,12,30,1\n2,40,61,6,40,61,6",
}


@pytest.mark.parametrize("program", TABLES)
def test_a_programs_table_needs_no_question(study, program):
    assert imported(study, TABLES[program]) == POINTS


def test_imaris_counts_from_the_stage_position_in_its_own_file(tmp_path):
    (tmp_path / "images").mkdir()
    write_imaris(tmp_path / "images/a.ims", np.ones((1, 6, 1, 80, 120), np.uint8), (0.5, 0.2, 0.2))
    new_study(tmp_path / "study", tmp_path / "images", "spines")
    table = "Position X,Position Y,Position Z,Unit\n-4.5,-0.9,-6.75,um\n1.1,5.3,-4.25,um"
    with Study(tmp_path / "study") as study:
        assert imported(study, table) == POINTS  # the file has its corner at -7 µm


def test_real_imaris_statistics_give_their_spines(shared):
    labels = read_label_file(shared / "data/formats/imaris_table/detailed.csv", Choices()).labels
    assert (len(labels), labels[0].x, labels[0].y, labels[0].units) == (49, 37.3143, 17.6564, "um")


def test_a_table_of_a_projection_goes_to_the_bright_plane(study):
    table = "ImageNumber,Location_Center_X,Location_Center_Y,Location_Center_Z\n1,12,30,0"
    assert imported(study, table) == [(BRIGHT_PLANE, 30, 12)]


@pytest.mark.parametrize("heading", ["imgName", "Picture"])
def test_rows_of_other_images_stay_out_whatever_the_column_is_called(study, heading):
    table = f"z_px,y_px,x_px,{heading}\n0,30,12,a.tif\n5,61,40,other.tif"
    assert imported(study, table, image="a.tif") == POINTS[:1]


@pytest.mark.parametrize("heading", ["frame", "ImageNumber"])
def test_rows_of_several_frames_are_asked_about(study, heading):
    table = f"z_px,y_px,x_px,{heading}\n0,30,12,1\n5,61,40,2"
    with pytest.raises(MissingChoiceError, match=f"2 values of {heading}"):
        imported(study, table)
    assert imported(study, table, only="2") == POINTS[1:]


@pytest.mark.parametrize("rows", ["1,0.4,2,1\n2,6,8.2,6", "1,0.5,2.1,1\n2,6.1,8.3,6"])
def test_fijis_clicks_and_centroids_are_from_its_origin(tmp_path, rows):
    with make_study(tmp_path, xorigin=10, yorigin=20) as study:
        assert imported(study, f" ,X,Y,Slice\n{rows}", units="um") == POINTS


def test_cell_counter_titles_are_not_escaped(study):
    text = (
        "<CellCounter_Marker_File><Image_Properties><Image_Filename>WFA & PV <2>.tif"
        "</Image_Filename></Image_Properties><Marker_Data><Marker_Type><Type>1</Type><Marker>"
        "<MarkerX>12</MarkerX><MarkerY>30</MarkerY><MarkerZ>1</MarkerZ></Marker></Marker_Type>"
        "</Marker_Data></CellCounter_Marker_File>"
    )
    assert imported(study, text, "a.xml") == POINTS[:1]


def square(z, y, x, half):
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * (half + 0.5) + (x + 0.5, y + 0.5)
    return roifile.ImagejRoi.frompoints(corners, position=z)


def test_a_spine_outlined_on_three_planes_is_one_point_and_a_region_is_none(study, tmp_path):
    outlines = [(0, 30, 12, 2), (3, 61, 41, 2), (4, 61, 41, 3), (5, 61, 40, 4), (0, 40, 60, 30)]
    roifile.roiwrite(tmp_path / "a.zip", [square(*outline) for outline in outlines], mode="w")
    import_labels(study, tmp_path / "a.zip")
    assert [point.position for point in study.points()] == POINTS


def test_an_overlay_in_the_image_itself(tmp_path):
    with make_study(tmp_path, Overlays=[square(*point, 2).tobytes() for point in POINTS]) as study:
        import_labels(study, tmp_path / "images/a.tif")
        assert [point.position for point in study.points()] == POINTS


def test_geojson_goes_in_and_out_with_points_and_regions(tmp_path):
    ring = shapely.box(0, 0, 100, 80).difference(shapely.box(10, 10, 30, 20))
    cell = shapely.geometry.mapping(shapely.box(38, 59, 43, 64)) | {"plane": {"z": 5, "t": 0}}
    features = [
        ({"type": "MultiPoint", "coordinates": [[12.5, 30.5]]}, {"objectType": "annotation"}),
        (cell, {"objectType": "detection", "classification": {"name": "PV+"}}),
        (shapely.geometry.mapping(ring), {"objectType": "annotation", "name": "CA2"}),
    ]
    text = json.dumps([{"type": "Feature", "geometry": g, "properties": p} for g, p in features])
    with make_study(tmp_path, "fields") as study:
        assert imported(study, text, "a.geojson") == POINTS
        export_study(study, tmp_path / "out", format="qupath")
        study.history.undo()
        for _ in range(2):
            import_labels(study, tmp_path / "out")
        assert [(p.position, p.tag) for p in study.points()] == [
            (POINTS[0], ""),
            (POINTS[1], "PV+"),
        ]
        assert [shape.name for shape in study.shapes(REGION)] == ["CA2"]
    *_, written = json.loads((tmp_path / "out/qupath/a.geojson").read_text())["features"]
    assert shapely.geometry.shape(written["geometry"]).equals(ring)
    (region,) = read_regions(tmp_path / "a.geojson")
    assert shapely.make_valid(shapely.Polygon(region.outline)).area == 7800


@pytest.mark.parametrize("text", ['{"features": [{', "[1]", '{"geometry": {"type": "Point"}}'])
def test_damaged_geojson_is_named(study, text):
    with pytest.raises(InputError, match=r"a\.geojson: is cut short"):
        imported(study, text, "a.geojson")


@pytest.mark.parametrize(
    "text",
    [
        "1 1 2 6 1 1 -1\n2 1 20 6 1 1 1",
        "# OFFSET 1 2 0.5\n1 3 1 4 0.5 1 -1\n2 3 19 4 0.5 1 1",
        "n type x y z radius parent\n1, 3, 2, 6, 1, 1, -1\n2,3,20,6,1,1,1",
        "1 3 2,0 6,0 1,0 1,0 -1\n2 3 20,0 6,0 1,0 1,0 1",
    ],
)
def test_swc_as_programs_write_it(tmp_path, text):
    (tmp_path / "a.swc").write_text(text)
    assert [path.tolist() for path in read_swc(tmp_path / "a.swc")] == [[[1, 6, 2], [1, 6, 20]]]


def test_an_swc_of_a_projection_gets_its_depth_from_the_image(study, tmp_path):
    (file := tmp_path / "a-000.swc").write_text("1 3 2 6 0 1 -1\n2 3 20 6 0 1 1")
    assert "taken from the image" in import_swc(study, file).summary
    assert "Imported 0" in import_swc(study, file).summary
    (dendrite,) = study.records(Dendrite, study.images()[0])
    assert set(dendrite.path[:, 0]) == {BRIGHT_PLANE}
    assert dendrite.path[[0, -1], 1:].tolist() == [[30, 10], [30, 100]]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such file names")
@pytest.mark.parametrize("format", ["xlsx", "imagej", "qupath", "voc", "yolo"])
def test_awkward_names_and_tags_survive_on_their_way_to_another_study(tmp_path, format):
    names = ["a<b.tif", "a>b.tif", 'a?"b.tif']
    for number, name in enumerate(names):
        write_tiff(tmp_path / "images" / name, np.full((40, 40), number, np.uint8), 0.1)
    table = pd.DataFrame({"image": names, "y_px": [5, 15, 25], "x_px": 5, "tag": "a\x01<b"})
    table.to_csv(tmp_path / "in.csv", index=False)
    new_study(tmp_path / "one", tmp_path / "images", "spines")
    with Study(tmp_path / "one") as study:
        import_labels(study, tmp_path / "in.csv")
        export_study(study, tmp_path / "out", format=format)
    assert not any(set('<>?"') & set(file.name) for file in (tmp_path / "out").rglob("*"))
    for file in (tmp_path / "out").rglob("*.xml"):
        assert ElementTree.parse(file).findtext("object/name") == "a <b"
    (tmp_path / "images" / names[0]).rename(tmp_path / "images/z.tif")
    new_study(tmp_path / "two", tmp_path / "images", "spines")
    with Study(tmp_path / "two") as study:
        import_labels(study, tmp_path / "out", skip_bad_rows=True)
        back = {study.image(point.image_id).name: point.y for point in study.points()}
    assert back == pytest.approx({names[1]: 15, names[2]: 25})


def test_an_swc_of_an_awkward_name_finds_its_image(tmp_path):
    pytest.importorskip("posix")
    for number, name in enumerate(["a<b.tif", "a>b.tif"]):
        write_tiff(tmp_path / "images" / name, np.full((99, 99), number, np.uint8), 0.1)
    new_study(tmp_path / "study", tmp_path / "images", "spines")
    (tmp_path / "x.swc").write_text("1 3 1 1 0 1 -1\n2 3 9 1 0 1 1")
    with Study(tmp_path / "study") as study:
        import_swc(study, tmp_path / "x.swc", "a>b.tif")
        export_swc(study, tmp_path / "out")
        assert "Imported 0" in import_swc(study, tmp_path / "out/a%3Eb.tif.swc").summary


def write_ods(path, rows):
    space = "urn:oasis:names:tc:opendocument:xmlns"
    names = " ".join(f'xmlns:{name}="{space}:{name}:1.0"' for name in ("office", "table", "text"))
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {names}><office:body><office:spreadsheet>"
            f'<table:table table:name="a">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def ods_row(*texts, rows=1, columns=1):
    cells = "".join(
        f'<table:table-cell table:number-columns-repeated="{columns}"'
        + (f' office:value-type="string"><text:p>{text}</text:p>' if text else ">")
        + "</table:table-cell>"
        for text in texts
    )
    return f'<table:table-row table:number-rows-repeated="{rows}">{cells}</table:table-row>'


_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from napari_pnn.errors import InputError
from napari_pnn.formats.labels import Choices, read_label_file
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for name in sys.argv[1:]:
    try:
        print(len(read_label_file(Path(name), Choices()).labels))
    except InputError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to these limits")
def test_a_tiny_workbook_cannot_fill_the_memory(tmp_path):
    head = ods_row("y_px", "x_px")
    sheets = {
        "as LibreOffice ends a sheet": ods_row("1", "2") + ods_row("", rows=1048574, columns=1024),
        "rows": ods_row("1", "2", rows=1_048_000),
        "cells": ods_row("1", rows=5000, columns=16_000),
        "gap": ods_row("", rows=1_000_000) + ods_row("", "1", columns=40),
        "spaces": ods_row('<text:s text:c="2000000000"/>', "1"),
    }
    for name, rows in sheets.items():
        write_ods(tmp_path / f"{name}.ods", head + rows)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["AB1000000"] = "x", 1
    book.save(tmp_path / "far.xlsx")
    files = [*(tmp_path / f"{name}.ods" for name in sheets), tmp_path / "far.xlsx"]
    run = subprocess.run(
        [sys.executable, "-c", _UNDER_A_CAP, *files], capture_output=True, text=True
    )
    assert run.stdout.split() == ["1", *["refused"] * 5], run.stderr
