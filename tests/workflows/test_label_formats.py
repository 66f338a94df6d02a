"""Other programs' label files, through a study and back."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import roifile
import tifffile
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_pnn import (
    InputError,
    MissingChoiceError,
    ReadOptions,
    Study,
    analyse_spines,
    exclude_points,
    export_study,
    import_labels,
    new_study,
)
from napari_pnn.cli import main
from napari_pnn.formats.images import write_tiff
from napari_pnn.study.records import Status
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines.editing import trace_dendrite
from tests.builders import state


def study_of(folder, images, **options):
    """Of pixels by their file names, at 0.1 µm unless they are written already."""
    for name, pixels in images.items():
        write_tiff(folder / "images" / name, pixels, 0.1, 1.0)
    new_study(folder / "study", folder / "images", "spines", options=ReadOptions(**options))
    return Study(folder / "study")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def found(study):
    return sorted((study.image(p.image_id).name, *p.position) for p in study.points())


@pytest.mark.parametrize(
    ("labels", "image", "channel"),
    [
        ("zstack", "xyz_8bit__mitotic_plate_calibrated", "1"),
        ("hyperstack", "xyzc_16bit__spots", "2"),
    ],
)
def test_what_imagej_wrote_lands_on_the_known_pixels(shared, tmp_path, labels, image, channel):
    formats = shared / "data/formats"
    (tmp_path / "images").mkdir()
    shutil.copy(formats / "imagej_hyperstack" / f"{image}.tif", tmp_path / "images")
    truth = [(0, 20, 10), (2, 15, 40), (5, 60, 70), (3, 80, 25)]
    with study_of(tmp_path, {}, channel=channel) as study:
        for kind in ("Results.csv", "Results.xls", "multipoint.roi", "RoiSet.zip"):
            if study.points():
                study.history.undo()
            import_labels(study, formats / "imagej_points" / f"{labels}_{kind}", units="um")
            np.testing.assert_allclose([p.position for p in study.points()], truth, atol=0.01)
        export_study(study, tmp_path / "out", format="imagej")
    ours = roifile.roiread(tmp_path / "out/imagej" / f"{image}_RoiSet.zip")
    theirs = roifile.roiread(formats / "imagej_points" / f"{labels}_RoiSet.zip")
    ours, theirs = (
        sorted((r.position, r.c_position, r.roitype, *r.coordinates()[0]) for r in rois)
        for rois in (ours, theirs)
    )
    assert ours == theirs


def test_cell_counter_counts_both_channels_as_slices(shared, tmp_path):
    path = shared / "data/formats/cellcounter_xml/CellCounter_51715_glom6.xml"
    (tmp_path / "images").mkdir()
    pixels, axes = np.zeros((70, 2, 200, 200), np.uint8), {"axes": "ZCYX"}
    tifffile.imwrite(tmp_path / "images/other.tif", pixels, imagej=True, metadata=axes)
    with study_of(tmp_path, {}, channel="1", pixel_um=0.1) as study:
        with pytest.raises(MissingChoiceError, match=r"no image '51715_glom6\.tif'"):
            import_labels(study, path)
        import_labels(study, path, image="other")
        markers = {tuple(m.text for m in one) for one in ElementTree.parse(path).iter("Marker")}
        assert {p.position for p in study.points()} == {
            ((int(z) - 1) // 2, int(y), int(x)) for x, y, z in markers
        }


def test_a_point_without_a_plane_goes_to_its_brightest_and_says_so(tmp_path):
    stack = np.zeros((6, 40, 40), np.uint8)
    stack[4, 8:13, 18:23], stack[1, 10, 20] = 100, 255  # a spine, and a pixel of noise
    sheet = "Spines\n\nX (µm);Y (µm);Plane;Shape\n2,0;1,0;;=thin\n3;3;2;+/+\n"
    with study_of(tmp_path, {"a.tif": stack}) as study:
        import_labels(study, write(tmp_path, {"x.csv": sheet}) / "x.csv", first_plane=1)
        export_study(study, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/points.csv")
    assert table[["z_px", "y_px", "x_px", "plane_inferred", "Shape"]].values.tolist() == [
        [4, 10, 20, True, "'=thin"],
        [1, 30, 30, False, "+/+"],
    ]


def test_a_folder_is_one_step_and_a_broken_file_does_not_stop_it(spines, tmp_path):
    point = "z_px,y_px,x_px\n1,2,3"
    files = {"a_Results.csv": point, "m2/b/Results.csv": point, "b.xml": "<annot", "b.tsv": ""}
    folder, before = write(tmp_path / "labels", files), state(spines)
    outcome = import_labels(spines, folder, complete=True)
    assert found(spines) == [("control/m1/a.tif", 1, 2, 3), ("treated/m2/b.tif", 1, 2, 3)]
    assert [Path(line.split(": ")[0]).name for line in outcome.problems] == ["b.tsv", "b.xml"]
    spines.history.undo()
    assert state(spines) == before
    write(folder, {"m9/a.csv": point})  # of another animal
    with pytest.raises(MissingChoiceError, match=r"m9/a\.csv, row 2"):
        import_labels(spines, folder)
    assert state(spines) == before


def test_a_sheet_for_each_image(spines, tmp_path):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        for z, name in enumerate(["a", "b.tif", "c"]):
            pd.DataFrame({"z_px": [z], "y_px": 1, "x_px": 2}).to_excel(book, sheet_name=name)
    outcome = import_labels(spines, tmp_path / "x.xlsx", skip_bad_rows=True)
    assert found(spines) == [("control/m1/a.tif", 0, 1, 2), ("treated/m2/b.tif", 1, 1, 2)]
    assert "sheet 'c', row 2: no image 'c'" in outcome.summary


def test_foreign_boxes_become_their_centres(tmp_path):
    box = "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>15</xmax><ymax>31</ymax></bndbox>"
    files = {
        "Annotations/a.xml": f"<annotation><object><name>thin</name>{box}</object></annotation>",
        "labels/train/b.txt": "0 0.25 0.5 0.1 0.1 0.9\n",
    }
    blank = np.zeros((50, 80), np.uint8)
    with study_of(tmp_path, {"a.tif": blank, "b.tif": blank}) as study:
        import_labels(study, write(tmp_path / "set", files))
        assert found(study) == [("a.tif", 0, 25, 12), ("b.tif", 0, 24.5, 19.5)]
        assert [(p.tag, p.score) for p in study.points()] == [("thin", None), ("", 0.9)]


_COORDINATE = st.integers(-50, 9949).map(lambda hundredths: hundredths / 100)
_TAG = st.sampled_from(["", "thin", "=1+1", "+/+", "<µ>"])


@pytest.mark.parametrize("format", ["csv", "xlsx", "imagej", "voc", "yolo"])
@settings(
    max_examples=6,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.integers(0, 7), _COORDINATE, _COORDINATE, _TAG),
        min_size=1,
        max_size=6,
        unique_by=lambda point: (point[0], round(point[2] / 4), round(point[3] / 4)),
    )
)
def test_each_format_comes_back_the_same_and_never_twice(spines, tmp_path, format, points):
    def stored():
        rows = [(p.image_id, *np.round(p.position, 3).tolist(), p.tag) for p in spines.points()]
        return sorted(rows)

    table = pd.DataFrame(points, columns=["image", "z_px", "y_px", "x_px", "tag"])
    table.to_csv(tmp_path / "in.csv", index=False)
    import_labels(spines, tmp_path / "in.csv")
    expected = stored()
    assert len(expected) == len(points)
    export_study(spines, tmp_path / "out", format=format)
    spines.history.undo()
    assert import_labels(spines, tmp_path / "out").problems == []
    assert stored() == expected
    import_labels(spines, tmp_path / "out")
    assert stored() == expected
    spines.history.undo()


def test_exporting_again_leaves_nothing_stale_and_deletes_nothing(spines, tmp_path):
    out = write(tmp_path / "out", {"points.csv": "mine", "notes.csv": "mine too"})
    review.revise(spines, spines.images()[0], add=[(1, 5, 5)])
    for format in ("csv", "imagej"):
        assert main(["export", str(spines.folder), "--out", str(out), "--format", format]) == 0
    assert (out / "points.csv").exists() and list(out.rglob("*.zip"))
    assert [file.read_text() for file in out.glob("outdated/*/*")] == ["mine"]
    review.revise(spines, spines.images()[0], add=[(1, 50, 50)])
    export_study(spines, out, format="xlsx")
    assert [file.name for file in out.rglob("*.csv")] == ["notes.csv"]
    assert (
        not list(out.rglob("*.zip"))
        and len(pd.read_excel(out / "points.xlsx", engine="openpyxl")) == 2
    )


def test_one_locked_table_leaves_the_whole_export_as_it_was(spines, tmp_path):
    export_study(spines, out := tmp_path / "out")
    before = {file: file.read_bytes() for file in out.iterdir()}
    review.revise(spines, spines.images()[0], add=[(1, 5, 5)])
    (out / "log.csv").chmod(0o444)
    with pytest.raises(InputError, match=r"out.log\.csv: cannot be written"):
        export_study(spines, out)
    assert {file: file.read_bytes() for file in out.iterdir()} == before


def test_prism_gets_one_value_for_each_animal(tmp_path):
    counts = {"wt/m1/a.tif": 1, "wt/m1/b.tif": 2, "wt/m2/c.tif": 4, "ko/m1/d.tif": 3}
    blank = np.zeros((100, 100), np.uint8)
    rows = [f"{name},{10 * n},5" for name, count in counts.items() for n in range(count)]
    write(tmp_path, {"x.csv": "\n".join(["image,y_px,x_px", *rows])})
    with study_of(tmp_path, dict.fromkeys([*counts, "ko/m1/not_done.tif"], blank)) as study:
        import_labels(study, tmp_path / "x.csv", complete=True)
        export_study(study, tmp_path / "out", format="prism")
    assert (tmp_path / "out/prism_count.csv").read_text() == "wt,ko\n1.5,3.0\n4.0,\n"
    assert pd.read_csv(tmp_path / "out/prism_count_nested.csv")["wt: m1"].tolist() == [1, 2]


def test_the_overlay_has_its_ring_on_the_point_and_a_true_scale_bar(spines, tmp_path):
    review.revise(spines, spines.images()[0], add=[(1, 20, 30)])
    export_study(spines, tmp_path, format="png")
    red, _, blue = np.array(Image.open(tmp_path / "overlays/control/m1/a.png")).transpose(2, 0, 1)
    zoom = len(red) / 100
    ring = np.argwhere((red > 200) & (blue < 50))
    np.testing.assert_allclose((ring.mean(axis=0) + 0.5) / zoom - 0.5, (20, 30), atol=0.1)
    assert (blue == 255).sum(axis=1).max() / zoom * 0.1 == pytest.approx(2)  # µm


def test_many_rows_of_an_unknown_image_make_one_line(spines, tmp_path):
    rows = ["image,z_px,y_px,x_px", *(f"c.tif,1,1,{x}" for x in range(50)), "a.tif,1,1,1"]
    with pytest.raises(InputError, match=r"row 2 and 49 more up to row 51: no image 'c\.tif'"):
        import_labels(spines, write(tmp_path, {"x.csv": "\n".join(rows)}) / "x.csv")


def test_a_label_is_matched_to_a_point_that_was_saved_during_the_import(spines, tmp_path):
    def click_once(fraction, message):
        if message == "Importing" and fraction and not spines.points():
            with Study(spines.folder) as other_window:
                review.revise(other_window, spines.images()[0], add=[(1, 5, 5)])

    write(tmp_path, {"x.csv": "image,z_px,y_px,x_px\na,1,5,5\nb,1,5,5"})
    import_labels(spines, tmp_path / "x.csv", progress=click_once)
    assert [point.origin for point in spines.points()] == ["manual", "imported"]


def test_spreadsheets_in_microns_for_folders_of_planes(tmp_path):
    planes = np.zeros((4, 40, 40), np.uint8) + np.arange(4, dtype=np.uint8)[:, None, None]
    planes[1, 18:23, 28:33] = 200
    files = {f"cell1/Series012_z{z:03}_ch00.tif": plane for z, plane in enumerate(planes)}
    labels = write(tmp_path / "labels", {"Series012_z002_ch00.csv": "x_um,y_um\n1,1"})
    pd.DataFrame({"X (µm)": [3.0], "Y (µm)": [2.0]}).to_excel(labels / "cell1.xlsx")
    with study_of(tmp_path, files) as study:
        import_labels(study, labels)
        placed = sorted((*point.position, point.plane_inferred) for point in study.points())
    assert placed == [(1, 20, 30, True), (2, 10, 10, False)]


def test_prism_excel_and_the_analysis_have_an_animals_spines_over_all_its_length(tmp_path):
    pixels = np.zeros((100, 200), np.uint8)
    pixels[[20, 70]] = 200
    with study_of(tmp_path, {"wt/m1/a.tif": pixels}) as study:
        (image,) = study.images()
        trace_dendrite(study, image, [(0, 20, 0), (0, 20, 150)])
        trace_dendrite(study, image, [(0, 70, 0), (0, 70, 50)])
        spines = [(0, 27, 50), (0, 77, 10), (0, 77, 25), (0, 77, 40), (0, 27, 100)]
        review.revise(study, image, add=spines)
        exclude_points(study, study.points()[-1:], "debris")
        review.mark_complete(study, image, Status.ACCEPTED)
        for format in ("prism", "xlsx"):
            export_study(study, tmp_path / "out", format=format)
        reported = analyse_spines(study).findings.results.results[0].animals["value"].item()
    book = pd.read_excel(tmp_path / "out/points.xlsx", sheet_name=None, engine="openpyxl")
    assert reported == pytest.approx(4 / (15 + 5), rel=0.02)
    in_prism = pd.read_csv(tmp_path / "out/prism_spines_per_um.csv")["wt"].item()
    assert in_prism == pytest.approx(reported)
    assert book["animals"]["Spine density (per µm), full review"].item() == pytest.approx(reported)
    assert book["images"]["reviewed_count"].item() == 4
    assert pd.read_csv(tmp_path / "out/prism_count.csv")["wt"].item() == 4
