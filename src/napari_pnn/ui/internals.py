"""Everything that reaches into napari's private parts, so that an update breaks one file."""

from napari import Viewer
from napari._qt.dialogs.qt_notification import NapariQtNotification
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget


def unwrapped(viewer: Viewer) -> Viewer:
    """Docks are handed a proxy, whose layers would not compare as the real ones."""
    return getattr(viewer, "__wrapped__", viewer)


def main_window(viewer: Viewer) -> QMainWindow:
    return viewer.window._qt_window


def canvas(viewer: Viewer) -> QWidget:
    return viewer.window._qt_viewer.canvas.native


def layer_docks(viewer: Viewer) -> list[QDockWidget]:
    """The layer list and the layer controls."""
    qt_viewer = viewer.window._qt_viewer
    return [qt_viewer.dockLayerList, qt_viewer.dockLayerControls]


def notifications(viewer: Viewer) -> list[QWidget]:
    return main_window(viewer).findChildren(NapariQtNotification)
