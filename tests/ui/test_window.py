"""What holds for the window as a whole: its keys, its memory, its imports and its closing."""

import os
import subprocess
import sys

import psutil
import pytest
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_pnn import Study
from napari_pnn.ui.learning.teacher import CompleteRegions
from napari_pnn.ui.shell import recent
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.workflows.points.detection import propose
from tests.builders import net_study
from tests.ui.test_jobs import hang

REVIEW, TEACH, DENDRITES = ((SPINES, page) for page in ("Review", "Teach", "Dendrites"))
OPEN_EVERY_PAGE = """
import sys, napari, pathlib, qtpy.QtCore as qt
from napari_pnn.ui.launch import open_docks
ini, *studies = sys.argv[1:]
qt.QSettings.setPath(qt.QSettings.Format.IniFormat, qt.QSettings.Scope.UserScope, ini)
viewer = napari.Viewer(show=False)
workspace, pages = open_docks(viewer).workspace, set()
for study in studies:
    workspace.open(pathlib.Path(study))
    for panel in (dock.panel for dock in viewer.window.dock_widgets.values()):
        for tab in range(len(getattr(panel, "pages", ()))):
            panel.tabs.setCurrentIndex(tab)
            pages.add(panel.page.title)
workspace.close()
print(len(pages), {"torch", "sklearn"} & set(sys.modules))
"""


@pytest.fixture
def w(window, spines):
    propose(spines, spines.images()[0], [[3, 20, 20, 0.7], [3, 20, 60, 0.8], [5, 70, 40, 0.9]], "m")
    return window(spines.folder)


def statuses(study):
    return [point.status for point in study.points()]


def test_review_keys_work_on_any_plane_and_layer(w):
    w.press("N", "Right", "K")  # starts at the surest, which is then looked at in another plane
    assert statuses(w.study) == ["proposed", "proposed", "accepted"]
    w.panel(TEACH)
    w.main_window.part(CompleteRegions).activate("select")
    w.press("R")  # napari's key for a rectangle
    assert statuses(w.study).count("rejected") == 1
    w.click(DENDRITES, "Trace a new one")
    w.click_at(50, 50)
    w.press("Ctrl+Z")  # takes back the click, and only then the verdict
    w.settle()
    assert len(w.viewer.layers["waypoints"].data) == 0 and "rejected" in statuses(w.study)
    w.press("Ctrl+Z")
    assert "rejected" not in statuses(w.study)


def test_closing_a_dock_or_the_window_in_a_job_loses_nothing(w, pytestconfig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
    before, folder = psutil.Process().children(), w.study.folder
    w.click(REVIEW, "Show rejected")
    w.panel(REVIEW).order.setCurrentIndex(1)
    w.panel(DENDRITES)
    w.workspace.run("Hanging", hang)
    w.qtbot.waitUntil(lambda: "waypoints" in w.viewer.layers)
    w.viewer.window.remove_dock_widget(w.dock(SPINES))
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    w.qtbot.waitUntil(lambda: "waypoints" not in w.viewer.layers)
    w.press("N", "K")
    assert w.workspace.jobs.is_busy and psutil.Process().children() != before
    w.close()
    assert psutil.Process().children() == before
    with Study(folder) as study:
        assert statuses(study) == ["accepted", "proposed", "proposed"]
    assert recent.chosen("show rejected", False) and recent.chosen("least certain first", False)


def test_no_page_imports_torch_or_scikit_learn(spines, tmp_path):
    with net_study(tmp_path / "nets", 2) as nets:
        command = [sys.executable, "-c", OPEN_EVERY_PAGE, tmp_path, spines.folder, nets.folder]
    assert subprocess.check_output(command, text=True).strip() == "8 set()"
