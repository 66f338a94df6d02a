"""Windows beside the viewer, for what is too large for a dock. Blinding closes them."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import numpy as np
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QDialog,
    QListWidget,
    QListWidgetItem,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from napari_pnn.ui.shell.workspace import Workspace

_THUMBNAIL_PX = 128


class SideWindow(QDialog):
    """`topic` names the windows that go out of date together."""

    def __init__(self, workspace: Workspace, topic: str, title: str, content: QWidget) -> None:
        for earlier in workspace.window.findChildren(SideWindow, topic):
            if earlier.windowTitle() == title:
                earlier.close()
        super().__init__(workspace.window, objectName=topic, windowTitle=title)
        self.content = content
        self._workspace, self._study = workspace, workspace.study
        QVBoxLayout(self).addWidget(content)
        self.finished.connect(self.deleteLater)
        workspace.changed.connect(self._close_with_study)

    def _close_with_study(self) -> None:
        if self._workspace.study is not self._study:
            self.close()


def close_side_windows(workspace: Workspace, topic: str) -> None:
    for window in workspace.window.findChildren(SideWindow, topic):
        window.close()


def show_sections(
    workspace: Workspace, topic: str, title: str, make: Callable[..., Any], source: object
) -> None:
    """Show `make(source)`, which is sections of the report."""
    from napari_pnn.report.pane import pane_of  # brings matplotlib, which is slow to import

    def show(html: str) -> None:
        if not workspace.hides_identities:
            browser = QTextBrowser()
            browser.setHtml(html)
            window = SideWindow(workspace, topic, title, browser)
            window.resize(870, 680)
            window.show()

    ink = get_theme(workspace.viewer.theme).text.as_hex()
    sharpness = workspace.window.devicePixelRatioF()
    workspace.run(title, pane_of, make, source, ink=ink, sharpness=sharpness, then=show)


def thumbnails(
    pictures: Mapping[int, np.ndarray],
    labels: Mapping[int, str],
    display_range: tuple[float, float],
    chosen: Callable[[int], None],
) -> QListWidget:
    """Pictures by id, at one scale of brightness. Choosing one calls back with its id."""
    view = QListWidget(viewMode=QListWidget.ViewMode.IconMode, movement=QListWidget.Movement.Static)
    view.setResizeMode(QListWidget.ResizeMode.Adjust)
    view.setIconSize(QSize(_THUMBNAIL_PX, _THUMBNAIL_PX))
    view.setGridSize(QSize(_THUMBNAIL_PX + 8, _THUMBNAIL_PX + 44))
    view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    for key, label in labels.items():
        if key in pictures:
            item = QListWidgetItem(_icon(pictures[key], display_range), label, view)
            item.setData(Qt.ItemDataRole.UserRole, key)
            item.setToolTip(plain_tip(label))
    view.itemPressed.connect(lambda item: chosen(item.data(Qt.ItemDataRole.UserRole)))
    return view


def plain_tip(text: str) -> str:
    """Qt takes a tooltip for rich text if it looks like it, and a file's name may."""
    return f"<p style='white-space: pre'>{escape(text)}</p>"


def _icon(pixels: np.ndarray, display_range: tuple[float, float]) -> QIcon:
    low, high = display_range
    levels = ((pixels - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
    height, width = levels.shape
    image = QImage(levels.tobytes(), width, height, width, QImage.Format.Format_Grayscale8)
    icon = QIcon(pixmap := QPixmap.fromImage(image.copy()))
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or selecting would tint it
    return icon
