"""The dialogs that ask how images are to be read: which part, and what their folders are."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import PurePath

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from napari_pnn.formats.images import PLANES
from napari_pnn.workflows.cohort.name_parts import SKIP
from napari_pnn.workflows.cohort.previews import ALL, PreviewedChoiceError

_SIDE = 128
COLUMNS = ("group", "animal", "sex", "age", "region", "hemisphere", "day", "cell")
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
        file = PurePath(*PurePath(str(error).partition(": has ")[0]).parts[-3:])
        question = f"{_QUESTIONS[error.option]} The choice applies to the whole study.\n{file}"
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
        if error.may_be_planes:
            planes = buttons.addButton("They are z planes", QDialogButtonBox.ButtonRole.ActionRole)
            planes.clicked.connect(lambda: answer(PLANES))
        column = QVBoxLayout(self)
        column.addWidget(QLabel(question, textFormat=Qt.TextFormat.PlainText, wordWrap=True))
        column.addWidget(gallery, stretch=1)
        column.addWidget(buttons)
        self.resize(680, 330 if len(error.choices) <= 4 else 520)


class LevelChoice(QDialog):
    """A row for each level of folders, with some of its names."""

    def __init__(
        self,
        parent: QWidget,
        listings: Sequence[str],
        then: Callable[[list[str]], object],
        present: Sequence[str] = (),
    ) -> None:
        super().__init__(parent, windowTitle="Folder levels")
        form = QFormLayout(self)
        form.addRow(QLabel("What is each level of folders? Choose a column, or type your own."))
        self.boxes = []
        for number, names in enumerate(listings):
            box = QComboBox(editable=True, minimumWidth=130)
            box.addItems([SKIP, *COLUMNS])
            box.setCurrentText(dict(enumerate(present)).get(number, SKIP))
            form.addRow(box, QLabel(names, textFormat=Qt.TextFormat.PlainText, wordWrap=True))
            self.boxes.append(box)
        choices = QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        form.addRow(QDialogButtonBox(choices, accepted=self.accept, rejected=self.reject))
        self.accepted.connect(lambda: then([box.currentText() for box in self.boxes]))
        self.finished.connect(self.deleteLater)
        self.setMinimumWidth(520)


def _icon(pixels: np.ndarray) -> QIcon:
    height, width = pixels.shape
    data = pixels.tobytes()  # which the picture borrows
    picture = QImage(data, width, height, width, QImage.Format.Format_Grayscale8)
    pixmap = QPixmap.fromImage(picture.scaled(_SIDE, _SIDE, Qt.AspectRatioMode.KeepAspectRatio))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or Qt would tint it
    return icon
