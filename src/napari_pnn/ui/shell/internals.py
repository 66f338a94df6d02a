"""Everything that reaches into napari's private parts, so that an update breaks one file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Thread

import numpy as np
from napari import Viewer, layers
from napari._qt.dialogs.qt_notification import NapariQtNotification
from napari.layers.points._points_constants import Symbol as Symbol
from napari.layers.shapes._accelerated_triangulate_dispatch import warmup_numba_cache
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget
from vispy.scene import Node


def unwrapped(viewer: Viewer) -> Viewer:
    """Docks are handed a proxy, whose layers would not compare as the real ones."""
    return getattr(viewer, "__wrapped__", viewer)


def main_window(viewer: Viewer) -> QMainWindow:
    return viewer.window._qt_window


def canvas(viewer: Viewer) -> QWidget:
    return viewer.window._qt_viewer.canvas.native


def viewer_area(viewer: Viewer) -> QWidget:
    """The canvas with its sliders."""
    return main_window(viewer).centralWidget()


def visual(viewer: Viewer, layer: layers.Layer) -> Node:
    """What draws the layer. Its children are placed in the layer's pixels, x first."""
    return viewer.window._qt_viewer.canvas.layer_to_visual[layer].node


def rows_on_screen(viewer: Viewer, layer: layers.Points) -> np.ndarray:
    """Those that are drawn on this plane and fall inside the canvas, in 2-D or 3-D."""
    rows = layer._view_indices if layer.visible else np.empty(0, int)
    if not len(rows):
        return rows
    mapped = visual(viewer, layer).get_transform("visual", "canvas").map(layer._view_data[:, ::-1])
    places, size = mapped[:, :2] / mapped[:, 3:], (canvas(viewer).width(), canvas(viewer).height())
    return rows[((places >= 0) & (places <= size)).all(axis=1)]


@cache
def prepare_shapes() -> None:
    """After installing, napari's first shapes layer compiles for seconds. Do that ahead, aside."""
    Thread(target=warmup_numba_cache).start()


def layer_docks(viewer: Viewer) -> list[QDockWidget]:
    """The layer list and the layer controls."""
    qt_viewer = viewer.window._qt_viewer
    return [qt_viewer.dockLayerList, qt_viewer.dockLayerControls]


def notifications(viewer: Viewer) -> list[QWidget]:
    return main_window(viewer).findChildren(NapariQtNotification)


@contextmanager
def redrawing_once(layer: layers.Layer) -> Iterator[None]:
    """Each setter redraws the layer, which for several in a row costs more than all the rest."""
    with layer._block_refresh():
        yield
    layer.refresh()
