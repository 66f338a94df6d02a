"""The middle of the window, where a strip or a gallery can take the place of the image."""

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QDockWidget, QVBoxLayout, QWidget

from napari_pnn.ui.shell import internals
from napari_pnn.ui.shell.main_window import MainWindow


class Stage(QObject):
    """Get it from `MainWindow.part`. It lies over napari's canvas, which still hears the keys,
    and over the layer list beside it, which says nothing about what is shown.

    What is shown on it stays its owner's, who takes it off again when its page is left.
    """

    changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.content: QWidget | None = None
        self._main_window = main_window
        self._under = internals.viewer_area(main_window.viewer)
        self._frame = QWidget(main_window.workspace.window, objectName="stage")
        self._frame.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._frame.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self._frame.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._frame.setFocusProxy(internals.canvas(main_window.viewer))
        self._frame.hide()
        self._column = QVBoxLayout(self._frame)
        self._column.setContentsMargins(0, 0, 0, 0)
        for covered in (self._under, *internals.layer_docks(main_window.viewer)):
            covered.installEventFilter(self)

    def show(self, content: QWidget) -> None:
        """In place of whatever was there."""
        if content is not self.content:
            self._clear()
            self.content = content
            self._column.addWidget(content)
            self._fit()
            content.show()
            self._frame.show()
            self._frame.raise_()
            self._main_window.focus_canvas()
            self.changed.emit()

    def remove(self, content: QWidget | None) -> None:
        """Bring the image back, unless something else has taken the stage since."""
        if content is self.content and content is not None:
            self._clear()
            self._frame.hide()
            self.changed.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move):
            self._fit()
        elif event.type() == QEvent.Type.ZOrderChange:  # Qt raises them as it lays the window out
            self._frame.raise_()
        return False

    def _fit(self) -> None:
        window, area = self._main_window.workspace.window, self._under.geometry()
        left = [
            dock
            for dock in window.findChildren(QDockWidget)
            if window.dockWidgetArea(dock) == Qt.DockWidgetArea.LeftDockWidgetArea
            and not (dock.isHidden() or dock.isFloating())
        ]
        if set(left) <= set(internals.layer_docks(self._main_window.viewer)):
            area.setLeft(0)
        self._frame.setGeometry(area)

    def _clear(self) -> None:
        if self.content is not None:
            self._column.removeWidget(self.content)
            self.content.hide()
            self.content = None
