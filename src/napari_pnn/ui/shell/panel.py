"""The content of a dock, and the few kinds of widget that it is built from."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.main_window import MainWindow


def text(content: str = "") -> QLabel:
    """Wrapped plain text: a file named `<b>` is shown as just that."""
    label = QLabel(content, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
    # A long path must not widen the dock.
    policy = label.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    label.setSizePolicy(policy)
    return label


def highlight(next_step: QPushButton | None, among: QWidget) -> None:
    """Mark the one obvious next button."""
    for button in among.findChildren(QPushButton):
        if (button is next_step) != bool(button.property("next")):
            button.setProperty("next", button is next_step)
            button.style().polish(button)


class Panel(QWidget):
    """Reads top to bottom in the order of the work. `refresh` fills it from the workspace."""

    title: ClassVar[str] = ""  # on its tab, where it is one of several pages
    is_blind_safe: ClassVar[bool] = False  # whether it may be used while counting blind

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__()
        self.main_window = main_window
        self.workspace = main_window.workspace
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(6, 4, 6, 4)
        self.column.setSpacing(5)
        self.build()
        self.column.addStretch()

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Anything may have changed."""

    def refresh_points(self) -> None:
        """Only what lies on the current image has changed."""

    def set_active(self, is_active: bool) -> None:
        """A page has come to the front, or has left it. Layers of its own come and go with it."""

    def heading(self, title: str) -> None:
        self.column.addWidget(QLabel(title, objectName="heading"))

    def row(self, *widgets: QWidget) -> None:
        row = QHBoxLayout()
        for widget in widgets:
            row.addWidget(widget, stretch=1)
        self.column.addLayout(row)

    def label(self, content: str = "") -> QLabel:
        self.column.addWidget(label := text(content))
        return label

    def button(
        self, title: str, action: Callable[[], object], key: Key | None = None, tip: str = ""
    ) -> QPushButton:
        button = QPushButton(f"{title} ({key.label})" if key else title, toolTip=tip)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.clicked.connect(self.main_window.focus_canvas)
        button.clicked.connect(lambda: action())
        return button

    def switch(
        self, title: str, on: bool, action: Callable[[bool], object], tip: str = ""
    ) -> QCheckBox:
        box = QCheckBox(title, checked=on, toolTip=tip)
        box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        box.clicked.connect(lambda checked: action(checked))
        return box

    def ask_folder(self, title: str) -> Path | None:
        chosen = QFileDialog.getExistingDirectory(self, title, self._start_folder())
        return Path(chosen) if chosen else None

    def ask_file(self, title: str, kinds: str) -> Path | None:
        kinds += ";;All files (*)"
        chosen, _ = QFileDialog.getOpenFileName(self, title, self._start_folder(), kinds)
        return Path(chosen) if chosen else None

    def ask_where_to_save(self, title: str, name: str) -> Path | None:
        chosen, _ = QFileDialog.getSaveFileName(self, title, str(Path(self._start_folder(), name)))
        return Path(chosen) if chosen else None

    def _start_folder(self) -> str:
        study = self.workspace.study
        return str(study.folder.parent if study else Path.home())
