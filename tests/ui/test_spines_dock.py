import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

from napari_pnn import Study
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.ui.spines.strip_review import StripReview
from napari_pnn.workflows.demo import sparsely_labelled_dendrites
from napari_pnn.workflows.points.detection import propose


def on_disk(window):
    """Read through another connection, as after a crash."""
    with Study(window.study.folder) as study:
        return {point.id: point for point in study.points()}


def test_a_real_stack_is_detected_corrected_reopened_and_exported(window, pick, shared, tmp_path):
    source = shared / "data/spines/mapmanager-test"
    file = tmp_path / "day0.tif"
    shutil.copyfile(source / "images/day0.tif", file)
    w = window(file)
    w.click(SPINES, "Detect spines")
    assert len(w.layer.data) > 40
    detected = on_disk(w)
    assert w.main_window.part(StripReview).is_shown

    w.click(SPINES, "Stack")
    w.press("N")
    (kept,) = w.main_window.part(PointLayer).selected
    assert w.viewer.dims.current_step[0] == kept.z
    assert w.viewer.scene.camera.center[1:] == pytest.approx((kept.y * 0.12, kept.x * 0.12))
    w.press("K")
    (refused,) = w.main_window.part(PointLayer).selected
    w.press("R")
    (moved,) = w.main_window.part(PointLayer).selected
    w.press("3")
    w.drag((moved.y, moved.x), (moved.y + 4, moved.x + 3))
    w.press("2")
    w.click_at(moved.y - 30, moved.x + 20)
    corrected = on_disk(w)
    assert (corrected[kept.id].status, corrected[refused.id].status) == ("accepted", "rejected")
    assert corrected[moved.id].position == pytest.approx(
        (moved.z, moved.y + 4, moved.x + 3), abs=0.6
    )
    (added,) = (point for point in corrected.values() if point.origin == "manual")
    assert added.position == pytest.approx((moved.z, moved.y - 30, moved.x + 20), abs=1)
    w.close()

    w = window(file)
    assert on_disk(w) == corrected
    assert added.id in w.layer.features["id"].tolist()
    w.press(*["Ctrl+Z"] * 4)
    assert on_disk(w) == detected
    w.press(*["Ctrl+Shift+Z"] * 4)
    assert on_disk(w) == corrected

    pick(source / "points.csv")
    w.click(SPINES, "Import labels")
    w.answer("A file")
    for option, answer in {"units": "px", "first_plane": "0"}.items():
        box = w.dialog().questions[option]
        box.setCurrentIndex(box.findData(answer))
    w.settle()
    w.answer("Leave out")  # the rows of the other days
    w.answer("Import")
    w.press("Shift+D")
    w.answer("Reject them")
    pick(tmp_path / "out")
    w.click(SPINES, "Export")
    w.answer("Export")
    truth = pd.read_csv(tmp_path / "out/points.csv")
    labels = pd.read_csv(source / "points.csv").query("image == 'day0.tif'")
    assert set(truth.origin) == {"imported", "manual", "model"}
    assert set(truth.status) == {"accepted"} and refused.id not in truth.id.tolist()
    assert len(labels) <= len(truth) <= len(labels) + 3
    np.testing.assert_allclose(truth.x_um, truth.x_px * 0.12, atol=1e-3)
    assert pd.read_csv(tmp_path / "out/images.csv").reviewed_count.tolist() == [len(truth)]


def test_the_slider_filters_at_once_for_the_whole_study(window, spines):
    for image in spines.images():
        propose(spines, image, [[0, 20, 20, 0.9], [0, 60, 60, 0.6]], "m")
    w = window(spines.folder)
    slider = w.panel(SPINES).slider
    slider.setSliderDown(True)
    slider.setValue(80)
    assert w.layer.features.score.tolist() == [0.9] and w.study.settings.threshold == 0
    slider.setSliderDown(False)
    w.press("PgDown")
    w.settle()
    w.press("Shift+K")
    assert [p.score for p in w.study.points() if p.status == "accepted"] == [0.9]
    w.press("Ctrl+Z", "Ctrl+Z")
    assert w.layer.features.score.tolist() == [0.9, 0.6]


def test_a_dragged_image_asks_for_its_pixel_size_and_says_where_it_is_saved(window, tmp_path):
    plane = sparsely_labelled_dendrites(1).stack.max(axis=0)
    Image.fromarray((plane // 16).astype(np.uint8)).save(tmp_path / "plane.png")
    w = window()
    w.viewer.open(tmp_path / "plane.png", plugin="napari")
    w.click(SPINES, "Detect spines")
    field = w.dialog().findChild(QLineEdit)
    assert field.text() == "" and w.study is None
    QTest.keyClicks(field, "0,1")
    QTest.keyClick(field, Qt.Key.Key_Return)
    w.settle()
    assert w.workspace.image.pixel_um == 0.1
    assert str(tmp_path / "napari-pnn spines") in w.workspace.notice
    assert [layer.name for layer in w.viewer.layers] == ["plane.png", "spines"]
    assert w.layer.ndim == 2 and len(w.layer.data) > 5


def test_the_sample_comes_with_its_sparse_labels(window):
    w = window()
    _, labels = w.viewer.open_sample("napari-pnn", "dendrites")
    w.click(SPINES, "Detect spines")
    origins = w.layer.features.origin.value_counts()
    assert origins["imported"] == len(labels.data) and origins["model"] > len(labels.data)
