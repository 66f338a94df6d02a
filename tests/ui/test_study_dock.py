import numpy as np
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

from napari_pnn.formats.images import write_tiff
from napari_pnn.ui.shell.docks import STUDY
from tests.ui.driver import LEFT


def test_a_study_is_made_and_its_animals_are_typed_in(window, pick, tmp_path):
    for name in ("a", "b", "c"):
        write_tiff(tmp_path / "day1" / f"{name}.tif", np.zeros((50, 50), np.uint8), 0.1)
    w = window()
    pick(tmp_path / "day1")
    w.click(STUDY, "New study")
    w.answer("Dendrites")
    table = w.panel(STUDY).table
    for row, modifier in [
        (1, Qt.KeyboardModifier.NoModifier),
        (2, Qt.KeyboardModifier.ShiftModifier),
    ]:
        cell = table.visualRect(table.model().index(row, 1)).center()
        QTest.mouseClick(table.viewport(), LEFT, modifier, cell)
        w.settle()
    QTest.keyClick(table, Qt.Key.Key_F2)
    editor = table.findChild(QLineEdit)
    QTest.keyClicks(editor, "007")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    w.settle()
    assert [image.animal for image in w.study.images()] == ["", "007", "007"]
    assert w.viewer.layers[0].name == "c.tif"
    w.press("Ctrl+Z")
    assert [image.animal for image in w.study.images()] == ["", "", ""]


def test_a_missing_image_is_named_and_the_others_still_open(window, spines):
    spines.file_of(spines.images()[0]).unlink()
    w = window(spines.folder)
    assert "a.tif" in w.workspace.message and len(w.viewer.layers) == 0
    w.press("PgDown")
    w.settle()
    assert w.viewer.layers[0].name.endswith("b.tif")


def test_a_new_study_asks_about_frames_and_folders_and_an_image_is_removed(window, pick, tmp_path):
    fields = {
        "imagej": True,
        "resolution": (8, 8),
        "metadata": {"axes": "TYX", "unit": "um", "spacing": 1},
    }
    for number, name in enumerate(["jan/wt/m1", "feb/ko/m2"]):
        (tmp_path / "in" / name).mkdir(parents=True)
        tifffile.imwrite(
            tmp_path / "in" / name / "a.tif", np.full((5, 30, 30), number, np.uint8), **fields
        )
    w = window()
    pick(tmp_path / "in")
    w.click(STUDY, "New study")
    w.answer("Dendrites")
    w.answer("They are z planes")
    for box, column in zip(w.dialog().boxes[1:], ["animal", "group"], strict=True):
        box.setCurrentText(column)
    w.answer("OK")
    assert "Groups: m1, m2. Animals: ko, wt." in w.workspace.message
    w.click(STUDY, "Folders")
    for box, column in zip(w.dialog().boxes[1:], ["group", "animal"], strict=True):
        box.setCurrentText(column)
    w.answer("OK")
    before = w.study.images()
    assert [(i.group, i.animal, i.planes) for i in before] == [("ko", "m2", 5), ("wt", "m1", 5)]

    w.click(STUDY, "Remove")
    w.answer("Remove")
    assert w.study.images() == before[1:] and w.viewer.layers[0].name == "jan/wt/m1/a.tif"
    w.press("Ctrl+Z")
    assert w.study.images() == before
