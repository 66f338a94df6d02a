import pytest
from qtpy.QtCore import QSettings
from qtpy.QtWidgets import QFileDialog

from tests.ui.driver import Driver


@pytest.fixture
def window(qtbot, tmp_path, monkeypatch):
    """Opens napari with the docks, on a computer where it has never run."""
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "ini"))
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path / "home")
    opened = []

    def open_window(*paths):
        opened.append(Driver(qtbot, paths))
        return opened[-1]

    yield open_window
    for driver in opened:
        driver.close()


@pytest.fixture
def pick(monkeypatch):
    """Says what the user picks in the next file dialog, which is the system's and not ours."""

    def pick(path):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))

    return pick
