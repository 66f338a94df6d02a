"""napari's points layer has traps. None of them may reach the store."""

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QComboBox

from napari_pnn import Study, new_study
from napari_pnn.errors import StorageError
from napari_pnn.study.records import Role
from napari_pnn.ui.shell.docks import NETS, SPINES
from napari_pnn.workflows.cohort.images import ReadOptions
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose


@pytest.fixture
def w(window, spines):
    propose(spines, spines.images()[0], [[3, 20, 20, 0.9], [3, 20, 60, 0.9], [5, 70, 40, 0.9]], "m")
    w = window(spines.folder)
    w.viewer.dims.set_current_step(0, 3)
    return w


def stored(w):
    points = w.study.points(w.workspace.image)
    shown = [point for point in points if point.status != "rejected"]
    assert w.layer.features["id"].tolist() == [point.id for point in shown]
    assert w.layer.data.tolist() == [list(point.position) for point in shown]
    return [(*map(round, point.position), point.status) for point in points]


def test_delete_rejects_the_clicked_point_but_never_one_out_of_sight(w):
    w.press("3")
    w.click_at(20, 20)
    w.press("Del")
    assert [status for *_, status in stored(w)] == ["rejected", "proposed", "proposed"]
    w.click_at(20, 60)
    w.viewer.dims.set_current_step(0, 7)
    w.press("Del")
    assert [status for *_, status in stored(w)] == ["rejected", "proposed", "proposed"]


def test_nearby_planes_show_their_points_but_not_their_pixels(w):
    assert w.layer.get_value((3, 7.0, 4.0), world=True) == 2
    assert w.main_window.image.layer.projection_mode == "none"


def test_pasted_points_are_new_points(w):
    w.press("3")
    w.click_at(20, 20)
    w.press("Ctrl+C", "Ctrl+V")
    w.viewer.dims.set_current_step(0, 7)
    w.press("Ctrl+V")
    assert stored(w)[3:] == [(3, 20, 30, "accepted"), (7, 20, 20, "accepted")]


def test_a_subset_assigned_to_the_data_deletes_the_right_points(w):
    w.layer.data = w.layer.data[[2, 1]]
    assert [status for *_, status in stored(w)] == ["rejected", "proposed", "proposed"]


def test_an_edit_that_cannot_be_stored_is_not_drawn(w, monkeypatch):
    def full_disk(study, *_, **__):
        raise StorageError(study.folder, "the disk is full")

    before = stored(w)
    monkeypatch.setattr(review, "revise", full_disk)
    w.press("2")
    w.click_at(50, 80)
    assert stored(w) == before and "disk is full" in w.workspace.message


def test_deleted_layers_lose_nothing_and_come_back(w):
    before = stored(w)
    w.viewer.layers.clear()
    w.click(SPINES, "Next")
    assert len(w.viewer.layers) == 2 and stored(w) == before


def test_edits_from_a_second_window_appear(w, qtbot):
    with Study(w.study.folder) as other:
        review.revise(other, w.workspace.image, add=[(3, 90, 90)])
    qtbot.waitUntil(lambda: len(w.layer.data) == 4)
    assert stored(w)[-1] == (3, 90, 90, "accepted")


def test_accepting_all_in_view_leaves_other_planes_and_what_is_off_the_screen(w):
    w.viewer.dims.set_current_step(0, 1)
    w.viewer.scene.camera.center, w.viewer.scene.camera.zoom = (1, 4.5, 2.2), 105
    w.press("Shift+K")  # the second point is too far right, and the third too deep
    assert [status for *_, status in stored(w)] == ["accepted", "proposed", "proposed"]


def test_lines_stay_thin_at_any_zoom(w, qtbot):
    camera = w.viewer.scene.camera
    for camera.zoom in (5, 500):
        qtbot.waitUntil(lambda: 1 < w.layer.border_width.max() * 0.1 * camera.zoom < 1.5)


def test_page_down_works_after_a_click_on_a_tab(w):
    w.panel((SPINES, "Review"))
    QTest.keyClick(w.window.focusWidget(), Qt.Key.Key_PageDown)
    assert w.workspace.image == w.workspace.images[1]


def test_cells_are_marked_on_their_own_channel_and_apart_from_nets(window, tmp_path):
    names = {"axes": "CYX", "Channel": {"Name": ["WFA", "PV"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((2, 200, 200), np.uint8), metadata=names)
    options = ReadOptions(channel="WFA", cell_channel="PV", pixel_um=1)
    new_study(tmp_path / "study", tmp_path, "fields", options=options)
    w = window(tmp_path / "study")
    w.click_at(50, 50)
    QTest.keyClick(w.panel((NETS, "Review")).findChild(QComboBox), Qt.Key.Key_Down)
    w.qtbot.waitUntil(lambda: "PV" in w.viewer.layers)
    w.click_at(120, 120)
    assert (w.layer.name, len(w.layer.data)) == ("cells", 1)
    assert [[round(p.x) for p in w.study.points(role=role)] for role in Role] == [[50], [120]]
