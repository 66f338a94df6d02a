"""The dialog in which a series, a channel or a time point is chosen by its picture."""

from collections.abc import Callable
from itertools import zip_longest

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from napari_pnn.workflows.cohort.previews import ALL, PreviewedChoiceError

_SIDE = 128
_QUESTIONS = {
    "series": "Which series do you want to work on?",
    "channel": "Which channel shows the spines or the nets?",
    "time": "Which time point do you want to work on?",
}


class PreviewChoice(QDialog):
    """Nothing is selected at first, so that the first is never taken by a slip."""

    def __init__(
        self, parent: QWidget, error: PreviewedChoiceError, then: Callable[[str], object]
    ) -> None:
        super().__init__(parent, windowTitle="napari-pnn")
        file = str(error).partition(": has ")[0]
        question = f"{_QUESTIONS[error.option]} The choice holds for the whole study.\n{file}"
        self.gallery = gallery = QListWidget(viewMode=QListWidget.ViewMode.IconMode, wordWrap=True)
        gallery.setIconSize(QSize(_SIDE, _SIDE))
        gallery.setGridSize(QSize(_SIDE + 24, _SIDE + 56))
        gallery.setMovement(QListWidget.Movement.Static)
        gallery.setResizeMode(QListWidget.ResizeMode.Adjust)
        for name, preview, detail in zip_longest(error.choices, error.previews, error.details):
            item = QListWidgetItem("\n".join(filter(None, [name, detail])), gallery)
            if preview is not None:
                item.setIcon(_icon(preview))

        def answer(choice: str) -> None:
            self.accept()
            then(choice)

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel, rejected=self.reject)
        use = buttons.addButton("Use this one", QDialogButtonBox.ButtonRole.ActionRole)
        use.setEnabled(False)
        use.setDefault(True)
        use.clicked.connect(lambda: answer(error.choices[gallery.currentRow()]))
        gallery.itemSelectionChanged.connect(lambda: use.setEnabled(bool(gallery.selectedItems())))
        gallery.itemDoubleClicked.connect(lambda _: use.click())
        if error.option != "channel":
            each = buttons.addButton("Use each as an image", QDialogButtonBox.ButtonRole.ActionRole)
            each.clicked.connect(lambda: answer(ALL))
        column = QVBoxLayout(self)
        column.addWidget(QLabel(question, textFormat=Qt.TextFormat.PlainText, wordWrap=True))
        column.addWidget(gallery, stretch=1)
        column.addWidget(buttons)
        self.resize(680, 330 if len(error.choices) <= 4 else 520)


def _icon(pixels: np.ndarray) -> QIcon:
    height, width = pixels.shape
    data = pixels.tobytes()  # which the picture borrows
    picture = QImage(data, width, height, width, QImage.Format.Format_Grayscale8)
    pixmap = QPixmap.fromImage(picture.scaled(_SIDE, _SIDE, Qt.AspectRatioMode.KeepAspectRatio))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or Qt would tint it
    return icon
