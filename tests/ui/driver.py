"""Uses a real napari window as a person would: with the mouse and the keyboard."""

import napari
import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QDialog

from napari_pnn.ui.launch import open_docks
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.shell import internals
from napari_pnn.ui.shell.pages import Pages
from napari_pnn.ui.spines.strip_review import StripReview

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier


class Driver:
    def __init__(self, qtbot, paths=()):
        self.qtbot = qtbot
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 768)
        self.main_window = open_docks(self.viewer, paths)
        self.workspace = self.main_window.workspace
        self.window = internals.main_window(self.viewer)
        self.canvas = internals.canvas(self.viewer)
        self.is_open = True
        qtbot.waitExposed(self.window)
        self.settle()

    @property
    def study(self):
        return self.workspace.study

    @property
    def layer(self):
        return self.main_window.part(PointLayer).layer

    def close(self):
        if self.is_open:
            self.is_open = False
            self.viewer.close()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def settle(self):
        """Wait until no job runs and no image is on its way."""
        workspace = self.workspace

        def is_quiet():
            loading = workspace.image and self.main_window.image.layer is None
            if isinstance(strips := self.main_window.part(Stage).content, StripReview):
                loading = not strips.is_ready
            return not workspace.jobs.is_busy and (not loading or workspace.message_is_error)

        self.qtbot.wait(20)
        self.qtbot.waitUntil(is_quiet, timeout=120_000)
        self.qtbot.wait(20)

    def dock(self, title):
        return next(w for name, w in self.viewer.window.dock_widgets.items() if title in name)

    def panel(self, place):
        """Bring a dock to the front, or a (dock, page) pair, and return what it shows."""
        dock, page = (place, None) if isinstance(place, str) else place
        self.main_window.show_dock(dock)
        QApplication.processEvents()
        panel = self.dock(dock).panel
        if not isinstance(panel, Pages):
            return panel
        if page:
            tab = [panel.tabs.tabText(n) for n in range(panel.tabs.count())].index(page)
            QTest.mouseClick(panel.tabs, LEFT, pos=panel.tabs.tabRect(tab).center())
            QApplication.processEvents()
        return panel.page

    def click(self, place, title, wait=True):
        self._click_button(self.panel(place), title)
        if wait:
            self.settle()

    def dialog(self):
        (dialog,) = (d for d in self.window.findChildren(QDialog) if d.isVisible() and d.isModal())
        return dialog

    def answer(self, title):
        self._click_button(self.dialog(), title)
        self.settle()

    def press(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(self.canvas, combination.key(), combination.keyboardModifiers())
            QApplication.processEvents()

    def click_at(self, y, x):
        self.drag((y, x), (y, x))

    def click_on(self, widget, at, button=LEFT, modifier=PLAIN):
        """At a point of a strip or a gallery."""
        QTest.mouseClick(widget, button, modifier, at.toPoint())
        QApplication.processEvents()

    def point_at(self, widget, at, held=Qt.MouseButton.NoButton):
        nothing, on_screen = Qt.MouseButton.NoButton, widget.mapToGlobal(at)
        event = QMouseEvent(QEvent.Type.MouseMove, at, on_screen, nothing, held, PLAIN)
        QApplication.sendEvent(widget, event)
        self.qtbot.wait(80)

    def drag(self, start, end):
        """From one pixel of the image to another."""
        first, last = self.on_canvas(*start), self.on_canvas(*end)
        self.mouse(QEvent.Type.MouseButtonPress, first)
        for share in (0.3, 0.6, 1.0) if start != end else ():
            self.qtbot.wait(30)  # napari drops moves that come too quickly
            self.mouse(QEvent.Type.MouseMove, first + (last - first) * share)
        self.qtbot.wait(30)
        self.mouse(QEvent.Type.MouseButtonRelease, last)
        QApplication.processEvents()

    def mouse(self, kind, place):
        button = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseMove else LEFT
        held = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseButtonRelease else LEFT
        on_screen = QPointF(self.canvas.mapToGlobal(place))
        event = QMouseEvent(kind, QPointF(place), on_screen, button, held, PLAIN)
        QApplication.sendEvent(self.canvas, event)

    def on_canvas(self, y, x):
        camera = self.viewer.scene.camera
        world = np.array([y, x]) * self.workspace.image.pixel_um
        down, right = (world - camera.center[-2:]) * camera.zoom
        return QPoint(
            round(self.canvas.width() / 2 + right), round(self.canvas.height() / 2 + down)
        )

    def screenshot(self, path):
        self.qtbot.wait(200)
        self.window.grab().save(str(path))

    def _click_button(self, parent, title):
        buttons = [b for b in parent.findChildren(QAbstractButton) if b.isVisible()]
        button = next(b for b in buttons if b.text().replace("&", "").startswith(title))
        assert button.isEnabled(), title
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
