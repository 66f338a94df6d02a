import numpy as np
import tifffile
from qtpy.QtTest import QTest

from napari_pnn.formats.images import reading, write_tiff
from napari_pnn.study.records import Kind
from napari_pnn.ui.contributions.readers import get_reader
from napari_pnn.ui.shell.docks import STUDY
from tests.ui.driver import LEFT


def drop(w, path):
    w.viewer.open(path, plugin="napari-pnn")
    w.settle()


def test_the_reader_claims_only_images_and_studies(spines, tmp_path):
    (tmp_path / "notes").mkdir()
    strangers = ["notes/a.csv", "notes/text.tif", "notes/other.sqlite"]
    for name in strangers:
        (tmp_path / name).write_text("no image")
    assert not any(get_reader(str(tmp_path / name)) for name in [*strangers, "notes", "images"])
    image = spines.file_of(spines.images()[0])
    assert all(get_reader(str(p)) for p in (image, spines.folder, spines.folder / "study.sqlite"))


def test_a_dropped_file_is_calibrated_and_a_dropped_study_opens(window, spines, tmp_path):
    truth = np.random.default_rng(0).integers(0, 99, (2, 5, 2, 30, 40), np.uint16)
    fields = {"axes": "TZCYX", "unit": "um", "spacing": 0.5}
    tifffile.imwrite(tmp_path / "a.tif", truth, imagej=True, resolution=(8, 8), metadata=fields)
    w = window(tmp_path / "a.tif")
    for channel, layer in enumerate(w.viewer.layers):
        assert list(layer.scale[1:]) == [0.5, 0.125, 0.125] and layer.units[-1] == "micrometer"
        np.testing.assert_array_equal(layer.data, truth[:, :, channel])
    w.viewer.dims.current_step = (1, 3, 0, 0)
    assert layer.get_value((1, 3, 7, 9)) == truth[1, 3, 1, 7, 9]
    w.viewer.dims.ndisplay = 3
    w.viewer.dims.ndisplay = 2
    w.viewer.layers.clear()
    drop(w, spines.folder / "study.sqlite")
    assert w.study.folder == spines.folder and w.main_window.image.layer is not None


def test_a_new_study_asks_what_the_files_leave_open(window, pick, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "LAZY_ABOVE_BYTES", 0)
    truth = np.random.default_rng(0).integers(0, 99, (4, 2, 30, 40), np.uint8)
    (tmp_path / "in").mkdir()
    for z, plane in enumerate(truth):
        fields = {"imagej": True, "resolution": (8, 8), "metadata": {"axes": "CYX", "unit": "um"}}
        tifffile.imwrite(tmp_path / f"in/{z}.tif", plane, **fields)
    w = window()
    pick(tmp_path / "in")
    w.click(STUDY, "New study")
    w.answer("Dendrites")
    w.answer("They are the planes")
    gallery = w.dialog().gallery
    assert not gallery.item(1).icon().isNull() and not gallery.selectedItems()
    QTest.mouseClick(gallery.viewport(), LEFT, pos=gallery.visualItemRect(gallery.item(1)).center())
    w.answer("Use this one")
    assert "z step" in w.dialog().labelText()
    w.answer("OK")
    [image] = w.study.images()
    assert (image.name, image.z_um) == ("in", None)
    np.testing.assert_array_equal(w.main_window.image.layer.data, truth[:, 1])


def test_lost_images_are_relinked_and_columns_filled_from_names(window, pick, spines, tmp_path):
    moved = (tmp_path / "images").rename(tmp_path / "moved")
    w = window(spines.folder)
    pick(moved)
    w.click(STUDY, "Find moved images")
    assert w.main_window.image.layer.name.endswith("a.tif")
    write_tiff(moved / "treated/m2/b.tif", np.ones((8, 100, 100), np.uint8), 0.1, 1.0)
    w.workspace.show(None)
    w.workspace.show(w.workspace.images[1].id)
    w.settle()
    w.click(STUDY, "Accept changed file")
    w.answer("Use the changed file")
    assert np.all(w.main_window.image.layer.data == 1)

    w.click(STUDY, "File names")
    QTest.keyClicks(w.dialog().boxes[2], "slide")
    assert list(w.dialog().preview.rows["slide"]) == ["a", "b"]
    w.answer("Fill in")
    model = w.panel(STUDY).table.model()
    assert model.data(model.index(0, 6)) == "a"
    model.setData(model.index(1, 6), "12")
    assert [image.extras for image in w.study.images()] == [{"slide": "a"}, {"slide": "12"}]


def test_a_scale_set_on_a_layer_is_the_image_s_calibration(window, tmp_path):
    write_tiff(tmp_path / "in/a.tif", np.ones((3, 40, 40), np.uint8), 0.3, 1)
    w = window(tmp_path / "in/a.tif")
    w.viewer.layers[0].scale = (0.5, 0.12, 0.12)
    w.main_window.lone.take_in(Kind.SPINES)  # as Detect does first
    w.settle()
    assert (w.workspace.image.pixel_um, w.workspace.image.z_um) == (0.12, 0.5)
    w.main_window.image.layer.scale = (0.5, 0.2, 0.2)
    w.settle()
    assert (w.study.images()[0].pixel_um, w.layer.scale[-1]) == (0.2, 0.2)
    w.main_window.image.layer.scale = (0.5, 5000, 5000)
    w.qtbot.waitUntil(lambda: "must lie between" in w.workspace.message)
    w.qtbot.waitUntil(lambda: w.main_window.image.layer is not None)
    assert w.main_window.image.layer.scale[-1] == 0.2


def test_a_large_stack_is_a_pyramid_of_which_only_the_plane_shown_is_read(
    window, tmp_path, monkeypatch
):
    truth = np.random.default_rng(0).integers(0, 99, (6, 64, 4200), np.uint8)
    write_tiff(tmp_path / "in/a.tif", truth, 0.5, 1)
    w = window(tmp_path / "in/a.tif")
    assert w.viewer.layers[0].multiscale
    w.main_window.lone.take_in(Kind.FIELDS)
    w.settle()
    layer, read, planes = w.main_window.image.layer, reading._part, set()
    monkeypatch.setattr(reading, "_part", lambda *at: planes.add(at[2][2]) or read(*at))
    plane = 4 if w.viewer.dims.current_step[0] == 5 else 5  # napari keeps those that it has shown
    w.viewer.dims.set_current_step(0, plane)
    assert planes == {plane} and layer.data.shapes[-1] == (6, 16, 1050)
    np.testing.assert_array_equal(layer.data[0], truth)
