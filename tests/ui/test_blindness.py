import shutil

import numpy as np
import pytest
from napari.utils.notifications import show_info
from qtpy.QtCore import QEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLabel

from napari_pnn.errors import StorageError
from napari_pnn.study.ratings import Rater
from napari_pnn.ui.rating.rating_view import RatingView
from napari_pnn.ui.shell.docks import NETS, RATING, SPINES, STUDY
from tests.builders import net_study
from tests.ui.leaks import MARKER, leaks


@pytest.fixture
def folder(tmp_path):
    name = MARKER + "{group}/" + MARKER + "{animal}/" + MARKER + "{number}.tif"
    with net_study(tmp_path / MARKER, name=name) as study:
        return study.folder


def begin(w):
    QTest.keyClicks(w.panel(RATING).name, "test rater")
    w.click(RATING, "Begin")


def test_no_marker_shows_at_any_stage(window, folder, monkeypatch):
    w = window(folder)
    w.click((NETS, "Patterns"), "Find patterns")
    w.mouse(QEvent.Type.MouseMove, w.on_canvas(200, 200))
    assert len(leaks(w)) > 30, "the search finds them when they are there"

    w.click(RATING, "Start a blind round")
    assert leaks(w) == []
    shutil.rmtree(folder.parent / "images")
    begin(w)
    w.press("W", "PgDown", "N", "Ctrl+Z")
    for dock in (STUDY, SPINES, NETS, RATING):
        w.panel(dock)
        assert leaks(w) == []

    def full_disk(*_):
        raise StorageError(folder, "the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Rater, "rate", full_disk)
        w.press("M")
    assert "disk is full" in w.workspace.message and leaks(w) == []

    w.press(*"S" * 13)
    assert w.main_window.part(RatingView).is_at_galleries and leaks(w) == []
    w.close()
    assert leaks(window(folder)) == []


def test_the_users_own_layers_and_docks_are_set_aside_and_come_back(window, folder):
    w = window(folder)
    where = {"scale": (1, 1), "units": ("um", "um")}
    w.viewer.add_points([[1, 1]], name=f"{MARKER} before", **where)
    notes = w.viewer.window.add_dock_widget(QLabel(MARKER), name="notes", area="left")
    w.viewer.title = MARKER
    show_info(MARKER)
    w.click(RATING, "Start a blind round")
    begin(w)
    w.viewer.add_image(np.zeros((9, 9)), name=f"{MARKER} during", **where)
    notes.show()
    assert leaks(w, hidden_too=False) == []

    w.click(RATING, "Stop for now")
    w.click(RATING, "Show the study")
    w.answer("Show the study")
    assert notes.isVisible() and w.viewer.title == MARKER
    assert {f"{MARKER} before", f"{MARKER} during"} <= {layer.name for layer in w.viewer.layers}
    assert w.study.rounds.open().times_revealed == 1
    begin(w)
    assert leaks(w, hidden_too=False) == []
